"""The result of ``compare`` and ``evaluate``, and the steps that those two commands share."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from eprofits import diagnostics
from eprofits._docstrings import documented, with_example
from eprofits._frames import frame_like
from eprofits._records import Record, plain
from eprofits.api._examples import COMPARE
from eprofits.api._output_guard import OutputGuard
from eprofits.api._result import SAVING, HasRun, ResultInWords, RunKey, Wording
from eprofits.api._study_summary import summarise_study
from eprofits.data._customers import LabelledCustomers
from eprofits.data._headers import resolve_column
from eprofits.data.history._panel import Panel
from eprofits.diagnostics import Diagnostic
from eprofits.economics._audience import check_audiences
from eprofits.economics._economics import Economics
from eprofits.economics._limits import Limits
from eprofits.economics._offer import DEFAULT_OFFER, given_offers
from eprofits.evaluation._analysis import Analysis
from eprofits.evaluation._predictions import EvaluationOptions, HeldOutPredictions
from eprofits.evaluation._result_warnings import warn_about_results
from eprofits.evaluation._results import Results
from eprofits.evaluation._sensitivity import sensitivity
from eprofits.io._paths import local_path
from eprofits.io._writers import text_writer
from eprofits.report._brief import Brief
from eprofits.report._figure import Figure
from eprofits.report._study_figures import study_figures
from eprofits.report._study_page import study_brief, study_page
from eprofits.risk._ensemble import Ensemble
from eprofits.run import _folder
from eprofits.run._run import Run
from eprofits.run._storage import run_writers
from eprofits.run._study_run import study_run
from eprofits.selection._final_fit import FinalFit
from eprofits.settings._commands import StudySettings
from eprofits.settings._groups import FilePath


@with_example(COMPARE)
@dataclass(frozen=True, repr=False, kw_only=True)
class Study(ResultInWords, HasRun):
    """The result of :func:`compare` or :func:`evaluate`.

    Its frames are of the library that the customers came in, or Polars for a file or a lazy frame.
    """

    _analysis: Analysis
    _run: Run
    _seconds: dict[str, dict[str, float]]
    _diagnostics: tuple[Diagnostic, ...]
    _stored_settings: dict[str, Any]
    _empty_frame: Any  # of the library that its frames are in
    _guard: OutputGuard

    @property
    def winner(self) -> str:
        """The name of the model to use."""
        return self._results.winner.name

    @property
    def table(self) -> Any:
        """The leaderboard, a row for each model, the winner first."""
        return self._frame(self._results.leaderboard)

    @property
    def statistics(self) -> dict[str, Any]:
        """Those of these frames that apply: ``by_objective``, ``best_by_objective`` and
        ``objective_differences`` for several objectives, ``rank_agreement`` for three or more
        models, and ``wins`` for repeated splits."""
        tables = self._analysis.statistics.to_dict()
        return {name: self._frame(rows) for name, rows in tables.items()}

    @property
    def seconds(self) -> dict[str, dict[str, float]]:
        """Each family's time in ``fitting``, with reused fits, and in ``scoring``."""
        return copy.deepcopy(self._seconds)

    def sensitivity(self, **values: float | Sequence[float]) -> Any:
        """Return each model's total profit and rank as one setting varies, without refitting.

        Unless the run had a fixed threshold, each model chooses its list again for each value. An
        offer keeps the terms that it sets itself.

        Parameters
        ----------
        **values
            The values to try for any of ``margin``, ``offer_rate``, ``accept_rate`` and
            ``retention_cap``. Without any, a usual range of each is tried.
        """
        return self._frame(sensitivity(self._results, values))

    def segments(self, by: str = "value_quintile") -> Any:
        """Return each model's profit within groups of customers.

        Parameters
        ----------
        by
            ``"value_quintile"`` for fifths by lifetime value, ``"tenure_band"``, or any column.
        """
        return self._frame(self._results.segments(by))

    @property
    def backtest(self) -> Any:
        """For a history, the winner's forecast beside the outcome in each past campaign."""
        if self._results.backtest is None:
            return None
        rows = [campaign.to_dict() for campaign in self._results.backtest.periods]
        for row in rows:
            del row["profit_by_model"]
        return self._frame(rows)

    @property
    def baselines(self) -> dict[str, float]:
        """Total profit of ``nobody``, ``everyone``, ``simple_rule`` and ``perfect``."""
        return dict(self._results.baselines)

    @property
    def economics(self) -> Economics:
        """The economics as fitted, with the columns and units that were chosen."""
        return copy.copy(self._results.setup.economics)

    @property
    def predictions(self) -> Any:
        """The evaluated customers: ``row`` in the table, ``id``, ``churned``, ``clv``,
        ``break_even``, and ``probability_<name>`` for each model. Those tuned on further
        objectives are ``probability_<name>@<objective>``. With offers or a budget,
        ``offer_<name>`` is each model's offer, or empty. For customers that stayed in their
        engine, this is a lazy frame with no ``row``."""
        table = self._results.evaluator.prediction_table(self._results.candidates)
        return frame_like(table, self._empty_frame) if isinstance(table, dict) else table

    @cached_property
    def figures(self) -> dict[str, Figure]:
        """The report's figures by name, each with ``title``, ``caption``, ``data`` and ``plot``."""
        figures = study_figures(self._results, self._analysis.churn_drivers)
        return {
            name: replace(figure, data=frame_like(figure.data, self._empty_frame))
            for name, figure in figures.items()
        }

    def to_dict(self) -> dict[str, Any]:
        """Return what ``--json`` prints."""
        choices = self._analysis.results.setup.customers.choices
        wording = Wording(self.verdict, self.warnings, [*choices, *self._brief.assumptions])
        summary = summarise_study(self._analysis)
        return summary.to_dict() | RunKey(self._run.key).to_dict() | wording.to_dict()

    def to_html(self) -> str:
        """Return the report: one page that works offline."""
        return study_page(self._analysis, self._brief, self.figures)

    @documented(SAVING)
    def save(self, out: FilePath, *, force: bool = False) -> None:
        """Write the run folder. One that holds a finished run is replaced only with ``force``."""
        writers = run_writers(self._run, self._stored_settings) | {
            _folder.REPORT: text_writer(self.to_html()),
            _folder.RESULTS: _folder.versioned_json(self.to_dict()),
            _folder.TIMINGS: _folder.versioned_json({"seconds": self._seconds}),
        }
        results = self._results
        if isinstance(results.setup, HeldOutPredictions):  # an engine's rows stay where they are
            predictions = pl.DataFrame(results.evaluator.prediction_table(results.candidates))
            writers[_folder.TABLE] = results.setup.customers.source.frame.write_parquet
            writers[_folder.PREDICTIONS] = predictions.write_parquet
        self._guard.write_run(local_path(out), writers, force)

    @property
    def _results(self) -> Results:
        return self._analysis.results

    @cached_property
    def _brief(self) -> Brief:  # type: ignore[override]
        return study_brief(self._analysis, [warning.text for warning in self._diagnostics])

    def _frame(self, records: Sequence[Record | dict[str, Any]]) -> Any:
        rows = plain(records)
        keys = rows[0] if rows else ()
        return frame_like({key: [row[key] for row in rows] for key in keys}, self._empty_frame)


def check_output(settings: StudySettings) -> None:
    """Refuse a run folder that could not be written, before the work starts."""
    if settings.out is not None:
        OutputGuard.from_settings(settings).check_run(local_path(settings.out), settings.force)


def evaluation_options(settings: StudySettings) -> EvaluationOptions:
    if settings.budget is None and settings.budget_on != StudySettings.budget_on:
        diagnostics.warn("unused-option", "`budget_on=` has no effect without `budget=`.")
    limits = Limits(
        offers=given_offers(settings.offers) or [DEFAULT_OFFER],
        budget=settings.budget,
        budget_on=settings.budget_on,
    )
    return EvaluationOptions(
        limits=limits, threshold=settings.threshold, seed=settings.seed, currency=settings.currency
    )


def for_customers(options: EvaluationOptions, customers: LabelledCustomers) -> EvaluationOptions:
    """Return the options with the offers' columns as the table spells them, and check those."""
    frame = customers.frame
    limits = options.limits.with_column_names(lambda name: resolve_column(name, frame.columns))
    today = customers.today if isinstance(customers, Panel) else frame
    check_audiences(limits.offers, today, past=frame)
    return replace(options, limits=limits)


def finish_study(
    settings: StudySettings,
    repeats: list[Results],
    *,
    segment_by: Sequence[str],
    resolved_settings: dict[str, Any],
    model: Ensemble | FinalFit | None = None,
    seconds: dict[str, dict[str, float]] | None = None,
) -> Study:
    """Give the last warnings, and save the study if there is an ``out``.

    ``resolved_settings`` is what became of the settings, for the run folder.
    """
    results = repeats[0]
    warn_about_results(results)
    study = Study(
        _run=study_run(results, model, diagnostics.emitted()),
        _analysis=Analysis(repeats, segment_by),
        _seconds=seconds or {},
        _diagnostics=diagnostics.emitted(),
        _stored_settings=settings.stored() | resolved_settings,
        _empty_frame=frame_like({"empty": np.empty(0)}, settings.customers),
        _guard=OutputGuard.from_settings(settings),
    )
    if settings.out is not None:
        study.save(settings.out, force=settings.force)
    return study
