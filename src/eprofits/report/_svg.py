"""A chart as a static picture, by Matplotlib, which a page shows and prints with no script."""

import io
import math
import warnings
from collections import defaultdict
from typing import Any, NamedTuple

import matplotlib as mpl
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from eprofits._console import printable
from eprofits.report._chart import GREY, GRID, INK, Axis, Chart, Series

# Lengths are in points, which a page shows as about a pixel each.
WIDTH = 440
_HEIGHT = 290
_ROW = 38  # the height of a category with a horizontal bar
_LETTER = 7.0  # the widest digit
_LINE = 17  # of text
_POINTS_PER_INCH = 72
_NO_METADATA = dict.fromkeys(["Creator", "Date", "Format", "Type"])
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


class _Margins(NamedTuple):
    """The room that the labels need around the axes."""

    left: float
    right: float
    bottom: float
    top: float = 10


def svg(chart: Chart, legend: bool) -> str:
    # Whatever style the caller has set is left out, and then put back.
    defaults: Any = {key: usual for key, usual in mpl.rcParamsDefault.items() if key != "backend"}
    file = io.StringIO()
    with mpl.rc_context(defaults | _STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        _draw(chart, legend).savefig(
            file, format="svg", metadata=_NO_METADATA, bbox_inches="tight" if legend else None
        )
    return "<svg" + file.getvalue().partition("<svg")[2]


def _draw(chart: Chart, legend: bool) -> Figure:
    height = 50 + _ROW * len(chart.categories) if chart.layout == "rows" else _HEIGHT
    figure = Figure(figsize=(WIDTH / _POINTS_PER_INCH, height / _POINTS_PER_INCH))
    axes = figure.add_subplot(polar=chart.layout == "radar")
    draw_layout = {"plain": _draw_plain, "radar": _draw_radar, "rows": _draw_rows}[chart.layout]
    margins = draw_layout(axes, chart)
    figure.subplots_adjust(
        left=margins.left / WIDTH,
        bottom=margins.bottom / height,
        right=1 - margins.right / WIDTH,
        top=1 - margins.top / height,
    )
    if legend:
        figure.legend(
            _legend_handles(axes, chart),
            [printable(series.title) for series in chart.series],
            ncols=2,
            loc="lower center",
            bbox_to_anchor=(0.5, 1),
            frameon=False,
        )
    return figure


def _legend_handles(axes: Any, chart: Chart) -> list[Any]:
    """Whatever is drawn for a series has that series' place as its label."""
    artists = [*axes.lines, *axes.collections, *axes.containers]
    by_label = {artist.get_label(): artist for artist in artists}
    return [by_label[str(place)] for place in range(len(chart.series))]


def _draw_line(axes: Any, place: int, series: Series, x: list[float], y: list[float]) -> None:
    is_point = series.kind == "point"
    axes.plot(
        x,
        y,
        label=str(place),
        color=series.colour,
        linewidth=0 if is_point else series.width,
        linestyle=(0, series.dash) if series.dash else "-",
        drawstyle="steps-post" if series.steps else "default",
        marker=_MARKERS[series.symbol],
        markersize=10 if is_point else 5,
        markeredgecolor="white" if is_point else series.colour,
        clip_on=False,
        zorder=4 if is_point else 3 - place / 1000,  # the winner lies on top
    )


def _longest(labels: list[str]) -> int:
    return max(map(len, labels), default=0)


def _set_ticks(drawn_axis: Any, axis: Axis, room: float) -> list[str]:
    """Set as many as fit along so many points, and return their labels."""
    low, high = sorted(drawn_axis.get_view_interval())
    for most in (6, 5, 4, 3, 2):
        locator = MaxNLocator(most, steps=[1, 2, 5, 10], integer=axis.places)
        ticks = [tick for tick in locator.tick_values(low, high) if low <= tick <= high]
        labels = axis.ticks(ticks)
        if len(labels) * (_longest(labels) + 3) * _LETTER < room:
            break
    drawn_axis.set_ticks(ticks, labels)
    drawn_axis.set_label_text(axis.title)
    drawn_axis.grid(True)
    return labels


def _set_category_ticks(axes: Any, chart: Chart, room: float) -> list[str]:
    """Name as many categories as fit along so many points, and return those."""
    names = chart.categories
    label_width = (_longest(names) + 2) * _LETTER
    step = math.ceil(len(names) * label_width / room)
    labels = names[::step]
    axes.set_xticks(range(0, len(names), step), labels)
    axes.set_xlabel(chart.x.title)
    return labels


def _stack(
    heights: defaultdict[tuple[float, bool], float], x: list[Any], y: list[float]
) -> list[float]:
    """Return where each bar begins, and add it to the ``heights`` by position and side of zero."""
    bottoms = []
    for position, height in zip(x, y, strict=True):
        pile = (position, height < 0)
        bottoms.append(heights[pile])
        heights[pile] += height
    return bottoms


def _draw_plain(axes: Any, chart: Chart) -> _Margins:
    names = chart.categories
    bars = [series for series in chart.series if series.kind == "bars"]
    heights: defaultdict[tuple[float, bool], float] = defaultdict(float)
    for place, series in enumerate(chart.series):
        x = [names.index(name) for name in series.x] if names else series.x
        if series.kind == "band" and series.limits:
            low, high = series.limits
            step = "post" if series.steps else None
            axes.fill_between(
                x, low, high, color=series.colour, label=str(place), step=step, linewidth=0
            )
        elif series.kind == "bars" and chart.stacked:
            bottoms = _stack(heights, x, series.y)
            axes.bar(x, series.y, 0.8, bottom=bottoms, color=series.colour, label=str(place))
        elif series.kind == "bars":
            width = 0.8 / len(bars)
            centres = [position - 0.4 + width * (bars.index(series) + 0.5) for position in x]
            axes.bar(centres, series.y, width, color=series.colour, label=str(place))
            if series.limits:
                low, high = series.limits
                axes.vlines(centres, low, high, color=INK)
        else:
            _draw_line(axes, place, series, x, series.y)
    if chart.stacked:  # or a bar of no height on top of the others would end the axis
        axes.use_sticky_edges = False
    if chart.from_zero:
        axes.set_ylim(bottom=-0.03 * axes.get_ylim()[1])  # which keeps the 0 off the months
    bottom, top = axes.get_ylim()
    if bottom < 0 < top:
        axes.axhline(0, color=GREY, linewidth=0.8, zorder=1)
    axes.yaxis.set_inverted(chart.y.places)

    y_labels = _set_ticks(axes.yaxis, chart.y, room=math.inf)
    left = 28 + _LETTER * _longest(y_labels)
    if names:
        x_labels = _set_category_ticks(axes, chart, room=WIDTH - left)
    else:
        x_labels = _set_ticks(axes.xaxis, chart.x, room=WIDTH - left)
    overhang = _LETTER * len(x_labels[-1]) / 2 if x_labels else 0
    return _Margins(left=left, right=max(overhang, 10), bottom=2 * _LINE + 10)


def _draw_radar(axes: Any, chart: Chart) -> _Margins:
    names = chart.categories
    angles = [2 * math.pi * spoke / len(names) for spoke in range(len(names))]
    for place, series in enumerate(chart.series):
        _draw_line(axes, place, series, [*angles, 0], [*series.y, series.y[0]])
    axes.set(theta_offset=math.pi / 2, theta_direction=-1, ylim=(-0.2, 1.05))
    axes.set_xticks(angles, names)
    axes.set_yticks([0, 0.5, 1], ["", "", ""])
    axes.tick_params(pad=10)
    axes.spines["polar"].set_color(GRID)
    return _Margins(left=0, right=0, bottom=2 * _LINE, top=2 * _LINE)


def _draw_rows(axes: Any, chart: Chart) -> _Margins:
    """Each name stands above its bar, where it has the whole width. The series take turns."""
    turns = zip(*(series.x for series in chart.series), strict=True)
    names = [name for turn in turns for name in turn]
    for place, series in enumerate(chart.series):
        rows = [names.index(name) for name in series.x]
        lengths = [end - chart.base for end in series.y]
        axes.barh(
            rows, lengths, height=0.36, left=chart.base, color=series.colour, label=str(place)
        )
    for row, name in enumerate(names):
        axes.text(
            0,
            row - 0.3,
            _shorten(printable(name)),
            transform=axes.get_yaxis_transform(),
            bbox={"facecolor": "white", "edgecolor": "none", "pad": 1},
        )
    axes.axvline(chart.base, color=GREY, linewidth=1)
    axes.use_sticky_edges = False
    axes.set(ylim=(len(names) - 0.6, -0.7), yticks=[])
    _set_ticks(axes.xaxis, chart.y, room=WIDTH)
    return _Margins(left=16, right=16, bottom=2 * _LINE + 10)


def _shorten(text: str) -> str:
    """Keep both ends, which name the column and the group."""
    most = 58 if text.isascii() else 32
    if len(text) <= most:
        return text
    return f"{text[: most // 2]}…{text[1 - most // 2 :]}"
