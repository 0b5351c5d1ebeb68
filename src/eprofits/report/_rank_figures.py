"""Figures that set the measures side by side."""

from typing import Any

from eprofits.evaluation._profit_curves import side_by_side
from eprofits.evaluation._results import Results
from eprofits.report._chart import Axis, Chart
from eprofits.report._figure import Figure

_SPOKES = {"auc": "AUC", "f1": "F1", "accuracy": "Accuracy", "emp": "EMP", "e_profits": "Profit"}
_RANKED = {"auc": "AUC", "e_profits": "Profit", "e_profits_top": "Top-20% profit"}


def _table(results: Results, measures: dict[str, str], **matrices: Any) -> dict[str, list[Any]]:
    """A row for each model and measure."""
    names = [row.name for row in results.models for _ in measures]
    columns = {name: values.ravel().tolist() for name, values in matrices.items()}
    return {"name": names, "measure": list(measures) * len(results.models)} | columns


def _drawn(chart: Chart, results: Results, measures: dict[str, str], matrix: Any) -> Chart:
    for rank, (entry, row) in enumerate(zip(results.entries, matrix, strict=True)):
        chart.model(rank, entry.name, entry.title, measures.values(), row, symbol="circle")
    return chart


def radar(results: Results) -> Figure:
    values, scaled, _ = side_by_side(results, list(_SPOKES))
    chart = _drawn(
        Chart(Axis("measure", ""), Axis("scaled", ""), "radar"), results, _SPOKES, scaled
    )
    caption = (
        "Each spoke runs from the worst of these models, near the centre, to the best. That "
        "stretches small gaps, so read it for which model leads on what, not for by how much."
    )
    data = _table(results, _SPOKES, value=values, scaled=scaled)
    return Figure("Five measures at once", caption, data, chart)


def ranks(results: Results) -> Figure:
    values, _, places = side_by_side(results, list(_RANKED))
    chart = Chart(Axis("measure", "Ranked by"), Axis("rank", "Rank", places=True))
    caption = (
        f"Where lines cross, models change places. Ranking by profit in place of AUC moves "
        f"{(places[:, 0] != places[:, 1]).sum()} of the {len(places)} models. Between "
        "models that earn about the same, that can be chance."
    )
    data, chart = (
        _table(results, _RANKED, value=values, rank=places),
        _drawn(chart, results, _RANKED, places),
    )
    return Figure("How ranks move from AUC to profit", caption, data, chart)
