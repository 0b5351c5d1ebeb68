"""A figure with its numbers and its reading, and the look that all figures share."""

import html
from dataclasses import dataclass
from typing import Any

import plotly.graph_objects as go

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#7F6FC4", "#8C8C00")
GREY = "#6B7280"


@dataclass(frozen=True)
class Figure:
    """One figure of the report.

    Attributes
    ----------
    title, caption
        What it shows, and what to read from it.
    data
        The plotted numbers, as a frame.
    plot
        The Plotly figure.
    """

    title: str
    caption: str
    data: Any
    plot: Any

    def _repr_mimebundle_(self, *args: Any, **kwargs: Any) -> Any:
        return self.plot._repr_mimebundle_(*args, **kwargs)


def label(text: str) -> str:
    """Plotly reads tags in labels, so escape users' text."""
    return html.escape(text, quote=False)


def stroke(rank: int) -> dict[str, Any]:
    return {"color": COLOURS[rank % len(COLOURS)], "width": 1.5 if rank else 3}


def canvas(x: str, y: str, x_format: str = "", y_format: str = "") -> Any:
    axis = {"gridcolor": "#E5E7EB", "zerolinecolor": "#9CA3AF", "automargin": True}
    return go.Figure(
        layout={
            "template": "none",
            "height": 420,
            "margin": {"l": 10, "r": 10, "t": 10, "b": 10},
            "font": {"family": "system-ui, sans-serif", "size": 13, "color": "#1F2937"},
            "legend": {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom"},
            "showlegend": True,
            "dragmode": False,  # so that a finger scrolls the page
            "xaxis": axis | {"title": {"text": x, "standoff": 8}, "tickformat": x_format},
            "yaxis": axis | {"title": {"text": y, "standoff": 8}, "tickformat": y_format},
        }
    )


class Chart:
    """Collects series, so that a figure's table is exactly what it draws."""

    def __init__(self, x_format: str, y_format: str, **axes: str) -> None:
        """``axes`` are the two columns of its table, with their titles."""
        x, y = axes.values()
        self.plot = canvas(x, y, x_format, y_format)
        self.data: dict[str, list[Any]] = {name: [] for name in ("series", *axes)}

    def add(self, name: str, title: str, x: Any, y: Any, **style: Any) -> None:
        x, y = [float(each) for each in x], [float(each) for each in y]
        self._keep(name, x, y)
        self.plot.add_scatter(x=x, y=y, name=label(title), **{"mode": "lines"} | style)

    def _keep(self, name: str, x: list[Any], y: list[Any]) -> None:
        for values, more in zip(self.data.values(), ([name] * len(x), x, y), strict=True):
            values += more

    def model(self, rank: int, name: str, title: str, x: Any, y: Any, **style: Any) -> None:
        self.add(name, title, x, y, line=stroke(rank), **style)

    def bars(self, rank: int, title: str, names: list[str], y: list[float]) -> None:
        self._keep(title, names, [*map(float, y)])
        self.plot.add_bar(
            x=[*map(label, names)], y=y, name=label(title), marker_color=COLOURS[rank]
        )
        self.plot.update_xaxes(type="category")

    def guide(self, title: str, x: Any, y: Any, dash: str = "dot") -> None:
        self.add(title, title, x, y, line={"color": GREY, "width": 1.5, "dash": dash})

    def point(self, title: str, x: float, y: float, symbol: str, colour: str = "#111827") -> None:
        outline = {"color": "white", "width": 1}
        marker = {"symbol": symbol, "size": 11, "color": colour, "line": outline}
        self.add(title, title, [x], [y], mode="markers", marker=marker, cliponaxis=False)
