"""The page of the offers: what each keeps, for whom, how sure that is, and what to do with it."""

from collections.abc import Sequence
from dataclasses import dataclass

from eprofits._money import Money
from eprofits._text import counted, joined
from eprofits.report._audit_advice import Advice, settled_profit
from eprofits.report._brief import Answer
from eprofits.report._chart import BLUE, Axis, Chart
from eprofits.report._figure import Figure, chart_figure
from eprofits.report._tables import SHARE
from eprofits.report._words import INTERVAL, earns, sentence
from eprofits.report.site._decisions import OfferStanding, offer_standings
from eprofits.report.site._programme import Page, Programme
from eprofits.response._belief import RateSource

_TRENDS = {
    "better": "It works better than it did at first.",
    "worse": "It works less well than it did at first.",
}
_HOW = (
    "What an offer keeps is learnt from every campaign, including those that are still running. "
    "The profit so far counts only those that have ended.",
    "Keep means that its finished campaigns have clearly earned money, and that it should still "
    "pay. Stop means that they have clearly lost money or raised churn, and that no customers have "
    "been found for whom it pays.",
    "The lists follow this evidence by themselves, unless measured_rates is turned off. To end an "
    "offer for good, remove it from eprofits.toml.",
)


@dataclass(frozen=True)
class OfferSection:
    offer: OfferStanding
    answers: list[Answer]
    figure: Figure | None


def offers_page(programme: Programme) -> Page:
    offers = offer_standings(programme)
    if not offers:
        return Page(headline="No offer has been given yet.", own={"sections": []})
    money = programme.money
    sections = [
        OfferSection(
            offer,
            answers=[*_keeps(offer), *_this_month(offer, money), _so_far(offer, money)],
            figure=_belief_figure(offer.name, programme) if offer.is_learnt else None,
        )
        for offer in offers
    ]
    return Page(
        headline=_headline(offers),
        notes={"How this is decided": _HOW},
        own={"sections": sections},
    )


def _headline(offers: Sequence[OfferStanding]) -> str:
    sentences = []
    for advice in Advice:
        names = [repr(offer.name) for offer in offers if offer.advice is advice]
        if names:
            sentences.append(sentence(f"{advice} {joined(names)}."))
    return " ".join(sentences) or "No offer is expected to pay this month."


def _keeps(offer: OfferStanding) -> list[Answer]:
    """What it keeps, and for whom."""
    belief = offer.belief
    question = "What does it keep?"
    if belief is None:
        return []
    if isinstance(belief.rate, str):
        note = f"You have stated each customer's share in the column {belief.rate!r}."
        return [Answer(question, "It differs between customers", note)]
    span = f"{SHARE(belief.low)} to {SHARE(belief.high)}"
    if not offer.is_learnt:
        origin = "published trials" if belief.source == RateSource.PRIOR else "your guess"
        note = (
            f"From {origin}, plans assume {SHARE(belief.rate)} of those who would leave. It may "
            f"be anywhere from {span}."
        )
        return [Answer(question, "Not learnt yet", note)]
    short = f"{SHARE(belief.rate)} of those who would leave"
    note = f"The {INTERVAL} is {span}, for the average listed customer."
    if belief.low is not None and belief.low < 0:
        note += " Below zero, it drives customers away."
    if belief.trend is not None:
        note += f" {_TRENDS[belief.trend]}"
    return [Answer(question, short, note), _for_whom(offer, belief.works_better_where)]


def _for_whom(offer: OfferStanding, groups: Sequence[str]) -> Answer:
    question = "For whom?"
    if not groups:
        return Answer(question, "No group stands out", "")
    note = "It nearly surely works better for them than for others."
    if offer.forecast is not None:
        note += f" Among this month's contacts it should keep {SHARE(offer.forecast.accept_rate)}."
    return Answer(question, f"Best where {joined(groups)}", note)


def _this_month(offer: OfferStanding, money: Money) -> list[Answer]:
    question = "Who gets it this month?"
    if offer.listed is None:
        return []
    if not offer.contacted:
        return [Answer(question, "Nobody", "")]
    outcome = earns(money, offer.listed.expected_profit, words=("earn a profit of", "lose"))
    return [Answer(question, counted(offer.contacted, "customer"), f"It is expected to {outcome}.")]


def _so_far(offer: OfferStanding, money: Money) -> Answer:
    question = "What has it earned so far?"
    measured = offer.measured
    if measured is None:
        return Answer(question, "Not known yet", "No campaign with it has been measured.")
    profit = settled_profit(measured)
    if profit is None:
        return Answer(question, "It cannot be measured", "It lacks a control group or outcomes.")
    note = (
        f"The {INTERVAL} is {money.span(profit.low, profit.high)}, from "
        f"{counted(measured.contacted, 'contact')}."
    )
    return Answer(question, money(profit.estimate), note)


def _belief_figure(name: str, programme: Programme) -> Figure | None:
    """There is one once two plans have had a share for the offer."""
    beliefs = {}
    for day, plan in programme.plans.items():
        for belief in plan.accept_rates:
            if belief.name == name and not isinstance(belief.rate, str):
                beliefs[day] = belief
    if len(beliefs) < 2:
        return None
    days = list(beliefs)
    chart = Chart(
        x=Axis("day", "Campaign planned on"),
        y=Axis("kept", "Share of leavers kept", percent=True),
        from_zero=True,
    )
    lows = [belief.low for belief in beliefs.values()]
    highs = [belief.high for belief in beliefs.values()]
    rates = [belief.rate for belief in beliefs.values()]
    chart.band(days, lows, highs)
    chart.add("rate", "Best estimate", days, rates, colour=BLUE, width=2.5, symbol="circle")
    caption = "The narrower the band, the more is known."
    return chart_figure(
        chart, title=f"What {name!r} keeps, as known at each campaign", caption=caption
    )
