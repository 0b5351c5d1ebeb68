"""What the iterative searches share: counting their steps, and knowing when to stop."""

import time
import warnings
from collections.abc import Callable, Iterator
from copy import copy
from typing import Any, TypeAlias

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from eprofits._validation import number, whole_number
from eprofits.models._base import track_steps

Schedule: TypeAlias = Callable[[int], float]  # from the number of a step to a setting's value


def warn_not_converged(what: str, limit: int, setting: str = "`max_iter=`") -> None:
    """Warn in scikit-learn's own category, which its users filter by."""
    message = (
        f"{what} was still improving after {limit:,} steps, when it had to stop, so the model may "
        f"earn less than it could. Raise {setting}."
    )
    warnings.warn(message, ConvergenceWarning, stacklevel=2)


def generations(model: Any, max_time: float | None = None) -> Iterator[int]:
    """Count a model's generations in ``n_iter_``, and warn if nothing stops them early."""
    max_iter = whole_number("max_iter", model.max_iter, 1)
    deadline = np.inf if max_time is None else time.monotonic() + number("max_time", max_time, 0)
    for step in track_steps(max_iter, "Generations", model.verbose):
        model.n_iter_ = step + 1
        yield step
        if time.monotonic() >= deadline:
            return
    warn_not_converged(type(model).__name__, max_iter)


class EarlyStopping:
    """The best candidate so far, and whether the search has stalled."""

    def __init__(self, patience: int, tolerance: float) -> None:
        self._patience = whole_number("patience", patience, 1)
        self._tolerance = number("tolerance", tolerance, 0)
        self._lowest_loss = np.inf
        self._loss_at_last_improvement = np.inf
        self._steps_waited = 0
        self.best: Any = None

    def observe(self, candidate: Any, loss: float) -> None:
        if loss < self._lowest_loss:
            self.best = copy(candidate)
            self._lowest_loss = loss
        self._steps_waited += 1
        if loss < self._loss_at_last_improvement - self._tolerance:
            self._loss_at_last_improvement = loss
            self._steps_waited = 0

    @property
    def stalled(self) -> bool:
        return self._steps_waited >= self._patience
