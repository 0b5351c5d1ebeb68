"""A chart as a Plotly figure, for a notebook or for a user to restyle."""

import html
from typing import Any

import plotly.graph_objects as go

from eprofits.report._chart import GREY, GRID, INK, Axis, Chart, Series


def _label(text: Any) -> Any:
    """Plotly reads tags in labels, so escape users' text."""
    return html.escape(text, quote=False) if isinstance(text, str) else text


def _axis(axis: Axis) -> dict[str, Any]:
    own = {"title": {"text": axis.title}, "tickprefix": _label(axis.prefix), "automargin": True}
    own |= {"tickformat": ".2~%" if axis.percent else ",~f", "gridcolor": GRID}
    places = {"autorange": "reversed", "dtick": 1, "zeroline": False} if axis.places else {}
    return own | {"zerolinecolor": GREY} | places


def _line(series: Series) -> dict[str, Any]:
    dash = ",".join(f"{each}px" for each in series.dash) or "solid"
    line = {"color": series.colour, "width": series.width, "dash": dash}
    mode = "markers" if series.kind == "point" else "lines" + "+markers" * bool(series.symbol)
    marker = {"symbol": series.symbol or "circle", "size": 11 if series.kind == "point" else 6}
    return {"line": line, "mode": mode, "marker": marker | {"color": series.colour}}


def plotly_figure(chart: Chart) -> Any:
    x, y = _axis(chart.x) | ({"type": "category"} if chart.categories else {}), _axis(chart.y)
    if chart.layout == "rows":
        x, y = y, x | {"autorange": "reversed"}
    radial = {"range": [-0.2, 1.05], "showticklabels": False, "showline": False, "ticks": ""}
    plot = go.Figure(
        layout={
            "template": "none",
            "height": 420,
            "margin": dict.fromkeys("lrtb", 60 if chart.layout == "radar" else 10),
            "font": {"family": "system-ui, sans-serif", "size": 13, "color": INK},
            "legend": {"orientation": "h", "x": 0, "y": 1.05, "yanchor": "bottom"},
            "showlegend": True,
            "xaxis": x,
            "yaxis": y,
            "polar": {"radialaxis": radial, "angularaxis": {"rotation": 90}},
        }
    )
    for each in chart.series:
        _add(plot, chart, each)
    return plot


def _add(plot: Any, chart: Chart, series: Series) -> None:
    x, y, name = [*map(_label, series.x)], series.y, _label(series.title)
    shape = {"line_shape": "hv" if series.steps else "linear"}
    if chart.layout == "radar":
        plot.add_scatterpolar(r=[*y, y[0]], theta=[*x, x[0]], name=name, **_line(series))
    elif chart.layout == "rows":
        lengths, style = [each - chart.base for each in y], {"marker_color": series.colour}
        plot.add_bar(x=lengths, y=x, base=chart.base, orientation="h", name=name, **style)
    elif series.kind == "bars":
        plot.add_bar(x=x, y=y, name=name, marker_color=series.colour)
        if series.limits:
            below, above = ([abs(a - b) for a, b in zip(e, y, strict=True)] for e in series.limits)
            plot.data[-1].error_y = {"array": above, "arrayminus": below, "color": INK}
    elif series.limits:
        (low, high), edge = series.limits, shape | {"mode": "lines", "line_width": 0}
        plot.add_scatter(x=x, y=low, name="Lower limit", showlegend=False, **edge)
        plot.add_scatter(x=x, y=high, name=name, fill="tonexty", fillcolor=series.colour, **edge)
    else:
        plot.add_scatter(x=x, y=y, name=name, cliponaxis=False, **_line(series), **shape)
