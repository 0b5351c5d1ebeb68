"""Whether the values fit the way that the tenure and the revenue are read."""

import math
import re
from dataclasses import dataclass
from typing import Any, Self

import narwhals as nw
import numpy as np
import polars as pl

from eprofits._text import listing
from eprofits._validation import LARGEST
from eprofits.data._headers import candidates
from eprofits.data.infer._feature_screening import FEW_LEVELS
from eprofits.economics._economics import Economics
from eprofits.economics._time_units import months_in, unit_in_header, words
from eprofits.economics._valuation import Valuation
from eprofits.io._lazy_frames import count, numbers, only, totals

_LONGEST_MONTHS = 600


@dataclass(frozen=True)
class Shape:
    """How tenure goes with the label and with revenue."""

    churners_stayed_longer: bool = False  # by more than chance would explain
    revenue_is_a_total: bool = False
    longest: float = math.nan
    share_very_long: float = 0.0

    @classmethod
    def of(cls, frame: Any, churned: nw.Expr, roles: dict[str, str]) -> Self:
        if "tenure" not in roles:
            return cls()
        tenure = numbers(frame, roles["tenure"]).clip(0.0, LARGEST)
        money = numbers(frame, roles.get("revenue") or roles["clv"]).clip(0.0, LARGEST)
        pairs = {"label": ((tenure + 1).log(), churned.cast(nw.Float64), tenure >= 0)}
        pairs["money"] = tenure.clip(1e-9).log(), money.clip(1e-9).log(), (tenure > 0) & (money > 0)
        asked: dict[Any, nw.Expr] = {
            "longest": tenure.max(),
            "long": count(tenure > _LONGEST_MONTHS),
        }
        for name, (x, y, rows) in pairs.items():
            terms = x * 0 + 1, x, y, x * x, x * y, y * y
            asked |= {(name, at): only(rows, term).sum() for at, term in enumerate(terms)}
        sums = {key: float(each) for key, each in totals(frame, asked).items()}
        (_, longer), (growth, sure) = (
            _slope(*(sums[name, at] for at in range(6))) for name in pairs
        )
        # A total doubles when tenure does. Prices that rise with tenure rise far more slowly.
        total = "revenue" in roles and growth > 0.7 and sure > 3
        return cls(longer > 2.5, total, sums["longest"], sums["long"] / sums["label", 0])


def _slope(n: float, x: float, y: float, xx: float, xy: float, yy: float) -> tuple[float, float]:
    """The least-squares slope of y on x, and its size in standard errors."""
    xx, xy, yy = n * xx - x * x, n * xy - x * y, n * yy - y * y
    if n < 3 or min(xx, yy) <= 1e-9 * n * n:
        return 0.0, 0.0
    return xy / xx, xy * math.sqrt((n - 2) / max(xx * yy - xy * xy, 1e-12 * xx * yy))


def units(shape: Shape, roles: dict[str, str], economics: Economics) -> list[str]:
    """Call this before the assumed units are filled in."""
    said, tenure = [], roles.get("tenure")
    if shape.revenue_is_a_total:
        said.append(
            f"{roles['revenue']!r} grows in step with {tenure!r}, so it looks like a lifetime "
            "total and not the revenue of one period. If so, every lifetime value and profit is "
            "many times too high. Name the column of the recurring charge with `revenue=`."
        )
    if tenure and not (economics.tenure_unit or unit_in_header("tenure_unit", tenure)):
        assumed = f"{tenure!r} is assumed to be in months, but"
        remedy = "A wrong unit makes every lifetime value wrong, so name it with `tenure_unit=`."
        if shape.share_very_long > 0.01:
            said.append(
                f"{assumed} then {shape.share_very_long:.0%} of the customers joined over "
                f"{_LONGEST_MONTHS // 12} years ago. It is probably in days. {remedy}"
            )
        elif shape.longest < 12:
            said.append(f"{assumed} then nobody has stayed a year. It may be in years. {remedy}")
    return said


def billing(frame: pl.DataFrame, roles: dict[str, str]) -> list[str]:
    """Columns of a billing export that change what its amounts mean."""
    said, money = [], roles.get("revenue") or roles["clv"]
    priced = candidates("amount", [money])
    for values in frame:
        header = words(values.name)
        if "currency" not in header and header != "quantity":
            continue
        held = values.drop_nulls()
        if re.fullmatch("(?:plan )?currency(?: code)?", header) and held.n_unique() > 1:
            said.append(
                f"{values.name!r} holds {listing(held.unique().sort(), 5)}, but {money!r} is added "
                "up as it stands. If its amounts are in those currencies, convert them to one."
            )
        elif header == "quantity" and priced and held.dtype.is_numeric() and (held > 1).any():
            said.append(
                f"{money!r} is not multiplied by {values.name!r}. If it is the price of one unit, "
                "multiply the two first, or customers who have several are valued too low."
            )
    return said


def other_period(frame: pl.DataFrame, value: Valuation) -> list[str]:
    """Signs in the other columns that revenue, assumed to be monthly, is for another period."""
    name = str(value.revenue)
    if value.revenue_unit != "month" or unit_in_header("revenue_unit", name):
        return []
    said, revenue = [], frame[name].cast(pl.Float64)
    tenure = frame[value.tenure].cast(pl.Float64) if value.tenure else revenue * 0
    amounts = np.array([revenue.to_numpy(), (revenue * value.in_months(tenure)).to_numpy()])
    for values in frame:
        named, text = candidates("period", [values.name]), values.dtype == pl.String
        cells = dict.fromkeys(values.to_physical().to_list() if named or text else ())
        levels = [each for each in cells if each is not None][:FEW_LEVELS]
        if text and len({*map(months_in, levels)} - {None}) > 1:
            said.append(
                f"But {values.name!r} holds periods, so each amount may be the charge for the "
                "period in its row."
            )
        elif named and len(levels) > 1:
            said.append(f"But {values.name!r} may hold the period that each amount is charged for.")
        elif values.dtype.is_numeric():
            # A monthly charge, or a total so far, shows how many months the revenue covers.
            with np.errstate(all="ignore"):
                ratios = amounts / values.to_numpy()
            for unit, months in (("quarter", 3), ("year", 12)):
                near = (ratios >= 0.9 * months) & (ratios <= 1.1 * months)
                if near.sum(axis=1).max() > 0.7 * len(frame):
                    said.append(
                        f"But compared with {values.name!r}, it looks like the revenue of a {unit}."
                    )
    remedy = (
        "A wrong period makes every lifetime value wrong, so name the period with `revenue_unit=`."
    )
    return [f"{name!r} is assumed to be monthly. {each} {remedy}" for each in said[:1]]
