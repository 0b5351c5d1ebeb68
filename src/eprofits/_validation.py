"""Validation at the public boundary. Private functions trust what leaves this module."""

import math
import numbers
import sys
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eprofits._arrays import Bools, Floats, Values, blocks
from eprofits._text import counted, listing
from eprofits.diagnostics import Hints, InputError, unknown

LARGEST = 1e20
_PLAIN = (float, int)
_SINGLE = (float, int, np.generic, str, type(None))


def one_of(name: str, value: object, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise unknown(f"`{name}=`", value, choices)
    return value


def number(name: str, value: Any, lower: float = -math.inf, upper: float = math.inf) -> float:
    """Return one finite number within inclusive bounds."""
    if type(value) in _PLAIN and lower <= value <= upper and -1e300 < value < 1e300:
        return float(value)
    is_real = isinstance(value, numbers.Real)
    if not is_real or not abs(value) <= sys.float_info.max:
        raise InputError(
            f"`{name}=` must be one finite number, not {value!r}.", code="not-a-number"
        )
    if not lower <= float(value) <= upper:
        looks_like_percentage = upper == 1 and float(value) > 1
        raise InputError(
            f"`{name}=` must be {span(lower, upper)}, not {value:g}.",
            code="out-of-range",
            hint="Write a share as a fraction: 30% is 0.3." if looks_like_percentage else (),
        )
    return float(value)


def whole_number(name: str, value: Any, lower: float, upper: float = math.inf) -> int:
    if not isinstance(value, numbers.Integral) or not lower <= int(value) <= upper:
        raise InputError(
            f"`{name}=` must be a whole number, {span(lower, upper)}, not {value!r}.",
            code="out-of-range",
        )
    return int(value)


def span(lower: float, upper: float) -> str:
    """Write inclusive bounds for a message."""
    if upper == math.inf:
        return f"at least {lower:.10g}"
    if lower == -math.inf:
        return f"at most {upper:.10g}"
    return f"between {lower:.10g} and {upper:.10g}"


def finite(values: Any) -> bool:
    if isinstance(values, float):
        return math.isfinite(values)
    return bool(np.count_nonzero(np.isfinite(values)) == values.size)


def extremes(values: Floats) -> tuple[float, float]:
    """The least and the greatest, or NaN. On short arrays argmin is quicker than min."""
    return values.item(values.argmin()), values.item(values.argmax())


def same_rows(arrays: Mapping[str, Any]) -> None:
    """Refuse pandas objects whose indexes disagree: pairing them by position would mix rows."""
    first_name = None
    first_index = None
    for name, values in arrays.items():
        if not hasattr(values, "iloc"):
            continue
        index = values.index
        if first_index is None:
            first_name = name
            first_index = index
        elif len(index) == len(first_index) and not index.equals(first_index):
            raise InputError(
                f"The pandas indexes of {first_name} and {name} disagree, so their rows may not "
                "match.",
                code="misaligned-index",
                hint="Reindex one by the other, or pass .to_numpy() to pair them by position.",
            )


def as_vector(name: str, values: Any, length: int | None) -> NDArray[Any]:
    """Return a flat array that is not empty, and has this length if one is given."""
    if type(values) is not np.ndarray and np.ma.is_masked(values):
        raise InputError(
            f"{name} has masked values, which stand for missing ones.",
            code="missing-values",
            hint="Drop or fill those rows.",
        )
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise InputError(
            f"{name} must hold one value for each row, but its rows have different lengths.",
            code="wrong-shape",
            hint="Pass a flat list or array.",
        ) from error
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        hint = ""
        if array.ndim == 2 and array.shape[1] == 2:
            hint = "For predict_proba, pass the positive class's column: [:, 1]."
        raise InputError(
            f"{name} must hold one value for each row, not shape {array.shape}.",
            code="wrong-shape",
            hint=hint,
        )
    if not len(array):
        raise InputError(f"{name} is empty.", code="no-rows", hint="Pass at least one row.")
    if length is not None and len(array) != length:
        raise InputError(
            f"{name} has length {len(array):,}, but there are {counted(length, 'row')}.",
            code="wrong-length",
            hint="Pass one value for each row.",
        )
    return array


def _plainly_within(floats: Floats, lower: float, upper: float) -> bool:
    """Check the most common bounds in one pass. False only means that a full check is needed."""
    if lower == 0:
        # As unsigned integers, NaN and every negative float come after infinity.
        most = floats.item(floats.view(np.uint64).argmax())
        return math.copysign(1, most) > 0 and most <= upper and most < math.inf
    return lower == -math.inf and upper == math.inf and finite(floats)


def as_numbers(
    name: str,
    values: Any,
    length: int | None = None,
    lower: float = -math.inf,
    upper: float = math.inf,
    remedy: Hints = "Correct or drop those rows.",
) -> Floats:
    """Return a vector of finite floats within inclusive bounds.

    ``remedy`` is the hint that is given for a value out of bounds.
    """
    array = as_vector(name, values, length)
    try:
        if array.dtype.kind in "cmM":  # complex numbers, durations and dates
            raise TypeError(f"it has type {array.dtype}")
        floats = np.ascontiguousarray(array, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{name} must hold numbers, with none missing ({error}).",
            code="not-numbers",
            hint="Convert the values to numbers, or drop those rows.",
        ) from error
    if _plainly_within(floats, lower, upper):
        return floats
    least, most = extremes(floats)
    if not (math.isfinite(least) and math.isfinite(most)):
        bad_rows = np.flatnonzero(~np.isfinite(floats))
        raise InputError(
            f"{name} is NaN or infinite in {counted(len(bad_rows), 'row')}, first at position "
            f"{bad_rows[0]}.",
            code="not-finite",
            hint="Drop or fill those rows.",
        )
    if least < lower or most > upper:
        bad_rows = np.flatnonzero((floats < lower) | (floats > upper))
        fault = "negative" if lower == 0 and upper == math.inf else "outside that range"
        raise InputError(
            f"{name} must be {span(lower, upper)}, but is {fault} in "
            f"{counted(len(bad_rows), 'row')}, such as {floats[bad_rows[0]]:g}.",
            code="out-of-range",
            hint=remedy,
        )
    return floats


def as_amounts(name: str, values: Any, lower: float = -math.inf, upper: float = math.inf) -> Floats:
    """Numbers from a user's table, small enough for their sums and squares to be finite."""
    floats = as_numbers(name, values, lower=lower, upper=upper)
    least, most = extremes(floats)
    within_magnitude(name, max(abs(least), abs(most)))
    return floats


def within_magnitude(name: str, size: float) -> None:
    if size > LARGEST:
        raise InputError(
            f"{name} holds a number of size {size:g}, and the limit is {LARGEST:g}, beyond which "
            "totals cannot be computed.",
            code="number-too-large",
            hint="Correct it, or empty the cell if it stands for a missing value.",
        )


def as_probabilities(name: str, values: Any, length: int | None = None) -> Floats:
    remedy = (
        "Probabilities in [0, 1] are needed, so divide percentages by 100. If these are a "
        "model's raw scores, calibrate them first."
    )
    return as_numbers(name, values, length, lower=0, upper=1, remedy=remedy)


def as_values(
    name: str, values: Any, length: int, lower: float = -math.inf, upper: float = math.inf
) -> Values:
    """Return a parameter that is one number for all rows, or one for each."""
    if isinstance(values, _SINGLE):
        return number(name, values, lower, upper)
    size = values.size if isinstance(values, np.ndarray) else np.size(values)
    if size == 1:
        return float(as_numbers(name, np.ravel(values), 1, lower, upper)[0])
    return as_numbers(name, values, length, lower, upper)


def as_weights(values: Any, length: int) -> Floats | None:
    if values is None:
        return None
    weights = as_numbers("sample_weight", values, length, lower=0)
    if not weights.any():
        raise InputError(
            "sample_weight is zero in every row.",
            code="zero-weights",
            hint="Give some row a weight.",
        )
    return weights


def as_labels(
    values: Any, pos_label: object = None, length: int | None = None, name: str = "y_true"
) -> Bools:
    """Return True for the event. Labels other than 0/1 and booleans need ``pos_label``."""
    array = as_vector(name, values, length)
    if pos_label is None and array.dtype.kind == "b":
        return array
    if pos_label is None and array.dtype.kind in "iuf":
        events = _ones_among_zeros(array)
        if events is not None:
            return events
    classes = list(dict.fromkeys(array.tolist()))
    # NaN is the one value unequal to itself, and pandas' NA does not even answer.
    if any(label is None or (label == label) is not True for label in classes):
        raise InputError(
            f"{name} has missing values (NaN).",
            code="missing-labels",
            hint="Drop the rows that have no label.",
        )
    if len(classes) > 2:
        raise InputError(
            f"{name} must have two classes, but holds {listing(classes)}.",
            code="too-many-classes",
            hint="Recode it to say only whether each customer churned.",
        )
    if pos_label is None and not set(classes) <= {0, 1}:
        raise InputError(
            f"{name} holds {listing(classes)}, so it is not clear which label marks a churner.",
            code="ambiguous-label",
            hint="Use 0/1 or booleans, or name the positive class with `pos_label=`.",
        )
    if pos_label is not None and pos_label not in classes and len(classes) == 2:
        raise unknown("`pos_label=`", pos_label, classes)
    positive = 1 if pos_label is None else pos_label
    return np.asarray(array == positive, dtype=np.bool_)


def _ones_among_zeros(labels: NDArray[Any]) -> Bools | None:
    """Mark the labels that are 1. Return None if any is neither 0 nor 1."""
    ones = np.empty(len(labels), dtype=np.bool_)
    for rows in blocks(len(labels)):
        np.equal(labels[rows], 1, out=ones[rows])
        if np.count_nonzero(ones[rows]) != np.count_nonzero(labels[rows]):
            return None
    return ones


def both_classes(y: Bools, name: str = "y_true") -> None:
    if y.all() or not y.any():
        which = "every" if y[0] else "no"
        raise InputError(
            f"{name} has one class only: {which} row is positive (a churner).",
            code="one-class",
            hint="Pass rows of both classes.",
        )
