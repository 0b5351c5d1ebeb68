"""A figure with its numbers and its reading."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from eprofits.report._chart import Chart
from eprofits.report._svg import svg


@dataclass(frozen=True, repr=False)
class Figure:
    """One figure of a report.

    Attributes
    ----------
    title, caption
        What it shows, and what to read from it.
    data
        The plotted numbers, as a frame.
    """

    title: str
    caption: str
    data: Any
    _chart: Chart

    @cached_property
    def plot(self) -> Any:
        """The figure as an interactive Plotly figure."""
        from eprofits.report._plotly import plotly_figure

        return plotly_figure(self._chart)

    def to_svg(self) -> str:
        """Return the figure with its legend, as the text of an SVG file."""
        return svg(self._chart, legend=True)

    def __repr__(self) -> str:
        return f"<Figure: {self.title}>"

    def _repr_mimebundle_(self, *args: Any, **kwargs: Any) -> Any:
        return self.plot._repr_mimebundle_(*args, **kwargs)


def chart_figure(chart: Chart, *, title: str, caption: str) -> Figure:
    return Figure(title=title, caption=caption, data=chart.data, _chart=chart)


def chart_of(figure: Figure) -> Chart:
    """Return what a figure draws. As an attribute, this would be a promise to users."""
    return figure._chart  # noqa: SLF001
