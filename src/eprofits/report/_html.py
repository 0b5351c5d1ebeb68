"""The report as one HTML file that needs no network."""

import re
from base64 import b64encode
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from eprofits._console import as_flags
from eprofits.report._brief import Brief, Paragraph
from eprofits.report._chart import Chart
from eprofits.report._figure import Figure, chart_of
from eprofits.report._tables import TextTable

# A minus sign left at the end of a line would turn a loss into a profit.
_UNBROKEN = re.compile(r"(?<![^ (])(--[a-z-]+|-[^ ]{0,12}\d[\d,.]*|\d{4}-\d\d-\d\d)")


def _unbroken(text: str) -> Markup:
    """Escape a text, and keep each flag, negative amount and date in it on one line."""
    pieces = []
    for place, piece in enumerate(_UNBROKEN.split(text)):
        is_match = place % 2 == 1
        if is_match:
            pieces.append(Markup('<span class="whole">{}</span>').format(piece))
        else:
            pieces.append(escape(piece))
    return Markup().join(pieces)


def _prose(paragraph: Paragraph) -> Markup:
    """A page names options as the command line does."""
    return _unbroken(as_flags(str(paragraph)))


def _picture(chart: Chart) -> str:
    """As an image, an SVG shares no id or style with the page, and can run no script."""
    from eprofits.report._svg import svg  # Matplotlib is slow to import

    encoded = b64encode(svg(chart, legend=False).encode())
    return "data:image/svg+xml;base64," + encoded.decode()


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("eprofits.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(unbroken=_unbroken, prose=_prose, chart=chart_of, picture=_picture)
    return templates


def fragment(brief: Brief) -> str:
    """What a notebook shows."""
    return _templates().get_template("fragment.html").render(brief=brief)


def page(
    brief: Brief,
    figures: Mapping[str, Figure],
    template: str = "page.html",
    details: Sequence[TextTable] = (),
    **sections: Any,
) -> str:
    """``details`` follow the figures, and ``sections`` fill a template that extends page.html."""
    layout = _templates().get_template(template)
    return layout.render(**vars(brief), figures=figures, details=details, **sections)
