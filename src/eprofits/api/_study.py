"""The result of a comparison, which joins its numbers to its figures and files."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from eprofits._inputs import counted, frame_like
from eprofits.api._job import FilePath, Job, framed
from eprofits.report import _figures, _page, _study_tables, _tables, _words
from eprofits.report._figure import Figure
from eprofits.study.judging import _what_if
from eprofits.study.judging._in_memory import InMemory
from eprofits.study.judging._results import Results, cautions
from eprofits.study.judging._statistics import Table, statistics, wins
from eprofits.study.storage import _folder as run
from eprofits.study.storage._saved_run import Run
from eprofits.tables._customers import Reading
from eprofits.tables._screening import Screening
from eprofits.value._economics import Economics


@dataclass(frozen=True, repr=False)
class Study:
    """The result of :func:`compare` or :func:`evaluate`.

    Its frames are of the library that the customers came in, or Polars for a file or a lazy frame.
    """

    _results: Results
    _statistics: dict[str, Table]
    _segments: dict[str, Table]
    _seconds: dict[str, dict[str, float]]
    _warnings: tuple[str, ...]
    _settings: dict[str, Any]
    _like: Any

    @property
    def winner(self) -> str:
        """The name of the model to use."""
        return self._results.winner.name

    @property
    def verdict(self) -> str:
        """What the winner earns, against what, and how sure that is, in plain sentences."""
        return " ".join(_words.verdict(self._results))

    @property
    def table(self) -> Any:
        """The leaderboard, a row for each model, the winner first."""
        return self._frame(self._results.models)

    @property
    def statistics(self) -> dict[str, Any]:
        """Those of these frames that apply: ``by_objective``, ``best_by_objective`` and
        ``objective_differences`` for several objectives, ``rank_agreement`` for three or more
        models, and ``wins`` for repeated splits."""
        return {name: self._frame(rows) for name, rows in self._statistics.items()}

    @property
    def seconds(self) -> dict[str, dict[str, float]]:
        """Each family's time in ``fitting``, with reused fits, and in ``scoring``."""
        return copy.deepcopy(self._seconds)

    def sensitivity(self, **values: float | Sequence[float]) -> Any:
        """Return each model's total profit and rank as one setting varies, without refitting.

        Give values for any of ``margin``, ``offer_rate``, ``accept_rate`` and ``retention_cap``,
        or nothing for a usual range of each. Under break-even, each list is redrawn.
        """
        return self._frame(_what_if.sensitivity(self._results, values))

    def segments(self, by: str = "value_quintile") -> Any:
        """Return each model's profit by ``"value_quintile"``, ``"tenure_band"`` or any column."""
        return self._frame(_what_if.segments(self._results, by))

    @property
    def baselines(self) -> dict[str, float]:
        """Total profit of ``nobody``, ``everyone``, ``simple_rule`` and ``perfect``."""
        return dict(self._results.baselines)

    @property
    def warnings(self) -> list[str]:
        """Everything in the data that bears on how far to trust the result."""
        return list(self._warnings)

    @property
    def economics(self) -> Economics:
        """The economics as fitted, with the columns and units that were chosen."""
        return self._results.trial.economics._with()

    @property
    def predictions(self) -> Any:
        """The evaluated customers: ``row`` in the table, ``id``, ``churned``, ``clv``,
        ``break_even``, and ``probability_<name>`` for each model. Those tuned on further
        objectives are ``probability_<name>@<objective>``. For customers that stayed in their
        engine, this is a lazy frame with no ``row``."""
        columns = self._results.evaluated.predictions(self._results.entries)
        return frame_like(columns, self._like) if isinstance(columns, dict) else columns

    @cached_property
    def figures(self) -> dict[str, Figure]:
        """The report's figures by name, each with ``title``, ``caption``, ``data`` and ``plot``."""
        return {
            name: replace(figure, data=frame_like(figure.data, self._like))
            for name, figure in _figures.figures(self._results).items()
        }

    def to_dict(self) -> dict[str, Any]:
        """Return what ``--json`` prints."""
        results, trial = self._results, self._results.trial
        return {
            "customers": trial.customers.size,
            "churners": trial.customers.churners,
            "evaluated_customers": results.evaluated.size,
            "roles": dict(trial.customers.roles),
            "excluded": dict(trial.excluded),
            "warnings": self.warnings,
            "winner": self.winner,
            "tied": results.tied,
            "beat_baselines": list(results.beat_baselines),
            "verdict": self.verdict,
            "baselines": self.baselines,
            "simple_rule": trial.rule.description,
            "models": [dict(row) for row in results.models],
            "lead_over_baselines": {key: dict(v) for key, v in results.over_baselines.items()},
            "lead_over_models": {key: dict(v) for key, v in results.over_models.items()},
            "statistics": copy.deepcopy(self._statistics),
            "segments": copy.deepcopy(self._segments),
            "sensitivity": copy.deepcopy(self._usual_sensitivity),
            "mean_clv_by_retention": copy.deepcopy(self._lifetimes),
            "share_at_retention_cap": results.share_at_cap,
            "assumptions": [*trial.customers.choices, *_words.assumptions(results)],
        }

    def to_html(self) -> str:
        """Return the report: one page that works offline."""
        results, brief = self._results, self._brief()
        return _page.page(
            replace(brief, tables=brief.tables[:2]),  # the rest have a section of their own
            self.figures,
            "report.html",
            details=_tables.details(results) + _tables.lifetimes(self._lifetimes),
            statistics=list(_study_tables.statistics_tables(results, self._statistics)),
            segments=list(_study_tables.segment_tables(results, self._segments)),
            sensitivity=_study_tables.sensitivity_table(results, self._usual_sensitivity),
            control=_study_tables.control(results),
            choices=results.trial.customers.choices,
            excluded=results.trial.excluded,
        )

    def save(self, out: FilePath, *, force: bool = False) -> None:
        """Write the run folder. One that holds a finished run is replaced only with ``force``."""
        writers = Run.of(self._results).writers(self._settings) | {
            run.REPORT: run.text(self.to_html()),
            run.RESULTS: run.versioned_json(self.to_dict()),
            run.TIMINGS: run.versioned_json({"seconds": self._seconds}),
        }
        if isinstance(rows := self._results.evaluated, InMemory):
            predictions = pl.DataFrame(rows.predictions(self._results.entries))
            writers[run.TABLE] = rows.trial.customers.source.frame.write_parquet
            writers[run.PREDICTIONS] = predictions.write_parquet
        run.write_run(Path(out), writers, force)

    @cached_property
    def _usual_sensitivity(self) -> Table:
        return _what_if.sensitivity(self._results, {})

    @cached_property
    def _lifetimes(self) -> Table:
        return _what_if.lifetimes(self._results.trial.economics, *self._results.evaluated.valued())

    def _brief(self) -> _page.Brief:
        results = self._results
        tables = [_tables.leaderboard(results), _tables.comparisons(results)]
        asked = {name: rows for name, rows in self._statistics.items() if name != "rank_agreement"}
        tables += _study_tables.statistics_tables(results, asked)
        subject, verdict = "Which churn model earns the most", _words.verdict(results)
        return _page.Brief(subject, verdict, tables, _words.assumptions(results), self._warnings)

    def _frame(self, rows: Table) -> Any:
        return framed(rows, self._like)

    def __repr__(self) -> str:
        return f"<Study: {_words.headline(self._results)}>"

    def _repr_html_(self) -> str:
        return _page.fragment(self._brief())


def begin(out: FilePath | None, force: bool, progress: bool) -> Job:
    if out is not None:
        run.check_folder(Path(out), force)
    return Job(progress)


def announce(job: Job, customers: Reading, screening: Screening) -> None:
    job.say(
        f"Read {counted(customers.size, 'customer')}, of whom {customers.churners:,} churned.",
        *customers.choices,
    )
    job.say(*(f"Left out {name!r}: {reason}." for name, reason in screening.excluded.items()))
    job.warn(*customers.warnings, *screening.warnings)


def finish(
    job: Job,
    source: Any,
    repeats: list[Results],
    segment: list[str],
    settings: dict[str, Any],
    seconds: dict[str, dict[str, float]] | None = None,
) -> Study:
    results, trial = repeats[0], repeats[0].trial
    job.warn(*cautions(results))
    tables = statistics(results) | ({"wins": wins(repeats)} if len(repeats) > 1 else {})
    usual = _what_if.BANDS[: 1 if trial.economics.curve_ is None else 2]
    by_segment = {by: _what_if.segments(results, by) for by in (*usual, *segment)}
    settings |= {"threshold": trial.threshold, "seed": trial.seed}
    like = frame_like({"empty": np.empty(0)}, source)
    return Study(results, tables, by_segment, seconds or {}, tuple(job.warnings), settings, like)
