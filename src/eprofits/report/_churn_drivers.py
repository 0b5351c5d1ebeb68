"""Why customers leave, as a figure, and where the most money is at risk, as a table."""

from eprofits.evaluation._churn_drivers import Reasons
from eprofits.evaluation._results import Results
from eprofits.report._chart import BLUE, RED, Axis, Chart
from eprofits.report._figure import Figure
from eprofits.report._study_verdict import judged_on
from eprofits.report._tables import COUNT, SHARE, Column, TextTable, tabulated


def drivers_figure(results: Results, found: Reasons) -> Figure:
    left = "Share of the group who left"
    chart = Chart(Axis("group", ""), Axis("churn_rate", left, True), "rows", found.churn_rate)
    for end, colour, title in (("riskiest", RED, "Highest risk"), ("safest", BLUE, "Lowest risk")):
        groups = {f"{e.column}: {getattr(e, end).group}": getattr(e, end) for e in found.drivers}
        chart.bars(colour, title, list(groups), [each.churn_rate for each in groups.values()])
    first = found.drivers[0]
    caption = (
        f"These columns say the most about whom the model expects to leave, the "
        f"strongest first. Where {first.column!r} is {first.riskiest.group}, "
        f"{first.riskiest.churn_rate:.1%} left, against {first.safest.churn_rate:.1%} where it is "
        f"{first.safest.group}. Each bar starts from the average of {found.churn_rate:.1%}. These "
        "things go together with leaving, which does not prove that they cause it."
    )
    return Figure._of("Why customers leave", caption, chart)


def at_risk_table(results: Results, found: Reasons) -> TextTable:
    columns: list[Column] = [
        ("customers", "Customers", COUNT),
        ("value_at_risk", "Value at risk", results.money),
        ("share_of_value_at_risk", "Share of all at risk", SHARE),
    ]
    note = (
        "Value at risk is each customer's lifetime value times their churn probability, added up "
        f"over {judged_on(results)}. No customer is in two segments."
    )
    rows = ((each.segment, each) for each in found.at_risk)
    return tabulated("Where the most money is at risk", "Segment", rows, columns, note)
