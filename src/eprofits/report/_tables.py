"""Tables of formatted text for the page, the notebook and the terminal, and those pages share."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

from eprofits._money import Money
from eprofits._records import Named, Record, plain
from eprofits._text import percent
from eprofits.report._words import sentence

if TYPE_CHECKING:  # which brings the models with it
    from eprofits.evaluation._sensitivity import Lifetime

Form: TypeAlias = Callable[[Any], str]
Column: TypeAlias = tuple[str, str, Form]  # a JSON key, its heading and its format

TWO = "{:z.2f}".format
THREE = "{:z.3f}".format
COUNT = "{:,}".format
WHOLE = "{:z,.0f}".format
SHARE = "{:z,.0%}".format

GROUP_SIZES: list[Column] = [("contacted", "Contacted", COUNT), ("control", "Control group", COUNT)]


@dataclass(frozen=True, kw_only=True)
class TextTable:
    title: str
    header: list[str]
    rows: list[list[str]]
    note: str = ""
    prose: Collection[str] = ()  # the headings of columns that hold words, which may wrap anywhere


def tabulate(
    title: str,
    first_heading: str,
    rows: Iterable[tuple[str, Record | dict[str, Any]]],
    columns: Sequence[Column],
    note: str = "",
    prose: Collection[str] = (),
) -> TextTable:
    """``rows`` are names with their values. A key that ends in low stands for its interval."""
    lines = []
    for name, row in rows:
        by_key = plain(row)
        cells = [_cell(by_key, key, form) for key, _, form in columns]
        lines.append([name, *cells])
    headings = [heading for _, heading, _ in columns]
    return TextTable(
        title=title, header=[first_heading, *headings], rows=lines, note=note, prose=prose
    )


def _cell(row: dict[str, Any], key: str, form: Form) -> str:
    if key.endswith("low"):
        high = row[key.removesuffix("low") + "high"]
        return f"{form(row[key])} to {form(high)}"
    return "-" if row[key] is None else form(row[key])


def rows_by_offer(offers: Sequence[Named[Any]], total: Record) -> list[tuple[str, Record]]:
    """A row for each offer, and one for their total if there are several."""
    rows = [(offer.name, offer.values) for offer in offers]
    if len(offers) > 1:
        rows.append(("All offers", total))
    return rows


def lifetime_tables(lifetimes: Sequence["Lifetime"], money: Money) -> list[TextTable]:
    """How much lifetime value depends on the retention curve, if it comes from one."""
    if not lifetimes:
        return []
    means_by_curve: dict[str, dict[str, float]] = {}
    for lifetime in lifetimes:
        means = means_by_curve.setdefault(sentence(lifetime.retention), {})
        means[_lifetime_heading(lifetime)] = lifetime.mean_clv
    # Customers' own curves are summed only in the way that is in use, so their row has gaps.
    blank_row = dict.fromkeys(heading for means in means_by_curve.values() for heading in means)
    table = tabulate(
        title="A customer's mean lifetime value under other retention curves",
        first_heading="Retention curve",
        rows=[(curve, blank_row | means) for curve, means in means_by_curve.items()],
        columns=[(heading, heading, money) for heading in blank_row],
        note="The first figure is the one in use, and profits move nearly in step with it. The "
        "perpetuity, which the e-Profits paper uses with the Kaplan-Meier curve, keeps today's "
        "monthly retention for ever. The other columns follow the curve for so many months.",
    )
    return [table]


def _lifetime_heading(lifetime: "Lifetime") -> str:
    heading = f"{lifetime.lifetime_months} months" if lifetime.lifetime_months else "Perpetuity"
    if lifetime.discount_rate:
        heading += f", discounted at {percent(lifetime.discount_rate)} a year"
    return heading
