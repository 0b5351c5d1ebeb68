"""A chart as a Plotly figure, for a notebook or for a user to restyle."""

import html
from typing import Any

import plotly.graph_objects as go

from eprofits.report._chart import GREY, GRID, INK, Axis, Chart, Series
from eprofits.report._typesetting import isolated


def _label(text: Any) -> Any:
    """Plotly reads tags in labels, so escape users' text."""
    return html.escape(isolated(text), quote=False) if isinstance(text, str) else text


def _axis(axis: Axis) -> dict[str, Any]:
    layout: dict[str, Any] = {
        "title": {"text": _label(axis.title)},
        "tickprefix": _label(axis.prefix),
        "tickformat": ".2~%" if axis.percent else ",~f",
        "automargin": True,
        "gridcolor": GRID,
        "zerolinecolor": GREY,
    }
    if axis.places:
        layout.update(autorange="reversed", dtick=1, zeroline=False)
    return layout


def _line_style(series: Series) -> dict[str, Any]:
    if series.kind == "point":
        mode = "markers"
    elif series.symbol:
        mode = "lines+markers"
    else:
        mode = "lines"
    dash = ",".join(f"{length}px" for length in series.dash) or "solid"
    return {
        "mode": mode,
        "line": {"color": series.colour, "width": series.width, "dash": dash},
        "marker": {
            "symbol": series.symbol or "circle",
            "size": 11 if series.kind == "point" else 6,
            "color": series.colour,
        },
    }


def plotly_figure(chart: Chart) -> Any:
    plot = go.Figure(layout=_layout(chart))
    for series in chart.series:
        _add_series(plot, chart, series)
    return plot


def _layout(chart: Chart) -> dict[str, Any]:
    x_axis = _axis(chart.x)
    if chart.categories:
        x_axis["type"] = "category"
    if chart.layout == "rows":
        horizontal = _axis(chart.y)
        vertical = x_axis | {"autorange": "reversed"}
    else:
        horizontal = x_axis
        vertical = _axis(chart.y)
    if chart.from_zero:
        vertical["rangemode"] = "tozero"
    radial = {"range": [-0.2, 1.05], "showticklabels": False, "showline": False, "ticks": ""}
    return {
        "template": "none",
        "height": 420,
        "margin": dict.fromkeys("lrtb", 60 if chart.layout == "radar" else 10),
        "font": {"family": "system-ui, sans-serif", "size": 13, "color": INK},
        "legend": {"orientation": "h", "x": 0, "y": 1.05, "yanchor": "bottom"},
        "showlegend": True,
        "barmode": "relative" if chart.stacked else "group",
        "xaxis": horizontal,
        "yaxis": vertical,
        "polar": {"radialaxis": radial, "angularaxis": {"rotation": 90}},
    }


def _add_series(plot: Any, chart: Chart, series: Series) -> None:
    x = [_label(position) for position in series.x]
    y = series.y
    name = _label(series.title)
    shape = "hv" if series.steps else "linear"
    if chart.layout == "radar":
        plot.add_scatterpolar(r=[*y, y[0]], theta=[*x, x[0]], name=name, **_line_style(series))
    elif chart.layout == "rows":
        lengths = [end - chart.base for end in y]
        plot.add_bar(
            x=lengths,
            y=x,
            base=chart.base,
            orientation="h",
            name=name,
            marker_color=series.colour,
            error_x=_error_bars(series),
        )
    elif series.kind == "bars":
        plot.add_bar(x=x, y=y, name=name, marker_color=series.colour, error_y=_error_bars(series))
    elif series.limits:
        low, high = series.limits
        edge = {"line_shape": shape, "mode": "lines", "line_width": 0}
        plot.add_scatter(x=x, y=low, name="Lower limit", showlegend=False, **edge)
        plot.add_scatter(x=x, y=high, name=name, fill="tonexty", fillcolor=series.colour, **edge)
    else:
        style = _line_style(series)
        plot.add_scatter(x=x, y=y, name=name, cliponaxis=False, line_shape=shape, **style)


def _error_bars(series: Series) -> dict[str, Any] | None:
    if not series.limits:
        return None
    low, high = series.limits
    return {
        "array": [abs(limit - height) for limit, height in zip(high, series.y, strict=True)],
        "arrayminus": [abs(limit - height) for limit, height in zip(low, series.y, strict=True)],
        "color": INK,
    }
