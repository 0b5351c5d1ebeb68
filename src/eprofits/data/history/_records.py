"""From a table's columns to clean, numbered rows of subscriptions or snapshots."""

import datetime
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self

import narwhals as nw
import polars as pl

from eprofits import diagnostics
from eprofits._text import counted, fold, listing
from eprofits._validation import as_amounts
from eprofits.data._calendar import NEVER, day_of, days, is_placeholder
from eprofits.data._headers import AMOUNTS, candidates
from eprofits.data._labels import LEFT_WORDS, NO, STAYED_WORDS, Labels, without_gaps
from eprofits.data._tenure import ORDERS, by_day
from eprofits.data.history._schema import HORIZON, HistorySchema
from eprofits.data.infer import _unit_checks
from eprofits.data.infer._billing_period import revenue_unit
from eprofits.data.infer._feature_screening import GLANCE
from eprofits.data.infer._history_shape import history_roles, other_ids
from eprofits.data.infer._role_resolution import own_economics, take_units
from eprofits.diagnostics import InputError
from eprofits.economics._economics import Economics
from eprofits.io._dates import as_date, as_months_or_dates, without_times, zones
from eprofits.io._lazy_type_inference import require_numbers
from eprofits.io._source import Table
from eprofits.io._writers import as_text
from eprofits.settings._commands import HistorySettings

ROW = "row"
_START, _END = pl.col("start"), pl.col("end")


def first_recipe(
    table: Table, settings: HistorySettings, valued: bool
) -> tuple[HistorySchema, Economics]:
    """The roles and units, as named or found."""
    frame, economics = table.frame, own_economics(settings)
    horizon = settings.horizon or HORIZON
    if horizon != int(horizon) or horizon > 36:
        raise InputError(f"`horizon=` must be a whole number of months up to 36, not {horizon:g}.")
    roles = history_roles(frame, settings, economics, valued)
    take_units(economics, roles, table.units)
    economics.set_params(**{role: roles.get(role) for role in AMOUNTS})
    named_unit = economics.revenue_unit
    if "revenue" in roles:
        economics.revenue_unit, guess = revenue_unit(
            nw.from_native(frame), roles["revenue"], named_unit
        )
        diagnostics.uncoded(*guess)
        require_numbers(frame[roles["revenue"]], "revenue")
        if not named_unit:
            diagnostics.uncoded(
                *_unit_checks.other_period(frame.head(GLANCE), economics._pricing.valuation)
            )
    if roles.keys() & {"revenue", "clv"}:
        diagnostics.uncoded(*_unit_checks.billing(frame, roles))
    labels = _guessed_labels(frame, roles) if settings.churned is None else Labels()
    if labels is None and settings.label is None:
        del roles["label"]  # the dates say enough
    paid, lasted = (
        economics._unit(f"{r}_unit") if r in roles else None for r in ("revenue", "tenure")
    )
    return HistorySchema(
        roles, int(horizon), settings.grace, paid, lasted, labels=labels or Labels()
    ), economics


def _guessed_labels(frame: pl.DataFrame, roles: dict[str, str]) -> Labels | None:
    """What is known of the label's values beyond the usual words, or None if they are no use."""
    if "label" not in roles:
        return Labels()
    label = frame[roles["label"]]
    with suppress(InputError):
        Labels().left(label)
        return Labels()
    spelt = {*map(fold, label.drop_nulls().unique())}
    gone = spelt & (NO if candidates("active", [label.name]) else LEFT_WORDS | {"inactive"})
    if "snapshot" not in roles or not gone:
        return None
    diagnostics.uncoded(
        f"In {label.name!r}, {listing(sorted(gone))} is read as having left, and "
        f"{listing(sorted(spelt - gone))} as still there. Correct that with `churned=`."
    )
    return Labels(sorted(gone), sorted(spelt - gone))


@dataclass(frozen=True)
class SubscriptionRecords:
    recipe: HistorySchema
    source: pl.DataFrame  # the user's columns
    # By "row" in the source, with the "customer", their "id", and what the roles' columns hold.
    frame: pl.DataFrame
    zones: Counter[str]
    as_of: int | None

    @classmethod
    def of(cls, source: pl.DataFrame, recipe: HistorySchema, settings: Any) -> Self:
        roles = recipe.roles
        # Without an id, two customers may well be alike.
        distinct = source.unique(maintain_order=True) if "id" in roles else source
        if copies := len(source) - len(distinct):
            diagnostics.uncoded(
                f"Left out {counted(copies, 'row')} that only repeated an earlier one."
            )
            source = distinct
        names: dict[str, str] = {
            role: roles[role] for role in ("snapshot", "start", "end") if role in roles
        }
        stated = sum((zones(source[name]) for name in names.values()), Counter[str]())
        dates, first = _dates(source, names, settings.date_order, recipe.date_order)
        order = next((name for name in ORDERS if ORDERS[name] is first), None)
        source, recipe = by_day(source), replace(recipe, date_order=order)
        ids = source[roles["id"]] if "id" in roles else pl.int_range(1, len(source) + 1, eager=True)
        frame = pl.DataFrame({"id": ids, **dates, **_amounts(source, recipe)})
        if "label" in roles:
            label = without_gaps(source[roles["label"]], settings.churned)
            left, doubts = recipe.labels.left(label, settings.churned)
            diagnostics.uncoded(*doubts)
            found = Labels.of(label.drop_nulls().unique(), label.filter(left).unique().to_list())
            recipe = replace(recipe, labels=found)
            frame = frame.with_columns(flagged=left, stayed=label.is_not_null() & ~pl.Series(left))
            current = [each for each in label.drop_nulls().unique() if fold(each) in STAYED_WORDS]
            frame = frame.with_columns(current=label.is_in(current).fill_null(False))
        as_of = settings.as_of and day_of(as_date("as_of", settings.as_of, first))
        usable = _usable(frame.with_row_index(ROW), roles, as_of)
        return cls(recipe, source, usable, stated, as_of).numbered()

    def numbered(self) -> Self:
        customer = pl.col("id").rank("dense") - 1
        return replace(self, frame=self.frame.with_columns(customer=customer))

    @property
    def ids(self) -> pl.Series:
        """By customer."""
        return self.frame["id"].unique().sort().alias(self.recipe.roles.get("id", ROW))

    @property
    def keys(self) -> dict[str, pl.DataFrame]:
        """The ids by which an event may name its customer."""
        id, found = self.recipe.roles.get("id"), dict[str, pl.DataFrame]()
        for name in [id, *other_ids(self.source, id)] if id else ():
            ids = as_text(self.source[name].gather(self.frame[ROW])).alias("id")
            pairs = self.frame.select(ids, "customer").drop_nulls().unique()
            found |= {name: pairs} if pairs["id"].is_unique().all() else {}
        return found


def _dates(
    source: pl.DataFrame, names: dict[str, str], given: str | None, usual: str | None
) -> tuple[dict[str, pl.Series], bool | None]:
    cells = [without_times(source[name]) for name in names.values()]
    dates, first = as_months_or_dates(cells, ORDERS.get(given), ORDERS.get(usual))
    roles = ("date" if role == "snapshot" else role for role in names)
    return dict(zip(roles, map(days, dates), strict=True)), first


def _amounts(source: pl.DataFrame, recipe: HistorySchema) -> dict[str, Any]:
    """Monthly revenue, or a ready lifetime value in its place, and any tenure in months."""
    roles = {role: name for role, name in recipe.roles.items() if role in AMOUNTS}
    units = {"revenue_unit": recipe.revenue_unit, "tenure_unit": recipe.tenure_unit}
    value = Economics().set_params(**roles, **units)._pricing.valuation
    numbers = {r: require_numbers(source[name], r).cast(pl.Float64) for r, name in roles.items()}
    for role, each in numbers.items():
        as_amounts(f"Column {each.name!r}", each.fill_null(0), *[0] * (role == "tenure"))
    # Months that were written as days or years may fall just short of a whole one.
    found = {"tenure": value.in_months(numbers["tenure"]) + 0.02} if "tenure" in roles else {}
    if (money := numbers.get("revenue", numbers.get("clv"))) is None:
        return found | {"revenue": pl.zeros(len(source), eager=True)}
    if missing := money.null_count():
        diagnostics.uncoded(
            f"{money.name!r} is missing in {counted(missing, 'row')}, where it counts as zero."
        )
    money = money.fill_null(0)
    if not (money > 0).any():
        raise InputError(f"{money.name!r} is positive in no row. Name another with `revenue=`.")
    if negative := int((money < 0).sum()):
        diagnostics.uncoded(
            f"{money.name!r} is negative in {counted(negative, 'row')}, where it counts as zero."
        )
    return found | {"revenue": money.clip(0) / value.billed_months(source)}


def _renewed(frame: pl.DataFrame, label: str, as_of: int | None) -> pl.DataFrame:
    """A last subscription whose status is active has outlived the end of its term."""
    latest = frame.filter((as_of or day_of(datetime.date.today())) >= _START)["start"].max()
    over = pl.col("current") & (_END.max().over("id") == _END)
    if count := len(frame.filter(over, latest >= _END)):
        diagnostics.uncoded(
            f"{label} says that {counted(count, 'subscription')} with a past end date are still "
            "active. They are assumed to have been renewed, and count as still running."
        )
    return frame.with_columns(end=pl.when(over).then(NEVER).otherwise(_END))


def _usable(frame: pl.DataFrame, roles: dict[str, str], as_of: int | None) -> pl.DataFrame:
    def named(role: str) -> str:
        return repr(roles.get(role))

    if "end" in roles and (stand_ins := frame.select(is_placeholder(_END).sum()).item()):
        diagnostics.uncoded(
            f"{named('end')} is a placeholder, such as 9999-12-31, in {counted(stand_ins, 'row')}. "
            "Those rows are read as having no end date."
        )
    faults = {f"{named('id')} is missing": pl.col("id").is_null()}
    if "snapshot" in roles:
        date, dates = pl.col("date"), [each for each in ("start", "end") if each in roles]
        frame = frame.with_columns(pl.when(~is_placeholder(pl.col(n))).then(n) for n in dates)
        faults[f"{named('snapshot')} is missing or a placeholder"] = is_placeholder(date)
        faults["their date is after the day of the export"] = date > (as_of or NEVER)
    else:
        end = pl.when(~is_placeholder(_END)).then(_END) if "end" in roles else pl.lit(None)
        frame = frame.with_columns(end=end.fill_null(NEVER).cast(pl.Int32))
        own = {
            f"{named('start')} is missing or a placeholder": is_placeholder(_START),
            f"{named('end')} is before {named('start')}": _END < _START,
        }
        if "label" in roles:
            no_day = (
                f"{named('label')} says that they churned, but {named('end')} does not say when"
            )
            own[no_day] = pl.col("flagged") & (_END == NEVER)
            frame = _renewed(frame, named("label"), as_of)
        else:
            frame = frame.with_columns(stayed=False)
        # Without the row that followed it, an upgrade would look like a departure.
        faults |= {why: rows.fill_null(True).any().over("id") for why, rows in own.items()}
    for why, rows in faults.items():
        kept = frame.filter(~rows.fill_null(True))
        if kept.is_empty():
            raise InputError(
                f"No row is left after leaving out those where {why}. Correct those rows."
            )
        if lost := len(frame) - len(kept):
            gone = frame["id"].drop_nulls().n_unique() - kept["id"].n_unique()
            whose = f", and with them {counted(gone, 'customer')}," * bool(gone)
            diagnostics.uncoded(f"Left out {counted(lost, 'row')}{whose} because {why}.")
        frame = kept
    return frame
