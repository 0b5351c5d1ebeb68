"""The report of a comparison: which sentences, tables and figures it has, and in what order."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from eprofits.evaluation._analysis import Analysis
from eprofits.evaluation._bootstrap import REPLICATES
from eprofits.evaluation._results import Results
from eprofits.report import _html, _study_tables, _study_verdict
from eprofits.report._brief import Brief
from eprofits.report._figure import Figure
from eprofits.report._sliders import sliders
from eprofits.report._study_figures import DRIVERS_FIGURE
from eprofits.report._tables import TextTable, lifetime_tables
from eprofits.report._words import INTERVAL, NOT_CASH, in_which_currency
from eprofits.response._acceptance import WHAT_ACCEPTANCE_MEANS


def study_brief(analysis: Analysis, warnings: Sequence[str]) -> Brief:
    """What the terminal and a notebook show, and the page starts with."""
    results = analysis.results
    return Brief(
        subject="Which churn model earns the most",
        verdict=_study_verdict.verdict(results),
        tables=[
            *_main_tables(results),
            *_study_tables.tuning_tables(results, analysis.statistics),
        ],
        assumptions=_assumptions(results),
        warnings=warnings,
        answers=_study_verdict.answers(results),
        cautions=[_study_verdict.acceptance(results).caution],
    )


def study_page(analysis: Analysis, brief: Brief, figures: Mapping[str, Figure]) -> str:
    results = analysis.results
    figures = dict(figures)
    why_customers_leave = None
    if analysis.churn_drivers is not None:
        why_customers_leave = {
            "figure": figures.pop(DRIVERS_FIGURE),
            "table": _study_tables.at_risk_table(results, analysis.churn_drivers),
        }
    return _html.page(
        replace(brief, tables=_main_tables(results)),  # the others have a section of their own
        figures,
        "report.html",
        why=why_customers_leave,
        details=[
            *_study_tables.detail_tables(results),
            *lifetime_tables(analysis.lifetimes, results.money),
        ],
        statistics=[
            *_study_tables.tuning_tables(results, analysis.statistics),
            *_study_tables.rank_agreement_tables(analysis.statistics),
        ],
        segments=_study_tables.segment_tables(results, analysis.segments),
        sensitivity=_study_tables.sensitivity_table(results, analysis.sensitivity),
        control=sliders(results),
        choices=results.setup.customers.choices,
        excluded=results.setup.excluded,
    )


def _main_tables(results: Results) -> list[TextTable]:
    tables = [_study_tables.leaderboard_table(results)]
    if results.backtest is not None:
        tables.append(_study_tables.backtest_table(results, results.backtest))
    tables.append(_study_tables.alternatives_table(results))
    return tables


def _assumptions(results: Results) -> list[str]:
    setup = results.setup
    covered = _study_verdict.evaluated_customers(results)
    return [
        *setup.method,
        *setup.pricing.value.assumptions(results.share_at_cap),
        WHAT_ACCEPTANCE_MEANS,
        *_how_lists_are_chosen(results),
        *_baseline_offers(results),
        f"{NOT_CASH} Unless they say otherwise, totals cover {covered}.",
        *in_which_currency(results.money),
        _how_intervals_are_found(results),
    ]


def _how_lists_are_chosen(results: Results) -> list[str]:
    if results.setup.limits.scarce:
        return _how_limits_apply(results)
    threshold = results.evaluator.threshold
    if threshold == "break-even":
        cut = (
            "their own break-even point, where the value that is likely to be kept covers the cost"
        )
    else:
        cut = f"{threshold:g}"
    sentences = [f"A customer is contacted when their churn probability is above {cut}."]
    if len(results.setup.limits.offers) > 1:
        sentences.append("Each gets the offer with the highest expected profit.")
    return sentences


def _how_limits_apply(results: Results) -> list[str]:
    customers = "all customers of one month" if results.backtest else "all customers"
    sentences = [
        "Each model's list is the one that a plan would choose from its probabilities, which has "
        "the highest expected profit within the limits. Perfect foresight keeps to the limits too. "
        "The intervals take each list as given.",
        f"The limits are for one campaign over {customers}. Any part of those customers, such as "
        "the test customers, gets its share of the budget and of each offer's capacity.",
        "If the limits do not allow contacting everyone, or all whom the simple rule picks, those "
        "two alternatives contact the most valuable first. In a history, each value is weighed by "
        "the share who usually leave when they are as near a renewal.",
    ]
    threshold = results.evaluator.threshold
    if threshold != "break-even":
        sentences.append(
            f"Only customers whose churn probability is above {threshold:g} are listed."
        )
    return sentences


def _baseline_offers(results: Results) -> list[str]:
    setup = results.setup
    names = [offer.name for offer in setup.limits.offers]
    if len(names) == 1:
        return []
    return [
        "Each alternative without a model makes the one offer that earned it the most in training: "
        f"{names[setup.everyone.offer]!r} for contacting everyone, and "
        f"{names[setup.simple_rule.offer]!r} for the simple rule."
    ]


def _how_intervals_are_found(results: Results) -> str:
    units = "the customers, each with all their months," if results.backtest else "those customers"
    if results.resampled:
        how = f"by drawing {units} again at random {REPLICATES:,} times (a paired bootstrap)"
    else:
        how = f"from the spread of profit among {units} (the normal limit of a paired bootstrap)"
    return (
        f"A {INTERVAL} is the range that the true figure very probably lies in. It is found {how}. "
        "Intervals between models are widened to allow for the number that are compared. They "
        "cover the luck of the sample, but not errors in the retention curve or in these "
        "assumptions."
    )
