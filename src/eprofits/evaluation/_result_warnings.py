"""The warnings that only a comparison's results can give."""

import numpy as np

from eprofits import diagnostics
from eprofits._text import counted
from eprofits.evaluation._results import Results

TO_CALIBRATE = "Pass `calibrate=` to learn probabilities from scores on any scale."
REVERSED = "reversed-scores"
MISCALIBRATED = "not-calibrated"
_REVERSED_AUC = 0.4
FEWEST_FOR_AN_INTERVAL = 30


def warn_about_results(results: Results) -> None:
    _warn_of_little_evidence(results)
    warn_if_mostly_capped(results.share_at_cap)
    _warn_of_overspending(results)
    _warn_of_suspect_probabilities(results)


def _warn_of_little_evidence(results: Results) -> None:
    churners, stayers = results.tested_counts
    judged_on = "the customers that the models were judged on"
    if results.backtest:
        judged_on = "the past campaigns that the models were judged on, taken together"
    rarer = min(churners, stayers)
    # The rule of thumb guards a small firm's list, and the verdict says how few there were.
    if rarer < FEWEST_FOR_AN_INTERVAL and not results.rule_took_part:
        diagnostics.warn(
            "few-evaluated-customers",
            f"Among {judged_on}, only {counted(rarer, 'customer')} "
            f"{'left' if rarer == churners else 'stayed'}. With so few, the result is less sure "
            "than its intervals say.",
            hint="Treat it as a hint, and use more customers if you can.",
        )
    if "group" in results.setup.customers.roles and results.units < FEWEST_FOR_AN_INTERVAL:
        diagnostics.warn(
            "few-evaluated-groups",
            f"The customers that the models were judged on belong to only {results.units} groups, "
            "such as accounts. Each group counts as one piece of evidence, so the intervals are "
            "rough.",
            hint="Use more groups if you can.",
        )


def warn_if_mostly_capped(share_at_cap: float | None) -> None:
    if share_at_cap is not None and share_at_cap > 0.5:
        diagnostics.warn(
            "retention-capped",
            f"For {share_at_cap:.0%} of customers, the data shows so little churn that their "
            "monthly retention was lowered to the retention cap, the highest rate that is allowed. "
            "Their lifetime value, and so the profit, comes from that cap and not from your data.",
            hint="Check `retention_cap=`, `tenure_unit=` and `retention_step=`.",
        )


def _warn_of_overspending(results: Results) -> None:
    """A budget on the expected spend trusts the probabilities, which may buy too long a list."""
    budget = results.setup.limits.budget
    if budget is None:
        return
    allowed = budget * results.share_of_limits
    money = results.money
    for row in results.leaderboard:
        if row.measures.spend > 1.1 * allowed:
            diagnostics.warn(
                "budget-overspent",
                f"The list of {row.name!r} really cost {money(row.measures.spend)}, although its "
                f"probabilities expected a cost of at most {money(allowed)}. It overspent the "
                "budget, so its profit is not comparable with that of the others.",
                hint="To prevent this, cap the worst-case spend.",
            )


def score_faults(results: Results) -> dict[str, str]:
    """The columns that were taken for probabilities and proved to be none, each with its fault."""
    faults: dict[str, str] = {}
    if not _takes_scores_at_face_value(results):
        return faults
    for row, view in zip(results.leaderboard, results.views, strict=True):
        if row.measures.auc < _REVERSED_AUC:
            faults[row.name] = REVERSED
        elif _is_miscalibrated(view.total(view.probability), results.churners):
            faults[row.name] = MISCALIBRATED
    return faults


def _takes_scores_at_face_value(results: Results) -> bool:
    return not results.setup.held_out and not results.setup.scales


def _why_reversed(results: Results) -> str:
    if results.backtest:  # whose scores are the run's own
        return (
            "Other kinds of customer left in the months that it was tested on than in those that "
            "it learnt from. Check that the export has all the latest departures."
        )
    return "Check that it is the probability of leaving, not of staying."


def _is_miscalibrated(expected: float, churners: int) -> bool:
    return bool(abs(expected - churners) > max(4 * np.sqrt(churners), 0.15 * churners))


def _warn_of_suspect_probabilities(results: Results) -> None:
    churners = results.churners
    calibration_hints = (TO_CALIBRATE,) if _takes_scores_at_face_value(results) else ()
    for row, view in zip(results.leaderboard, results.views, strict=True):
        if results.winner.is_rule and row is not results.winner_row:
            continue  # these models have been set aside already
        auc = row.measures.auc
        expected = view.total(view.probability)
        miscalibrated = _is_miscalibrated(expected, churners)
        if auc >= 0.995 and not results.winner.is_rule:
            diagnostics.warn(
                "near-perfect-model",
                f"{row.name!r} is almost never wrong (its AUC is {auc:.3f}, where 1 is perfect). "
                "Real churn is rarely so predictable, so its profit is probably overstated.",
                hint="Check that it uses nothing that is known only after a customer has left.",
            )
        elif auc < _REVERSED_AUC:
            diagnostics.warn(
                REVERSED,
                f"{row.name!r} gives higher scores to customers who stayed than to those who "
                f"left (its AUC is {auc:.3f}, where 0.5 is chance), so it picks the wrong "
                "customers.",
                hint=(_why_reversed(results), *calibration_hints),
            )
        elif miscalibrated and not results.backtest:
            diagnostics.warn(
                MISCALIBRATED,
                f"{row.name!r} is not calibrated: taken as probabilities, its scores say that "
                f"{expected:,.0f} customers would leave, but {churners:,} did. The profit shown "
                "for it is correct, but it may earn more with probabilities that are right.",
                hint=calibration_hints,
            )
        elif miscalibrated and row is results.winner_row:
            diagnostics.warn(
                "backtest-forecast-missed",
                f"Tested on past months, the model forecast that {expected:,.0f} customers would "
                f"leave in an average campaign, but on average {churners:,} did. Churn changed in "
                "a way that the earlier months did not show, so a plan's forecast may be as far "
                "off.",
                hint="Run monitor each month to see whether it is.",
            )
