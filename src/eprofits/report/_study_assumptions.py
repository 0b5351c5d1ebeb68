"""What a comparison assumed, in plain sentences."""

from eprofits.evaluation._bootstrap import REPLICATES
from eprofits.evaluation._results import Results
from eprofits.report._study_verdict import judged_on
from eprofits.report._value_assumptions import NOT_CASH
from eprofits.report._words import INTERVAL, in_which_currency
from eprofits.response._acceptance import describe_offers


def _contacts(results: Results) -> list[str]:
    limits, threshold = results.trial.limits, results.evaluated.threshold
    if not limits.scarce:
        own = (
            "their own break-even point, where the value that is likely to be kept covers the cost"
        )
        rule = own if threshold == "break-even" else f"{threshold:g}"
        best = ["Each gets the offer with the highest expected profit."] * (len(limits.offers) > 1)
        return [f"A customer is contacted when their churn probability is above {rule}.", *best]
    said = [
        "Each model's list is the one that a plan would choose from its probabilities, which has "
        "the highest expected profit within the limits. Perfect foresight keeps to the limits too. "
        "The intervals take each list as given.",
        "The limits are for one campaign over all customers"
        + " of one month" * bool(results.backtest)
        + ". Any part of those customers, such as the test customers, gets its share of the budget "
        "and of each offer's capacity.",
        "If the limits do not allow contacting everyone, or all whom the simple rule picks, those "
        "two alternatives contact as many as fit at random. Their profit is the average over such "
        "random choices.",
    ]
    if threshold != "break-even":
        said.append(f"Only customers whose churn probability is above {threshold:g} are listed.")
    return said


def _baseline_offers(results: Results) -> list[str]:
    trial, named = results.trial, results.trial.limits.offers
    everyone, rule = (named[each.offer].name for each in (trial.everyone, trial.rule))
    return [
        "Each alternative without a model makes the one offer that earned it the most in training: "
        f"{everyone!r} for contacting everyone, and {rule!r} for the simple rule."
    ] * (len(named) > 1)


def assumptions(results: Results) -> list[str]:
    trial, pricing = results.trial, results.trial.pricing
    drawn = "the customers, each with all their months," if results.backtest else "those customers"
    how = f"by drawing {drawn} again at random {REPLICATES:,} times (a paired bootstrap)"
    if not results.resampled:
        how = f"from the spread of profit among {drawn} (the normal limit of a paired bootstrap)"
    return [
        *trial.method,
        *pricing.value.assumptions(results.share_at_cap),
        *describe_offers(trial.limits.offers, pricing.terms, results.money),
        *_contacts(results),
        *_baseline_offers(results),
        f"{NOT_CASH} Unless they say otherwise, totals cover {judged_on(results)}.",
        *in_which_currency(results.money),
        f"A {INTERVAL} is the range that the true figure very probably lies in. It is found {how}. "
        "Intervals between models are widened to allow for the number that are compared. They "
        "cover the luck of the sample, but not errors in the retention curve or in these "
        "assumptions.",
    ]
