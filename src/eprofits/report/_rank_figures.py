"""Figures that set the measures side by side."""

from typing import Any

from eprofits.report._figure import Figure, canvas, label, stroke
from eprofits.study.judging._curves import side_by_side
from eprofits.study.judging._results import Results

_SPOKES = {"auc": "AUC", "f1": "F1", "accuracy": "Accuracy", "emp": "EMP", "e_profits": "e-Profits"}
_RANKED = {"auc": "AUC", "e_profits": "Profit", "e_profits_top": "Top-20% profit"}


def _table(results: Results, measures: dict[str, str], **matrices: Any) -> dict[str, list[Any]]:
    """A row for each model and measure."""
    names = [row.name for row in results.models for _ in measures]
    columns = {name: values.ravel().tolist() for name, values in matrices.items()}
    return {"name": names, "measure": list(measures) * len(results.models)} | columns


def _style(results: Results, at: int) -> dict[str, Any]:
    return {"name": label(results.entries[at].title), "mode": "lines+markers", "line": stroke(at)}


def radar(results: Results) -> Figure:
    values, scaled, _ = side_by_side(results, list(_SPOKES))
    plot, spokes = canvas("", ""), list(_SPOKES.values())
    for rank, row in enumerate(scaled.tolist()):
        plot.add_scatterpolar(r=[*row, row[0]], theta=[*spokes, spokes[0]], **_style(results, rank))
    radial = {"range": [-0.2, 1.05], "showticklabels": False, "showline": False, "ticks": ""}
    polar = {"radialaxis": radial, "angularaxis": {"rotation": 90, "direction": "clockwise"}}
    plot.update_layout(polar=polar, margin={"l": 66, "r": 66, "b": 30}, legend={"y": 1.12})
    caption = (
        "Each spoke runs from the worst of these models, near the centre, to the best. That "
        "stretches small gaps, so read it for which model leads on what, not for by how much."
    )
    data = _table(results, _SPOKES, value=values, scaled=scaled)
    return Figure("Five measures at once", caption, data, plot)


def ranks(results: Results) -> Figure:
    values, _, places = side_by_side(results, list(_RANKED))
    plot = canvas("Ranked by", "Rank")
    for rank, row in enumerate(places.tolist()):
        plot.add_scatter(x=list(_RANKED.values()), y=row, **_style(results, rank))
    plot.update_yaxes(autorange="reversed", dtick=1, zeroline=False)
    caption = (
        f"Crossing lines are models that change places: {(places[:, 0] != places[:, 1]).sum()} of "
        f"the {len(places)} rank differently by profit than by AUC. Between tied models, that can "
        "be chance."
    )
    data = _table(results, _RANKED, value=values, rank=places)
    return Figure("How ranks move from AUC to profit", caption, data, plot)
