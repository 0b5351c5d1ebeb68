"""Evaluate scores that were made elsewhere, and are columns of the customers' table.

Each of the two classes reads the scores, learns the economics and screens the other columns when it
is made. Its ``results`` then does the rest, so that a caller can first say how the table was read.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import narwhals as nw
import numpy as np
import polars as pl
from sklearn.base import clone

from eprofits import _progress, diagnostics
from eprofits._text import counted
from eprofits._validation import as_amounts, as_numbers
from eprofits.data._customers import CustomerTable, LabelledCustomers, LazyCustomers
from eprofits.data.infer._feature_screening import screen_columns
from eprofits.diagnostics import Diagnostic, InputError
from eprofits.economics._economics import Economics, fit_retention, unit_economics
from eprofits.economics._lazy_payoffs import CHURNED, COUNT, CustomerGroups
from eprofits.evaluation._engine_screening import screen_and_find_rule
from eprofits.evaluation._evaluator import other_pricing
from eprofits.evaluation._in_engine import SCORE_BINS, InEngine
from eprofits.evaluation._in_memory import InMemory
from eprofits.evaluation._leaderboard import BinnedMeasures
from eprofits.evaluation._predictions import (
    Candidate,
    EvaluationOptions,
    EvaluationSetup,
    HeldOutPredictions,
    offers_for,
)
from eprofits.evaluation._result_warnings import TO_CALIBRATE
from eprofits.evaluation._results import Results, compute_results
from eprofits.evaluation._sensitivity import variants_of
from eprofits.evaluation._simple_rule import EVERYONE, learn_baseline_rules
from eprofits.io._lazy_frames import floats
from eprofits.models._score_scale import FOLDS, ScoreScale, assign_folds, out_of_fold, skill
from eprofits.settings._groups import Columns


class ScoresInMemory:
    """Columns of scores in a table that is in memory, which can be calibrated."""

    def __init__(
        self,
        customers: LabelledCustomers,
        names: Sequence[str],
        *,
        history: pl.DataFrame | None,
        options: EvaluationOptions,
        columns: Columns,
        calibrate: bool,
    ) -> None:
        self.customers = customers
        self.names = list(names)
        self._options = options
        self._method = _method(customers.size, len(names), history)
        self._candidates: list[Candidate] = []
        self._scales: dict[str, ScoreScale] = {}  # learnt on all rows, for plans
        if calibrate:
            self._calibrate(names)
        else:
            self._take_at_face_value(names)
        self._learnt = customers.labelled if history is None else history
        self._economics = _learn_economics(customers, self._learnt)
        self.screening = screen_columns(customers, slice(None), columns, names)

    def _take_at_face_value(self, names: Sequence[str]) -> None:
        remedy = ("Probabilities are needed, so divide percentages by 100.", TO_CALIBRATE)
        for name in names:
            scores = self.customers.frame[name]
            probability = as_numbers(f"Score {name!r}", scores, lower=0, upper=1, remedy=remedy)
            self._candidates.append(Candidate(name, title=name, probability=probability))

    def _calibrate(self, names: Sequence[str]) -> None:
        y = self.customers.y
        group = self.customers.roles.get("group")
        folds = assign_folds(y, self.customers.groups, self._options.seed)
        if min(len(np.unique(folds[rows])) for rows in (y, ~y)) < FOLDS:
            raise InputError(
                f"`calibrate=` needs churners and stayers in each of {FOLDS} folds, and there are "
                f"too few {'accounts with them' if group else 'of them'}.",
                code="class-too-small",
                hint="Use more customers.",
            )
        keeping_groups = f" that keep each {group!r} whole" if group else ""
        self._method.append(
            f"Each score was calibrated on {FOLDS} folds{keeping_groups}, so no customer is judged "
            "by a calibration that saw them. A plan uses one that was learnt on all of them."
        )

        warnings = list(self.customers.warnings)
        for name in names:
            scores = as_amounts(f"Score {name!r}", self.customers.frame[name])
            probability = out_of_fold(scores, y, folds)
            self._candidates.append(Candidate(name, title=name, probability=probability))
            self._scales[name] = ScoreScale.fit(scores, y)
            if self._scales[name].falling:
                warnings.append(_turned_round(name))
            elif skill(scores, y) <= 2:
                warnings.append(_no_better_than_chance(name, churn_rate=float(y.mean())))
        self.customers = replace(self.customers, warnings=warnings)

    def results(self) -> Results:
        customers = self.customers
        rows = np.arange(len(customers.frame))
        features = pl.DataFrame([customers.frame[name] for name in self.screening.features])
        offers = offers_for(customers, rows, unit_economics(self._economics), self._options.limits)
        simple_rule, everyone = learn_baseline_rules(features, customers.y, offers)
        del offers  # it holds a copy of the rows
        predictions = HeldOutPredictions(
            customers=customers,
            economics=self._economics,
            options=self._options,
            candidates=self._candidates,
            held_out=False,
            simple_rule=simple_rule,
            everyone=everyone,
            excluded=self.screening.excluded,
            method=self._method,
            learnt=self._learnt,
            scales=self._scales,
            rows=rows,
            features=self.screening.features,
        )
        return compute_results(predictions, InMemory(predictions))


class ScoresInEngine:
    """Columns of probabilities in a lazy frame.

    With ``for_report``, the totals that a report needs are added up in a pass that is made anyway.
    """

    def __init__(
        self,
        customers: LazyCustomers,
        names: Sequence[str],
        *,
        history: pl.DataFrame | None,
        options: EvaluationOptions,
        columns: Columns,
        for_report: bool,
    ) -> None:
        self.customers = customers
        self.names = list(names)
        candidates = [Candidate(name, title=name, probability=floats(name)) for name in names]
        with diagnostics.revising_errors(_suggest_calibration):
            customer_groups = CustomerGroups.count_and_total(
                unit_economics(clone(customers.economics)),
                customers.frame,
                {CHURNED: nw.col(CHURNED)},
                names,
            )
        learnt = (
            customer_groups.with_label(customers.roles["label"]) if history is None else history
        )
        economics = _learn_economics(customers, learnt)
        pricing = unit_economics(economics)

        expected_variants = []
        other = other_pricing(pricing)
        if other is not None:
            expected_variants.append(other)
        if for_report:
            variants = variants_of(pricing, options.limits, {})
            expected_variants += [variant.pricing for variant in variants]
        customer_groups = replace(customer_groups, pricing=pricing)
        evaluator = InEngine(
            customers, customer_groups, candidates, options.threshold, expected_variants
        )

        gain = evaluator.payoffs.gain(evaluator.y)
        self.screening, simple_rule = screen_and_find_rule(
            customers, evaluator.sample, gain, names, columns
        )
        self._evaluator = evaluator
        self._setup = EvaluationSetup(
            customers=customers,
            economics=economics,
            options=options,
            candidates=candidates,
            held_out=False,
            simple_rule=simple_rule,
            everyone=EVERYONE,
            excluded=self.screening.excluded,
            method=_method(customers.size, len(names), history),
            learnt=learnt,
        )

    def results(self) -> Results:
        # The evaluator remembers each pass. They are listed here only to show the progress.
        passes: list[Callable[[], object]] = [self._evaluator.bands]
        for candidate in self._setup.candidates:
            passes.append(partial(self._evaluator.score_bins, candidate))
        passes.append(partial(compute_results, self._setup, self._evaluator))
        for make_pass in _progress.track(passes, len(passes), "Reading the customers"):
            results = make_pass()
        assert isinstance(results, Results)

        approximations = self._approximations(results)
        _progress.say(approximations)
        setup = replace(self._setup, method=[*self._setup.method, approximations])
        return replace(results, setup=setup)

    def _approximations(self, results: Results) -> str:
        auc_error = max(
            row.measures.auc_error_bound
            for row in results.leaderboard
            if isinstance(row.measures, BinnedMeasures)
        )
        text = (
            "The customers stayed in their engine, and were not loaded into memory. All total "
            "profits are exact. AUC, lift and EMP come from scores that were rounded into "
            f"{SCORE_BINS:,} bins, which puts AUC off by at most {auc_error:.1g}. The top 20%, the "
            "simple rule's limit, the figures and the sliders are approximate in the same way."
        )
        if not self.customers.checked_for_duplicates:
            text += " The table was not checked for duplicate customers."
        if self.customers.sample is not self.customers.frame:
            text += (
                " The columns were screened, and the simple rule was chosen, on a random sample of "
                "the customers. The rule's profit is that of all of them."
            )
        return text


def _learn_economics(customers: CustomerTable, learnt: pl.DataFrame) -> Economics:
    economics: Economics = clone(customers.economics)
    return fit_retention(economics, learnt, learnt[customers.roles["label"]])


def _suggest_calibration(error: Diagnostic) -> Diagnostic:
    return error.with_hint(TO_CALIBRATE) if error.code == "score-not-probability" else error


def _turned_round(name: str) -> Diagnostic:
    return Diagnostic(
        "score-turned-round",
        f"Customers with a higher {name!r} churn less, so its calibration turns it round.",
        hint="If a high score is meant to be a high risk, check which label marks a churner.",
    )


def _no_better_than_chance(name: str, churn_rate: float) -> Diagnostic:
    return Diagnostic(
        "score-without-skill",
        f"{name!r} tells churners from stayers no better than chance, so calibrated it gives "
        f"everyone about the average churn rate of {churn_rate:.1%}.",
    )


def _method(customers: int, models: int, history: pl.DataFrame | None) -> list[str]:
    fitted_on = "these same customers"
    if history is not None:
        rows = int(history[COUNT].sum()) if COUNT in history.columns else len(history)
        fitted_on = f"{rows:,} rows of history"
    return [
        f"The scores were made elsewhere and are judged on all {counted(customers, 'customer')}. "
        "If a model was trained on these customers, its profit is overstated.",
        "The best model was picked on these same customers, so the intervals are widened to allow "
        f"for the {counted(models, 'model')} compared. The simple rule was also learnt on these "
        "customers, which makes it look a little better than it is.",
        "The retention curve, which gives the share of customers who remain after each month, was "
        f"fitted on {fitted_on}.",
    ]
