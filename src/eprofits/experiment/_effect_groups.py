"""A model's effects or choices, summed up as a few groups that a person can read."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import expit, stdtrit

from eprofits._arrays import Bools, Floats, Indices
from eprofits._records import Record
from eprofits._text import rounded
from eprofits.evaluation._bootstrap import CONFIDENCE
from eprofits.experiment._intervals import Estimate, Z, estimate_total
from eprofits.risk._risk_model import RISK

_DEPTH = 2  # questions
_SMALLEST = 0.05  # the share of the customers in a group
_TELLING = 0.1  # the share of the effects' variance that a question must explain
_MOST_CUSTOMERS = 20_000
_ROUNDING = 1e-9  # of two questions that split alike, the first is taken on every machine
_FEWEST_COMPARED = 10  # customers of a group who got the offer, and as many who got none


class EffectGroup(Record):
    rule: str
    """What these customers have in common."""
    share: float
    """[share] Their part of the customers."""
    effect: float
    """[share or money] The offer's effect on them, as the experiment measured it."""
    interval: tuple[float, float] | None
    """[share or money] It allows for the search among groups, and is null with too few
    customers."""
    stands_out: bool
    """Whether they differ from the other customers, by the same standard."""

    @property
    def sign(self) -> int:
        """0 unless the offer was shown to help or to harm here."""
        return 0 if self.interval is None else Estimate(self.effect, *self.interval).sign


class MeasuredEffects(NamedTuple):
    """What an experiment shows of one offer, for each customer who could have got it."""

    scores: Floats  # unbiased estimates of the effect
    customer: Indices
    got_offer: Bools
    is_control: Bools

    def mean(self, rows: Bools) -> Estimate:
        return estimate_total(self.scores[rows], self.customer[rows]).times(1 / rows.sum())

    def smaller_arm(self, rows: Bools) -> int:
        return int(min(self.got_offer[rows].sum(), self.is_control[rows].sum()))


class _Condition(NamedTuple):
    column: str
    relation: str  # "is", "is not", "is over" or "is at most"
    operand: str
    or_empty: bool = False

    def __str__(self) -> str:
        ending = " or empty" if self.or_empty else ""
        return f"{self.column} {self.relation} {self.operand}{ending}"


class _Question(NamedTuple):
    yes: _Condition
    no: _Condition
    answers: pl.Expr


class _Leaf(NamedTuple):
    conditions: list[_Condition]
    rows: Bools
    searched: int  # the groups that as many questions could have made

    @property
    def rule(self) -> str:
        """Two conditions on one column are said as one."""
        first = self.conditions[0]
        last = self.conditions[-1]
        if first.column != last.column:
            return f"{first} and {last}"
        if first.relation == last.relation == "is not" and first != last:
            return f"{first.column} is neither {first.operand} nor {last.operand}"
        operands = {condition.relation: condition.operand for condition in self.conditions}
        if operands.keys() == {"is over", "is at most"}:
            return (
                f"{first.column} is over {operands['is over']} and at most {operands['is at most']}"
            )
        return str(last)  # a tighter limit, or one level, says all that the first did


def find_effect_groups(
    frame: pl.DataFrame, predicted: Floats, measured: MeasuredEffects, offers: int
) -> list[EffectGroup]:
    """The groups that a model's ``predicted`` effects suggest, from the best response down.

    The model saw the outcomes, so it may have picked any group of any of the ``offers``. The
    intervals therefore hold for all of those at once (Bonferroni).
    """
    groups = []
    for leaf in _leaves(frame, predicted):
        inside = measured.mean(leaf.rows)
        compared = min(measured.smaller_arm(leaf.rows), measured.smaller_arm(~leaf.rows))
        interval = None
        stands_out = False
        if compared >= _FEWEST_COMPARED:
            risk = (1 - CONFIDENCE) / (offers * _DEPTH * leaf.searched)
            widening = -float(stdtrit(compared - 1, risk / 2)) / Z
            interval = inside.widen(widening).interval
            stands_out = inside.minus(measured.mean(~leaf.rows)).widen(widening).sign != 0
        group = EffectGroup(
            rule=leaf.rule,
            share=float(leaf.rows.mean()),
            effect=inside.estimate,
            interval=interval,
            stands_out=stands_out,
        )
        groups.append(group)
    return sorted(groups, key=lambda group: -group.effect)


def describe_chosen(frame: pl.DataFrame, chosen: Bools) -> str | None:
    """A rule that most of the chosen customers meet, and that mostly picks chosen ones."""
    leaves = _leaves(frame, chosen.astype(np.float64))
    rules = []
    covered = 0
    for leaf in sorted(leaves, key=lambda leaf: -chosen[leaf.rows].sum()):
        if chosen[leaf.rows].mean() > max(0.5, chosen.mean()):
            rules.append(leaf.rule)
            covered += chosen[leaf.rows].sum()
        if covered > chosen.sum() / 2:
            return ", or where ".join(rules)
    return None


def _leaves(frame: pl.DataFrame, target: Floats) -> list[_Leaf]:
    """Those of a shallow regression tree. There are none if no question tells anything."""
    step = 1 + len(frame) // _MOST_CUSTOMERS
    sample = frame[::step]
    questions = [question for column in sample for question in _questions(column)]
    if not questions:
        return []
    answers = _answer(sample, questions)
    leaves = [_Leaf([], np.ones(len(frame), np.bool_), searched=1)]
    for depth in range(1, _DEPTH + 1):
        searched = math.comb(2 * len(questions), depth)
        deeper = []
        for leaf in leaves:
            best = _best_question(leaf.rows[::step], answers, target[::step])
            if best is None:
                deeper.append(leaf)
                continue
            question = questions[best]
            (is_yes,) = _answer(frame, [question])
            for condition, rows in ((question.yes, is_yes), (question.no, ~is_yes)):
                deeper.append(_Leaf([*leaf.conditions, condition], leaf.rows & rows, searched))
        leaves = deeper
    return [leaf for leaf in leaves if leaf.conditions]


def _answer(frame: pl.DataFrame, questions: list[_Question]) -> list[Bools]:
    columns = [question.answers.alias(str(place)) for place, question in enumerate(questions)]
    return [column.to_numpy() for column in frame.select(columns)]


def _questions(column: pl.Series) -> Iterator[_Question]:
    """Whether it is one of its commonest levels, or is over one of its deciles."""
    filled = column.drop_nulls()
    values = pl.selectors.by_name(column.name).as_expr()
    if not column.dtype.is_numeric():
        counts = filled.alias("level").value_counts().sort("count", "level", descending=True)
        for level in counts["level"][:10]:
            yield _Question(
                yes=_Condition(column.name, "is", str(level)),
                no=_Condition(column.name, "is not", str(level)),
                answers=values.eq_missing(pl.lit(level)),
            )
        return
    name = "churn risk" if column.name == RISK else column.name
    deciles = [filled.quantile(tenth / 10) or 0 for tenth in range(1, 10)]
    for limit in sorted({float(rounded(decile).replace(",", "")) for decile in deciles}):
        shown = (
            f"{rounded(100 * expit(limit), digits=2)}%" if column.name == RISK else rounded(limit)
        )
        yield _Question(
            yes=_Condition(name, "is over", shown),
            no=_Condition(name, "is at most", shown, or_empty=column.has_nulls()),
            answers=(values > limit).fill_null(False),
        )


def _best_question(rows: Bools, answers: list[Bools], target: Floats) -> int | None:
    """The place of the one that explains most of the target's variance, if any explains enough."""
    centred = (target - target[rows].mean()) * rows
    size = rows.sum()
    best = None
    most_explained = _TELLING * target.var() * len(target) + 1e-12
    for place, is_yes in enumerate(answers):
        yes_count = (rows & is_yes).sum()
        no_count = size - yes_count
        if min(yes_count, no_count) < _SMALLEST * len(target):
            continue
        explained = (centred @ is_yes) ** 2 * size / (yes_count * no_count)
        if explained > most_explained * (1 + _ROUNDING):
            best = place
            most_explained = explained
    return best
