"""What can be said of a group of related inputs, and which of those facts explains a customer."""

import datetime
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
from sklearn.isotonic import isotonic_regression

from eprofits._arrays import Floats, Indices
from eprofits._money import Money
from eprofits.data._schema import Schema
from eprofits.risk._reason_words import number, rounded, usually

SLIGHT = 0.15  # an effect on the log odds that is no reason
_FAR_OUT = 1 / 3  # the most of the peers who may be further out than a value that is a reason
_CLEARLY_MORE = 1.1  # times the effect of an earlier fact, for a later one to be said in its place


@dataclass(frozen=True)
class Fact:
    """One thing that may be said of a customer."""

    shown: Sequence[pl.Expr]  # the values that its words show
    words: Callable[..., str]  # from those values
    holds: pl.Expr = field(default_factory=lambda: pl.repeat(True, pl.len()))
    # How much it is so. Only one end of this scale is ever given as a reason.
    degree: pl.Expr | None = None

    @property
    def columns(self) -> list[str]:
        values = [*self.shown, self.holds] + ([] if self.degree is None else [self.degree])
        return sorted({name for value in values for name in value.meta.root_names()})

    def say(self, rows: pl.DataFrame) -> pl.Series:
        """The words for each row, which are null where it does not hold."""
        if not set(self.columns) <= set(rows.columns):
            return pl.repeat(None, len(rows), dtype=pl.String, eager=True)
        shown = {str(place): value for place, value in enumerate(self.shown)}
        values = rows.select(holds=self.holds, **shown)
        distinct = values.filter("holds").unique()
        words = pl.Series([self.words(*row[1:]) for row in distinct.iter_rows()], dtype=pl.String)
        said = values.join(
            distinct.with_columns(words=words),
            on=values.columns,
            how="left",
            nulls_equal=True,
            maintain_order="left",
        )
        return said["words"]

    def effect(self, rows: pl.DataFrame, effect: Floats, peers: int) -> Floats:
        """The part of its topic's effect that this fact alone would lead one to expect."""
        if not set(self.columns) <= set(rows.columns):
            return np.zeros(len(rows))
        holds = rows.select(self.holds.fill_null(False)).to_series().to_numpy()
        if self.degree is not None:
            degree = rows.select(self.degree.cast(pl.Float64)).to_series().to_numpy()
            effect = _monotone_effect(degree, effect, peers)
        return np.where(holds, effect, 0.0)


def _monotone_effect(degree: Floats, effect: Floats, peers: int) -> Floats:
    """The peers' mean effect at each row's degree, if that is towards the riskier end."""
    is_known = ~np.isnan(degree[:peers])
    known = degree[:peers][is_known]
    levels, place, counts = np.unique(known, return_inverse=True, return_counts=True)
    if len(levels) < 2:  # so whoever differs from all the peers is judged by their own effect
        is_unusual = ~np.isnan(degree) & ~np.isin(degree, levels)
        return np.where(is_unusual, effect, 0.0)
    totals = np.bincount(place, effect[:peers][is_known])
    centred_ranks = counts.cumsum() - counts / 2 - len(known) / 2
    rises = bool(centred_ranks @ totals > 0)
    means = isotonic_regression(totals / counts, sample_weight=counts, increasing=rises)
    if rises:
        is_far_out = degree >= np.quantile(known, 1 - _FAR_OUT, method="lower")
    else:
        is_far_out = degree <= np.quantile(known, _FAR_OUT, method="higher")
    expected = np.zeros(len(degree))
    expected[is_far_out] = np.interp(degree[is_far_out], levels, means)
    return expected


@dataclass(frozen=True)
class Topic:
    """Related inputs, which make one reason.

    The reason has up to one fact from each clause. A clause's plainest facts come first.
    """

    inputs: list[str]
    clauses: list[list[Fact]]

    def choose_facts(self, rows: pl.DataFrame, effect: Floats, peers: int) -> tuple[Any, Floats]:
        """For the customers after the ``peers``: what to say, and the effect that this explains.

        The first is clause by customer, and has the place of a fact or else -1.
        """
        chosen = np.full((len(self.clauses), len(rows) - peers), -1, np.int16)
        explained = np.zeros(chosen.shape)
        for clause, facts in enumerate(self.clauses):
            for place, fact in enumerate(facts):
                # No fact explains more than there is, so the first that explains it all is said.
                expected = np.minimum(fact.effect(rows, effect, peers), effect)[peers:]
                is_better = expected > np.maximum(_CLEARLY_MORE * explained[clause], SLIGHT)
                chosen[clause, is_better] = place
                explained[clause, is_better] = expected[is_better]
        return chosen, np.minimum(explained.sum(axis=0), effect[peers:])

    def say(self, rows: pl.DataFrame, customers: Indices, chosen: Any) -> pl.Series:
        """``chosen`` is from ``choose_facts``, for these of the rows."""
        clauses = {}
        for clause, (places, facts) in enumerate(zip(chosen, self.clauses, strict=True)):
            texts = pl.Series([None], dtype=pl.String)
            positions = np.zeros(len(customers), np.intp)
            for place in np.unique(places[places >= 0]):
                among = np.flatnonzero(places == place)
                positions[among] = len(texts) + np.arange(len(among))
                fact = facts[place]
                texts.append(fact.say(rows[fact.columns][customers[among]]))
            clauses[str(clause)] = texts.gather(positions)
        joined = pl.concat_str(pl.all(), separator=", and ", ignore_nulls=True)
        return pl.DataFrame(clauses).select(joined).to_series()


@dataclass(frozen=True)
class Vocabulary:
    """What the words of a reason depend on, beside the customer."""

    schema: Schema
    money: Money
    day: datetime.date  # of the list
    horizon: float  # months

    def amount(self, amount: float) -> str:
        """Only a small amount keeps its cents."""
        text = self.money.exact(round(amount, 2 if abs(amount) < 10 else 0))
        return text.replace("\N{NO-BREAK SPACE}", " ")  # which a spreadsheet may garble


def usual_value(value: pl.Expr, peers: pl.DataFrame) -> float | None:
    """The peers' median, if they have such a value."""
    if not set(value.meta.root_names()) <= set(peers.columns):
        return None
    median: float | None = peers.select(value.cast(pl.Float64).quantile(0.5, "lower")).item()
    return median


def compared(
    value: pl.Expr,
    peers: pl.DataFrame,
    words: Callable[[str], str],
    write: Callable[[float], str] = number,
) -> Fact:
    """A number beside the usual one, as in "2 logins in the last 30 days (usually 9)"."""
    shown = rounded(value)
    median = usual_value(shown, peers)
    usual = None if median is None else write(median)

    def with_usual(amount: float) -> str:
        return words(write(amount)) + usually(write(amount), usual)

    return Fact([shown], with_usual, holds=shown.is_not_null(), degree=value)
