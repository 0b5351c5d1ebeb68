"""A chart as a static picture, by Matplotlib, which a page shows and prints with no script."""

import io
import math
import warnings
from typing import Any

import matplotlib as mpl
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from eprofits._console import printable
from eprofits.report._chart import GREY, GRID, INK, Axis, Chart, Series

WIDTH, _HEIGHT, _ROW = 440, 290, 38  # in points, which a page shows as about a pixel each
_LETTER, _LINE = 7.0, 17  # the widest digit and a line of text, in points
_MARKERS = {"": "", "circle": "o", "diamond": "D", "square": "s", "x": "X"}
_STYLE: Any = {
    "font.size": 12,
    "font.sans-serif": ["DejaVu Sans", "Segoe UI", "Helvetica", "Arial"],
    "svg.fonttype": "none",  # the reader's own fonts then write any script
    "svg.hashsalt": "eprofits",  # the same figure gives the same bytes
    "text.parse_math": False,
    "axes.axisbelow": True,
    "grid.color": GRID,
    "lines.scale_dashes": False,
    **dict.fromkeys(["text.color", "axes.labelcolor", "xtick.color", "ytick.color"], INK),
    **dict.fromkeys(["xtick.major.size", "ytick.major.size"], 0),
    **{f"axes.spines.{side}": False for side in ("left", "right", "top", "bottom")},
}


def svg(chart: Chart, legend: bool) -> str:
    # Whatever style the caller has set is left out, and then put back.
    usual: Any = {key: value for key, value in mpl.rcParamsDefault.items() if key != "backend"}
    with mpl.rc_context(usual | _STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        height = 50 + _ROW * len(chart.categories) if chart.layout == "rows" else _HEIGHT
        figure = Figure((WIDTH / 72, height / 72))
        axes = figure.add_subplot(polar=chart.layout == "radar")
        left, right, bottom = {"plain": _plain, "radar": _radar, "rows": _rows}[chart.layout](
            axes, chart
        )
        top = bottom if chart.layout == "radar" else 10
        figure.subplots_adjust(left / WIDTH, bottom / height, 1 - right / WIDTH, 1 - top / height)
        if legend:
            titles = [printable(each.title) for each in chart.series]
            place: Any = {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "frameon": False}
            figure.legend(_handles(axes, chart), titles, ncols=2, **place)
        text, unsigned = io.StringIO(), dict.fromkeys(["Creator", "Date", "Format", "Type"])
        figure.savefig(
            text, format="svg", metadata=unsigned, bbox_inches="tight" if legend else None
        )
    return "<svg" + text.getvalue().partition("<svg")[2]


def _handles(axes: Any, chart: Chart) -> list[Any]:
    drawn = {each.get_label(): each for each in (*axes.lines, *axes.collections, *axes.containers)}
    return [drawn[str(place)] for place in range(len(chart.series))]


def _line(axes: Any, place: int, series: Series, x: list[float], y: list[float]) -> None:
    point = series.kind == "point"
    axes.plot(
        x,
        y,
        label=str(place),
        color=series.colour,
        linewidth=0 if point else series.width,
        linestyle=(0, series.dash) if series.dash else "-",
        drawstyle="steps-post" if series.steps else "default",
        marker=_MARKERS[series.symbol],
        markersize=10 if point else 5,
        markeredgecolor="white" if point else series.colour,
        clip_on=False,
        zorder=4 if point else 3 - place / 1000,  # the winner lies on top
    )


def _ticks(axis: Any, described: Axis, room: float) -> list[str]:
    """As many as fit along so many points."""
    low, high = sorted(axis.get_view_interval())
    for most in (6, 5, 4, 3, 2):
        locator = MaxNLocator(most, steps=[1, 2, 5, 10], integer=described.places)
        values = [each for each in locator.tick_values(low, high) if low <= each <= high]
        labels = described.ticks(values)
        if len(labels) * (max(map(len, labels), default=0) + 3) * _LETTER < room:
            break
    axis.set_ticks(values, labels)
    axis.set_label_text(described.title)
    axis.grid(True)
    return labels


def _plain(axes: Any, chart: Chart) -> tuple[float, float, float]:
    names, bars = chart.categories, [each for each in chart.series if each.kind == "bars"]
    for place, each in enumerate(chart.series):
        x = [names.index(name) for name in each.x] if names else each.x
        if each.kind == "band" and each.limits:
            style = {"step": "post" if each.steps else None, "linewidth": 0}
            axes.fill_between(x, *each.limits, color=each.colour, label=str(place), **style)
        elif each.kind == "bars":
            width = 0.8 / len(bars)
            x = [at - 0.4 + width * (bars.index(each) + 0.5) for at in x]
            axes.bar(x, each.y, width, color=each.colour, label=str(place))
            if each.limits:
                axes.vlines(x, *each.limits, color=INK)
        else:
            _line(axes, place, each, x, each.y)
    low, high = axes.get_ylim()
    if low < 0 < high:
        axes.axhline(0, color=GREY, linewidth=0.8, zorder=1)
    axes.yaxis.set_inverted(chart.y.places)
    left = 28 + _LETTER * max(map(len, _ticks(axes.yaxis, chart.y, math.inf)), default=0)
    if names:
        each_takes = (max(map(len, names)) + 2) * _LETTER
        step = math.ceil(len(names) * each_takes / (WIDTH - left))
        axes.set_xticks(range(0, len(names), step), labels := names[::step])
        axes.set_xlabel(chart.x.title)
    else:
        labels = _ticks(axes.xaxis, chart.x, WIDTH - left)
    return left, max(_LETTER * len(labels[-1]) / 2 if labels else 0, 10), 2 * _LINE + 10


def _radar(axes: Any, chart: Chart) -> tuple[float, float, float]:
    names = chart.categories
    angles = [2 * math.pi * at / len(names) for at in range(len(names))]
    for place, each in enumerate(chart.series):
        _line(axes, place, each, [*angles, 0], [*each.y, each.y[0]])
    axes.set(theta_offset=math.pi / 2, theta_direction=-1, ylim=(-0.2, 1.05))
    axes.set_xticks(angles, names)
    axes.set_yticks([0, 0.5, 1], [""] * 3)
    axes.tick_params(pad=10)
    axes.spines["polar"].set_color(GRID)
    return 0, 0, 2 * _LINE


def _rows(axes: Any, chart: Chart) -> tuple[float, float, float]:
    """Each name stands above its bar, where it has the whole width."""
    order = [name for pair in zip(*(e.x for e in chart.series), strict=True) for name in pair]
    for place, each in enumerate(chart.series):
        rows, lengths = [*map(order.index, each.x)], [y - chart.base for y in each.y]
        axes.barh(rows, lengths, 0.36, chart.base, color=each.colour, label=str(place))
    for row, name in enumerate(order):
        behind = {"facecolor": "white", "edgecolor": "none", "pad": 1}
        axes.text(
            0, row - 0.3, _cut(printable(name)), transform=axes.get_yaxis_transform(), bbox=behind
        )
    axes.axvline(chart.base, color=GREY, linewidth=1)
    axes.use_sticky_edges = False
    axes.set(ylim=(len(order) - 0.6, -0.7), yticks=[])
    _ticks(axes.xaxis, chart.y, WIDTH)
    return 16, 16, 2 * _LINE + 10


def _cut(text: str) -> str:
    """Keep both ends, which name the column and the group."""
    most = 58 if text.isascii() else 32
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"
