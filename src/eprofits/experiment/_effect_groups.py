"""A model's effects, summed up as a few groups that a person can read."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from scipy.special import expit

from eprofits._arrays import Bools, Floats
from eprofits._records import Record
from eprofits.response._uplift import RISK

_SMALLEST, _TELLING = 0.05, 0.1  # shares of the customers, and of the effects' variance


class EffectGroup(Record):
    rule: str
    share: float
    effect: float  # as the model estimates it


def groups(frame: pl.DataFrame, effect: Floats) -> list[EffectGroup]:
    """The leaves of a regression tree two questions deep, from the best response down."""
    step = 1 + len(frame) // 20_000
    questions, effect = [q for values in frame[::step] for q in _questions(values)], effect[::step]
    leaves: list[tuple[list[str], Bools]] = [([], np.ones(len(effect), np.bool_))]
    for _ in range(2):
        leaves = [each for leaf in leaves for each in _split(*leaf, questions, effect)]
    found = [
        EffectGroup(" and ".join(said), float(rows.mean()), float(effect[rows].mean()))
        for said, rows in leaves
        if said
    ]
    return sorted(found, key=lambda each: -each.effect)


def _questions(values: pl.Series) -> Iterator[tuple[str, str, Bools]]:
    name, filled = values.name, values.drop_nulls()
    if not values.dtype.is_numeric():
        for level in (
            filled.alias("").value_counts(name="n").sort("n", "", descending=True)[""][:10]
        ):
            yield (
                f"{name} is {level}",
                f"{name} is not {level}",
                values.eq_missing(level).to_numpy(),
            )
        return
    empty = " or empty" * values.has_nulls()
    for limit in {float(f"{filled.quantile(n / 10) or 0:.3g}") for n in range(1, 10)}:
        what, shown = (
            ("churn risk", f"{expit(limit):.0%}") if name == RISK else (name, f"{limit:g}")
        )
        over = (values > limit).fill_null(False).to_numpy()
        yield f"{what} is over {shown}", f"{what} is at most {shown}{empty}", over


def _and(said: list[str], more: str) -> list[str]:
    """A tighter limit on a column, or one level of it, says all that the earlier answer did."""
    name, _, answer = more.partition(" is ")
    kind = next((each for each in ("over ", "at most ", "not ") if answer.startswith(each)), "")
    return [*(e for e in said if kind == "not " or not e.startswith(f"{name} is {kind}")), more]


def _split(
    said: list[str], rows: Bools, questions: list[tuple[str, str, Bools]], effect: Floats
) -> list[tuple[list[str], Bools]]:
    best, most = [(said, rows)], _TELLING * effect.var() * len(effect) + 1e-12
    centred, size = (effect - effect[rows].mean()) * rows, rows.sum()
    for yes, no, answer in questions:
        part = (rows & answer).sum()
        if min(part, size - part) >= _SMALLEST * len(effect):
            explained = (centred @ answer) ** 2 * size / (part * (size - part))
            if explained > most:
                best, most = (
                    [(_and(said, yes), rows & answer), (_and(said, no), rows & ~answer)],
                    explained,
                )
    return best
