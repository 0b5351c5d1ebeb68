"""The whole jobs, as functions, and the result that they return."""

import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from eprofits._inputs import DataWarning, InputError, counted, frame_like, whole_number
from eprofits.metrics._payoffs import Threshold, check_threshold
from eprofits.report import _figures, _page, _terminal, _words
from eprofits.report._figure import Figure
from eprofits.study import _run_folder as run
from eprofits.study._families import DEFAULT_MODELS, resolve_families
from eprofits.study._results import Results, Trial, cautions, judge
from eprofits.study._splits import split
from eprofits.study._trials import read_scores, screen_columns, train
from eprofits.tables._customers import Customers, prepare
from eprofits.tables._reading import read_table
from eprofits.tables._roles import resolve
from eprofits.tables._screening import Screening
from eprofits.value._economics import Economics

__all__ = ["Study", "compare", "evaluate"]

_Path = str | os.PathLike[str]


@dataclass(frozen=True, repr=False)
class Study:
    """The result of :func:`compare` or :func:`evaluate`.

    Its frames are of the library that the customers came in, or Polars if they came as a file.
    """

    _results: Results
    _warnings: tuple[str, ...]
    _settings: dict[str, Any]
    _model: dict[str, Any] | None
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
        rows = self._results.models
        return frame_like({key: [row[key] for row in rows] for key in rows[0]}, self._like)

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
        ``break_even``, and ``probability_<name>`` for each model."""
        return frame_like(self._predictions(), self._like)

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
            "customers": len(trial.customers.y),
            "churners": int(trial.customers.y.sum()),
            "evaluated_customers": len(trial.rows),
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
            "share_at_retention_cap": results.share_at_cap,
            "assumptions": [*trial.customers.choices, *_words.assumptions(results)],
        }

    def to_html(self) -> str:
        """Return the report: one page that works offline."""
        return _page.page(self._results, self.figures, self._warnings)

    def save(self, out: _Path, *, force: bool = False) -> None:
        """Write the run folder. One that holds a finished run is replaced only with ``force``."""
        writers = {
            run.REPORT: run.text(self.to_html()),
            run.SETTINGS: run.versioned_json(self._settings),
            run.RESULTS: run.versioned_json(self.to_dict()),
            run.TABLE: self._results.trial.customers.source.frame.write_parquet,
            run.PREDICTIONS: pl.DataFrame(self._predictions()).write_parquet,
        }
        if self._model is not None:
            import skops.io

            try:
                stored = skops.io.dumps(self._model, compression=8, compresslevel=1)
                writers[run.MODEL] = lambda path: path.write_bytes(stored)
            except Exception as error:  # a user's estimator can fail to serialise in any way
                message = f"The run is saved without its model, which skops cannot store: {error}"
                warnings.warn(message, DataWarning, stacklevel=2)
        run.write_run(Path(out), writers, force)

    def _predictions(self) -> dict[str, Any]:
        results, trial = self._results, self._results.trial
        columns: dict[str, Any] = {"row": trial.customers.source_rows[trial.rows]}
        if "id" in trial.customers.roles:
            columns["id"] = trial.frame[trial.customers.roles["id"]].to_list()
        columns |= {"churned": trial.y, "clv": results.payoffs.clv}
        columns["break_even"] = results.payoffs.break_even()
        return columns | {f"probability_{each.name}": each.probability for each in results.entries}

    def __repr__(self) -> str:
        return f"<Study: {_words.headline(self._results)}>"

    def _repr_html_(self) -> str:
        return _page.fragment(self._results, self._warnings)


@dataclass
class _Job:
    """What :func:`compare` and :func:`evaluate` share: checks first, notes as they arise."""

    source: Any
    out: _Path | None
    force: bool
    progress: bool
    warnings: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        if self.out is not None:
            run.check_folder(Path(self.out), self.force)

    def say(self, text: str) -> None:
        if self.progress:
            _terminal.say(text)

    def warn(self, *texts: str) -> None:
        for text in texts:
            self.warnings.append(text)
            warnings.warn(text, DataWarning, stacklevel=3)

    def track(self, items: Iterable[Any], total: int, what: str) -> Iterable[Any]:
        return _terminal.track(items, total, what) if self.progress else items

    def announce(self, customers: Customers, screening: Screening) -> None:
        y = customers.y
        self.say(f"Read {counted(len(y), 'customer')}, of whom {y.sum():,} churned.")
        for text in customers.choices:
            self.say(text)
        for name, reason in screening.excluded.items():
            self.say(f"Left out {name!r}: {reason}.")
        self.warn(*customers.warnings, *screening.warnings)

    def finish(self, trial: Trial, settings: dict[str, Any], model: dict[str, Any] | None) -> Study:
        results = judge(trial)
        self.warn(*cautions(results))
        libraries = ("eprofits", "numpy", "scikit-learn", "lightgbm", "skops")
        settings |= {
            "roles": trial.customers.roles,
            "churned": trial.customers.named_churned,
            "economics": trial.economics.get_params(),
            "threshold": trial.threshold,
            "seed": trial.seed,
            "versions": {name: version(name) for name in libraries},
        }
        like = frame_like({"empty": np.empty(0)}, self.source)
        study = Study(results, tuple(self.warnings), settings, model, like)
        if self.out is not None:
            study.save(self.out, force=self.force)
        return study


def _names(*given: str | Iterable[str] | None) -> list[str]:
    return [name for each in given for name in ([each] if isinstance(each, str) else each or ())]


def compare(
    customers: Any,
    *,
    label: str | None = None,
    churned: object = None,
    id: str | None = None,
    economics: Economics | None = None,
    drop: str | Sequence[str] = (),
    keep: str | Sequence[str] = (),
    models: str | Sequence[str] | Mapping[str, Any] = DEFAULT_MODELS,
    threshold: Threshold = "break-even",
    holdout: float = 0.3,
    folds: int = 5,
    seed: int = 0,
    jobs: int = -1,
    encoding: str = "utf-8",
    decimal: str | None = None,
    out: _Path | None = None,
    force: bool = False,
    progress: bool = False,
) -> Study:
    """Train, tune and calibrate churn models, and measure their profit on held-out customers.

    Parameters
    ----------
    customers
        A data frame, or the path of a CSV or Parquet file.
    label, churned, id
        The label column, the value or values in it that mark a churner, and the id column.
        Whatever is not given is found from usual names.
    economics
        An :class:`Economics`. Columns that it does not name are found from usual headers. A copy
        is fitted on the training rows.
    drop, keep
        Columns to leave out, and columns to use even if they look like ids or leaks.
    models
        Built-in names, or a dict from a name to a built-in name, an estimator, an
        ``(estimator, grid)`` pair or a :class:`Family`.
    threshold
        Contact above this probability, or above each customer's own ``"break-even"``.
    holdout, folds
        The share of customers held out, and the number of folds in the rest.
    seed
        Seeds the split, the bootstrap, and every estimator that has no seed of its own.
    jobs
        Fits to run at once; -1 uses all cores. The result does not depend on it.
    encoding, decimal
        The file's text encoding, and its decimal mark where the file leaves that open.
    out, force
        A run folder to write, and whether it may replace a finished run.
    progress
        Print choices and progress to standard error.
    """
    job = _Job(customers, out, force, progress)
    threshold, seed = check_threshold(threshold), whole_number("seed", seed, 0, 2**31 - 1)
    if whole_number("jobs", jobs, -1) == 0:
        raise InputError("`jobs=` must be at least 1, or -1 for all cores.")
    families = resolve_families(models, seed)
    table = read_table(customers, encoding=encoding, decimal=decimal, unused=_names(drop, id))
    known = prepare(table, economics or Economics(), label=label, churned=churned, id=id)
    rows = split(known.y, holdout, folds, seed)
    screening = screen_columns(known, rows.train, _names(drop), _names(keep))
    job.announce(known, screening)
    trial, model = train(
        known,
        customers,
        rows,
        screening,
        families,
        threshold=threshold,
        seed=seed,
        jobs=jobs,
        track=job.track,
    )
    settings = {"command": "compare", "models": list(families), "features": screening.features}
    return job.finish(trial, settings | {"holdout": holdout, "folds": folds}, model)


def evaluate(
    customers: Any,
    *,
    score: str | Sequence[str],
    history: Any = None,
    label: str | None = None,
    churned: object = None,
    id: str | None = None,
    economics: Economics | None = None,
    drop: str | Sequence[str] = (),
    keep: str | Sequence[str] = (),
    threshold: Threshold = "break-even",
    seed: int = 0,
    encoding: str = "utf-8",
    decimal: str | None = None,
    out: _Path | None = None,
    force: bool = False,
    progress: bool = False,
) -> Study:
    """Give the verdict of :func:`compare` for churn probabilities that were made elsewhere.

    Parameters
    ----------
    score
        The column, or columns, of churn probabilities.
    history
        A frame or file with the same label and tenure columns, to fit retention on. Without it,
        retention is fitted on ``customers``.

    The other parameters are those of :func:`compare`; ``drop`` and ``keep`` decide what the
    simple rule may use.
    """
    job = _Job(customers, out, force, progress)
    threshold, seed = check_threshold(threshold), whole_number("seed", seed, 0, 2**31 - 1)
    table = read_table(customers, encoding=encoding, decimal=decimal, unused=_names(drop, id))
    scores = list(dict.fromkeys(resolve(name, table.frame.columns) for name in _names(score)))
    if not scores:
        raise InputError("Name at least one column of churn probabilities with `score=`.")
    known = prepare(
        table, economics or Economics(), label=label, churned=churned, id=id, not_roles=scores
    )
    screening = screen_columns(known, slice(None), _names(drop), _names(keep), scores)
    job.announce(known, screening)
    past = None if history is None else read_table(history, encoding=encoding, decimal=decimal)
    trial = read_scores(
        known, scores, past, screening, threshold=threshold, seed=seed, warn=job.warn
    )
    return job.finish(trial, {"command": "evaluate", "scores": scores}, None)
