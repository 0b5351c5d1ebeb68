"""How today's customers differ from those that the run learnt from."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import polars as pl

from eprofits._inputs import Floats, listing
from eprofits.campaign._spelling import Active
from eprofits.history._recipe import MONTH
from eprofits.models._encoding import Features
from eprofits.study.storage._saved_run import Run
from eprofits.tables._ids import matched
from eprofits.tables._roles import AMOUNTS
from eprofits.value._in_engine import COUNT

_MOVED = 0.2  # the population stability index from which credit scorers call a shift large


def moved(active: Active, run: Run, features: Features, warn: Callable[..., None]) -> Iterator[str]:
    """The columns that differ from training enough to bear on the forecast."""
    # A history's business has changed over the years, and the model knows that.
    learnt = (
        run.learnt.filter(pl.col(MONTH) == pl.col(MONTH).max()) if run.forecaster else run.learnt
    )
    stayed = ~learnt[run.roles["label"]].to_numpy()
    money = [run.roles[role] for role in AMOUNTS if role in run.roles]
    for name in dict.fromkeys([*features.names, *money]):
        if (
            name not in run.learnt.columns
            or name not in active.frame.columns
            or COUNT in run.learnt.columns
        ):
            continue
        one = Features([name], {k: v for k, v in features.levels.items() if k == name})
        now, then = one.matrix(active.frame), one.matrix(learnt)[:, 0]
        warn(*one.novelties(active.frame, now))
        # Active customers differ from a table that has its churners in it.
        shift = min(_shift(rows, now[:, 0], name in one.levels) for rows in (then, then[stayed]))
        if shift > _MOVED:
            yield f"{name!r} ({shift:.2f})"


def new_to_the_curve(active: Active, run: Run, names: Sequence[str]) -> Iterator[str]:
    for name in dict.fromkeys(names):
        is_text = run.learnt.schema.get(name) == pl.String
        if is_text and (new := Features.of(run.learnt[[name]]).codes(active.frame, name)[1]):
            yield (
                f"{name!r} has levels that the retention curve never saw: {listing(new, 5)}. "
                "Those customers' lifetime values may be far off."
            )


def learnt_from(active: Active, run: Run) -> Iterator[str]:
    if run.model and run.roles.get("id") in run.learnt.columns:
        places, _ = matched(active.ids, run.learnt[run.roles["id"]].unique())
        if known := places.count():
            yield (
                f"The model learnt from {known:,} of these customers as stayers, so it "
                "may understate their risk."
            )


def _shift(then: Floats, now: Floats, coded: bool) -> float:
    """The population stability index over deciles or common levels, less what chance could give."""
    filled = then[~np.isnan(then)]
    if coded:
        levels, counts = np.unique(then, return_counts=True)
        edges = levels[np.argsort(-counts, kind="stable")[:9]]
    else:
        edges = np.quantile(filled if len(filled) else [0.0], np.arange(1, 10) / 10, method="lower")
    edges = np.unique(edges)

    def shares(values: Floats) -> Floats:
        # A value on an edge has a bin of its own, as levels and common numbers need.
        bins = edges.searchsorted(values, "left") + edges.searchsorted(values, "right")
        bins = np.where(np.isnan(values), 2 * len(edges) + 1, bins * (bins % 2 if coded else 1))
        return np.asarray(np.bincount(bins, minlength=2 * len(edges) + 2) / len(values))

    before, after = shares(then), shares(now)
    least = 0.5 / min(len(then), len(now))
    index = (after - before) @ np.log((after + least) / (before + least))
    return float(index - 3 * np.count_nonzero(before) * (1 / len(then) + 1 / len(now)))
