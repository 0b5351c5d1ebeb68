"""What to expect of today's customers and of a list, and what makes that doubtful."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl
from scipy.special import ndtri

from eprofits._arrays import Floats
from eprofits._text import counted
from eprofits.campaign._allocation import Choice
from eprofits.campaign._drift import moved
from eprofits.data._export import ActiveCustomers
from eprofits.economics._lazy_payoffs import COUNT
from eprofits.economics._lifetime_value import value_model
from eprofits.economics._unit_economics import UnitEconomics
from eprofits.economics._valuation import Valuation
from eprofits.evaluation._bootstrap import CONFIDENCE
from eprofits.evaluation._sensitivity import Lifetime, lifetimes
from eprofits.io._partitioned_frame import PartitionedFrame
from eprofits.metrics._payoffs import Payoffs

_MATERIAL = 0.2  # a share of the listed value


def curve_churners(value: Valuation, rows: PartitionedFrame, months: float) -> float | None:
    """How many of these customers the retention curve expects to leave within so many months."""
    if value.learnt is None:
        return None

    def leavers(frame: pl.DataFrame, _: slice) -> float:
        return float((1 - value.fitted.curve.retention(value.months(frame), months, frame)).sum())

    return sum(rows.map_batches(leavers, [str(value.tenure), *value.covariates]))


def horizon_doubts(
    value: Valuation, active: ActiveCustomers, months: float, shifts: dict[str, float]
) -> Iterator[str]:
    if moved(shifts):
        yield (
            "These customers differ from those that the model learnt from, but `horizon=` assumes "
            "that they leave as often as those did at the same tenure. If you passed only a "
            "selection of your customers, the forecast is wrong. In that case pass them all, and "
            "list those to leave alone in `do_not_contact=`."
        )
    if value.fitted.curve._flat_at_the_end():
        end = value.fitted.observed.tenures_[-1]
        beyond = active.rows.map_batches(
            lambda rows, _: value.months(rows) + months > end, [str(value.tenure)]
        )
        if past := sum(int(each.sum()) for each in beyond):
            yield (
                f"For {counted(past, 'customer')}, the forecast reaches past a tenure of "
                f"{end:.3g} months, the longest in the data. The retention curve expects no churn "
                "after that, so the forecast counts too few leavers. Set `retention=` to weibull, "
                "a curve that lets long-standing customers leave too."
            )
        if months < value.fitted.step:
            yield (
                f"Tenure is recorded in steps of {value.fitted.step:.3g} months, and `horizon=` is "
                "shorter than that, so the forecast counts too few leavers. Use a longer horizon."
            )


def value_doubts(value: Valuation, listed: pl.DataFrame, clv: Floats) -> Iterator[str]:
    if not clv.any() or (past := value_model(value).share_past_curve(listed)) is None:
        return
    if (share := np.average(past, weights=clv)) > _MATERIAL:
        yield (
            f"{share:.0%} of the listed customers' value would come in after a tenure of "
            f"{value.fitted.observed.tenures_[-1]:.3g} months, the longest in the data. The "
            "retention curve expects no churn after that, so the profit is probably too high. Set "
            "`retention=` to weibull, a curve that lets long-standing customers leave too, or "
            "count fewer months of value with `lifetime_months=`."
        )


def share_beyond(months: int, pricing: UnitEconomics, listed: pl.DataFrame) -> float:
    """The share of these customers' value that lies more than so many months ahead."""
    if months + 1 >= (pricing.valuation.term or 0) or not (
        whole := pricing.payoffs(listed).clv.sum()
    ):
        return 0.0
    return float(1 - pricing.at(lifetime_months=months + 1).payoffs(listed).clv.sum() / whole)


def mean_values(
    pricing: UnitEconomics, rows: PartitionedFrame, names: list[str]
) -> tuple[list[Lifetime], float | None]:
    """The mean lifetime value by each method, and the share of customers at the retention cap."""
    value = pricing.valuation
    others = {value.tenure, *pricing.rates.values(), *value.covariates, *value.billing_columns}

    def means(frame: pl.DataFrame, _: slice) -> tuple[list[Lifetime], float | None]:
        counts = None
        if pricing.value.reads_rows_alike and value.money not in others:
            # Value is in proportion to revenue, so those who differ in nothing else are one row.
            groups = frame.group_by([n for n in names if n in others], maintain_order=True)
            frame = groups.agg(pl.col(value.money).clip(0).mean(), pl.len().alias(COUNT))
            counts = frame[COUNT].to_numpy().astype(np.float64)
        return lifetimes(pricing, frame, counts), pricing.value.share_at_cap(frame, counts)

    tables, shares = zip(*rows.map_batches(means, names), strict=True)
    mean = partial(np.average, weights=rows.sizes)
    table = [
        replace(same[0], mean_clv=float(mean([each.mean_clv for each in same])))
        for same in zip(*tables, strict=True)
    ]
    return table, None if shares[0] is None else float(mean(shares))


def profit_interval(choice: Choice, payoffs: list[Payoffs], error: float) -> tuple[float, float]:
    """``error`` is the model's standard error, as a share of what the churners bring in."""
    risk = choice.columns["churn_probability"]
    stakes = np.array([each.churner - each.stayer for each in payoffs])
    stake = stakes[choice.offers, choice.rows] * ~choice.columns["control"]
    if not (expected := float(risk @ stake)):
        return 0.0, 0.0
    spread = np.sqrt(error**2 + risk * (1 - risk) @ stake**2 / expected**2)
    # The errors multiply, and no list loses more than it costs.
    low, high = expected * np.expm1(ndtri((1 + CONFIDENCE) / 2) * spread * np.array([-1, 1]))
    return float(choice.summary.expected_profit + low), float(choice.summary.expected_profit + high)


def if_risk_lasts(choice: Choice, value: Valuation, listed: pl.DataFrame) -> float | None:
    """The list's profit if each customer kept their present risk, which a shared curve ignores."""
    risk, own = choice.columns["churn_probability"], choice.columns
    kept = value_model(value).share_if_risk_lasts(listed, risk) if len(listed) else None
    if kept is None:
        return None
    lost = risk * own["accept_rate"] * own["clv"] * (1 - kept) * ~own["control"]
    return float(choice.summary.expected_profit - lost.sum())
