"""The figures of an overview."""

from collections import defaultdict
from collections.abc import Sequence

from eprofits._money import Money
from eprofits.report._chart import BLUE, COLOURS, GREY, INK, ORANGE, RED, Axis, Chart
from eprofits.report._figure import Figure, chart_figure
from eprofits.report._overview_page import CAUSES, STAKES
from eprofits.revenue._business import Cause
from eprofits.revenue._movements import Cohort, Month
from eprofits.revenue._overview import YEAR, AtStake, BusinessOverview, Segment

_MONTH = Axis("month", "Month")
_MOST_BARS = 2 * YEAR
_MOST_YEARS = 6  # of cohorts
_GAINS = {"new": BLUE, "reactivation": COLOURS[4], "expansion": COLOURS[2]}
_LOSSES = {"contraction": ORANGE, "churn": RED}
_CAUSE_COLOURS = {Cause.VOLUNTARY: RED, Cause.FAILED_PAYMENT: ORANGE, Cause.NOT_KNOWN: GREY}


def overview_figures(overview: BusinessOverview) -> dict[str, Figure]:
    money = Money(overview.currency)
    whole = overview.whole
    has_revenue = whole.headcount.mrr is not None
    with_departures = [month for month in whole.months if month.departures != "missing"]
    latest = with_departures[-_MOST_BARS:]
    figures = {}
    if whole.months and has_revenue:
        figures["mrr"] = _level(whole.months, "end", Axis.of_money("mrr", "MRR", money))
    if whole.months:
        figures["customers"] = _level(
            whole.months, "customers", Axis("customers", "Active customers")
        )
    if latest and has_revenue:
        figures["movements"] = _movements(latest, money)
    if any(month.lost_customers for month in latest):
        figures["churn"] = _churn_by_cause(latest)
    if whole.cohorts and len(whole.cohorts[0].customers) > 2:
        figures["cohorts"] = _cohorts(whole.cohorts, whole.months[-1].partial)
    if whole.at_stake and whole.headcount.mrr != whole.at_stake.renewal_unknown.mrr:
        figures["at_stake"] = _at_stake(whole.at_stake, money)
    columns = dict.fromkeys(segment.column for segment in overview.segments)
    for place, column in enumerate(columns, 1):
        segments = [segment for segment in overview.segments if segment.column == column]
        figures[f"segments_{place}"] = _segments(segments, money, has_revenue)
    return {name: figure for name, figure in figures.items() if figure.data["series"]}


def _note_of_last_month(months: Sequence[Month]) -> str:
    return " The last month ends on the day of the export." if months[-1].partial else ""


def _level(months: Sequence[Month], key: str, axis: Axis) -> Figure:
    chart = Chart(_MONTH, axis, from_zero=True)
    symbol = "circle" if len(months) <= YEAR else ""
    names = [month.month for month in months]
    levels = [getattr(month, key) for month in months]
    missing = sum(month.departures == "missing" for month in months)
    if missing:
        title = "Without those who have left"
        until = missing + 1  # so that the two lines meet
        chart.add(
            title, title, names[:until], levels[:until], colour=GREY, dash=(4, 3), symbol=symbol
        )
    if missing < len(months):
        chart.add(
            axis.title, axis.title, names[missing:], levels[missing:], width=2.5, symbol=symbol
        )
    return chart_figure(
        chart,
        title=f"{axis.title} over time",
        caption=f"On the last day of each month.{_note_of_last_month(months)}",
    )


def _movements(months: Sequence[Month], money: Money) -> Figure:
    chart = Chart(_MONTH, Axis.of_money("mrr", "Change in MRR", money), stacked=True)
    names = [month.month for month in months]
    for sign, colours in ((1, _GAINS), (-1, _LOSSES)):
        for key, colour in colours.items():
            amounts = [sign * getattr(month, key) for month in months]
            if any(amounts):
                chart.bars(colour, key.capitalize(), names, amounts)
    net = [(month.end or 0) - (month.start or 0) for month in months]
    chart.add("Net change", "Net change", names, net, colour=INK, symbol="circle", width=1)
    return chart_figure(
        chart,
        title="What moved the MRR",
        caption="Gains stand above zero and losses below. A pause counts as contraction, and its "
        f"end as reactivation.{_note_of_last_month(months)}",
    )


def _churn_by_cause(months: Sequence[Month]) -> Figure:
    chart = Chart(_MONTH, Axis("customers", "Customers lost"), stacked=True, from_zero=True)
    names = [month.month for month in months]
    for cause, title in CAUSES.items():
        lost = [month.churn_by_cause[cause].customers for month in months]
        if any(lost):
            chart.bars(_CAUSE_COLOURS[cause], title, names, lost)
    if [series.title for series in chart.series] == [CAUSES[Cause.NOT_KNOWN]]:
        caption = f"The export does not say why they left.{_note_of_last_month(months)}"
        return chart_figure(chart, title="Customers who left", caption=caption)
    return chart_figure(
        chart,
        title="Why customers left",
        caption="An offer may keep someone who chooses to leave. A failed payment calls for a "
        f"retry or a new card instead.{_note_of_last_month(months)}",
    )


def _pooled_retention(cohorts: Sequence[Cohort], unfinished: int) -> list[float]:
    """The share still active at each age. Each step is that of the cohorts old enough to show it.

    Their share as it stands would jump whenever a cohort dropped out of the pool.
    """
    shares = []
    share = 1.0
    courses = [[cohort.size, *cohort.customers] for cohort in cohorts]
    for step in range(1, len(courses[0]) - unfinished):
        reached = [course for course in courses if step < len(course) - unfinished]
        before = sum(course[step - 1] for course in reached)
        if not before:
            break
        share *= sum(course[step] for course in reached) / before
        shares.append(share)
    return shares


def _cohorts(cohorts: Sequence[Cohort], last_month_is_partial: bool) -> Figure:
    by_year = defaultdict(list)
    for cohort in cohorts:
        by_year[cohort.month[:4]].append(cohort)
    unfinished = 1 if last_month_is_partial else 0
    chart = Chart(
        Axis("age", "Months after the month of first payment"),
        Axis("active", "Still active", percent=True),
        from_zero=True,
    )
    for rank, year in enumerate(sorted(by_year, reverse=True)[:_MOST_YEARS]):
        shares = _pooled_retention(by_year[year], unfinished)
        if len(shares) > 2:
            chart.model(rank, year, f"First paid in {year}", range(len(shares)), shares)
    return chart_figure(
        chart,
        title="How long customers stay",
        caption="The share of each year's new customers who are still active. The right end of a "
        "line rests only on that year's earliest months.",
    )


def _at_stake(at_stake: AtStake, money: Money) -> Figure:
    chart = Chart(Axis("state", "State"), Axis.of_money("mrr", "MRR", money), layout="rows")
    amounts = {STAKES[key]: stake.mrr for key, stake in vars(at_stake).items() if stake.mrr}
    chart.bars(BLUE, "MRR", list(amounts), amounts.values())
    return chart_figure(
        chart,
        title="Revenue at stake",
        caption="What is due for renewal, under notice or past due. The 90 days include the 30.",
    )


def _segments(segments: Sequence[Segment], money: Money, has_revenue: bool) -> Figure:
    headcounts = [segment.figures.headcount for segment in segments]
    if has_revenue:
        axis = Axis.of_money("mrr", "MRR", money)
        sizes = [headcount.mrr for headcount in headcounts]
    else:
        axis = Axis("customers", "Active customers")
        sizes = [headcount.active_customers for headcount in headcounts]
    chart = Chart(Axis("segment", "Segment"), axis, layout="rows")
    chart.bars(BLUE, axis.title, [segment.value for segment in segments], sizes)
    return chart_figure(
        chart,
        title=f"{axis.title} by {segments[0].column}",
        caption="Each customer is in one segment, so the segments add up to the whole.",
    )
