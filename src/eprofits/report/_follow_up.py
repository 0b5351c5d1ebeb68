"""What became of an audit's two groups after the horizon, in words, a table and a figure."""

from eprofits._money import Money
from eprofits._text import counted
from eprofits.experiment._follow_up import FollowedMonth, FollowUp
from eprofits.experiment._intervals import Estimate
from eprofits.experiment._postponement import Postponement
from eprofits.report._chart import BLUE, ORANGE, Axis, Chart
from eprofits.report._figure import Figure, chart_figure
from eprofits.report._tables import SHARE, TextTable, tabulate
from eprofits.report._words import INTERVAL, within


def received_sentence(follow_up: FollowUp, campaigns: int, money: Money) -> str:
    """``campaigns`` is how many the audit has, of which the export may not show all."""
    last = follow_up.months[-1]
    whom = "the contacted customers"
    if len(follow_up.followed_campaigns) < campaigns:
        followed = counted(len(follow_up.followed_campaigns), "campaign")
        whom += f" of the {followed} that this export can follow"
    more = "more" if last.revenue.estimate >= 0 else "less"
    paid = (
        f"By {last.until}, {whom} had paid about {money(abs(last.revenue.estimate))} {more} than "
        "they would have if left alone, before any offer was taken off their bills."
    )
    net = last.margin_less_spend
    if net is None:
        return f"{paid} That is revenue, before the margin and the spend of {money(last.spend)}."
    return (
        f"{paid} At a margin of {SHARE(follow_up.margin_rate)}, and less the spend, that leaves "
        f"{money(net.estimate)} so far {within(money, net.low, net.high)}, beside a modelled "
        f"profit of {money(last.modelled_profit)} over their lifetimes."
    )


def postponement_sentence(postponement: Postponement) -> str:
    share = postponement.postponed_share
    return (
        f"The offer {postponement.offer!r} postpones leaving: about {SHARE(share.estimate)} of the "
        f"customers whom it kept left in the months after the horizon ({INTERVAL} "
        f"{SHARE(share.low)} to {SHARE(share.high)}). Its profit therefore counts only "
        f"{SHARE(postponement.lasting_share.estimate)} of the value that it seemed to keep."
    )


def follow_up_table(follow_up: FollowUp, money: Money) -> TextTable:
    rows = []
    for month in follow_up.months:
        received = _received(month)
        cells = {"received": received.estimate, "interval": money.span(received.low, received.high)}
        rows.append((month.until, month.to_dict() | cells))
    in_month = (
        [] if follow_up.margin_rate is None else [("margin_in_month", "Margin in the month", money)]
    )
    return tabulate(
        title="Month by month",
        first_heading="Until",
        rows=rows,
        columns=[
            *in_month,
            ("spend", "Spend so far", money),
            ("received", f"{_received_title(follow_up)} so far", money),
            ("interval", INTERVAL, str),
            ("modelled_profit", "Modelled profit", money),
        ],
        note="What was received is what the contacted customers paid beyond their control group.",
    )


def follow_up_figure(follow_up: FollowUp | None, money: Money) -> dict[str, Figure]:
    if follow_up is None:
        return {}
    months = range(len(follow_up.months) + 1)
    received = [Estimate.exactly(0), *map(_received, follow_up.months)]
    modelled = [month.modelled_profit for month in follow_up.months]
    title = _received_title(follow_up)
    chart = Chart(
        x=Axis("month", "Months since the first contact"),
        y=Axis.of_money("amount", "Total so far", money),
    )
    chart.band(months, [amount.low for amount in received], [amount.high for amount in received])
    chart.add(title, title, months, [amount.estimate for amount in received], colour=BLUE, width=3)
    chart.add("Modelled profit", "Modelled profit", months, [modelled[0], *modelled], colour=ORANGE)
    figure = chart_figure(
        chart,
        title="Money received, beside the modelled profit",
        caption="The modelled profit counts a kept customer's whole lifetime at once, while the "
        "money comes in month by month. If that stops rising early, the kept customers have left.",
    )
    return {"follow_up": figure}


def _received(month: FollowedMonth) -> Estimate:
    return month.margin_less_spend or month.revenue


def _received_title(follow_up: FollowUp) -> str:
    return "Revenue" if follow_up.margin_rate is None else "Margin less spend"
