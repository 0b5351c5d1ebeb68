"""What a comparison assumed, in plain sentences."""

from eprofits.report._campaign import offer_terms
from eprofits.report._words import usual_offer, valuation
from eprofits.study.judging._bootstrap import REPLICATES
from eprofits.study.judging._results import Results
from eprofits.value._offer import Offer


def _contacts(results: Results) -> list[str]:
    limits, threshold = results.trial.limits, results.evaluated.threshold
    if not limits.scarce:
        own = "their own break-even point, where the expected saving covers the cost"
        rule = own if threshold == "break-even" else f"{threshold:g}"
        best = ["Each gets the offer with the highest expected gain."] * (len(limits.offers) > 1)
        return [f"A customer is contacted when their churn probability is above {rule}.", *best]
    said = [
        "Each model's list is the one that a plan would choose from its probabilities: that with "
        "the highest expected profit within the limits. Perfect foresight keeps to them too. The "
        "intervals take each list as given.",
        "The limits are for one campaign over all customers"
        + " at one cut-off" * bool(results.backtest)
        + ". Any part of those customers, such as a fold, gets its share of the budget and of "
        "each capacity.",
        "Where the limits do not stretch to everyone, or to all whom the simple rule picks, those "
        "baselines contact as many as fit at random, and their profit is the mean over such draws.",
    ]
    if threshold != "break-even":
        said.append(f"Only customers whose churn probability is above {threshold:g} are listed.")
    return said


def _baseline_offers(results: Results) -> list[str]:
    trial, offers = results.trial, results.trial.limits.offers
    everyone, rule = (offers[each.offer].name for each in (trial.everyone, trial.rule))
    return [
        f"Each simple baseline makes the one offer that earned it most where it was learnt: "
        f"{everyone!r} for contacting everyone, and {rule!r} for the simple rule."
    ] * (len(offers) > 1)


def assumptions(results: Results) -> list[str]:
    trial, pricing = results.trial, results.trial.pricing
    resamples = f"{REPLICATES:,} paired bootstrap resamples"
    resamples = resamples if results.resampled else "the normal limit of a paired bootstrap"
    whom, drawn = f"the {results.evaluated.size:,} evaluated customers", "those customers"
    if results.backtest:
        whom = "the customers of an average campaign"
        drawn = "the customers, each with all their rows"
    return [
        *trial.method,
        *valuation(pricing.valuation, results.share_at_cap),
        *usual_offer(pricing),
        *(offer_terms(each, None) for each in trial.limits.named if each != Offer(each.name)),
        *_contacts(results),
        *_baseline_offers(results),
        f"Profits are totals of lifetime value saved, less costs, over {whom}, in the table's "
        "currency. They are not profits per month or year.",
        f"Intervals come from {resamples} of {drawn}, and "
        "those between models allow for the number compared. They cover the luck of the sample, "
        "not errors in the retention curve or in these assumptions.",
    ]
