"""Each active customer's chance of leaving, and the inputs that raise it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import narwhals as nw
import numpy as np
import polars as pl
from scipy.special import ndtri

from eprofits._inputs import Floats, InputError, Rows, counted, fold
from eprofits.campaign._choice import Choice
from eprofits.campaign._drift import moved
from eprofits.campaign._shelf import Shelf
from eprofits.campaign._spelling import POSITION, Active
from eprofits.metrics._payoffs import Payoffs
from eprofits.models._wrapping import take
from eprofits.study.judging._bootstrap import CONFIDENCE
from eprofits.study.judging._what_if import Lifetime, lifetimes
from eprofits.study.storage._saved_run import Run
from eprofits.study.training._winner import Winner, library_of, own_columns
from eprofits.value._in_engine import COUNT
from eprofits.value._pricing import Pricing
from eprofits.value._valuation import Valuation

REASONS = 3
EXPLAINED = 3000
_OTHERS = (np.arange(4) + 0.5) / 4  # quantiles that stand for the other customers
_SLIGHT = 0.005
_MATERIAL = 0.2  # a share of the listed value


@dataclass(frozen=True)
class Scoring:
    """A run's model with some customers' inputs."""

    model: Winner
    inputs: pl.DataFrame
    own: Any
    gains: list[Floats]

    @classmethod
    def of(cls, run: Run, model: Winner, frame: pl.DataFrame, source: Any) -> Self:
        if model.library not in (None, library_of(source)):
            raise InputError(
                f"The winning pipeline was trained on a {model.library} frame's own column types, "
                f"so pass the customers to plan() as a {model.library} frame."
            )
        gains: list[Floats] = []
        if any(each.calibration and each.calibration.needs_gains for each in model.members):
            payoffs = run.economics._pricing.payoffs(frame)
            gains = [payoffs.churner, payoffs.stayer]
        return replace(cls._unpriced(model, frame, source), gains=gains)

    @classmethod
    def _unpriced(cls, model: Winner, frame: pl.DataFrame, source: Any) -> Self:
        inputs, own = frame[model.features.names], None
        if model.library:
            places = frame.get_column(POSITION, default=pl.int_range(len(frame), eager=True))
            own = own_columns(source, places.to_numpy(), inputs)
        encoded = all(each.encode for each in model.members)
        return cls(model, inputs if encoded else _as_trained(inputs, model), own, [])

    def probability(self) -> Floats:
        own = self.inputs if self.own is None else self.own
        return self.model.probability(self.inputs, own, self.gains)

    def take(self, rows: Rows) -> Self:
        own = None if self.own is None else take(self.own, rows)
        return replace(self, inputs=self.inputs[rows], own=own, gains=[g[rows] for g in self.gains])

    def reasons(
        self, today: pl.DataFrame, learnt: pl.DataFrame, source: Any
    ) -> dict[str, pl.Series]:
        """Name the inputs whose swap for other customers' values lowers the probability most.

        ``today`` stands for all of today's customers, listed or not.
        """
        names, listed = self.inputs.columns, _as_trained(self.inputs, self.model)
        rises = np.zeros((len(names), size := len(listed)), np.float32)
        some = np.unique(np.linspace(0, size - 1, min(size, EXPLAINED)).astype(np.intp))
        risk = (sample := self.take(some)).probability()
        # The user's own types are not stored, so then the others are those in this file.
        others = replace(self, inputs=learnt[names])
        others = others if self.own is None else self._unpriced(self.model, today, source)
        for index, name in enumerate(names):
            order = others.inputs[name].arg_sort().to_numpy()
            picks = order[(_OTHERS * len(order)).astype(int)]
            ranks = others.inputs[name][picks].rank("dense").fill_null(0).to_numpy()
            _, first, counts = np.unique(ranks, return_index=True, return_counts=True)
            swapped = sample.take(np.tile(np.arange(len(some)), len(first)))
            swapped = swapped._with(name, others, np.repeat(picks[first], len(some)))
            rise = risk - counts @ swapped.probability().reshape(len(first), -1) / counts.sum()
            rises[index] = _spread(listed[name], some, rise)
        top = np.empty((REASONS, size), np.intp)
        for place in top:
            best = rises.argmax(axis=0), np.arange(size)
            place[:], rises[best] = np.where(rises[best] > _SLIGHT, best[0], -1), 0
        # Only the values that are named get written out. The first text is for no reason.
        texts, places = pl.Series([None], dtype=pl.String), np.zeros(top.shape, np.intp)
        for index, name in enumerate(names):
            if len(rows := (named := np.nonzero(top == index))[1]):
                places[named] = len(texts) + np.arange(len(rows))
                texts.append(_in_words(listed[name].gather(rows), today[name]))
        return {f"reason_{n}": texts.gather(each) for n, each in enumerate(places, 1)}

    def _with(self, name: str, others: "Scoring", rows: Rows) -> Self:
        own = self.own
        if own is not None:
            mine, theirs = (nw.from_native(each, eager_only=True) for each in (own, others.own))
            same = [theirs[each][rows] for each in mine.columns if fold(each) == fold(name)]
            own = mine.with_columns(*same).to_native() if same else own
        return replace(self, inputs=self.inputs.with_columns(others.inputs[name][rows]), own=own)


def _in_words(own: pl.Series, everyone: pl.Series) -> pl.Series:
    """Such as "logins in the last 30 days: 0 (usually 9)", where 9 is today's median."""
    name = re.sub(r", last (\d+ days)$", r" in the last \1", own.name)
    name = re.sub(r"^(.*), days since the last$", r"days since the last of their \1", name)
    if not own.dtype.is_numeric():
        return f"{name}: " + own.cast(pl.String).fill_null("(empty)")
    middle = pl.Series([everyone.quantile(0.5, "lower")], dtype=pl.Float64)
    shown, usual = _rounded(own).fill_null("(empty)"), _rounded(middle).item()
    if usual is None:
        return f"{name}: " + shown
    return f"{name}: " + shown.zip_with(shown == usual, shown + f" (usually {usual})")


def _rounded(values: pl.Series) -> pl.Series:
    values = values.cast(pl.Float64)
    short = values.round(2).zip_with((values.abs() >= 1).fill_null(True), values.round_sig_figs(2))
    return short.cast(pl.String).str.replace(r"\.0$", "").str.replace(r"^-0$", "0")


def _as_trained(inputs: pl.DataFrame, model: Winner) -> pl.DataFrame:
    """Spell known levels as in training, for a pipeline that does its own encoding."""
    features, columns = model.features, []
    for name, levels in features.levels.items():
        codes = pl.Series(features.codes(inputs, name)[0])
        known = pl.Series(name, levels, pl.String).gather(codes.set(codes < 0, None))
        columns.append(known.fill_null(inputs[name].cast(pl.String)))
    return inputs.with_columns(columns)


def _spread(values: pl.Series, some: Rows, rise: Floats) -> Floats:
    """Give the customers outside the sample the mean rise of those in it with a like value."""
    ranks = values.rank("min").fill_null(0).to_numpy().astype(np.intp)
    if values.dtype.is_numeric():
        ranks = -(-50 * ranks // len(values))
    size = ranks.max() + 1
    means = np.bincount(ranks[some], rise, size) / np.bincount(ranks[some], None, size).clip(1)
    whole = means[ranks]
    whole[some] = rise
    return np.asarray(whole)


def curve_churners(value: Valuation, rows: Shelf, months: float) -> float | None:
    """How many of these customers the retention curve expects to leave within so many months."""
    if value.learnt is None:
        return None

    def leavers(frame: pl.DataFrame, _: slice) -> float:
        return float((1 - value.fitted.curve.retention(value.months(frame), months, frame)).sum())

    return sum(rows.each(leavers, [str(value.tenure), *value.covariates]))


def horizon_doubts(value: Valuation, active: Active, months: float) -> Iterator[str]:
    if moved(active):
        yield (
            "These customers differ from those that the model learnt from, but `horizon=` assumes "
            "that they leave as often as those did at the same tenure. If you passed only a "
            "selection of your customers, the forecast is wrong. In that case pass them all, and "
            "list those to leave alone in `do_not_contact=`."
        )
    if value.fitted.curve._flat_at_the_end():
        end = value.fitted.observed.tenures_[-1]
        beyond = active.rows.each(
            lambda rows, _: value.months(rows) + months > end, [str(value.tenure)]
        )
        if past := sum(int(each.sum()) for each in beyond):
            yield (
                f"For {counted(past, 'customer')}, the forecast reaches past a tenure of "
                f"{end:.3g} months, the longest in the data. The retention curve expects no churn "
                "after that, so the forecast counts too few leavers. Set `retention=` to weibull, "
                "a curve that goes on falling."
            )
        if months < value.fitted.step:
            yield (
                f"Tenure is recorded in steps of {value.fitted.step:.3g} months, and `horizon=` is "
                "shorter than that, so the forecast counts too few leavers. Use a longer horizon."
            )


def value_doubts(value: Valuation, listed: pl.DataFrame, clv: Floats) -> Iterator[str]:
    if not clv.any() or (past := value.past_the_end(listed)) is None:
        return
    if (share := np.average(past, weights=clv)) > _MATERIAL:
        yield (
            f"{share:.0%} of the listed customers' value would come in after a tenure of "
            f"{value.fitted.observed.tenures_[-1]:.3g} months, the longest in the data. The "
            "retention curve expects no churn after that, so the profit is probably too high. Set "
            "`retention=` to weibull, a curve that goes on falling, or count fewer months of value "
            "with `lifetime_months=`."
        )


def share_beyond(months: int, pricing: Pricing, listed: pl.DataFrame) -> float:
    """The share of these customers' value that lies more than so many months ahead."""
    if months + 1 >= (pricing.valuation.term or 0) or not (
        whole := pricing.payoffs(listed).clv.sum()
    ):
        return 0.0
    return float(1 - pricing.at(lifetime_months=months + 1).payoffs(listed).clv.sum() / whole)


def mean_values(
    pricing: Pricing, rows: Shelf, names: list[str]
) -> tuple[list[Lifetime], float | None]:
    """The mean lifetime value by each method, and the share of customers at the retention cap."""
    value = pricing.valuation
    others = {value.tenure, *pricing.rates.values(), *value.covariates, *value.billing_columns}

    def means(frame: pl.DataFrame, _: slice) -> tuple[list[Lifetime], float | None]:
        counts = None
        if value.clv is None and not value.own and value.money not in others:
            # Value is in proportion to revenue, so those who differ in nothing else are one row.
            groups = frame.group_by([n for n in names if n in others], maintain_order=True)
            frame = groups.agg(pl.col(value.money).clip(0).mean(), pl.len().alias(COUNT))
            counts = frame[COUNT].to_numpy().astype(np.float64)
        return lifetimes(pricing, frame, counts), value.share_at_cap(frame, counts)

    tables, shares = zip(*rows.each(means, names), strict=True)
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
    if not value.period or not value.term or value.own or value.clv or not len(listed):
        return None
    risk, own = choice.columns["churn_probability"], choice.columns
    kept = value.lifetime_at(risk) / value.lifetime(listed).clip(1e-12)
    lost = risk * own["accept_rate"] * own["clv"] * (1 - kept) * ~own["control"]
    return float(choice.summary.expected_profit - lost.sum())
