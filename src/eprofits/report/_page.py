"""The report as one HTML file that needs no network."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from plotly.offline import get_plotlyjs

from eprofits._console import as_flags
from eprofits.report._figure import Figure
from eprofits.report._tables import TextTable


@dataclass(frozen=True)
class Brief:
    """What every result says, in a page, a notebook or a terminal."""

    subject: str
    verdict: list[str]  # the headline first
    tables: list[TextTable]
    assumptions: list[str]
    warnings: Sequence[str]


def _render(template: str, brief: Brief, **more: Any) -> str:
    pages = Environment(
        loader=PackageLoader("eprofits.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return pages.get_template(template).render(**vars(brief), **more)


def fragment(brief: Brief) -> str:
    return _render("fragment.html", brief)


def page(
    brief: Brief, figures: Mapping[str, Figure], template: str = "page.html", **more: Any
) -> str:
    said = "verdict", "assumptions", "warnings"
    flagged: Any = {part: [as_flags(each) for each in getattr(brief, part)] for part in said}
    return _render(
        template,
        replace(brief, **flagged),
        figures=figures,
        plots={name: json.loads(figure.plot.to_json()) for name, figure in figures.items()},
        plotly=get_plotlyjs() if figures else "",
        **{"details": []} | more,
    )
