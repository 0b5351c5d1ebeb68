"""The home page: what the programme has earned, how sure that is, what to do and what is wrong."""

import math
import re
from collections.abc import Sequence
from itertools import accumulate

from eprofits._money import Money
from eprofits._text import counted, joined
from eprofits.experiment._campaign_effect import CampaignEffect
from eprofits.experiment._intervals import Estimate
from eprofits.experiment._ledger_audit import OVER, RUNNING
from eprofits.experiment._ledger_outcomes import ASSUMED
from eprofits.report._audit_advice import raised_churn
from eprofits.report._brief import SURE, Answer
from eprofits.report._chart import BLUE, GREY, INK, RED, Axis, Chart
from eprofits.report._figure import Figure, chart_figure
from eprofits.report._follow_up import postponement_sentence
from eprofits.report._monitor_page import profit_shortfall
from eprofits.report._tables import SHARE, WHOLE
from eprofits.report._words import INTERVAL, earns, within
from eprofits.report.site._decisions import OfferStanding, listed_but_to_stop, offer_standings
from eprofits.report.site._programme import (
    Page,
    Place,
    Programme,
    StoredPlan,
    Tone,
    day_in_words,
    month_in_words,
)

DO_NOW = "What should we do now?"
WRONG = "Is anything wrong?"
_RARE = 3  # standard deviations of a count
_MOSTLY = 0.9  # of an interval, which must lie on one side of zero for "probably"
_TONES: dict[int, Tone] = {1: "good", 0: "doubtful", -1: "bad"}  # by the sign of the profit


def home_page(programme: Programme) -> Page:
    offers = [offer for offer in offer_standings(programme) if offer.listed is not None]
    problems = _problems(programme, offers)
    links = {}
    if programme.contacts is not None:
        links[DO_NOW] = ("Open the list", Place.LIST.file)
    if programme.warnings:
        links[WRONG] = ("Read the warnings", f"{Place.MODEL.file}#warnings")
    tones = {SURE: _TONES[0 if programme.profit is None else programme.profit.sign]}
    if problems:
        tones[WRONG] = "bad"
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
        tones=tones,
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
    ended = counted(len(programme.compared_campaigns), "finished campaign")
    if profit.estimate < -measured.spend:
        meaning = (
            f"That is the {money(measured.spend)} spent on {ended}, and the lifetime margin of "
            "the customers who seem to have been driven away."
        )
        return [headline, meaning]
    meaning = (
        f"That is the lifetime margin of the customers kept in {ended}, less the "
        f"{money(measured.spend)} spent."
    )
    return [headline, meaning, _cash(programme, lifetime_margin=profit.estimate + measured.spend)]


def _cash(programme: Programme, lifetime_margin: float) -> str:
    """The two margins are estimated apart, so by chance the part may exceed the whole."""
    assert programme.audit is not None
    follow_up = programme.audit.record.together.follow_up
    if follow_up and len(follow_up.followed_campaigns) >= len(programme.compared_campaigns):
        received = follow_up.months[-1].margin
        if received is not None and 0 < received.estimate <= lifetime_margin:
            return f"About {programme.money(received.estimate)} of that margin has come in so far."
    return "It is not cash, as the margin comes in month by month."


def _how_sure(programme: Programme) -> Answer:
    money = programme.money
    measured = programme.measured
    if measured is None:
        return Answer(SURE, "Not sure yet", _before_any_result(programme.plan, money))
    profit = programme.profit
    if profit is None:
        return Answer(SURE, "Not sure at all", _why_unmeasured(measured))
    note = (
        f"Measured against customers who were left alone, the {INTERVAL} of the profit is "
        f"{money.span(profit.low, profit.high)}."
    )
    return Answer(SURE, _certainty(profit), " ".join([note, *_caveats(programme)]))


def _leaning(profit: Estimate) -> int:
    """1 if its interval lies mostly above zero, -1 if mostly below, and otherwise 0."""
    most = _MOSTLY * (profit.high - profit.low)
    if profit.estimate > 0 and profit.high >= most:
        return 1
    if profit.estimate < 0 and -profit.low >= most:
        return -1
    return 0


def _certainty(profit: Estimate) -> str:
    if not _leaning(profit):
        return "Too early to tell"
    verb = "pays" if profit.estimate > 0 else "loses"
    return f"It very probably {verb}" if profit.sign else f"It probably {verb}"


def _caveats(programme: Programme) -> list[str]:
    assert programme.audit is not None
    audit = programme.audit.record
    rules = dict.fromkeys(campaign.missing for campaign in audit.campaigns if campaign.missing)
    caveats = [f"It assumes that customers without an outcome {ASSUMED[rule]}." for rule in rules]
    if audit.together.key_accounts:
        caveats.append("It leaves out the key accounts.")
    uncompared = len(audit.campaigns) - len(programme.compared_campaigns)
    if uncompared:
        caveats.append(
            f"It leaves out the result and the cost of {counted(uncompared, 'campaign')} with no "
            "control group to compare with."
        )
    return caveats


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
    if not plan.contacted:
        short = "Contact nobody" if plan.is_held_back else "Contact nobody, and try a new offer"
        return Answer(DO_NOW, short, plan.why_nobody)

    given = [offer for offer in offers if offer.contacted]
    to_stop = listed_but_to_stop(offers)
    if len(to_stop) == len(given):
        note = (
            f"This month's list would cost {programme.money(plan.expected_spend)}. If it has not "
            "gone out, withdraw its campaign. Then put a different offer in the settings."
        )
        return Answer(DO_NOW, f"Stop {joined(to_stop)}", note)

    short = f"Contact {counted(plan.contacted, 'customer')}"
    if plan.expected_profit <= 0 or not any(offer.is_learnt or offer.measured for offer in given):
        short += " as a test"
    if plan.expected_profit <= 0 and programme.profit and programme.profit.estimate < 0:
        short += ", and try a new offer"
    sentences = [_what_the_list_should_bring(programme, plan)]
    if to_stop:
        sentences.append(f"Take {joined(to_stop)} out of the settings before the next campaign.")
    if programme.contacts is None and programme.list_place:
        sentences.append(f"The list is in {programme.list_place}.")
    return Answer(DO_NOW, short, " ".join(sentences))


def _what_the_list_should_bring(programme: Programme, plan: StoredPlan) -> str:
    money = programme.money
    outcome = earns(money, plan.expected_profit, words=("earn a profit of", "lose"))
    # Before any result, this interval is the answer to how sure that is.
    if programme.measured is not None and plan.expected_profit_interval is not None:
        outcome += f" {within(money, *plan.expected_profit_interval)}"
    forecast = (
        f"The list of {month_in_words(programme.month)} is expected to cost "
        f"{money(plan.expected_spend)}, and to {outcome}."
    )
    if plan.expected_profit <= 0:
        return f"{forecast} That is the price of finding out what works."
    return forecast


def _in_brief(offer: OfferStanding) -> str:
    if not offer.contacted:
        return "Nobody gets it this month."
    who = f"It goes to {counted(offer.contacted, 'customer')} this month"
    belief = offer.belief
    if belief is None or not offer.is_learnt:
        return f"{who}."
    if belief.works_better_where:
        return f"{who}, and works best where {joined(belief.works_better_where)}."
    if offer.forecast is None or offer.forecast.accept_rate <= 0:
        return f"{who}."
    rate = SHARE(offer.forecast.accept_rate)
    return f"{who}, and should keep about {rate} of those among them who would leave."


# What is wrong


def _problems(programme: Programme, offers: Sequence[OfferStanding]) -> list[str]:
    """Those of the programme itself, the worst first. The warnings are about its data."""
    problems = _of_the_result(programme) or _of_the_offers(offers)
    problems += _of_the_model(programme)
    plan = programme.plan
    if plan is not None and plan.contacted and not plan.control:
        problems.append("This month's list has no control group, so it cannot be measured.")
    if programme.audit is None:
        return problems
    audit = programme.audit.record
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
    profit = programme.profit
    if profit is None:
        return []
    problems = []
    if raised_churn(measured):
        problems.append("Contacted customers left more often than those who were left alone.")
    elif profit.sign < 0:
        problems.append("The offers have cost more than the customers whom they kept are worth.")
    elif _leaning(profit) < 0:
        problems.append("The campaigns have probably lost money.")
    if 0 < measured.forecast_profit > profit.high:
        forecast = programme.money(measured.forecast_profit)
        problems.append(f"The campaigns fell clearly short of their forecast of {forecast}.")
    return problems


def _of_the_offers(offers: Sequence[OfferStanding]) -> list[str]:
    """A sound total may hide one offer's loss."""
    to_stop = listed_but_to_stop(offers)
    if not to_stop:
        return []
    return [f"The list still has {joined(to_stop)}, which the results say to stop."]


def _of_the_model(programme: Programme) -> list[str]:
    """A model that has been replaced is no longer a problem."""
    report = programme.check_of_kept_model
    if report is None:
        return []
    gap = abs(report.churners - report.forecast_churners)
    could_be_chance = gap <= _RARE * math.sqrt(report.forecast_churners)
    if not could_be_chance and not report.leavers_as_forecast:
        expected = WHOLE(report.forecast_churners)
        return [f"{counted(report.churners, 'customer')} left where the model expected {expected}."]
    shortfall = profit_shortfall(report, programme.money)
    if shortfall is None or not report.has_enough_leavers:
        return []
    return [f"The model may be off, as {shortfall}. That could be chance."]


def _what_is_wrong(programme: Programme, problems: Sequence[str]) -> Answer:
    if problems:
        return Answer(WRONG, "Yes", " ".join(problems))
    if programme.warnings:
        first_sentence = re.split(r"(?<=\.) ", programme.warnings[0])[0]
        return Answer(WRONG, counted(len(programme.warnings), "warning"), first_sentence)
    return Answer(WRONG, "No", "No check of the data, the model or the campaigns found a fault.")


# Figures


def _running_total(programme: Programme) -> dict[str, Figure]:
    total = programme.profit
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
    colour = RED if total.estimate < 0 else BLUE
    chart.add("Measured", "Measured", counts, accumulate(profits), colour=colour, width=3)
    chart.add("Forecast", "Forecast", counts, accumulate(forecasts), colour=GREY, dash=(6, 4))
    chart.add("interval", INTERVAL, [last, last], total.interval, colour=INK, symbol="circle")
    caption = "Each campaign is added once it has ended."
    return {"profit": chart_figure(chart, title="Profit, campaign by campaign", caption=caption)}


def _forecast_figure(programme: Programme) -> dict[str, Figure]:
    plan = programme.plan
    if plan is None or not plan.contacted or plan.expected_profit_interval is None:
        return {}
    low, high = plan.expected_profit_interval
    axis = Axis.of_money("profit", "Profit", programme.money)
    chart = Chart(Axis("case", ""), axis, layout="rows")
    cases = {"Expected": plan.expected_profit, "If it goes well": high, "If it goes badly": low}
    gains = {case: profit for case, profit in cases.items() if profit >= 0}
    losses = {case: profit for case, profit in cases.items() if profit < 0}
    for colour, title, profits in [(BLUE, "Profit", gains), (RED, "Loss", losses)]:
        if profits:
            chart.bars(colour, title, list(profits), profits.values())
    caption = "The range narrows as campaigns show what the offers do."
    return {"forecast": chart_figure(chart, title="What this month may bring", caption=caption)}
