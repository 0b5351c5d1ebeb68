"""The verdict and the assumptions, in plain sentences."""

import math
from collections.abc import Sequence

from eprofits._inputs import counted
from eprofits.study.judging._bootstrap import CONFIDENCE, REPLICATES
from eprofits.study.judging._results import SIMPLE_BASELINES, Results
from eprofits.value._economics import Economics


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


def _interval(lead: dict[str, float], sign: int = 1) -> str:
    return f"({CONFIDENCE:.0%} interval {span(*sorted([sign * lead['low'], sign * lead['high']]))})"


def _lead(lead: dict[str, float], other: str) -> str:
    difference = lead["difference"]
    if lead["low"] == lead["high"] == 0:
        return f"the same as {other}"
    side, sign = ("more", 1) if difference >= 0 else ("less", -1)
    unsure = ", a gap that could be chance" if lead["low"] <= 0 <= lead["high"] else ""
    return f"{money(abs(difference))} {side} than {other} {_interval(lead, sign)}{unsure}"


def rule_in_words(results: Results) -> str:
    rule = results.trial.rule
    return f"contact {'if ' if rule.column else ''}{rule.description}"


def _skilled(results: Results) -> bool:
    """Whether the winner's AUC is over two standard errors above that of shuffled scores."""
    size, churners = results.evaluated.size, results.churners
    error = math.sqrt((size + 1) / (12 * churners * (size - churners)))
    return bool(results.models[0]["auc"] > 0.5 + 2 * error)


def headline(results: Results) -> str:
    title = results.winner.title
    ahead = [
        each.title for each in results.entries[1:] if results.over_models[each.name]["high"] < 0
    ]
    if ahead and results.beat_baselines:
        return f"{title} did best in cross-validation, but {ahead[0]} surely earns more."
    if results.winner.name not in results.beat_baselines:
        trivial = ("nobody", "everyone")
        if _skilled(results) and all(results.over_baselines[name]["low"] > 0 for name in trivial):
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
    best, size = results.models[0], results.evaluated.size
    title, everyone = results.winner.title, results.baselines["everyone"]
    who = counted(size, "held-out customer" if results.trial.held_out else "customer")
    picked = results.trial.held_out and len(results.entries) > 1
    opening = (
        f"{title} did best in cross-validation. On the {who} it"
        if picked
        else f"On the {who}, {title}"
    )
    said = [
        headline(results),
        f"{opening} earns {money(best['e_profits'])} in total "
        f"{_interval(results.over_baselines['nobody'])}, or "
        f"{money(best['e_profits_per_customer'])} per customer, by contacting "
        f"{best['contacted']:,} of them.",
        f"That is {_lead(results.over_baselines['everyone'], 'contacting everyone')}. Contacting "
        f"everyone {'earns' if everyone >= 0 else 'loses'} {money(abs(everyone))}.",
    ]
    if results.trial.rule.column is not None:
        lead = _lead(results.over_baselines["simple_rule"], "the best simple rule")
        said.append(f"It is {lead}. That rule is: {rule_in_words(results)}.")
    if not _skilled(results):
        said.append(
            "It ranks customers no better than chance, so any lead comes from their values alone."
        )
    said += _trivial_policy(results) + _rivals(results)
    return [*said, _acceptance(results)]


def _trivial_policy(results: Results) -> list[str]:
    contacted = results.models[0]["contacted"]
    if contacted in (0, results.evaluated.size):
        whom = "everyone" if contacted else "nobody"
        return [f"Its policy is to contact {whom}, which needs no model."]
    whom = max(SIMPLE_BASELINES, key=results.baselines.__getitem__)
    if results.baselines[whom] >= max(row["e_profits"] for row in results.models):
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
    if behind := [titles[name] for name, lead in results.over_models.items() if lead["low"] > 0]:
        said.append(f"It surely earns more than {joined(behind)}.")
    for name, lead in results.over_models.items():
        if lead["high"] < 0:
            said.append(f"On these customers it earns {_lead(lead, titles[name])}.")
    return said


def setting(value: float | str, form: str = "{:.4g}%", scale: float = 100) -> str:
    return f"the customer's {value!r}" if isinstance(value, str) else form.format(scale * value)


def _acceptance(results: Results) -> str:
    rate, needed = results.trial.economics.accept_rate, results.models[0]["break_even_accept_rate"]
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


def valuation(economics: Economics, share_at_cap: float | None) -> list[str]:
    if economics.clv is not None or economics.curve_ is None:
        return []
    whose = (
        "at the customer's own tenure (TRR)"
        if economics.retention_rate == "trr"
        else "averaged over customers (ARR)"
    )
    summed = "divided by the monthly chance of leaving"
    if economics.lifetime_months:
        summed = (
            f"summed over {economics.lifetime_months} months by the chance of still being there"
        )
    rate, step = economics.discount_rate, economics.retention_step_
    discounted = f"discounted at {setting(rate)} a year" if rate else "not discounted"
    said = [
        f"Lifetime value is monthly revenue times a margin of {setting(economics.margin)}, "
        f"{summed}. It is {discounted}.",
        f"That chance comes from {economics.curve_._words()}, {whose}. Average retention over "
        f"{step:g} month{'' if step == 1 else 's'} is {economics.average_retention_:.2%}.",
    ]
    if share_at_cap is not None:
        said.append(
            f"Monthly retention is capped at {economics.retention_cap:g}, a lifetime of "
            f"{1 / (1 - economics.retention_cap):,.0f} months, and {share_at_cap:.0%} of these "
            "customers are at the cap."
        )
    if economics.curve_._flat_at_the_end():
        said.append("Past the longest tenure seen the curve is flat, as if nobody left any more.")
    return said


def usual_offer(economics: Economics) -> list[str]:
    return [
        f"The offer costs {setting(economics.offer_rate)} of lifetime value. A contact costs "
        f"{setting(economics.contact_rate)} of the offer, and at least "
        f"{setting(economics.min_contact_cost, '{:g}', 1)}.",
        f"The acceptance rate among contacted churners is {setting(economics.accept_rate)}; those "
        "who accept stay. Every contacted customer who would have stayed anyway takes the offer. "
        "Nothing here measures what an offer really does: that takes a control group.",
    ]


def assumptions(results: Results) -> list[str]:
    trial, economics = results.trial, results.trial.economics
    resamples = f"{REPLICATES:,} paired bootstrap resamples"
    resamples = resamples if results.resampled else "the normal limit of a paired bootstrap"
    rule = (
        "their own break-even point, where the expected saving covers the cost"
        if trial.threshold == "break-even"
        else f"{trial.threshold:g}"
    )
    return [
        *trial.method,
        *valuation(economics, results.share_at_cap),
        *usual_offer(economics),
        f"A customer is contacted when their churn probability is above {rule}.",
        f"Profits are totals of lifetime value saved, less costs, over the "
        f"{results.evaluated.size:,} evaluated customers, in the table's currency. They are not "
        "profits per month or year.",
        f"Intervals come from {resamples} of those customers, and "
        "those between models allow for the number compared. They cover the luck of the sample, "
        "not errors in the retention curve or in these assumptions.",
    ]
