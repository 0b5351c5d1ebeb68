"""Figures that set the measures side by side."""

from typing import Any

from eprofits.report._figure import COLOURS, Figure, canvas, label
from eprofits.study.judging._curves import side_by_side
from eprofits.study.judging._results import Results


def _table(results: Results, measures: dict[str, str], **matrices: Any) -> dict[str, list[Any]]:
    """A row for each model and measure."""
    return {
        "name": [row.name for row in results.models for _ in measures],
        "measure": list(measures) * len(results.models),
    } | {name: values.ravel().tolist() for name, values in matrices.items()}


def _style(results: Results, rank: int) -> dict[str, Any]:
    line = {"color": COLOURS[rank % len(COLOURS)], "width": 1.5 if rank else 3}
    return {"name": label(results.entries[rank].title), "mode": "lines+markers", "line": line}


def radar(results: Results) -> Figure | None:
    if len(results.models) < 2:
        return None
    measures = {
        "auc": "AUC",
        "f1": "F1",
        "accuracy": "Accuracy",
        "emp": "EMP",
        "e_profits": "e-Profits",
    }
    values, scaled, _ = side_by_side(results, list(measures))
    plot, spokes = canvas("", ""), list(measures.values())
    for rank, row in enumerate(scaled.tolist()):
        plot.add_scatterpolar(r=[*row, row[0]], theta=[*spokes, spokes[0]], **_style(results, rank))
    plot.update_layout(
        polar={
            "radialaxis": {
                "range": [-0.2, 1.05],
                "showticklabels": False,
                "showline": False,
                "ticks": "",
            },
            "angularaxis": {"rotation": 90, "direction": "clockwise"},
        },
        margin={"l": 66, "r": 66, "b": 30},
        legend={"y": 1.12},
    )
    caption = (
        "Each spoke runs from the worst of these models, near the centre, to the best. That "
        "stretches small gaps, so read it for which model leads on what, not for by how much."
    )
    return Figure(
        "Five measures at once",
        caption,
        _table(results, measures, value=values, scaled=scaled),
        plot,
    )


def ranks(results: Results) -> Figure | None:
    if len(results.models) < 2:
        return None
    measures = {"auc": "AUC", "e_profits": "Profit", "e_profits_top": "Top-20% profit"}
    values, _, places = side_by_side(results, list(measures))
    plot = canvas("Ranked by", "Rank")
    for rank, row in enumerate(places.tolist()):
        plot.add_scatter(x=list(measures.values()), y=row, **_style(results, rank))
    plot.update_yaxes(autorange="reversed", dtick=1, zeroline=False)
    caption = (
        f"Crossing lines are models that change places: {(places[:, 0] != places[:, 1]).sum()} of "
        f"the {len(places)} rank differently by profit than by AUC. Between tied models, that can "
        "be chance."
    )
    return Figure(
        "How ranks move from AUC to profit",
        caption,
        _table(results, measures, value=values, rank=places),
        plot,
    )
