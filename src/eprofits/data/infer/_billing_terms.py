"""Find the columns that say what a billing export's rows mean, other than those of money."""

from collections.abc import Mapping

import polars as pl

from eprofits._text import fold, words
from eprofits.data._headers import same_header
from eprofits.data._labels import NO, YES
from eprofits.data.billing._billing import DATES, FLAGS, STATUSES, TERMS, Shape
from eprofits.data.billing._statuses import Status, meaning, spelling
from eprofits.data.infer._layout import Layout
from eprofits.data.infer._term_headers import may_hold_dates, term_candidates, usual_terms
from eprofits.io._dates import holds_unix_times
from eprofits.settings._commands import HistorySettings

_GLANCE = 20_000  # rows
_MOST_STATUSES = 40
# These speak of their own table's row. A deleted price, or an edited account, ends nothing.
_OF_THE_ROW = ("version", "is_latest", "is_deleted")


def find_terms(
    frame: pl.DataFrame,
    roles: Mapping[str, str],
    shape: Shape,
    layout: Layout,
    settings: HistorySettings,
) -> dict[str, str]:
    """The column for each term: as the layout gives it, or else by its header and its values."""
    terms = {
        term: name for term, name in layout.columns.items() if term in TERMS and name is not None
    }
    # A column may be a label and a status, or the id of a customer and of their subscription.
    dated = [name for role, name in roles.items() if role not in ("label", "id")]
    dates_table = layout.tables.get(roles[shape.date_roles[0]])

    def is_usable(term: str, name: str) -> bool:
        is_foreign = term in _OF_THE_ROW and layout.tables.get(name) != dates_table
        return name not in dated and (term in layout.named or not is_foreign)

    terms = {term: name for term, name in terms.items() if is_usable(term, name)}
    for term in usual_terms(shape):
        if term in layout.columns:
            continue
        usable = [name for name in frame.columns if is_usable(term, name)]
        free = [name for name in usable if name not in terms.values()]
        while term not in terms and (names := term_candidates(term, free, shape)):
            free.remove(names[0])
            if _fits(term, frame[names[0]], shape, layout, settings):
                terms[term] = names[0]
    if shape is Shape.SUBSCRIPTIONS and "subscription" not in (*terms, *layout.columns):
        terms |= _bare_id(frame, roles)
    return terms


def _bare_id(frame: pl.DataFrame, roles: Mapping[str, str]) -> dict[str, str]:
    """Beside a customer's id, 'id' is the row's own."""
    names = [name for name in frame.columns if words(name) == "id" and name != roles.get("id")]
    return {"subscription": names[0]} if names else {}


def _fits(
    term: str, cells: pl.Series, shape: Shape, layout: Layout, settings: HistorySettings
) -> bool:
    if term in STATUSES:
        return _holds_statuses(cells, shape.is_charges and term == "status", layout, settings)
    first = cells.drop_nulls().head(_GLANCE)
    if term in DATES:
        return may_hold_dates(first)
    if term in FLAGS:
        return set(map(fold, first.unique())) <= YES | NO
    if term == "version":
        return first.dtype.is_numeric() or may_hold_dates(first)
    if term == "subscription":  # under the bare word, it may as well be the plan's name
        return words(cells.name) != "subscription" or first.n_unique() > _MOST_STATUSES
    if term == "currency":
        return first.dtype == pl.String or first.is_empty()
    if term in ("quantity", "tax", "discount_percent", "discount_amount", "contract_months"):
        return first.dtype.is_numeric() and not holds_unix_times(first)
    return True


def _holds_statuses(
    cells: pl.Series, of_charge: bool, layout: Layout, settings: HistorySettings
) -> bool:
    """A column with no known status is asked about, unless it may be an address or a flag."""
    levels = cells.drop_nulls().unique()
    if cells.dtype != pl.String or len(levels) > _MOST_STATUSES:
        return False
    if any(meaning(level, layout.statuses, of_charge) for level in levels):
        return True
    is_flag = set(map(fold, levels)) <= YES | NO
    is_settled = same_header(cells.name, settings.drop) or settings.churned is not None
    return "status" in words(cells.name) and not is_flag and not is_settled


def known_statuses(
    frame: pl.DataFrame, terms: Mapping[str, str], shape: Shape, layout: Layout
) -> dict[str, Status]:
    """The meanings to store: the layout's, and those of the words in this export."""
    statuses = dict(layout.statuses)
    if "status" in terms and "subscription_status" not in terms:  # whose words may be the same
        for level in frame[terms["status"]].drop_nulls().unique().sort():
            status = meaning(level, statuses, shape.is_charges)
            if status is not None:
                statuses[spelling(level)] = status
    return statuses
