"""Each active customer's chance of leaving, and the inputs that raise it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import narwhals as nw
import numpy as np
import polars as pl
from scipy.special import ndtri

from eprofits._inputs import Floats, InputError, Rows, counted, fold
from eprofits.campaign._choice import Choice
from eprofits.campaign._drift import moved
from eprofits.campaign._spelling import Active
from eprofits.metrics._payoffs import Payoffs
from eprofits.models._wrapping import take
from eprofits.study.judging._bootstrap import CONFIDENCE
from eprofits.study.storage._saved_run import Run
from eprofits.study.training._winner import Winner, library_of, own_columns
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
    def of(cls, run: Run, model: Winner, active: Active, source: Any) -> Self:
        if model.library not in (None, library_of(source)):
            raise InputError(
                f"The winning pipeline was trained on a {model.library} frame's own column types, "
                f"so pass the customers to plan() as a {model.library} frame."
            )
        inputs = active.frame[model.features.names]
        payoffs = run.economics._pricing.payoffs(active.frame)
        own = own_columns(source, active.positions, inputs) if model.library else None
        return cls(model, _as_trained(inputs, model), own, [payoffs.churner, payoffs.stayer])

    def probability(self) -> Floats:
        own = self.inputs if self.own is None else self.own
        return self.model.probability(self.inputs, own, self.gains)

    def take(self, rows: Rows) -> Self:
        own = None if self.own is None else take(self.own, rows)
        return replace(self, inputs=self.inputs[rows], own=own, gains=[g[rows] for g in self.gains])

    def reasons(self, rows: Rows, learnt: pl.DataFrame) -> dict[str, pl.Series]:
        """Name the inputs whose swap for other customers' values lowers the probability most."""
        names, listed = self.inputs.columns, self.inputs[rows]
        rises, texts = np.zeros((len(names), len(rows)), np.float32), []
        some = np.unique(np.linspace(0, len(rows) - 1, min(len(rows), EXPLAINED)).astype(np.intp))
        sample = self.take(rows[some])
        risk = sample.probability() if len(rows) else np.empty(0)
        # The user's own types are not stored, so then the others are those in this file.
        others = self if self.own is not None else replace(self, inputs=learnt[names])
        for index, name in enumerate(names if len(rows) else ()):
            order = others.inputs[name].arg_sort().to_numpy()
            picks = order[(_OTHERS * len(order)).astype(int)]
            ranks = others.inputs[name][picks].rank("dense").fill_null(0).to_numpy()
            _, first, counts = np.unique(ranks, return_index=True, return_counts=True)
            swapped = sample.take(np.tile(np.arange(len(some)), len(first)))
            swapped = swapped._with(name, others, np.repeat(picks[first], len(some)))
            rise = risk - counts @ swapped.probability().reshape(len(first), -1) / counts.sum()
            rises[index] = _spread(listed[name], some, rise)
            texts.append(_in_words(listed[name], self.inputs[name]))
        found = {}
        for place in range(1, REASONS + 1):
            top = rises.argmax(axis=0)
            reason = pl.repeat(None, len(rows), dtype=pl.String, eager=True)
            for index, text in enumerate(texts):
                reason = text.zip_with(pl.Series((top == index) & (rises[index] > _SLIGHT)), reason)
            rises[top, np.arange(len(rows))], found[f"reason_{place}"] = 0, reason
        return found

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


def curve_churners(value: Valuation, frame: pl.DataFrame, months: float) -> float | None:
    """How many of these customers the retention curve expects to leave within so many months."""
    if value.learnt is None:
        return None
    return float((1 - value.fitted.curve.retention(value.months(frame), months, frame)).sum())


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
        if past := int((value.months(active.frame) + months > end).sum()):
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
    if not clv.any() or (past := value.past_the_end(listed)) is None:
        return
    if (share := np.average(past, weights=clv)) > _MATERIAL:
        yield (
            f"{share:.0%} of the listed customers' value would come in after a tenure of "
            f"{value.fitted.observed.tenures_[-1]:.3g} months, the longest in the data. The "
            "retention curve expects no churn after that, so the profit is probably too high. Set "
            "`retention=` to weibull, a curve that lets long-standing customers leave too, or "
            "count fewer months of value with `lifetime_months=`."
        )


def share_beyond(months: int, pricing: Pricing, listed: pl.DataFrame) -> float:
    """The share of these customers' value that lies more than so many months ahead."""
    if months + 1 >= (pricing.valuation.term or 0) or not (
        whole := pricing.payoffs(listed).clv.sum()
    ):
        return 0.0
    return float(1 - pricing.at(lifetime_months=months + 1).payoffs(listed).clv.sum() / whole)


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
