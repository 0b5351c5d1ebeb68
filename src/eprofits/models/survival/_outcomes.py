"""Reading who left, and when."""

from typing import Any

import numpy as np
from sklearn.utils import assert_all_finite
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from eprofits._arrays import Bools
from eprofits._text import listing
from eprofits._validation import _vector
from eprofits.diagnostics import InputError


def split_outcome(y: Any, duration: Any) -> tuple[Any, Any]:
    """Take the durations out of a y that holds them, as other survival libraries' do."""
    fields = y.dtype.names if isinstance(y, np.ndarray) else None
    if {"event", "duration"} <= set(fields or getattr(y, "columns", ())):
        fields = "event", "duration"
    if not fields or len(fields) != 2:
        return y, duration
    if duration is not None:
        raise InputError("y already holds the durations. Leave out `duration=`.")
    return y[fields[0]], y[fields[1]]


def read_labels(y: Any, length: int, timed: bool) -> tuple[Any, Bools]:
    """Return the two classes, and who is in the later one."""
    labels = _vector("y", column_or_1d(y, warn=True), length)
    if labels.dtype == object and None in labels.tolist():
        raise InputError("y has missing values. Drop the rows that have no label.")
    assert_all_finite(labels, input_name="y")
    check_classification_targets(labels)
    classes = np.unique(labels)
    if timed and classes.tolist() == [1]:  # everyone was followed until they left
        classes = np.array([0, 1], labels.dtype)
    if len(classes) > 2:
        raise InputError(
            f"Only binary classification is supported. y holds {listing(classes.tolist())}, so "
            "recode it to say only whether each customer left."
        )
    if len(classes) < 2:
        raise InputError("y has one class only. Pass customers who left and some who stayed.")
    return classes, labels == classes[1]
