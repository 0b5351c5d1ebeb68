"""The verdict and the assumptions, in plain sentences."""

import math
from collections.abc import Sequence

from eprofits._inputs import counted, months_text
from eprofits.study.judging._bootstrap import CONFIDENCE
from eprofits.study.judging._results import SIMPLE_BASELINES, Results
from eprofits.study.judging._rows import Lead
from eprofits.value._pricing import Pricing
from eprofits.value._valuation import Valuation

_LONG_MONTHS = 3  # beyond which one offer is unlikely to be enough


def money(amount: float) -> str:
    """Whole units, or three significant digits for small amounts. The currency is the table's."""
    digits = min(max(2 - math.floor(math.log10(abs(amount))), 0), 6) if amount else 0
    return f"{amount + 0.0:,.{digits}f}"


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:]


def joined(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def span(low: float, high: float) -> str:
    return f"{money(low)} to {money(high)}"


def _interval(lead: Lead, sign: int = 1) -> str:
    return f"({CONFIDENCE:.0%} interval {span(*sorted([sign * lead.low, sign * lead.high]))})"


def _lead(lead: Lead, other: str) -> str:
    difference = lead.difference
    if lead.low == lead.high == 0:
        return f"the same as {other}"
    side, sign = ("more", 1) if difference >= 0 else ("less", -1)
    unsure = ", a gap that could be chance" if lead.tied else ""
    return f"{money(abs(difference))} {side} than {other} {_interval(lead, sign)}{unsure}"


def rule_in_words(results: Results) -> str:
    rule = results.trial.rule
    return f"contact {'if ' if rule.column else ''}{rule.description}"


def whom(results: Results, baseline: str) -> str:
    """Those whom the baseline "nobody" or "everyone" contacts."""
    limited = baseline == "everyone" and results.share_by_everyone < 1
    return "customers at random within the limits" if limited else baseline


def headline(results: Results) -> str:
    title = results.winner.title
    ahead = [each.title for each in results.entries[1:] if results.over_models[each.name].high < 0]
    if ahead and results.beat_baselines:
        return f"{title} did best in cross-validation, but {ahead[0]} surely earns more."
    if results.winner.name not in results.beat_baselines:
        trivial = ("nobody", "everyone")
        if results.skilled and all(results.over_baselines[name].low > 0 for name in trivial):
            best = max(trivial, key=results.baselines.__getitem__)
            return f"{title} beats contacting {whom(results, best)}, but not surely a simple rule."
        if results.beat_baselines:
            return f"{title} ranks first, but does not surely beat the simple baselines."
        return "No model beats the simple baselines."
    if len(results.entries) == 1:
        return f"{title} beats the simple baselines."
    others = ["", ", tied with another model", f", tied with {len(results.tied)} other models"]
    chosen = "is the best choice" if results.trial.held_out else "earns the most"
    return f"{title} {chosen}{others[min(len(results.tied), 2)]}."


def verdict(results: Results) -> list[str]:
    """The headline, then what the winner earns, against what, and on which assumption."""
    best, size = results.best, results.evaluated.size
    title, everyone = results.winner.title, results.baselines["everyone"]
    who = counted(size, "held-out customer" if results.trial.held_out else "customer")
    picked = results.trial.held_out and len(results.entries) > 1
    chosen = f"{title} did best in cross-validation. On the {who} it"
    opening = chosen if picked else f"On the {who}, {title}"
    total = "in total"
    if found := results.backtest:
        total = f"in an average campaign of {months_text(found.horizon)}"
        campaigns = counted(len(found.periods), "past campaign")
        past = f"a backtest of {campaigns} among about {size:,} customers,"
        opening = (
            f"{title} did best in cross-validation. In {past} it"
            if picked
            else f"In {past} {title}"
        )
    blanket = f"contacting {whom(results, 'everyone')}"
    said = [
        headline(results),
        f"{opening} earns {money(best.e_profits)} {total} "
        f"{_interval(results.over_baselines['nobody'])}, or "
        f"{money(best.e_profits_per_customer)} per customer, by contacting "
        f"{best.contacted:,} of them.",
        f"That is {_lead(results.over_baselines['everyone'], blanket)}. "
        f"{sentence(blanket) if results.share_by_everyone == 1 else 'Doing so'} "
        f"{'earns' if everyone >= 0 else 'loses'} {money(abs(everyone))}.",
    ]
    if results.trial.rule.column is not None:
        lead = _lead(results.over_baselines["simple_rule"], "the best simple rule")
        said.append(f"It is {lead}. That rule is: {rule_in_words(results)}.")
    if not results.skilled:
        said.append(
            "It ranks customers no better than chance, so any lead comes from their values alone."
        )
    said += _trivial_policy(results) + _rivals(results)
    said += ["The scores were calibrated on folds first."] * bool(results.trial.scales)
    return [*said, *_limits(results), *_valued(results), _acceptance(results)]


def _limits(results: Results) -> list[str]:
    limits, share, said = results.trial.limits, results.share_of_limits, []
    if limits.budget is not None:
        each = " in each campaign" * bool(results.backtest)
        said.append(
            f"Every list keeps its {limits.budget_on} spend within the budget of "
            f"{money(limits.budget)}{each}."
        )
    if limits.scarce and share < 1:
        parts = [f"a budget of {money(limits.budget * share)}"] if limits.budget else []
        parts += ["that share of each capacity"] * any(e.capacity for e in limits.offers)
        said += [
            f"These customers are {share:.0%} of all, so they get {joined(parts or ['nothing'])}."
        ]
    if len(limits.offers) > 1:
        counts = zip(limits.offers, results.by_offer, strict=True)
        given = joined([f"{offer.name!r} to {count:,.0f}" for offer, count in counts])
        said.append(f"{results.winner.title} gives {given} of the customers.")
    return said


def _valued(results: Results) -> list[str]:
    value = results.trial.pricing.valuation
    said = valued_by(value)
    if other := results.other_valuation:
        how = "With the paper's perpetuity"
        if months := other.lifetime_months:
            how = f"With value summed over {months_text(months)}, as in a plan"
        earns = "earns" if other.e_profits >= 0 else "loses"
        said.append(f"{how}, {results.winner.title} {earns} {money(abs(other.e_profits))}.")
    if period := value.period:
        window = f"Churn means leaving within a window of {months_text(period.window)}."
        if found := results.backtest:
            window = (
                f"It forecast {sum(each.forecast_churners for each in found.periods):,.0f} "
                f"churners in the backtest, and {sum(e.churners for e in found.periods):,} left."
            )
        said = [window, *said, *long_horizon(period.horizon)]
    return said


def valued_by(value: Valuation) -> list[str]:
    """Name the valuation, for a verdict."""
    if value.clv is not None:
        return []
    if value.term is None:
        return ["Customers are valued by the paper's perpetuity, at today's retention for ever."]
    what = "the margin that is at stake" if value.period else "their expected margin"
    return [f"Customers are valued by {what} over the next {months_text(value.term)}."]


def long_horizon(months: float | None) -> list[str]:
    if months is None or months <= _LONG_MONTHS:
        return []
    return [
        f"The forecast assumes that one offer, once accepted, prevents all churn within "
        f"{months_text(months)}, which is generous for so long a time."
    ]


def _trivial_policy(results: Results) -> list[str]:
    contacted = results.best.contacted
    if contacted in (0, results.evaluated.size):
        policy = "everyone" if contacted else "nobody"
        # Which of several offers each customer gets is still the model's choice.
        needless = not contacted or len(results.trial.limits.offers) == 1
        return [f"Its policy is to contact {policy}, which needs no model."] * needless
    best = max(SIMPLE_BASELINES, key=results.baselines.__getitem__)
    if results.baselines[best] >= max(row.e_profits for row in results.models):
        policy = "the simple rule" if best == "simple_rule" else f"to contact {whom(results, best)}"
        return [f"The best policy on these customers is {policy}."]
    return []


def _rivals(results: Results) -> list[str]:
    titles = {entry.name: entry.title for entry in results.entries}
    said = []
    if results.tied:
        said.append(
            f"It is tied with {joined([titles[name] for name in results.tied])}: the difference "
            "in profit is within chance, so prefer whichever is easier to run."
        )
    if behind := [titles[name] for name, lead in results.over_models.items() if lead.low > 0]:
        said.append(f"It surely earns more than {joined(behind)}.")
    for name, lead in results.over_models.items():
        if lead.high < 0:
            said.append(f"On these customers it earns {_lead(lead, titles[name])}.")
    return said


def setting(value: float | str, form: str = "{:.4g}%", scale: float = 100) -> str:
    return f"the customer's {value!r}" if isinstance(value, str) else form.format(scale * value)


def _acceptance(results: Results) -> str:
    usual, needed = results.trial.economics.accept_rate, results.best.break_even_accept_rate
    offers = results.trial.limits.offers
    rates = {each.name: usual if each.accept_rate is None else each.accept_rate for each in offers}
    rate, *others = dict.fromkeys(rates.values())
    if others:
        each = joined([f"{setting(own)} with {name!r}" for name, own in rates.items()])
        assumed = f"These figures assume that the share of contacted churners who stay is {each}."
    elif isinstance(rate, str):
        assumed = f"These figures take each churner's chance of accepting the offer from {rate!r}."
    elif rate == 1:
        assumed = "These figures assume that every contacted churner stays, which is the best case."
    else:
        assumed = f"These figures assume that {setting(rate)} of contacted churners stay."
    if needed is None:
        return assumed
    if needed > 1:
        return f"{assumed} This list loses money even if all of them stay."
    return f"{assumed} The same list breaks even if {needed:.0%} of them do."


def valuation(value: Valuation, share_at_cap: float | None) -> list[str]:
    if value.clv is not None:
        return []
    whose = {"trr": "at the customer's own tenure (TRR)", "arr": "averaged over customers (ARR)"}
    summed = "divided by the monthly chance of leaving"
    if value.term:
        summed = f"summed over {months_text(value.term)} by the chance of still being there"
    rate, step = value.discount_rate, value.fitted.step
    discounted = f"discounted at {setting(rate)} a year" if rate else "not discounted"
    said = [
        f"Lifetime value is monthly revenue times a margin of {setting(value.margin)}, "
        f"{summed}. It is {discounted}.",
    ]
    if value.period and value.term:
        said.append(
            "Only the value at stake counts: that of a customer who outlasts the next "
            f"{months_text(value.period.horizon)}, less that of one who leaves within them. A "
            "saved customer is assumed to behave like similar ones who stayed."
        )
    if value.own:
        return [*said, f"The chance of still being there comes from {value.source}."]
    chance = "The chance of still being there" if value.period and value.term else "That chance"
    said.append(
        f"{chance} comes from {value.source}, {whose[value.retention_rate]}. "
        f"Average retention over {months_text(step)} is {value.fitted.average:.2%}."
    )
    if share_at_cap is not None:
        said.append(
            f"Monthly retention is capped at {value.retention_cap:g}, a lifetime of "
            f"{1 / (1 - value.retention_cap):,.0f} months, and {share_at_cap:.0%} of these "
            "customers are at the cap."
        )
    if value.fitted.curve._flat_at_the_end():
        said.append("Past the longest tenure seen the curve is flat, as if nobody left any more.")
    return said


def usual_offer(pricing: Pricing) -> list[str]:
    terms, response = pricing.terms, pricing.response
    return [
        f"The offer costs {setting(terms.offer_rate)} of lifetime value. A contact costs "
        f"{setting(terms.contact_rate)} of the offer, and at least "
        f"{setting(terms.min_contact_cost, '{:g}', 1)}.",
        f"The acceptance rate among contacted churners is {setting(response.accept_rate)}; those "
        "who accept stay. Every contacted customer who would have stayed anyway takes the offer. "
        "Nothing here measures what an offer really does: that takes a control group.",
    ]
