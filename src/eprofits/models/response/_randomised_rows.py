"""Reading a randomised campaign: its outcomes, its arms and their chances."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from eprofits._arrays import Floats, Indices
from eprofits._text import counted, listing
from eprofits._validation import as_vector
from eprofits.diagnostics import InputError, unknown

FOLDS = 5


@dataclass(frozen=True)
class RandomisedRows:
    """The rows of a randomised campaign, as the arrays that a response model learns from."""

    matrix: Floats
    text_columns: list[int]  # the matrix's columns that number text
    y: Floats
    binary: bool  # whether y is 0 or 1, and not an amount
    arm: Indices  # 0 is the control
    propensity: Floats  # (rows, arms)
    customer: Indices  # numbered in a random order

    @property
    def fold(self) -> Indices:
        return self.customer % FOLDS

    def standard_error(self, terms: Floats) -> float:
        """The standard error of a sum over rows, where one customer's rows go together."""
        return float(np.linalg.norm(np.bincount(self.customer, terms)))


def read_arms(arm: Any, control: Any, length: int) -> tuple[Any, Indices]:
    """Return the offers' labels, and each row's arm as a number, with 0 for the control."""
    if arm is None:
        raise InputError(
            "`arm=` is missing.",
            code="missing-argument",
            hint="Pass the group that each customer was assigned to: the control group, or one of "
            "the offers.",
        )
    labels = as_vector("`arm=`", arm, length)
    try:
        names, places = np.unique(labels, return_inverse=True)
        # NaN is not equal to itself.
        complete = all(name is not None and name == name for name in names.tolist())
    except TypeError:
        complete = False
    if not complete:
        raise InputError(
            "`arm=` has missing values, or mixes text with numbers.",
            code="unreadable-arms",
            hint="Give every row a label of one kind, including the control group's rows.",
        )
    known = names.tolist()
    if len(known) < 2:
        raise InputError(
            f"`arm=` holds only {listing(known)}, so there is nothing to compare.",
            code="one-arm",
            hint="Pass the rows of a control group and of at least one offer.",
        )
    if control is not None and control not in known:
        raise unknown("control arm", control, known)
    control_place = 0 if control is None else known.index(control)
    # The control moves to the front, and the offers before it move up by one.
    numbers = np.where(places < control_place, places + 1, places)
    numbers[places == control_place] = 0
    return np.delete(names, control_place), numbers


def read_propensity(propensity: Any, arm: Indices) -> Floats:
    """Return each row's chance of each arm."""
    shares = np.bincount(arm) / len(arm)
    if propensity is None:
        return np.tile(shares, (len(arm), 1))
    try:
        chances = np.asarray(propensity, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"`propensity=` must hold only numbers: {error}.", code="not-numbers"
        ) from error
    if chances.shape != (len(arm), len(shares)):
        raise InputError(
            f"`propensity=` has the shape {chances.shape}, but needs {(len(arm), len(shares))}: a "
            "row for each customer and a column for each arm.",
            code="wrong-shape",
            hint="Give the probability of being assigned to the control group first, and then to "
            "each offer in sorted order.",
        )
    valid = (chances >= 0).all(axis=1) & (np.abs(chances.sum(axis=1) - 1) < 0.02)
    if count := np.count_nonzero(~valid):
        raise InputError(
            "`propensity=` is missing, negative or does not add up to 1 in "
            f"{counted(count, 'row')}.",
            code="invalid-propensity",
            hint="Each row must hold that customer's probability of being assigned to every arm, "
            "including the control group.",
        )
    if count := np.count_nonzero(chances[np.arange(len(arm)), arm] == 0):
        raise InputError(
            "`propensity=` gives no chance to the arm that the customer was in fact assigned to, "
            f"in {counted(count, 'row')}.",
            code="zero-propensity",
            hint="Check the order of its columns: the control group comes first, and then the "
            "offers in sorted order.",
        )
    return np.asarray(chances / chances.sum(axis=1, keepdims=True))
