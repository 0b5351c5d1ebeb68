"""The verdict and the assumptions, in plain sentences."""

import math
from collections.abc import Sequence

from eprofits._inputs import counted, months_text
from eprofits.study.judging._bootstrap import CONFIDENCE, REPLICATES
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


def headline(results: Results) -> str:
    title = results.winner.title
    ahead = [each.title for each in results.entries[1:] if results.over_models[each.name].high < 0]
    if ahead and results.beat_baselines:
        return f"{title} did best in cross-validation, but {ahead[0]} surely earns more."
    if results.winner.name not in results.beat_baselines:
        trivial = ("nobody", "everyone")
        if results.skilled and all(results.over_baselines[name].low > 0 for name in trivial):
            whom = max(trivial, key=results.baselines.__getitem__)
            return f"{title} beats contacting {whom}, but not surely a simple rule."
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
    said = [
        headline(results),
        f"{opening} earns {money(best.e_profits)} {total} "
        f"{_interval(results.over_baselines['nobody'])}, or "
        f"{money(best.e_profits_per_customer)} per customer, by contacting "
        f"{best.contacted:,} of them.",
        f"That is {_lead(results.over_baselines['everyone'], 'contacting everyone')}. Contacting "
        f"everyone {'earns' if everyone >= 0 else 'loses'} {money(abs(everyone))}.",
    ]
    if results.trial.rule.column is not None:
        lead = _lead(results.over_baselines["simple_rule"], "the best simple rule")
        said.append(f"It is {lead}. That rule is: {rule_in_words(results)}.")
    if not results.skilled:
        said.append(
            "It ranks customers no better than chance, so any lead comes from their values alone."
        )
    said += _trivial_policy(results) + _rivals(results)
    return [*said, *_valued(results), _acceptance(results)]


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
        whom = "everyone" if contacted else "nobody"
        return [f"Its policy is to contact {whom}, which needs no model."]
    whom = max(SIMPLE_BASELINES, key=results.baselines.__getitem__)
    if results.baselines[whom] >= max(row.e_profits for row in results.models):
        policy = "the simple rule" if whom == "simple_rule" else f"to contact {whom}"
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
    rate, needed = results.trial.economics.accept_rate, results.best.break_even_accept_rate
    if isinstance(rate, str):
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


def assumptions(results: Results) -> list[str]:
    trial, pricing = results.trial, results.trial.pricing
    resamples = f"{REPLICATES:,} paired bootstrap resamples"
    resamples = resamples if results.resampled else "the normal limit of a paired bootstrap"
    own = "their own break-even point, where the expected saving covers the cost"
    rule = own if (threshold := trial.settings.threshold) == "break-even" else f"{threshold:g}"
    whom, drawn = f"the {results.evaluated.size:,} evaluated customers", "those customers"
    if results.backtest:
        whom, drawn = (
            "the customers of an average campaign",
            "the customers, each with all their rows",
        )
    return [
        *trial.method,
        *valuation(pricing.valuation, results.share_at_cap),
        *usual_offer(pricing),
        f"A customer is contacted when their churn probability is above {rule}.",
        f"Profits are totals of lifetime value saved, less costs, over "
        f"{whom}, in the table's currency. They are not "
        "profits per month or year.",
        f"Intervals come from {resamples} of {drawn}, and "
        "those between models allow for the number compared. They cover the luck of the sample, "
        "not errors in the retention curve or in these assumptions.",
    ]
