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
from eprofits.report._svg import svg, swatch
from eprofits.report._tables import TextTable
from eprofits.report._typesetting import RIGHT_TO_LEFT_NAME, longest_word_ems

# A minus sign left at the end of a line would turn a loss into a profit.
_UNBROKEN = r"(?<![^ (])(--[a-z-]+|-[^ ]{0,12}\d[\d,.]*|\d{4}-\d\d(?:-\d\d)?)"
_SET_APART = re.compile(f"{_UNBROKEN}|(?P<name>{RIGHT_TO_LEFT_NAME.pattern})")
# In rem. The style sheet turns a table's rows into cards where it has less room than its class.
_TABLE_WIDTHS = (16, 20, 28, 36, 44, 52, 58, 64, 100)


def _unbroken(text: str) -> Markup:
    """Escape a text. Keep each flag, negative amount and date on one line, and isolate each name
    that runs from right to left."""
    pieces = []
    done = 0
    for match in _SET_APART.finditer(text):
        markup = "<bdi>{}</bdi>" if match["name"] else '<span class="whole">{}</span>'
        pieces += [escape(text[done : match.start()]), Markup(markup).format(match[0])]
        done = match.end()
    return Markup().join([*pieces, escape(text[done:])])


def _table_width(table: TextTable) -> int:
    """The narrowest class of width in which no number or heading is cut."""
    ems = 0.0
    for place, heading in enumerate(table.header):
        column = 1.12 * longest_word_ems(heading)  # which is bold
        if place == 0 or heading in table.prose:
            column = max(column, 6.5)
        else:
            column = max([column, *(longest_word_ems(row[place]) for row in table.rows)])
        ems += column + 1  # with its padding
    rems = 0.9 * ems
    return next((width for width in _TABLE_WIDTHS if width >= rems), _TABLE_WIDTHS[-1])


def _prose(paragraph: Paragraph) -> Markup:
    """A page names options as the command line does."""
    return _unbroken(as_flags(str(paragraph)))


def _picture(chart: Chart) -> str:
    """As an image, an SVG shares no id or style with the page, and can run no script."""
    encoded = b64encode(svg(chart, legend=False).encode())
    return "data:image/svg+xml;base64," + encoded.decode()


@cache
def templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("eprofits.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(unbroken=_unbroken, prose=_prose, chart=chart_of, picture=_picture)
    templates.filters.update(swatch=swatch, table_width=_table_width)
    templates.globals.update(table_widths=_TABLE_WIDTHS)
    return templates


def fragment(brief: Brief) -> str:
    """What a notebook shows."""
    return templates().get_template("fragment.html").render(brief=brief)


def page(
    brief: Brief,
    figures: Mapping[str, Figure],
    template: str = "page.html",
    details: Sequence[TextTable] = (),
    **sections: Any,
) -> str:
    """``details`` follow the figures, and ``sections`` fill a template that extends page.html."""
    layout = templates().get_template(template)
    return layout.render(**vars(brief), figures=figures, details=details, **sections)
