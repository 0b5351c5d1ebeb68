"""Economics on a lazy frame. Only counts by tenure come back, and their lifetimes go out again."""

import math
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import narwhals as nw
import polars as pl

from eprofits._inputs import DataWarning, Floats, InputError, as_labels, counted, span, unknown
from eprofits.io._engines import grouped, joined, numbers, text
from eprofits.metrics._payoffs import BOUNDS, OUTCOMES, Payoffs, Threshold, contact_terms
from eprofits.value._covariates import Cox
from eprofits.value._curves import curve_for
from eprofits.value._units import UNITS

if TYPE_CHECKING:
    from eprofits.value._economics import Economics

OWN = "_eprofits_"  # starts the names of working columns
COUNT, CHURNED = f"{OWN}customers", f"{OWN}churned"
_TENURE, _LEVEL = f"{OWN}tenure", f"{OWN}level"
_STEPS_IN_A_MONTH = 1000


class LazyPayoffs(Payoffs):
    """The same formulas, on expressions."""

    @classmethod
    def of(cls, revenue: Any, clv: Any, **rates: Any) -> Self:
        terms = contact_terms(clv, **rates, maximum=lambda least, values: values.clip(least))
        return cls(revenue, clv, rates, *terms)

    def gain(self, y: Any) -> Any:
        return nw.when(y).then(self.churner).otherwise(self.stayer)

    def break_even(self) -> Any:
        churner: Any = self.churner
        point = nw.when(self.stayer < 0).then(-self.stayer / (churner - self.stayer)).otherwise(0.0)
        return nw.when(churner > 0).then(point).otherwise(math.inf)


def _keys(economics: "Economics", frame: Any) -> dict[str, nw.Expr]:
    """Customers who share these share a lifetime."""
    if economics.tenure is None:  # one group, but a lone constant is no column to every engine
        return {_TENURE: nw.col(str(economics.clv)).is_null()}
    if isinstance(curve := curve_for(economics.retention), Cox):
        raise InputError("A Cox model gives each customer a curve, so collect the frame first.")
    tenure = numbers(frame, economics.tenure)
    if not frame.collect_schema()[economics.tenure].is_integer():
        tenure = (economics._in_months(tenure) * _STEPS_IN_A_MONTH + 0.5).floor()
    keys = {_TENURE: tenure}
    for name in curve._columns():
        if name not in frame.collect_schema():
            raise unknown("column", name, frame.collect_schema())
        keys[_LEVEL] = text(name)
    return keys


def _ranges(economics: "Economics") -> dict[str, tuple[float, float]]:
    ranges = {getattr(economics, rate): bounds for rate, bounds in BOUNDS.items()}
    ranges = {economics.clv or economics.revenue: (-math.inf, math.inf)} | ranges
    return {name: bounds for name, bounds in ranges.items() if isinstance(name, str)}


def tally(
    economics: "Economics",
    frame: Any,
    ranges: Mapping[str, tuple[float, float]],
    by: Mapping[str, nw.Expr] = {},
    **more: tuple[nw.Expr, str],
) -> pl.DataFrame:
    """Count the customers by lifetime, and refuse values that are missing or out of range."""
    if tenure := economics.tenure:
        ranges = {**ranges, tenure: (0, math.inf)}
        more["tenure"] = numbers(frame, tenure), "min"
    for place, (name, (low, high)) in enumerate(ranges.items()):
        fits = numbers(frame, name).is_between(max(low, -1e300), min(high, 1e300))
        more[f"fits{place}"] = fits.fill_null(False).cast(nw.Int64), "sum"
    found = grouped(frame, {**_keys(economics, frame), **by}, **more)
    if found.is_empty():
        raise InputError("The table has no rows.")
    for place, (name, bounds) in enumerate(ranges.items()):
        if bad := int((found["rows"] - found[f"fits{place}"]).sum()):
            within = f"is not {span(*bounds)}" if math.isfinite(bounds[0]) else "is infinite"
            raise InputError(f"{name!r} is missing or {within} in {counted(bad, 'row')}.")
    return found


def as_customers(economics: "Economics", counts: pl.DataFrame) -> pl.DataFrame:
    """A tally with the columns that the curve reads, and ``COUNT``."""
    columns = {COUNT: counts["rows"]}
    if economics.tenure:
        for name in curve_for(economics.retention)._columns():
            columns[name] = counts[_LEVEL]
        columns[economics.tenure] = counts["tenure"]
    return pl.DataFrame(columns)


def label_of(frame: Any, y: Any) -> nw.Expr:
    if not isinstance(y, str):
        raise InputError("With a lazy frame, labels and scores are the names of its columns.")
    if y not in (schema := frame.collect_schema()):
        raise unknown("column", y, schema)
    plain = schema[y].is_numeric() or schema[y] == nw.Boolean
    return nw.col(y) if plain else text(y)


def _marks(economics: "Economics", labels: pl.Series) -> Any:
    labels = labels.replace("", None) if labels.dtype == pl.String else labels
    return as_labels(labels, economics._positive(labels), len(labels), "y")


def learn(economics: "Economics", customers: pl.DataFrame, label: str) -> "Economics":
    """Fit on rows with a boolean label, which are counts if they have ``COUNT``."""
    counts = customers[COUNT].to_numpy() if COUNT in customers.columns else None
    return economics._fit_curve(customers, customers[label], counts)


def fit(economics: "Economics", frame: Any, y: Any) -> None:
    counts = tally(economics, frame, {}, {CHURNED: label_of(frame, y)})
    churned = _marks(economics, counts[CHURNED])
    economics._fit_curve(as_customers(economics, counts), churned, counts["rows"].to_numpy())


@dataclass(frozen=True)
class Priced:
    """A lazy frame whose values are checked, with its tally."""

    economics: "Economics"
    frame: Any
    counts: pl.DataFrame

    @classmethod
    def of(
        cls, economics: "Economics", frame: Any, scores: Sequence[str] = (), **by: nw.Expr
    ) -> Self:
        money, margin = numbers(frame, str(economics.clv or economics.revenue)), economics.margin
        share = numbers(frame, margin) if isinstance(margin, str) else 1.0
        sums = {
            "worth": money.clip(0.0) * share,
            "negative": (money < 0).fill_null(False).cast(nw.Int64),
        }
        ranges = _ranges(economics) | dict.fromkeys(scores, (0, 1))
        more = {name: (values, "sum") for name, values in sums.items()}
        return cls(economics, frame, tally(economics, frame, ranges, by, **more))

    @property
    def customers(self) -> pl.DataFrame:
        """Stand-ins, one for each count, whose lifetime values have the right weighted mean."""
        economics, worth = self.economics, self.counts["worth"] / self.counts["rows"]
        rates = {name: pl.lit(1.0) for name in _ranges(economics)}
        frame = as_customers(economics, self.counts).with_columns(**rates)
        return frame.with_columns(worth.alias(str(economics.clv or economics.revenue)))

    def with_values(self, **values: Floats) -> Any:
        """Add columns that hold one value for each row of the tally."""
        keys = _keys(self.economics, self.frame)
        small = self.counts.select(*keys).with_columns(**values).unique(list(keys), keep="first")
        return joined(self.frame.with_columns(**keys), small, list(keys))

    def under(self, variants: Sequence["Economics"]) -> tuple[Any, list[LazyPayoffs]]:
        """The frame with each variant's payoffs as columns, so that each is computed once."""
        economics, frame = self.economics, self.frame
        names = [f"{OWN}{place}" for place in range(len(variants))]
        money = numbers(frame, str(economics.clv or economics.revenue)).clip(0.0)
        if economics.clv is None:
            lifetimes = [each._lifetime(self.customers) for each in variants]
            frame = self.with_values(**dict(zip(names, lifetimes, strict=True)))
            money = money / UNITS["revenue_unit"][economics._unit("revenue_unit")]
        frame, values, found = frame.with_columns(money.alias(OWN)), {}, []
        terms: dict[str, nw.Expr] = {}
        for name, each in zip(names, variants, strict=True):
            given = {rate: getattr(each, rate) for rate in BOUNDS}
            rates = {
                k: numbers(self.frame, v) if isinstance(v, str) else float(v)
                for k, v in given.items()
            }
            margin = rates.pop("margin")
            values[name] = nw.col(OWN) if each.clv else nw.col(OWN) * margin * nw.col(name)
            payoffs = LazyPayoffs.of(nw.col(OWN), nw.col(name), **rates)
            own = {part: getattr(payoffs, part) for part in ("churner", "stayer")}
            terms |= {name + part: expression for part, expression in own.items()}
            columns: dict[str, Any] = {part: nw.col(name + part) for part in own}
            found.append(payoffs._replace(**columns))
        return frame.with_columns(**values).with_columns(**terms), found

    def result(self, frame: Any, **columns: Any) -> Any:
        """The user's frame with these columns, in its own library."""
        own = [name for name in self.frame.collect_schema() if name not in columns]
        return frame.select(*own, **columns).to_native()


def _priced(economics: "Economics", frame: Any, *scores: str, **by: nw.Expr) -> Priced:
    from eprofits.value._economics import negative_values

    economics._check_ready()
    priced = Priced.of(economics, frame, scores, **by)
    if negative := int(priced.counts["negative"].sum()):
        name = str(economics.clv or economics.revenue)
        warnings.warn(negative_values(name, negative), DataWarning, stacklevel=4)
    return priced


def retention(economics: "Economics", frame: Any) -> Any:
    priced = Priced(economics, frame, tally(economics, frame, {}))
    kept = economics.predict_retention(as_customers(economics, priced.counts))
    return priced.result(priced.with_values(**{OWN: kept}), retention=nw.col(OWN))


def valued(economics: "Economics", frame: Any, name: str) -> Any:
    priced = _priced(economics, frame)
    frame, (payoffs,) = priced.under([economics])
    return priced.result(frame, **{name: payoffs.clv if name == "clv" else payoffs.break_even()})


def breakdown(economics: "Economics", frame: Any, y: Any, score: Any, threshold: Threshold) -> Any:
    label = label_of(frame, y if isinstance(score, str) else None)
    priced = _priced(economics, frame, score, **{CHURNED: label})
    labels = priced.counts[CHURNED].unique()
    churned = label.is_in(labels.filter(_marks(economics, labels)).to_list())
    probability: Any = numbers(frame, score)
    frame, (payoffs,) = priced.under([economics])
    contacted: Any = payoffs.contacted(probability, threshold)
    negative, positive = (
        nw.when(churned).then(nw.lit(OUTCOMES[at + 1])).otherwise(nw.lit(OUTCOMES[at]))
        for at in (0, 2)
    )
    return priced.result(
        frame,
        clv=payoffs.clv,
        offer=payoffs.offer,
        contact=payoffs.contact,
        break_even=payoffs.break_even(),
        contacted=contacted,
        outcome=nw.when(contacted).then(positive).otherwise(negative),
        in_segment=nw.lit(1.0),
        profit=nw.when(contacted).then(payoffs.gain(churned)).otherwise(0.0),
    )
