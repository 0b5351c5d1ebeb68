"""A model's effects, summed up as a few groups that a person can read."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import expit

from eprofits._arrays import Bools, Floats
from eprofits._records import Record
from eprofits.risk._risk_model import RISK

_DEPTH = 2  # questions
_SMALLEST = 0.05  # the share of the customers in a group
_TELLING = 0.1  # the share of the effects' variance that a question must explain
_MOST_CUSTOMERS = 20_000
_ROUNDING = 1e-9  # of two questions that split alike, the first is taken on every machine


class EffectGroup(Record):
    rule: str
    share: float
    effect: float  # as the model estimates it


class _Condition(NamedTuple):
    column: str
    relation: str  # "is", "is not", "is over" or "is at most"
    operand: str

    def __str__(self) -> str:
        return f"{self.column} {self.relation} {self.operand}"

    def supersedes(self, earlier: "_Condition") -> bool:
        """A tighter limit on a column, or one level of it, says all that the earlier one did."""
        if self.column != earlier.column or self.relation == "is not":
            return False
        return self.relation in ("is", earlier.relation)


class _Question(NamedTuple):
    yes: _Condition
    no: _Condition
    answers: Bools


class _Leaf(NamedTuple):
    conditions: list[_Condition]
    rows: Bools

    def narrow(self, condition: _Condition, rows: Bools) -> "_Leaf":
        kept = [earlier for earlier in self.conditions if not condition.supersedes(earlier)]
        return _Leaf([*kept, condition], self.rows & rows)


def find_effect_groups(frame: pl.DataFrame, effect: Floats) -> list[EffectGroup]:
    """The leaves of a shallow regression tree, from the best response down."""
    step = 1 + len(frame) // _MOST_CUSTOMERS
    effect = effect[::step]
    questions = [question for column in frame[::step] for question in _questions(column)]
    leaves = [_Leaf([], np.ones(len(effect), np.bool_))]
    for _ in range(_DEPTH):
        leaves = [part for leaf in leaves for part in _split(leaf, questions, effect)]
    groups = [
        EffectGroup(
            rule=" and ".join(map(str, leaf.conditions)),
            share=float(leaf.rows.mean()),
            effect=float(effect[leaf.rows].mean()),
        )
        for leaf in leaves
        if leaf.conditions
    ]
    return sorted(groups, key=lambda group: -group.effect)


def _questions(column: pl.Series) -> Iterator[_Question]:
    """Whether it is one of its commonest levels, or is over one of its deciles."""
    filled = column.drop_nulls()
    if not column.dtype.is_numeric():
        counts = filled.alias("level").value_counts().sort("count", "level", descending=True)
        for level in counts["level"][:10]:
            yield _Question(
                yes=_Condition(column.name, "is", str(level)),
                no=_Condition(column.name, "is not", str(level)),
                answers=column.eq_missing(level).to_numpy(),
            )
        return
    name = "churn risk" if column.name == RISK else column.name
    or_empty = " or empty" if column.has_nulls() else ""
    deciles = [filled.quantile(tenth / 10) or 0 for tenth in range(1, 10)]
    for limit in sorted({float(f"{decile:.3g}") for decile in deciles}):
        shown = f"{expit(limit):.0%}" if column.name == RISK else f"{limit:g}"
        yield _Question(
            yes=_Condition(name, "is over", shown),
            no=_Condition(name, "is at most", shown + or_empty),
            answers=(column > limit).fill_null(False).to_numpy(),
        )


def _split(leaf: _Leaf, questions: list[_Question], effect: Floats) -> list[_Leaf]:
    """By the question that explains most of the effects' variance, if any explains enough."""
    centred = (effect - effect[leaf.rows].mean()) * leaf.rows
    size = leaf.rows.sum()
    best = None
    most_explained = _TELLING * effect.var() * len(effect) + 1e-12
    for question in questions:
        yes_count = (leaf.rows & question.answers).sum()
        no_count = size - yes_count
        if min(yes_count, no_count) < _SMALLEST * len(effect):
            continue
        explained = (centred @ question.answers) ** 2 * size / (yes_count * no_count)
        if explained > most_explained * (1 + _ROUNDING):
            best = question
            most_explained = explained
    if best is None:
        return [leaf]
    return [leaf.narrow(best.yes, best.answers), leaf.narrow(best.no, ~best.answers)]
