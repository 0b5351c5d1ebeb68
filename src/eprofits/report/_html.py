"""The report as one HTML file that needs no network."""

import re
from base64 import b64encode
from collections.abc import Mapping
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from eprofits._console import as_flags
from eprofits.report._brief import Brief
from eprofits.report._figure import Figure

# A minus sign left at the end of a line would turn a loss into a profit.
_UNBROKEN = re.compile(r"(?<![^ (])(--[a-z-]+|-[^ ]{0,12}\d[\d,.]*|\d{4}-\d\d-\d\d)")


def _unbroken(text: str) -> Markup:
    parts = _UNBROKEN.split(text)
    whole = Markup('<span class="whole">{}</span>')
    return Markup().join(whole.format(e) if at % 2 else escape(e) for at, e in enumerate(parts))


def _picture(figure: Figure) -> str:
    """As an image, an SVG shares no id or style with the page, and can run no script."""
    return "data:image/svg+xml;base64," + b64encode(figure._drawn(False).encode()).decode()


@cache
def _templates() -> Environment:
    pages = Environment(
        loader=PackageLoader("eprofits.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters |= {"unbroken": _unbroken, "picture": _picture}
    pages.filters["said"] = lambda text: _unbroken(as_flags(text))
    return pages


def fragment(brief: Brief) -> str:
    return _templates().get_template("fragment.html").render(brief=brief)


def page(
    brief: Brief, figures: Mapping[str, Figure], template: str = "page.html", **more: Any
) -> str:
    parts = {"details": [], "figures": figures, **vars(brief), **more}
    return _templates().get_template(template).render(parts)
