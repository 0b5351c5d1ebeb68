"""A figure with its numbers and its reading."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

from eprofits.report._chart import Chart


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

    @classmethod
    def _of(cls, title: str, caption: str, chart: Chart) -> Self:
        return cls(title, caption, chart.data, chart)

    @cached_property
    def plot(self) -> Any:
        """The figure as an interactive Plotly figure."""
        from eprofits.report._plotly import plotly_figure

        return plotly_figure(self._chart)

    def to_svg(self) -> str:
        """Return the figure with its legend, as the text of an SVG file."""
        return self._drawn(legend=True)

    def _drawn(self, legend: bool) -> str:
        from eprofits.report._svg import svg

        return svg(self._chart, legend)

    def __repr__(self) -> str:
        return f"<Figure: {self.title}>"

    def _repr_mimebundle_(self, *args: Any, **kwargs: Any) -> Any:
        return self.plot._repr_mimebundle_(*args, **kwargs)
