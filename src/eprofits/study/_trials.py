"""The two ways to get models' probabilities: train them here, or read them from columns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from sklearn.base import clone

from eprofits._inputs import Bools, InputError, as_probabilities, counted, listing
from eprofits.metrics._payoffs import Threshold
from eprofits.models._encoding import Features
from eprofits.models._wrapping import share_economics
from eprofits.study._families import Family
from eprofits.study._fitting import Data
from eprofits.study._objectives import Criterion, Fold
from eprofits.study._results import Entry, Trial
from eprofits.study._rule import best_rule
from eprofits.study._splits import Split
from eprofits.study._tuning import Engine, Search
from eprofits.study._winner import Winner, library_of, own_columns
from eprofits.tables._customers import Customers, complete_rows, labels, require_numbers
from eprofits.tables._reading import Table
from eprofits.tables._roles import resolve
from eprofits.tables._screening import Screening, looks_like_score, screen
from eprofits.value._curves import curve_for


def screen_columns(
    customers: Customers,
    rows: Any,
    drop: Sequence[str],
    keep: Sequence[str],
    scores: Sequence[str] = (),
) -> Screening:
    """Choose the feature columns by looking at the given rows only."""
    frame, roles = customers.frame, customers.roles
    dropped, kept = ([resolve(name, frame.columns) for name in names] for names in (drop, keep))
    if clash := [name for name in kept if name in (*dropped, roles["label"], roles.get("id"))]:
        raise InputError(f"`keep=` names {listing(clash)}, which is dropped, the label or the id.")
    excluded = {
        roles[role]: f"it is the {role}"
        for role in ("time", "group", "id")
        if role in roles and roles[role] not in kept
    }
    excluded |= dict.fromkeys(dropped, "it was dropped on request")
    inputs = [frame[name] for name in frame.columns if name not in (roles["label"], *scores)]
    for values in inputs if scores else ():
        # Another model, cut at the best place in hindsight, is no simple rule.
        if values.name not in (*kept, *excluded, *roles.values()) and looks_like_score(values):
            excluded[values.name] = "it may be another model's score"
    return screen(pl.DataFrame(inputs)[rows], customers.y[rows], excluded=excluded, keep=kept)


@dataclass(frozen=True)
class Training:
    """The settings of a comparison that hold for every split."""

    families: dict[str, Family]
    criteria: list[Criterion]
    calibrate: bool
    threshold: Threshold
    seed: int


def train(
    customers: Customers,
    source: Any,
    split: Split,
    screening: Screening,
    how: Training,
    engine: Engine,
) -> Trial:
    if not screening.features:
        raise InputError(
            f"No column is left to learn from: {listing(screening.excluded)} are left out. "
            "Add columns that describe the customers, or bring one back with `keep=`."
        )
    frame, y = customers.frame, customers.y
    economics = clone(customers.economics).fit(frame[split.train], y[split.train])
    payoffs = economics._payoffs(frame[split.train], warn=False)
    if not payoffs.clv.any():
        raise InputError("Every training customer is worth zero. Check `margin=` and the revenue.")

    inputs = pl.DataFrame([frame[name] for name in screening.features])
    features = Features.of(inputs[split.train])
    named = None
    if not all(family.encode for family in how.families.values()):
        named = own_columns(source, customers.positions, inputs)
    data = Data.of(features, inputs, named, y, economics, frame)
    for family in how.families.values():
        share_economics(family.estimator, economics)
    folds = [Fold(frame[rows], y[rows], economics, how.threshold) for _, rows in split.folds]
    judges = [[criterion.on(fold) for fold in folds] for criterion in how.criteria]
    entries = Search(
        how.families, how.criteria, judges, data, split, how.calibrate, how.seed, engine
    ).run()

    method = [
        f"{counted(len(split.test), 'customer')} of {len(y):,} were held out {split.how}. The "
        f"models, the retention curve and the simple rule were learnt on {len(split.train):,} "
        "others.",
        f"Each model was tuned{' and calibrated' * how.calibrate} by cross-validation with "
        f"{counted(len(split.folds), 'fold')}. The winner had the best {how.criteria[0].title} "
        "there; the held-out customers had no say in it.",
    ]
    own = not all(member.encode for member in entries[0].members)
    return Trial(
        customers=customers,
        economics=economics,
        rows=split.test,
        entries=[each for each in entries if each.objective == how.criteria[0].name],
        held_out=True,
        rule=best_rule(inputs[split.train], payoffs.gain(y[split.train])),
        threshold=how.threshold,
        seed=how.seed,
        excluded=screening.excluded,
        method=method,
        learnt=_labelled(frame, y, customers)[split.train],
        model=Winner(features, entries[0].members, library_of(source) if own else None),
        tuned=entries,
        objectives={each.name: each.title for each in how.criteria},
    )


def _labelled(frame: pl.DataFrame, y: Bools, customers: Customers) -> pl.DataFrame:
    return frame.with_columns(pl.Series(customers.roles["label"], y))


def read_scores(
    customers: Customers,
    scores: Sequence[str],
    history: Table | None,
    screening: Screening,
    *,
    threshold: Threshold,
    seed: int,
    warn: Callable[[str], None],
) -> Trial:
    frame, y, economics = customers.frame, customers.y, clone(customers.economics)
    entries = []
    for name in scores:
        if name in customers.roles.values():
            raise InputError(f"{name!r} already has another role, so it cannot be a `score=`.")
        values = frame[name]
        if values.dtype == pl.String and values.is_in(["True", "False"]).all():
            values = (values == "True").cast(pl.Float64)
        require_numbers(values, "score")
        entries.append(Entry(name, name, as_probabilities(f"Score {name!r}", values), {}))

    method = [
        f"The scores were made elsewhere and are judged on all {counted(len(y), 'customer')}. If "
        "a model was trained on these customers, its profit is overstated.",
        "The winner was picked on these same customers, so the intervals allow for the "
        f"{counted(len(scores), 'model')} compared. The simple rule was also learnt on them, "
        "which flatters the rule.",
    ]
    if history is None:
        past, churned = frame, y
        method.append("The retention curve was fitted on these same customers.")
    else:
        past, churned = _history(history, customers, warn)
        method.append(f"The retention curve was fitted on {len(past):,} rows of history.")
    economics._fit_curve(past, churned)
    gain = economics._payoffs(frame, warn=False).gain(y)
    return Trial(
        customers=customers,
        economics=economics,
        rows=np.arange(len(y)),
        entries=entries,
        held_out=False,
        rule=best_rule(pl.DataFrame([frame[name] for name in screening.features]), gain),
        threshold=threshold,
        seed=seed,
        excluded=screening.excluded,
        method=method,
        learnt=_labelled(past, churned, customers),
    )


def _history(history: Table, customers: Customers, warn: Callable[[str], None]) -> tuple[Any, Any]:
    if "clv" in customers.roles:
        raise InputError("Ready lifetime values need no retention curve, so leave out `history=`.")
    try:
        label, tenure = (
            resolve(customers.roles[role], history.frame.columns) for role in ("label", "tenure")
        )
        require_numbers(history.frame[tenure], "tenure")
        read = [customers.roles["tenure"], *curve_for(customers.economics.retention)._columns()]
        columns = {name: resolve(name, history.frame.columns) for name in read}
        usable, notes = complete_rows(history.frame, [label, tenure])
        past = history.frame.filter(usable)
        churned, _ = labels(past[label], customers.named_churned)
    except InputError as error:
        raise InputError(
            f"In the history, which needs the same label and tenure: {error}"
        ) from error
    for note in (*history.notes, *notes):
        warn(f"In the history: {note}")
    return pl.DataFrame({name: past[own] for name, own in columns.items()}), churned
