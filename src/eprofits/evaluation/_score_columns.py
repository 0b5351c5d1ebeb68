"""Judge probabilities that were made elsewhere, and are columns of the customers' table."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl
from sklearn.base import clone

from eprofits import _progress
from eprofits._text import counted
from eprofits.data._customers import CustomerTable, LabelledCustomers, LazyCustomers
from eprofits.data.infer._feature_screening import Screening, screen_columns
from eprofits.diagnostics import Diagnostic, InputError
from eprofits.economics._lazy_payoffs import CHURNED, COUNT, Tallied
from eprofits.economics._limits import Limits
from eprofits.economics._unit_economics import UnitEconomics
from eprofits.evaluation._campaign_shares import menu_for
from eprofits.evaluation._evaluator import other_pricing
from eprofits.evaluation._histograms import simple_rule
from eprofits.evaluation._in_engine import InEngine, method
from eprofits.evaluation._in_memory import InMemory
from eprofits.evaluation._predictions import Candidate, EvaluationSetup, HeldOutPredictions
from eprofits.evaluation._results import Results, judge
from eprofits.evaluation._score_calibration import TO_CALIBRATE, Scored, at_face_value, calibrated
from eprofits.evaluation._sensitivity import varied
from eprofits.evaluation._simple_rule import EVERYONE, simple_policies
from eprofits.io._lazy_frames import floats
from eprofits.settings._commands import EvaluateSettings


def judge_scores(
    customers: LabelledCustomers | LazyCustomers,
    scores: Sequence[str],
    history: pl.DataFrame | None,
    settings: EvaluateSettings,
    limits: Limits,
    announce: Callable[[CustomerTable, Screening], None],
) -> Results:
    frame, economics, label = customers.frame, clone(customers.economics), customers.roles["label"]
    if isinstance(customers, LazyCustomers):
        scored = Scored([Candidate(name, name, floats(name)) for name in scores], {}, [], [])
        tallied = _tallied(economics._pricing, frame, scores)
        own = tallied.labelled(label)
    else:
        own = customers.labelled
        scored = (
            calibrated(customers, scores, settings.seed)
            if settings.calibrate
            else at_face_value(customers, scores)
        )
        warnings = [Diagnostic("uncoded", text) for text in scored.warnings]
        customers = replace(customers, warnings=customers.warnings + warnings)
    entries = scored.entries
    learnt = own if history is None else history
    pricing = economics._learn(learnt, learnt[label])._pricing
    shared: dict[str, Any] = {"customers": customers, "economics": economics, "entries": entries}
    shared |= {"settings": settings, "learnt": learnt, "held_out": False, "limits": limits}
    shared |= {"method": _method(customers.size, len(scores), history) + scored.method}
    shared |= {"scales": scored.scales}

    if isinstance(customers, LabelledCustomers):
        announce(customers, screening := screen_columns(customers, slice(None), settings, scores))
        inputs = pl.DataFrame([frame[name] for name in screening.features])
        every = np.arange(len(frame))
        shared |= simple_policies(inputs, customers.y, menu_for(customers, every, pricing, limits))
        trial = HeldOutPredictions(
            rows=every, features=screening.features, excluded=screening.excluded, **shared
        )
        return judge(trial, InMemory.of(trial))
    expected = [*filter(None, [other_pricing(pricing)])]
    if settings.out is not None:  # the report will need these
        expected += varied(pricing, limits, {})[1]
    tallied = replace(tallied, pricing=pricing)
    rows = InEngine.of(customers, tallied, entries, settings.threshold, expected)
    gain = rows.payoffs.gain(rows.y)
    rule, screening = simple_rule(customers, rows.sample, gain, scores, settings)
    announce(customers, screening)
    setup = EvaluationSetup(rule=rule, everyone=EVERYONE, excluded=screening.excluded, **shared)
    passes: list[Any] = [
        rows.banded,
        *(partial(rows.binned, e) for e in entries),
        partial(judge, setup, rows),
    ]
    results: Results = [
        each() for each in _progress.track(passes, len(passes), "Reading the customers")
    ][-1]
    measured = [each.measures for each in results.models]
    said = [*shared["method"], method(measured, customers.sample is not customers.frame)]
    return replace(results, trial=replace(results.trial, method=said))


def _tallied(pricing: UnitEconomics, frame: Any, scores: Sequence[str]) -> Tallied:
    try:
        return Tallied.valued(pricing, frame, {CHURNED: nw.col(CHURNED)}, scores)
    except InputError as error:
        if str(error).startswith(tuple(map(repr, scores))):
            error._revise(error.diagnostic.with_hint(TO_CALIBRATE))
        raise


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
