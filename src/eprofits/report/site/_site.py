"""The pages of a project's site. Each is a file that needs no other, no server and no network."""

import re
from collections.abc import Callable

from eprofits.report._html import templates
from eprofits.report.site._campaigns import campaigns_page
from eprofits.report.site._home import home_page
from eprofits.report.site._list import list_page
from eprofits.report.site._model import model_page
from eprofits.report.site._offers import offers_page
from eprofits.report.site._programme import Page, Place, Programme, day_in_words
from eprofits.report.site._revenue import revenue_page

GENERATOR = '<meta name="generator" content="eprofits">'  # by which a page is known as ours
_PAGES: dict[Place, tuple[Callable[[Programme], Page], str]] = {
    Place.HOME: (home_page, "home.html"),
    Place.REVENUE: (revenue_page, "layout.html"),
    Place.LIST: (list_page, "list.html"),
    Place.OFFERS: (offers_page, "offers.html"),
    Place.CAMPAIGNS: (campaigns_page, "layout.html"),
    Place.MODEL: (model_page, "model.html"),
}

_QUOTED = r"""(?:'[^']*'|"[^"]*")"""
_LISTING = re.compile(
    rf"(?P<example>(?:such as|like|whose {_QUOTED} is) )?"
    rf"(?<!\w)(?P<values>{_QUOTED}(?:, {_QUOTED})*(?: and [\d,]+ more)?)(?!\w)"
)


def site_pages(programme: Programme) -> dict[Place, str]:
    places = [place for place in Place if programme.shows_list or place is not Place.LIST]
    pages = {}
    for place in places:
        make_page, template = _PAGES[place]
        page = make_page(programme)
        layout = templates().get_template(f"site/{template}")
        pages[place] = layout.render(
            page=page,
            place=place,
            places=places,
            name=programme.name,
            day=day_in_words(programme.as_of),
            generator=GENERATOR,
            **page.own,
        )
    return pages


def without_customers(text: str, is_customer: Callable[[list[str]], bool]) -> str:
    """A message may quote cells as examples, or ids. ``is_customer`` says if any value is one."""

    def hide(listing: re.Match[str]) -> str:
        values = [quoted[1:-1] for quoted in re.findall(_QUOTED, listing["values"])]
        if listing["example"] or is_customer(values):
            return f"{listing['example'] or ''}[not shown on this site]"
        return listing[0]

    return _LISTING.sub(hide, text)
