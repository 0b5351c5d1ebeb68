"""Whom to contact, with which offer."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from eprofits._inputs import InputError, counted, frame_like, number, whole_number
from eprofits.api._job import FilePath, Job, Outcome
from eprofits.api._study import Study
from eprofits.campaign._active import read_active
from eprofits.campaign._forecast import (
    REASONS,
    Scoring,
    curve_churners,
    given_scores,
    horizon_doubts,
    shifted,
)
from eprofits.campaign._ids import barred
from eprofits.campaign._lists import COLUMNS, writer
from eprofits.campaign._planning import Limits, cautions, choose
from eprofits.campaign._terms import Terms
from eprofits.io._sources import is_path, read_cells
from eprofits.report import _campaign, _page, _tables
from eprofits.report._figure import Figure
from eprofits.study.judging._what_if import lifetimes
from eprofits.study.storage import _folder as folder
from eprofits.study.storage._saved_run import Run
from eprofits.value._offer import Offer


@dataclass(frozen=True, repr=False)
class Plan(Outcome):
    """The result of :func:`plan`. Its length is that of the list, control group included."""

    _contacts: pl.DataFrame
    _like: Any

    @property
    def contacts(self) -> Any:
        """The list, as a frame: those to contact by falling gain, then the control group."""
        columns = {
            each.name: each.to_list() if each.dtype == pl.String else each.to_numpy()
            for each in self._contacts
        }
        like_polars = isinstance(self._like, pl.DataFrame)
        return self._contacts.clone() if like_polars else frame_like(columns, self._like)

    @cached_property
    def figures(self) -> dict[str, Figure]:
        """The report's figures by name."""
        figure = _campaign.budget_figure(self._found)
        return {"budget": replace(figure, data=frame_like(figure.data, self._like))}

    def to_html(self) -> str:
        """Return the report: one page that works offline, and names no customer."""
        details = _tables.lifetimes(self._found["mean_clv_by_retention"])
        return _page.page(self._said, self.figures, details=details)

    def save(self, out: FilePath, *, force: bool = False) -> None:
        """Write the list as ``.csv``, ``.xlsx`` or ``.parquet``, and the report as ``.html``."""
        path, report = _files(out, force)
        write = writer(path)
        writers = {
            report.name: folder.text(self.to_html()),
            path.name: lambda aside: write(self._contacts, aside),
        }
        folder.write_files(path.parent, writers)

    def __len__(self) -> int:
        return len(self._contacts)


def _files(out: FilePath, force: bool) -> tuple[Path, Path]:
    path = Path(out)
    writer(path)
    report = path.with_suffix(".html")
    if {path.name, report.name} & {*folder.FILES} and (path.parent / folder.RESULTS).exists():
        raise InputError(f"{str(path)!r} would replace a file of that run. Change `out=`.")
    folder.check_files([path, report], force)
    return path, report


def plan(
    run: Study | FilePath,
    customers: Any,
    *,
    budget: float | None = None,
    budget_on: str = "worst-case",
    max_contacts: int | None = None,
    offers: Offer | Sequence[Offer] = (),
    do_not_contact: Any = None,
    control: float = 0.0,
    horizon: float | None = None,
    score: str | None = None,
    id: str | None = None,
    label: str | None = None,
    churned: object = None,
    as_of: Any = None,
    date_order: str | None = None,
    seed: int = 0,
    encoding: str = "utf-8",
    decimal: str | None = None,
    sheet: str | None = None,
    out: FilePath | None = None,
    force: bool = False,
    progress: bool = False,
    **economics: Any,
) -> Plan:
    """Choose the customers and offers with the highest expected profit within the limits.

    Parameters
    ----------
    run
        A :class:`Study`, or the folder that it was saved to.
    customers
        A frame or file of today's customers, with the columns that the run used.
    budget, budget_on
        The most to spend: in the ``"worst-case"``, where everyone takes the offer, or as
        ``"expected"``.
    max_contacts
        The most customers to contact.
    offers
        :class:`Offer` objects, of which a customer gets at most one. Without any, the offer is that
        of the run's economics.
    do_not_contact
        A file, frame or list of ids to leave alone.
    control
        The share of the chosen customers to hold back at random. They use up no limit.
    horizon
        Shift the probabilities to what the retention curve expects within this many months.
    score
        A column of churn probabilities to use in place of the run's model. A run of
        :func:`evaluate` uses its winning column.
    id, label, churned
        The id column; and the label that marks those who have left already, if there is one.
    as_of, date_order
        As in :func:`compare`, if the run counted tenure from dates.
    seed
        Seeds the draw of the control group.
    encoding, decimal, sheet, progress
        As in :func:`compare`.
    out, force
        The file to write the list to, and whether it may replace one.
    **economics
        Settings of :class:`Economics` that differ from the run's, such as ``accept_rate=0.3``.
    """
    job = Job(progress)
    offers = [offers] if isinstance(offers, Offer | str) else list(offers or ())
    limits = Limits(offers or [Offer("default")], budget, budget_on, max_contacts, control)
    seed = whole_number("seed", seed, 0)
    if horizon is not None and number("horizon", horizon, 0, 1200) == 0:
        raise InputError("`horizon=` must be above 0, such as 12 for a year.")
    if out is not None:
        path, _ = _files(out, force)
        if path.exists() and any(
            is_path(each) and Path(each).resolve() == path.resolve()
            for each in (customers, do_not_contact)
        ):
            raise InputError(
                f"{str(path)!r} is an input, which the list would replace. Change `out=`."
            )
    if not isinstance(run, Study) and not is_path(run):
        raise InputError("plan() takes a Study or a run folder first, and then the customers.")
    own = Run.of(run._results) if isinstance(run, Study) else Run.load(Path(run), job.warn)
    if score is not None or own.model is None:
        own, score = replace(own, model=None), score or own.winner
    terms = Terms.of(own, economics, limits.offers, score, job.warn)
    if horizon is not None and terms.economics.curve_ is None:
        raise InputError("`horizon=` needs a retention curve, and this run has no tenure column.")

    cells = read_cells(customers, encoding=encoding, decimal=decimal, sheet=sheet)
    named = {"id": id, "label": label, "churned": churned, "as_of": as_of, "date_order": date_order}
    active = read_active(cells, own, terms.numbers, terms.others, named, job.warn)
    frame, ids = active.frame, active.ids
    job.say(f"Read {counted(len(frame), 'active customer')}.")
    job.say(
        *[f"Left out {active.left:,} who have churned already. {active.label}"] * bool(active.left)
    )
    allowed = np.ones(len(frame), np.bool_)
    if do_not_contact is not None:
        marks, entries = barred(ids, do_not_contact, encoding)
        allowed = ~marks.to_numpy()
        job.say(f"Left out {marks.sum():,} of the {entries:,} on the do-not-contact list.")
        if entries and not marks.any():
            job.warn(f"No id on the do-not-contact list is in {ids.name!r}. Check that they match.")

    scoring = own.model and Scoring.of(own, own.model, active, customers)
    probability = scoring.probability() if scoring else given_scores(frame, str(terms.score))
    churners = {
        "horizon": horizon,
        "model_churners": float(probability.sum()),
        "curve_churners": curve_churners(terms.economics, frame, horizon or 12),
    }
    if horizon is not None:
        job.warn(*horizon_doubts(terms.economics, active, horizon))
        probability = shifted(probability, float(churners["curve_churners"] or 0))
    payoffs = terms.payoffs(frame, job.warn)
    choice = choose(probability, payoffs, allowed, limits, seed)
    job.warn(*cautions(choice.summary))
    if not own.sure and terms.score in (None, own.winner):
        job.warn(f"In its run, {own.winner!r} did not surely beat the simple baselines.")

    columns = choice.columns | {f"reason_{n + 1}": pl.lit(None, pl.String) for n in range(REASONS)}
    columns |= scoring.reasons(choice.rows, own.learnt) if scoring else {}
    columns["offer"] = pl.Series([each.name for each in limits.offers]).gather(choice.offers)
    contacts = ids.gather(choice.rows).to_frame()
    contacts = contacts.with_columns(**{name: columns[name] for name in COLUMNS})
    found = {
        "model": terms.score or own.winner,
        "customers": len(frame),
        "already_churned": active.left,
        "do_not_contact": int((~allowed).sum()),
        "budget": budget,
        "budget_on": budget_on,
        "max_contacts": max_contacts,
        **churners,
        **choice.summary,
        "mean_clv_by_retention": lifetimes(terms.economics, frame),
    }
    found = {k: v.item() if isinstance(v, np.generic) else v for k, v in found.items()}
    capped = terms.economics._at_cap(frame)
    source = f"the column {terms.score!r}" if terms.score else f"the run's winner, {own.winner}"
    share = None if capped is None else float(capped.mean())
    assumptions = _campaign.plan_assumptions(source, terms.economics, share, offers)
    brief = _campaign.plan_brief(found, assumptions, tuple(job.warnings))
    result = Plan(found, brief, contacts, frame_like({"empty": np.empty(0)}, customers))
    if out is not None:
        result.save(out, force=force)
    return result
