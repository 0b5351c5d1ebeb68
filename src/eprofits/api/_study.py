"""The result of a comparison, which joins its numbers to its figures and files."""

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
from eprofits.api._result import SAVING, HasRun
from eprofits.diagnostics import Diagnostic
from eprofits.economics._economics import Economics
from eprofits.economics._limits import USUAL, Limits
from eprofits.economics._offer import given_offers
from eprofits.evaluation import _sensitivity
from eprofits.evaluation._churn_drivers import Reasons, reasons
from eprofits.evaluation._in_memory import InMemory
from eprofits.evaluation._results import Results, cautions
from eprofits.evaluation._statistics import Statistics, statistics
from eprofits.io._paths import local
from eprofits.io._writers import text
from eprofits.report import (
    _churn_drivers,
    _html,
    _leaderboard,
    _study_figures,
    _study_tables,
    _study_verdict,
)
from eprofits.report._backtest import backtest_tables
from eprofits.report._brief import Brief
from eprofits.report._figure import Figure
from eprofits.report._lifetimes import lifetimes
from eprofits.report._sliders import control
from eprofits.report._study_assumptions import assumptions
from eprofits.risk._ensemble import Ensemble
from eprofits.run import _folder as run
from eprofits.run._run import Run, study_run
from eprofits.run._storage import run_writers
from eprofits.selection._final_fit import FinalFit
from eprofits.settings._commands import StudySettings
from eprofits.settings._groups import FilePath


@with_example(COMPARE)
@dataclass(frozen=True, repr=False)
class Study(HasRun):
    """The result of :func:`compare` or :func:`evaluate`.

    Its frames are of the library that the customers came in, or Polars for a file or a lazy frame.
    """

    _results: Results
    _run: Run
    _statistics: Statistics
    _segments: dict[str, list[_sensitivity.Segment]]
    _seconds: dict[str, dict[str, float]]
    _diagnostics: tuple[Diagnostic, ...]
    _settings: dict[str, Any]
    _like: Any
    _guard: OutputGuard

    @property
    def winner(self) -> str:
        """The name of the model to use."""
        return self._results.winner.name

    @property
    def verdict(self) -> str:
        """What the winner earns, against what, and how sure that is, in plain sentences."""
        return " ".join(self._brief.sentences)

    @property
    def table(self) -> Any:
        """The leaderboard, a row for each model, the winner first."""
        return self._frame(self._results.models)

    @property
    def statistics(self) -> dict[str, Any]:
        """Those of these frames that apply: ``by_objective``, ``best_by_objective`` and
        ``objective_differences`` for several objectives, ``rank_agreement`` for three or more
        models, and ``wins`` for repeated splits."""
        return {name: self._frame(rows) for name, rows in vars(self._statistics).items() if rows}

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
        return self._frame(_sensitivity.sensitivity(self._results, values))

    def segments(self, by: str = "value_quintile") -> Any:
        """Return each model's profit within groups of customers.

        Parameters
        ----------
        by
            ``"value_quintile"`` for fifths by lifetime value, ``"tenure_band"``, or any column.
        """
        return self._frame(_sensitivity.segments(self._results, by))

    @property
    def backtest(self) -> Any:
        """For a history, the winner's forecast beside the outcome in each past campaign."""
        if (found := self._results.backtest) is None:
            return None
        rows = [each.to_dict() for each in found.periods]
        names = [name for name in rows[0] if name != "profit_by_model"]
        return frame_like({name: [row[name] for row in rows] for name in names}, self._like)

    @property
    def baselines(self) -> dict[str, float]:
        """Total profit of ``nobody``, ``everyone``, ``simple_rule`` and ``perfect``."""
        return dict(self._results.baselines)

    @property
    def warnings(self) -> list[str]:
        """Everything in the data that bears on how far to trust the result."""
        return [diagnostic.text for diagnostic in self._diagnostics]

    @property
    def diagnostics(self) -> list[Diagnostic]:
        """The same warnings, each with its code."""
        return list(self._diagnostics)

    @property
    def economics(self) -> Economics:
        """The economics as fitted, with the columns and units that were chosen."""
        return copy.copy(self._results.trial.economics)

    @property
    def predictions(self) -> Any:
        """The evaluated customers: ``row`` in the table, ``id``, ``churned``, ``clv``,
        ``break_even``, and ``probability_<name>`` for each model. Those tuned on further
        objectives are ``probability_<name>@<objective>``. With offers or a budget,
        ``offer_<name>`` is each model's offer, or empty. For customers that stayed in their
        engine, this is a lazy frame with no ``row``."""
        columns = self._results.evaluated.predictions(self._results.entries)
        return frame_like(columns, self._like) if isinstance(columns, dict) else columns

    @cached_property
    def figures(self) -> dict[str, Figure]:
        """The report's figures by name, each with ``title``, ``caption``, ``data`` and ``plot``."""
        drawn = _study_figures.figures(self._results)
        if self._reasons:
            drawn["drivers"] = _churn_drivers.drivers_figure(self._results, self._reasons)
        return {name: replace(e, data=frame_like(e.data, self._like)) for name, e in drawn.items()}

    def to_dict(self) -> dict[str, Any]:
        """Return what ``--json`` prints."""
        results, trial = self._results, self._results.trial
        limits = trial.limits.to_json()
        found = {
            "customers": trial.customers.size,
            "churners": trial.customers.churners,
            "evaluated_customers": results.evaluated.size,
            "roles": trial.customers.schema.roles,
            "excluded": trial.excluded,
            "warnings": self.warnings,
            "run": self._run.key,
            "winner": self.winner,
            "tied": results.tied,
            "beat_baselines": results.beat_baselines,
            "verdict": self.verdict,
            "currency": trial.settings.currency,
            "whole_base": results.whole_base,
            "why_customers_leave": self._reasons,
            "baselines": self.baselines,
            "simple_rule": trial.rule.description,
            "models": results.models,
            "lead_over_baselines": results.over_baselines,
            "lead_over_models": results.over_models,
            "statistics": self._statistics,
            "segments": self._segments,
            "sensitivity": self._usual_sensitivity,
            "limits": limits and limits | {"share": results.share_of_limits},
            "backtest": results.backtest,
            "window": trial.pricing.valuation.window,
            "other_valuation": results.other_valuation,
            "mean_clv_by_retention": self._lifetimes,
            "share_at_retention_cap": results.share_at_cap,
            "assumptions": [*trial.customers.choices, *assumptions(results)],
        }
        return dict(plain(found))

    def to_html(self) -> str:
        """Return the report: one page that works offline."""
        results, brief, figures = self._results, self._brief, dict(self.figures)
        why = self._reasons and {
            "figure": figures.pop("drivers"),
            "table": _churn_drivers.at_risk_table(results, self._reasons),
        }
        first = brief.tables[: 2 + bool(results.backtest)]  # the rest have a section of their own
        return _html.page(
            replace(brief, tables=first),
            figures,
            "report.html",
            why=why,
            details=_leaderboard.details(results) + lifetimes(self._lifetimes, results.money),
            statistics=list(_study_tables.statistics_tables(results, self._statistics)),
            segments=list(_study_tables.segment_tables(results, self._segments)),
            sensitivity=_study_tables.sensitivity_table(results, self._usual_sensitivity),
            control=control(results),
            choices=results.trial.customers.choices,
            excluded=results.trial.excluded,
        )

    @documented(SAVING)
    def save(self, out: FilePath, *, force: bool = False) -> None:
        """Write the run folder. One that holds a finished run is replaced only with ``force``."""
        writers = run_writers(self._run, self._settings) | {
            run.REPORT: text(self.to_html()),
            run.RESULTS: run.versioned_json(self.to_dict()),
            run.TIMINGS: run.versioned_json({"seconds": self._seconds}),
        }
        if isinstance(rows := self._results.evaluated, InMemory):
            predictions = pl.DataFrame(rows.predictions(self._results.entries))
            writers[run.TABLE] = rows.trial.customers.source.frame.write_parquet
            writers[run.PREDICTIONS] = predictions.write_parquet
        self._guard.write_run(local(out), writers, force)

    @cached_property
    def _usual_sensitivity(self) -> list[_sensitivity.Variant]:
        return _sensitivity.sensitivity(self._results, {})

    @cached_property
    def _lifetimes(self) -> list[_sensitivity.Lifetime]:
        return _sensitivity.lifetimes(
            self._results.trial.pricing, *self._results.evaluated.valued()
        )

    @cached_property
    def _reasons(self) -> Reasons | None:
        return reasons(self._results)

    @property
    def _brief(self) -> Brief:
        results = self._results
        tables = [
            _leaderboard.leaderboard(results),
            *backtest_tables(results),
            _leaderboard.comparisons(results),
        ]
        asked = replace(self._statistics, rank_agreement=())
        tables += _study_tables.statistics_tables(results, asked)
        return Brief(
            "Which churn model earns the most",
            _study_verdict.verdict(results),
            tables,
            assumptions(results),
            tuple(self.warnings),
            _study_verdict.answers(results),
            [_study_verdict.acceptance(results).caution],
        )

    def _frame(self, records: Sequence[Record]) -> Any:
        rows = plain(records)
        keys = rows[0] if rows else ()
        return frame_like({key: [row[key] for row in rows] for key in keys}, self._like)

    def __repr__(self) -> str:
        return f"<Study: {_study_verdict.headline(self._results)}>"

    def _repr_html_(self) -> str:
        return _html.fragment(self._brief)


def check_output(settings: StudySettings) -> None:
    if settings.out is not None:
        OutputGuard.of(settings).check_run(local(settings.out), settings.force)


def limits_of(settings: StudySettings) -> Limits:
    if settings.budget is None and settings.budget_on != StudySettings.budget_on:
        diagnostics.uncoded("`budget_on=` has no effect without `budget=`.")
    return Limits(given_offers(settings.offers) or [USUAL], settings.budget, settings.budget_on)


def finish(
    settings: StudySettings,
    repeats: list[Results],
    segment: Sequence[str],
    resolved: dict[str, Any],
    model: Ensemble | FinalFit | None = None,
    seconds: dict[str, dict[str, float]] | None = None,
) -> Study:
    """``resolved`` is what became of the settings, for the run folder."""
    diagnostics.uncoded(*cautions(results := repeats[0]))
    usual = _sensitivity.BANDS[: 1 if results.trial.economics.curve_ is None else 2]
    study = Study(
        results,
        study_run(results, model, diagnostics.emitted()),
        statistics(repeats),
        {by: _sensitivity.segments(results, by) for by in (*usual, *segment)},
        seconds or {},
        diagnostics.emitted(),
        settings.stored() | resolved,
        frame_like({"empty": np.empty(0)}, settings.customers),
        OutputGuard.of(settings),
    )
    if settings.out is not None:
        study.save(settings.out, force=settings.force)
    return study
