"""Next month's customers, read the way that the run read its own."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import narwhals as nw
import numpy as np
import polars as pl

from eprofits._inputs import Bools, Floats, InputError, Rows, fold, listing
from eprofits.campaign._ids import COLUMNS, id_column, matched, require_unique
from eprofits.io._engines import marks
from eprofits.io._recoding import with_numbers
from eprofits.io._sources import read_cells
from eprofits.models._encoding import Features
from eprofits.settings._commands import PlanSettings
from eprofits.settings._groups import File
from eprofits.settings._option import values
from eprofits.study.storage._saved_run import Run
from eprofits.tables._labels import marked
from eprofits.tables._preparing import complete
from eprofits.tables._roles import AMOUNTS, candidates, resolve, same_header
from eprofits.tables._tenure import LEFT, Dates, by_day
from eprofits.value._in_engine import COUNT

ROW = "row"
_MOVED = 0.2  # the population stability index from which credit scorers call a shift large


@dataclass(frozen=True)
class Active:
    frame: pl.DataFrame  # with the run's spelling of its columns
    ids: pl.Series
    positions: Rows  # in what the user passed
    everyone: pl.Series  # the ids of the rows that were left out too
    left: int  # rows that had churned already
    label: str  # how those were told
    moved: bool = False


def read_active(
    run: Run,
    numbers: dict[str, str],
    others: Sequence[str],
    settings: PlanSettings,
    warn: Callable[..., None],
) -> Active:
    """``numbers`` are the columns that no row may lack, with their roles."""
    cells = read_cells(settings.customers, **values(settings, File))
    features = run.model.features if run.model else Features([], {})
    needed = list(dict.fromkeys([*numbers, *features.names, *others]))
    if start := run.dates.start:
        needed = [start, *(name for name in needed if name != run.roles["tenure"])]
    header = [" ".join(name.split()) for name in cells.header]
    usual = run.roles.get("id") if settings.id is None else None
    if missing := [name for name in (*needed, usual) if name and not same_header(name, header)]:
        raise InputError(
            f"The customers have no column {listing(missing)}, which the run needs. Add it to the "
            f"export, which has {listing(header, 40)}."
        )
    id, theirs = id_column(settings.id, header, usual), {n: resolve(n, header) for n in needed}
    typed = {theirs[name] for name in needed if name not in features.levels or name in numbers}
    table = cells.table(text=[name for name in header if name not in typed])
    frame = table.frame.rename({name: ours for ours, name in theirs.items()})
    frame = by_day(frame, but=run.roles.get("time"))
    warn(*table.notes)
    if start:
        dates = Dates(start, None, settings.as_of, settings.date_order)
        dated, dates = dates.parsed(nw.from_native(frame), [start], run.dates.date_order)
        dated, _, said = dates.with_tenure_on_the_day(dated, run.roles["tenure"], run.dates.as_of)
        frame = dated.to_native()
        warn(*said)
    if id is None:
        warn(f"No column has an id's header, so {ROW!r} counts the customers from 1. Set `id=`.")
    ids = pl.Series(ROW, np.arange(len(frame)) + 1) if id is None else table.frame[id]
    if fold(ids.name) in COLUMNS:
        raise InputError(f"The list has its own {ids.name!r}, so rename that id column.")
    require_unique(ids, "the customers")

    left, label = _left(table.frame, run, settings, warn)
    if left.all():
        raise InputError("Every customer in the file has churned already. Pass the active ones.")
    frame = with_numbers(nw.from_native(frame), numbers).to_native()
    staying, usable = frame.with_columns(ids).filter(~left), ~left
    periods = run.economics._pricing.valuation.billing_columns
    filled, notes = complete(nw.from_native(staying), [ids.name, *numbers, *periods])
    usable[~left] = marks(staying, filled)
    warn(*notes)
    rows = frame.filter(usable), ids.filter(usable), table.positions[usable]
    active = Active(*rows, ids.drop_nulls(), int(left.sum()), label)
    if moved := list(_moved(active, run, features, warn)):
        warn(
            "These columns have moved since training, by the population stability index: "
            f"{', '.join(moved)}. Check their units and meaning, or compare again on newer data."
        )
    warn(*_new_to_the_curve(active, run, others), *_learnt_from(active, run))
    return replace(active, moved=bool(moved))


def _left(
    frame: pl.DataFrame, run: Run, settings: PlanSettings, warn: Callable[..., None]
) -> tuple[Bools, str]:
    """Who has churned already, and how that was told."""
    usual = same_header(run.roles["label"], frame.columns)
    new = [name for name in frame.columns if not same_header(name, run.learnt.columns)]
    named = [resolve(settings.label, frame.columns)] if settings.label is not None else []
    if found := named or usual or candidates("label", new):
        # What the run knows of its own label's values says nothing of another column's.
        labels = run.labels if found[0] in usual else run.labels.of_another_column()
        left, doubts = labels.left(frame[found[0]], settings.churned)
        warn(*doubts)
        return left, marked(frame[found[0]], left)
    if run.dates.end and (
        ends := same_header(run.dates.end, frame.columns) or candidates("end", new)
    ):
        start = resolve(str(run.dates.start), frame.columns)
        dates = Dates(start, ends[0], settings.as_of, settings.date_order)
        dated, dates = dates.parsed(nw.from_native(frame), [start, ends[0]], run.dates.date_order)
        dated, dates, _ = dates.with_label(dated, run.dates.as_of)
        return dated[LEFT].to_numpy(), f"Their {ends[0]!r} had passed on {dates.as_of}."
    if run.roles["label"] == LEFT:
        warn(
            f"The run told who had left by {run.dates.end!r}. These customers have no such column, "
            "so all of them count as active. Add it if the file holds any who have left."
        )
    return np.zeros(len(frame), np.bool_), ""


def _moved(
    active: Active, run: Run, features: Features, warn: Callable[..., None]
) -> Iterator[str]:
    """The columns that differ from training enough to bear on the forecast."""
    stayed = ~run.learnt[run.roles["label"]].to_numpy()
    money = [run.roles[role] for role in AMOUNTS if role in run.roles]
    for name in dict.fromkeys([*features.names, *money]):
        if name not in run.learnt.columns or COUNT in run.learnt.columns:
            continue
        one = Features([name], {k: v for k, v in features.levels.items() if k == name})
        now, then = one.matrix(active.frame), one.matrix(run.learnt)[:, 0]
        warn(*one.novelties(active.frame, now))
        # Active customers differ from a table that has its churners in it.
        shift = min(_shift(rows, now[:, 0], name in one.levels) for rows in (then, then[stayed]))
        if shift > _MOVED:
            yield f"{name!r} ({shift:.2f})"


def _new_to_the_curve(active: Active, run: Run, names: Sequence[str]) -> Iterator[str]:
    for name in dict.fromkeys(names):
        is_text = run.learnt.schema.get(name) == pl.String
        if is_text and (new := Features.of(run.learnt[[name]]).codes(active.frame, name)[1]):
            yield (
                f"{name!r} has levels that the retention curve never saw: {listing(new, 5)}. "
                "Those customers' lifetime values may be far off."
            )


def _learnt_from(active: Active, run: Run) -> Iterator[str]:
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
