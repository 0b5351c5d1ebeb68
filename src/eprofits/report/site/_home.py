"""The home page: what the programme has earned, how sure that is, what to do and what is wrong."""

from collections.abc import Sequence
from itertools import accumulate

from eprofits._money import Money
from eprofits._text import counted, joined
from eprofits.experiment._campaign_effect import CampaignEffect
from eprofits.experiment._intervals import Estimate
from eprofits.experiment._ledger_audit import OVER, RUNNING, PooledAudit
from eprofits.report._brief import SURE, Answer
from eprofits.report._chart import BLUE, GREY, INK, ORANGE, RED, Axis, Chart
from eprofits.report._figure import Figure, chart_figure
from eprofits.report._follow_up import postponement_sentence
from eprofits.report._tables import SHARE
from eprofits.report._words import INTERVAL, earns
from eprofits.report.site._decisions import Decision, OfferStanding, offer_standings
from eprofits.report.site._programme import (
    Page,
    Place,
    Programme,
    StoredPlan,
    day_in_words,
    month_in_words,
    settled_profit,
)

DO_NOW = "What should we do now?"
WRONG = "Is anything wrong?"


def home_page(programme: Programme) -> Page:
    offers = [offer for offer in offer_standings(programme) if offer.decision is not Decision.ENDED]
    problems = _problems(programme)
    links = {}
    if programme.contacts is not None:
        links[DO_NOW] = ("Open the list", Place.LIST.file)
    if programme.warnings:
        links[WRONG] = (f"Read the {_warnings(programme)}", f"{Place.MODEL.file}#warnings")
    headline, *lead = _verdict(programme)
    return Page(
        headline=headline,
        lead=lead,
        answers=[
            _how_sure(programme),
            _what_to_do(programme, offers),
            _what_is_wrong(programme, problems),
        ],
        links=links,
        figures=_running_total(programme) or _forecast_figure(programme),
        own={"offers": [(offer, _in_brief(offer)) for offer in offers]},
    )


# What it has earned, and how sure that is


def _verdict(programme: Programme) -> list[str]:
    """The headline, and what it means."""
    money = programme.money
    measured = programme.measured
    if programme.audit is None:
        return ["No campaign has run yet."]
    waiting = programme.audit.record.waiting
    if measured is None:
        ends = [entry.ends for entry in waiting if entry.status == RUNNING]
        due = [f"The first result comes after {day_in_words(min(ends))}."] if ends else []
        return ["Nothing has been measured yet.", *due]
    if measured.profit_bounds:
        span = money.span(measured.profit_bounds.low, measured.profit_bounds.high)
        return [f"The programme's profit is somewhere from {span}."]
    profit = measured.incremental_profit
    if profit is None:
        return ["What the programme has earned cannot be measured."]

    amount = earns(money, profit.estimate, words=("earned about", "lost about"))
    headline = f"The programme has {amount}."
    if not profit.sign:
        headline = f"The programme seems to have {amount}, but that could be chance."
    ended = counted(len(programme.audit.record.campaigns), "finished campaign")
    meaning = (
        f"That is the lifetime margin of the customers kept in {ended}, less the "
        f"{money(measured.spend)} spent."
    )
    return [headline, meaning, _cash(programme.audit.record, money)]


def _cash(audit: PooledAudit, money: Money) -> str:
    follow_up = audit.together.follow_up
    if follow_up is not None and len(follow_up.followed_campaigns) == len(audit.campaigns):
        received = follow_up.months[-1].margin
        if received is not None and received.estimate > 0:
            return f"About {money(received.estimate)} of that margin has come in so far."
    return "It is not cash, as the margin comes in month by month."


def _how_sure(programme: Programme) -> Answer:
    money = programme.money
    measured = programme.measured
    if measured is None:
        return Answer(SURE, "Not sure yet", _before_any_result(programme.plan, money))
    profit = settled_profit(measured)
    if profit is None:
        return Answer(SURE, "Not sure at all", _why_unmeasured(measured))
    shorts = {1: "It very probably pays", 0: "Too early to tell", -1: "It very probably loses"}
    note = (
        f"Measured against customers who were left alone, the {INTERVAL} of the profit is "
        f"{money.span(profit.low, profit.high)}."
    )
    return Answer(SURE, shorts[profit.sign], note)


def _before_any_result(plan: StoredPlan | None, money: Money) -> str:
    if plan is None or not plan.contacted or plan.expected_profit_interval is None:
        return "Only a campaign with a control group can show what the offers do."
    return (
        f"This month's profit could be anywhere from {money.span(*plan.expected_profit_interval)} "
        f"({INTERVAL})."
    )


def _why_unmeasured(measured: CampaignEffect) -> str:
    if measured.profit_bounds:
        return "The export does not say what became of some listed customers."
    return "No customers were left alone to compare with."


# What to do


def _what_to_do(programme: Programme, offers: Sequence[OfferStanding]) -> Answer:
    plan = programme.plan
    if plan is None:
        note = "The history has too little to learn from. A list comes once it has grown."
        return Answer(DO_NOW, "Keep the export up to date", note)
    needs_new_offer = _needs_new_offer(programme, offers)
    if not plan.contacted:
        short = "Contact nobody, and try a new offer" if needs_new_offer else "Contact nobody"
        return Answer(DO_NOW, short, why_nobody(plan))

    money = programme.money
    short = f"Contact {counted(plan.contacted, 'customer')}"
    outcome = earns(money, plan.expected_profit, words=("earn a profit of", "lose"))
    note = (
        f"The list of {month_in_words(programme.month)} is expected to cost "
        f"{money(plan.expected_spend)}, and to {outcome}"
    )
    if plan.expected_profit <= 0:
        short += ", as a test"
        note += ", which is the price of finding out what works"
    note += "."
    if needs_new_offer:
        note += " No offer has been shown to pay, so add a different or a cheaper one."
    if programme.contacts is None and programme.list_place:
        note += f" It is in {programme.list_place}."
    return Answer(DO_NOW, short, note)


def _in_brief(offer: OfferStanding) -> str:
    if not offer.contacted:
        return "Nobody gets it this month."
    who = f"It goes to {counted(offer.contacted, 'customer')} this month"
    if not offer.is_learnt or offer.forecast is None or offer.forecast.accept_rate <= 0:
        return f"{who}."
    return f"{who}, and should keep {SHARE(offer.forecast.accept_rate)} of those who would leave."


def why_nobody(plan: StoredPlan) -> str:
    if plan.worth_contacting:
        return "Some customers are worth contacting, but the limits leave no room for them."
    if plan.barred_worth_contacting:
        return "Those who are worth contacting were listed too recently, or have opted out."
    return "No offer is expected to earn more than it costs."


def _needs_new_offer(programme: Programme, offers: Sequence[OfferStanding]) -> bool:
    plan = programme.plan
    assert plan is not None
    if any(offer.decision is Decision.KEEP for offer in offers) or plan.expected_profit > 0:
        return False
    if not plan.contacted:
        return not plan.worth_contacting and not plan.barred_worth_contacting
    profit = settled_profit(programme.measured)
    return profit is not None and profit.estimate < 0


# What is wrong


def _problems(programme: Programme) -> list[str]:
    """Those of the programme itself. The warnings about its data are for the analyst."""
    problems = []
    plan = programme.plan
    if plan is not None and plan.contacted and not plan.control:
        problems.append("This month's list has no control group, so it cannot be measured.")
    if programme.audit is None:
        return problems
    audit = programme.audit.record
    problems += _of_the_result(programme)
    problems += [
        postponement_sentence(entry) for entry in audit.together.postponement if entry.postpones
    ]
    overdue = [str(entry.campaign) for entry in audit.waiting if entry.status == OVER]
    if overdue:
        which = "campaigns" if len(overdue) > 1 else "campaign"
        problems.append(f"The export does not yet show the outcome of {which} {joined(overdue)}.")
    return problems


def _of_the_result(programme: Programme) -> list[str]:
    measured = programme.measured
    if measured is None:
        return []
    profit = settled_profit(measured)
    if profit is None:
        return []
    problems = []
    if measured.effect is not None and measured.effect.sign < 0:
        problems.append("More of the contacted customers left than of those who were left alone.")
    elif profit.sign < 0:
        problems.append("The offers have cost more than the customers whom they kept are worth.")
    if 0 < measured.forecast_profit > profit.high:
        forecast = programme.money(measured.forecast_profit)
        problems.append(f"The campaigns fell clearly short of their forecast of {forecast}.")
    return problems


def _warnings(programme: Programme) -> str:
    return "warning" if len(programme.warnings) == 1 else "warnings"


def _what_is_wrong(programme: Programme, problems: Sequence[str]) -> Answer:
    if problems:
        return Answer(WRONG, "Yes", " ".join(problems))
    if programme.warnings:
        note = "Nothing stops the programme, but whoever runs it should know of this."
        return Answer(WRONG, counted(len(programme.warnings), "warning"), note)
    return Answer(WRONG, "No", "No check of the data, the model or the campaigns found a fault.")


# Figures


def _running_total(programme: Programme) -> dict[str, Figure]:
    total = settled_profit(programme.measured)
    if programme.audit is None or total is None:
        return {}
    forecasts = [0.0]
    profits = [0.0]
    for campaign in programme.audit.record.campaigns:
        if campaign.measured is not None and campaign.measured.incremental_profit is not None:
            forecasts.append(campaign.measured.forecast_profit)
            profits.append(campaign.measured.incremental_profit.estimate)
    counts = range(len(profits))
    last = counts[-1]
    chart = Chart(
        x=Axis("campaigns", "Finished campaigns"),
        y=Axis.of_money("profit", "Profit so far", programme.money),
    )
    colour = _colour(total)
    chart.add("Measured", "Measured", counts, accumulate(profits), colour=colour, width=3)
    chart.add("Forecast", "Forecast", counts, accumulate(forecasts), colour=GREY, dash=(6, 4))
    chart.add("interval", INTERVAL, [last, last], total.interval, colour=INK, symbol="circle")
    caption = "Each campaign is added once it has ended."
    return {"profit": chart_figure(chart, title="Profit, campaign by campaign", caption=caption)}


def _colour(profit: Estimate) -> str:
    return RED if profit.estimate < 0 else BLUE


def _forecast_figure(programme: Programme) -> dict[str, Figure]:
    plan = programme.plan
    if plan is None or not plan.contacted or plan.expected_profit_interval is None:
        return {}
    low, high = plan.expected_profit_interval
    axis = Axis.of_money("profit", "Profit", programme.money)
    chart = Chart(Axis("case", ""), axis, layout="rows")
    cases = {"If it goes well": high, "Expected": plan.expected_profit, "If it goes badly": low}
    chart.bars(ORANGE, "Forecast", list(cases), cases.values())
    caption = "The range narrows as campaigns show what the offers do."
    return {"forecast": chart_figure(chart, title="What this month may bring", caption=caption)}
