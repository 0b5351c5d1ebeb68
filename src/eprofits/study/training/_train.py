"""The two ways to get models' probabilities: train them here, or read them from columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from sklearn.base import clone

from eprofits._inputs import Bools, InputError, as_probabilities, counted, listing
from eprofits.io._sources import Table
from eprofits.metrics._payoffs import Threshold
from eprofits.models._encoding import Features
from eprofits.models._wrapping import share_economics
from eprofits.study.judging._results import Entry, Trial
from eprofits.study.judging._simple_rule import best_rule
from eprofits.study.training._families import Family
from eprofits.study.training._fitting import Data
from eprofits.study.training._objectives import Criterion, Fold
from eprofits.study.training._splits import Split
from eprofits.study.training._tuning import Engine, Search
from eprofits.study.training._winner import Winner, library_of, own_columns
from eprofits.tables._customers import Customers, Reading, complete_rows, labels, require_numbers
from eprofits.tables._roles import Labels, resolve, without_gaps
from eprofits.tables._screening import SCORE, Screening, looks_like_score, screen
from eprofits.tables._tenure import Dates
from eprofits.value._curves import curve_for
from eprofits.value._in_engine import COUNT, learn


def set_aside(
    columns: list[str], roles: dict[str, str], drop: Sequence[str], keep: Sequence[str]
) -> tuple[dict[str, str], list[str]]:
    """The columns that are no features whatever they hold, and those that are."""
    dropped, kept = ([resolve(name, columns) for name in names] for names in (drop, keep))
    never = [roles.get(role) for role in ("label", "id", "start", "end")]
    if clash := [name for name in kept if name in (*dropped, *never)]:
        raise InputError(
            f"`keep=` names {listing(clash)}, which is dropped, the label, the id or a date that "
            "tenure is derived from."
        )
    excluded = {
        roles[role]: f"it is the {role}"
        for role in ("time", "group", "id")
        if role in roles and roles[role] not in kept
    }
    excluded |= {roles[r]: "tenure is derived from it" for r in ("start", "end") if r in roles}
    return excluded | dict.fromkeys(dropped, "it was dropped on request"), kept


def screen_columns(
    customers: Customers,
    rows: Any,
    drop: Sequence[str],
    keep: Sequence[str],
    scores: Sequence[str] = (),
) -> Screening:
    """Choose the feature columns by looking at the given rows only."""
    frame, roles = customers.frame, customers.roles
    excluded, kept = set_aside(frame.columns, roles, drop, keep)
    inputs = [frame[name] for name in frame.columns if name not in (roles["label"], *scores)]
    for values in inputs if scores else ():
        # Another model, cut at the best place in hindsight, is no simple rule.
        if values.name not in (*kept, *excluded, *roles.values()) and looks_like_score(values):
            excluded[values.name] = SCORE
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
    if split.sample < len(split.train):
        method.append(
            f"The cross-validation used a random sample of {split.sample:,} training customers "
            "(`tune_rows=`). The chosen settings were then fitted on all of them."
        )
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


def _labelled(frame: pl.DataFrame, y: Bools, customers: Reading) -> pl.DataFrame:
    return frame.with_columns(pl.Series(customers.roles["label"], y))


def scores_method(customers: int, models: int, history: pl.DataFrame | None) -> list[str]:
    fitted_on = "these same customers"
    if history is not None:
        rows = int(history[COUNT].sum()) if COUNT in history.columns else len(history)
        fitted_on = f"{rows:,} rows of history"
    return [
        f"The scores were made elsewhere and are judged on all {counted(customers, 'customer')}. "
        "If a model was trained on these customers, its profit is overstated.",
        "The winner was picked on these same customers, so the intervals allow for the "
        f"{counted(models, 'model')} compared. The simple rule was also learnt on them, "
        "which flatters the rule.",
        f"The retention curve was fitted on {fitted_on}.",
    ]


def read_scores(
    customers: Customers,
    scores: Sequence[str],
    history: pl.DataFrame | None,
    screening: Screening,
    *,
    threshold: Threshold,
    seed: int,
) -> Trial:
    frame, y, economics = customers.frame, customers.y, clone(customers.economics)
    entries = []
    for name in scores:
        values = frame[name]
        if values.dtype == pl.String and values.is_in(["True", "False"]).all():
            values = (values == "True").cast(pl.Float64)
        require_numbers(values, "score")
        entries.append(Entry(name, name, as_probabilities(f"Score {name!r}", values), {}))

    learnt = _labelled(frame, y, customers) if history is None else history
    learn(economics, learnt, customers.roles["label"])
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
        method=scores_method(len(y), len(scores), history),
        learnt=learnt,
    )


def read_history(history: Table, customers: Reading) -> tuple[pl.DataFrame, list[str]]:
    roles, frame, said = customers.roles, history.frame, list(history.notes)
    label = resolve(roles["label"], frame.columns)
    frame = frame.with_columns(without_gaps(frame[label], customers.named_churned))
    if "start" in roles:
        start, end = (resolve(roles[role], frame.columns) for role in ("start", "end"))
        frame, dates = Dates(start, end).parsed(frame, [start, end], customers.dates.date_order)
        left = Labels().left(frame[label], customers.named_churned)
        frame, _, notes = dates.in_table(frame, left, roles["tenure"])
        said += notes
    read = [roles["tenure"], *curve_for(customers.economics.retention)._columns()]
    columns = {name: resolve(name, frame.columns) for name in read}
    require_numbers(frame[columns[roles["tenure"]]], "tenure")
    usable, notes = complete_rows(frame, [label, columns[roles["tenure"]]])
    frame = frame.filter(usable)
    past = pl.DataFrame({name: frame[own] for name, own in columns.items()})
    return _labelled(
        past, labels(frame[label], customers.named_churned)[0], customers
    ), said + notes
