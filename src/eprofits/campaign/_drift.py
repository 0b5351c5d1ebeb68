"""How today's customers differ from those that the run learnt from."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from eprofits import diagnostics
from eprofits._arrays import Bools, Floats, some_rows
from eprofits._text import listing
from eprofits.data._export import ActiveCustomers
from eprofits.data._headers import AMOUNTS
from eprofits.data._ids import alike, loose_ids, matched
from eprofits.data.history._schema import CLOCKS, MONTH
from eprofits.economics._lazy_payoffs import COUNT
from eprofits.models._encoding import UNSEEN, Features
from eprofits.run._run import Run

MOVED = 0.2  # the population stability index from which credit scorers call a shift large
HAVE_MOVED = "These columns have moved since training"


def trained_on(run: Run) -> tuple[pl.DataFrame, Bools]:
    """The rows to set today's customers beside, and who of them stayed."""
    # A history's business has changed over the years, and the model knows that.
    learnt = (
        run.learnt.filter(pl.col(MONTH) == pl.col(MONTH).max()) if run.forecaster else run.learnt
    )
    learnt = learnt[some_rows(len(learnt))]
    return learnt, ~learnt[run.roles["label"]].to_numpy()


def shifts(active: ActiveCustomers, run: Run, features: Features) -> dict[str, float]:
    """The population stability index of each column that bears on the forecast."""
    (learnt, stayed), found = trained_on(run), {}
    money = [run.roles[role] for role in AMOUNTS if role in run.roles]
    clocks = CLOCKS if run.forecaster else ()
    for name in dict.fromkeys(each for each in (*features.names, *money) if each not in clocks):
        if name in learnt.columns and name in active.rows.columns and COUNT not in learnt.columns:
            one = Features([name], {k: v for k, v in features.levels.items() if k == name})
            now, then = one.matrix(active.sample), one.matrix(learnt)[:, 0]
            diagnostics.emit(*_novelties(active, one, name) if one.levels else ())
            found[name] = shift(then, stayed, now[:, 0], name in one.levels)
    return found


def _levels(active: ActiveCustomers, name: str) -> pl.DataFrame:
    """Every customer's value, in the order of their first rows, with their number."""

    def summed(counts: pl.DataFrame) -> pl.DataFrame:
        return counts.group_by(name, maintain_order=True).agg(pl.col(COUNT).sum())

    one = pl.lit(1).alias(COUNT)
    return summed(
        pl.concat(active.rows.map_batches(lambda rows, _: summed(rows.with_columns(one)), [name]))
    )


def _novelties(active: ActiveCustomers, one: Features, name: str) -> list[diagnostics.Diagnostic]:
    levels = _levels(active, name)
    unseen = int(levels[COUNT].filter(one.codes(levels, name)[0] == UNSEEN).sum())
    return one.unseen_level_warnings(levels, np.broadcast_to(float(UNSEEN), (unseen, 1)))


def shift(then: Floats, stayed: Bools, now: Floats, coded: bool = False) -> float:
    """Measure the shift from all training rows and from those who stayed, and take the smaller.

    Active customers always differ somewhat from a table that also holds churners.
    """
    now, both = np.sort(now), map(np.sort, (then, then[stayed]))
    return max(min(_shift(rows, now, coded) for rows in both if len(rows)), 0.0)


def moved(shifts: dict[str, float]) -> list[str]:
    return [name for name, index in shifts.items() if index > MOVED]


def new_to_the_curve(active: ActiveCustomers, run: Run, names: Sequence[str]) -> Iterator[str]:
    for name in dict.fromkeys(names):
        is_text = run.learnt.schema.get(name) == pl.String
        if is_text and (
            new := Features.of(run.learnt[[name]]).codes(_levels(active, name), name)[1]
        ):
            yield (
                f"{name!r} has values that the retention curve never saw in training: "
                f"{listing(new, 5)}. The lifetime values of those customers may be far off. Check "
                "the spelling, or run compare again on data that includes them."
            )


def learnt_from(active: ActiveCustomers, run: Run) -> Iterator[str]:
    if run.model and run.roles.get("id") in run.learnt.columns:
        loose = loose_ids(theirs := run.learnt[run.roles["id"]].unique())
        places, _ = matched(pl.concat(e.filter(alike(e, loose)) for e in active.ids), theirs)
        if known := places.count():
            yield (
                f"The model was trained on {known:,} of these same customers, as examples of "
                "customers who stayed. It may therefore understate their risk of leaving now, and "
                "put too few of them on the list. This matters most if the file is the one that it "
                "was trained on, so plan from a newer export if you can."
            )


def _shift(then: Floats, now: Floats, coded: bool) -> float:
    """The population stability index over deciles or common levels, less what chance could give.

    Both are sorted.
    """
    filled = then[~np.isnan(then)]
    if coded:
        levels, counts = np.unique(then, return_counts=True)
        edges = levels[np.argsort(-counts, kind="stable")[:9]]
    else:
        edges = np.quantile(filled if len(filled) else [0.0], np.arange(1, 10) / 10, method="lower")
    edges = np.unique(edges)

    def shares(rising: Floats) -> Floats:
        # A value on an edge has a bin of its own, as levels and common numbers need.
        sides = np.column_stack([rising.searchsorted(edges, side) for side in ("left", "right")])
        ends = np.r_[sides.ravel(), rising.searchsorted(np.nan), len(rising)]
        counts = np.diff(ends, prepend=0)
        if coded:  # the other levels share a bin
            counts[0], counts[2:-1:2] = counts[:-1:2].sum(), 0
        return np.asarray(counts / len(rising))

    before, after = shares(then), shares(now)
    least = 0.5 / min(len(then), len(now))
    index = (after - before) @ np.log((after + least) / (before + least))
    return float(index - 3 * np.count_nonzero(before) * (1 / len(then) + 1 / len(now)))
