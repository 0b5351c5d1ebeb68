"""The units of tenure and revenue: where they are stated, and whether the values fit them."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import narwhals as nw
import numpy as np
import polars as pl

from eprofits import diagnostics
from eprofits._text import listing, words
from eprofits._validation import LARGEST
from eprofits.data._headers import resolve_column, role_candidates
from eprofits.data._identifiers import FEW_LEVELS
from eprofits.data.infer._feature_screening import GLANCE, levels_at_a_glance
from eprofits.diagnostics import InputError
from eprofits.economics._economics import Economics, unit_economics
from eprofits.economics._time_units import TIMES, months_in, unit_in_header, unit_or_column
from eprofits.io._lazy_frames import aggregate_by, as_read, count, numbers, only, totals

_USUAL_BILLED_MONTHS = {1, 2, 3, 4, 6, 12, 24, 36}
_LONGEST_TENURE = 600  # months


def take_units_row(economics: Economics, roles: Mapping[str, str], row: Mapping[str, str]) -> None:
    """Use the file's row of units, where neither a setting nor the header gives the unit."""
    for role in ("tenure", "revenue"):
        setting = f"{role}_unit"
        if role in roles and not stated_unit(economics, role, roles[role]):
            economics.set_params(**{setting: unit_in_header(setting, row.get(roles[role], ""))})


def stated_unit(economics: Economics, role: str, header: str) -> str | None:
    """The unit that a setting or the header gives."""
    setting = f"{role}_unit"
    return getattr(economics, setting) or unit_in_header(setting, header)


def find_revenue_unit(frame: Any, revenue: str, given: str | None) -> str | None:
    """The period of the revenue, or the columns that hold it for each row, or else None."""
    if months_in(given):
        return given
    # An average per user is no invoice's amount, however that user is billed.
    header_says = unit_in_header("revenue_unit", revenue) or re.match("arp[ua]", words(revenue))
    if given is None and header_says:
        return None
    types = frame.collect_schema()
    period_columns = [name for name in role_candidates("period", types) if name != revenue]
    count_columns = [name for name in period_columns if types[name].is_numeric()]
    if given is not None:
        with unit_or_column():
            parts = [
                part if months_in(part) else resolve_column(part, types)
                for part in given.split(TIMES, 1)
            ]
        if len(parts) > 1:
            return TIMES.join(parts)
        return _with_count(parts[0], count_columns, types)

    periods = [name for name in period_columns if any(map(months_in, _levels(frame, name)))]
    if not periods:
        periods = [name for name in count_columns if _counts_periods(frame, name)]
    if not periods:
        return None
    unit = _with_count(periods[0], count_columns, types)
    # An invoice's amount is for its billing period, but a price may be monthly whatever the term.
    is_clear = periods[0] not in count_columns or _surely_counts_periods(frame, periods[0])
    if not is_clear or not role_candidates("amount", [revenue]):
        diagnostics.ask(
            "guessed-billing-period",
            f"{revenue!r} may be the charge for the billing period that {periods[0]!r} gives, or "
            "for the same period in every row. Every lifetime value depends on which.",
            f"Set `revenue_unit=` to {unit!r} for the first, or to a period such as 'month'.",
        )
    return unit


def _levels(frame: Any, name: str) -> set[Any]:
    if levels_at_a_glance(frame, [name])[name] > FEW_LEVELS:
        return set()
    return set(aggregate_by(frame, {"level": as_read(frame, name)})["level"].drop_nulls()) - {""}


def _counts_periods(frame: Any, name: str) -> bool:
    if unit_in_header("revenue_unit", name):
        return True
    return {1} < _levels(frame, name) <= _USUAL_BILLED_MONTHS


def _surely_counts_periods(frame: Any, name: str) -> bool:
    """A plain 1 or 2 may count months or years, but a 12 beside them counts months."""
    has_unit = bool(unit_in_header("revenue_unit", name)) or 12 in _levels(frame, name)
    return has_unit and "term" not in words(name).split()


def _with_count(name: str, count_columns: list[str], types: Any) -> str:
    """Billing systems write "every 3 months" as a count of 3 beside an interval of month."""
    if types[name].is_numeric():
        return name + TIMES + (unit_in_header("revenue_unit", name) or "month")
    counts = count_columns or [
        other
        for other in types
        if words(other) == f"{words(name)} count" and types[other].is_numeric()
    ]
    if len(counts) > 1:
        raise InputError(
            f"Several columns could count the periods in {name!r}: {listing(counts)}.",
            code="ambiguous-billing-period",
            hint=f"Name one with `revenue_unit=`, as {counts[0] + TIMES + name!r}.",
        )
    return TIMES.join([*counts, name])


@dataclass(frozen=True)
class TenureProfile:
    """How tenure goes with the label and with revenue."""

    label_evidence: float = 0.0  # how much longer churners had stayed, in standard errors
    revenue_is_a_total: bool = False
    longest: float = math.nan
    share_very_long: float = 0.0

    @classmethod
    def measure(cls, frame: Any, churned: nw.Expr, roles: Mapping[str, str]) -> Self:
        if "tenure" not in roles:
            return cls()
        tenure = numbers(frame, roles["tenure"]).clip(0.0, LARGEST)
        money = numbers(frame, roles.get("revenue") or roles["clv"]).clip(0.0, LARGEST)
        on_label = _moments((tenure + 1).log(), churned.cast(nw.Float64), rows=tenure >= 0)
        on_money = _moments(
            tenure.clip(1e-9).log(), money.clip(1e-9).log(), rows=(tenure > 0) & (money > 0)
        )
        # One pass gives them all.
        aggregates: dict[Any, nw.Expr] = {
            "longest": tenure.max(),
            "very long": count(tenure > _LONGEST_TENURE),
        }
        aggregates |= {("label", name): moment for name, moment in on_label.items()}
        aggregates |= {("money", name): moment for name, moment in on_money.items()}
        sums = {key: float(total) for key, total in totals(frame, aggregates).items()}
        _, label_z = _slope(**{name: sums["label", name] for name in on_label})
        growth, growth_z = _slope(**{name: sums["money", name] for name in on_money})
        return cls(
            label_evidence=label_z,
            # A total doubles when tenure does. Prices that rise with tenure rise far more slowly.
            revenue_is_a_total="revenue" in roles and growth > 0.7 and growth_z > 3,
            longest=sums["longest"],
            share_very_long=sums["very long"] / sums["label", "n"],
        )


def _moments(x: nw.Expr, y: nw.Expr, rows: nw.Expr) -> dict[str, nw.Expr]:
    terms = {"n": x * 0 + 1, "x": x, "y": y, "xx": x * x, "xy": x * y, "yy": y * y}
    return {name: only(rows, term).sum() for name, term in terms.items()}


def _slope(n: float, x: float, y: float, xx: float, xy: float, yy: float) -> tuple[float, float]:
    """The least-squares slope of y on x, and its size in standard errors, from their sums."""
    spread_x = n * xx - x * x
    spread_y = n * yy - y * y
    covariation = n * xy - x * y
    if n < 3 or min(spread_x, spread_y) <= 1e-9 * n * n:
        return 0.0, 0.0
    unexplained = max(spread_x * spread_y - covariation * covariation, 1e-12 * spread_x * spread_y)
    return covariation / spread_x, covariation * math.sqrt((n - 2) / unexplained)


def check_tenure(profile: TenureProfile, roles: Mapping[str, str], economics: Economics) -> None:
    """Call this before the assumed units are filled in."""
    tenure = roles.get("tenure")
    if profile.revenue_is_a_total and not stated_unit(economics, "revenue", roles["revenue"]):
        diagnostics.ask(
            "revenue-is-a-total",
            f"{roles['revenue']!r} grows in step with {tenure!r}, so it looks like a lifetime "
            "total and not the revenue of one period. If so, every lifetime value and profit would "
            "be many times too high.",
            (
                "Name the column of the recurring charge with `revenue=`.",
                "If this is that charge, say for which period with `revenue_unit=`.",
            ),
        )
    if not tenure or stated_unit(economics, "tenure", tenure):
        return
    if profile.share_very_long > 0.01:
        doubt = (
            f"{profile.share_very_long:.0%} of the customers joined over {_LONGEST_TENURE // 12} "
            "years ago. It is probably in days."
        )
    elif profile.longest < 12:
        doubt = "nobody has stayed a year. It may be in years."
    else:
        return
    diagnostics.ask(
        "doubtful-tenure-unit",
        f"{tenure!r} names no unit, and if it is in months, then {doubt}",
        "A wrong unit makes every lifetime value wrong, so name it with `tenure_unit=`.",
    )


def check_assumed_period(frame: pl.DataFrame, economics: Economics) -> None:
    """Ask if other columns suggest that revenue, assumed to be monthly, is for another period."""
    valuation = unit_economics(economics).valuation
    name = str(valuation.revenue)
    if valuation.revenue_unit != "month" or unit_in_header("revenue_unit", name):
        return
    frame = frame.head(GLANCE)
    revenue = frame[name].cast(pl.Float64)
    tenure = frame[valuation.tenure].cast(pl.Float64) if valuation.tenure else revenue * 0
    paid_so_far = revenue * valuation.in_months(tenure)
    amounts = np.array([revenue.to_numpy(), paid_so_far.to_numpy()])
    for values in frame:
        sign = _sign_of_another_period(values, amounts)
        if sign:
            diagnostics.ask(
                "doubtful-revenue-unit",
                f"{name!r} names no period, and may not be monthly: {sign}.",
                "A wrong period makes every lifetime value wrong, so set `revenue_unit=` to the "
                "period, such as 'month', or to the column that holds each row's.",
            )
            return


def _sign_of_another_period(values: pl.Series, amounts: np.ndarray) -> str | None:
    """``amounts`` has the revenue, and what it adds up to over each customer's tenure."""
    has_period_header = bool(role_candidates("period", [values.name]))
    is_text = values.dtype == pl.String
    if has_period_header or is_text:
        cells = dict.fromkeys(values.to_physical().to_list())
        levels = [cell for cell in cells if cell is not None][:FEW_LEVELS]
        if is_text and len(set(map(months_in, levels)) - {None}) > 1:
            return (
                f"{values.name!r} holds periods, so each amount may be the charge for the period "
                "in its row"
            )
        if has_period_header and len(levels) > 1:
            return f"{values.name!r} may hold the period that each amount is charged for"
    if values.dtype.is_numeric():
        # A monthly charge, or a total so far, shows how many months the revenue covers.
        with np.errstate(all="ignore"):
            ratios = amounts / values.to_numpy()
        for unit, months in (("quarter", 3), ("year", 12)):
            is_near = (ratios >= 0.9 * months) & (ratios <= 1.1 * months)
            if is_near.sum(axis=1).max() > 0.7 * len(values):
                return f"compared with {values.name!r}, it looks like the revenue of a {unit}"
    return None
