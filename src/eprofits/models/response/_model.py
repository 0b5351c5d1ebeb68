"""The response model as a scikit-learn estimator."""

from dataclasses import asdict
from typing import Any, Self

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import threadpool_limits

from eprofits._inputs import Floats, as_numbers, same_rows
from eprofits.models._table import TableEstimator, number_customers
from eprofits.models.response._baseline import Baseline
from eprofits.models.response._effects import Effects
from eprofits.models.response._experiment import Experiment, read_arms, read_chances
from eprofits.models.response._linear import Terms


class ResponseModel(TableEstimator):
    """What each offer changes for each customer, learnt from a randomised campaign.

    It starts from the outcome expected without an offer, times one measured rate for each offer.
    Effects vary beyond that only as far as held-out customers support it, and are exactly 0 if the
    campaign shows nothing. X may hold missing values, and a frame also text.

    After ``fit``, ``offers_`` holds the sorted labels of the arms other than the control.
    ``variation_`` is the weight given to varying effects, which is 0 without evidence for them.

    Parameters
    ----------
    control
        The label of the arm that was left alone. By default, it is the first in sorted order.
    random_state
        Seeds the choice of held-out customers.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> idle, called = rng.integers(2, size=(2, 8000))
    >>> left = rng.random(8000) < np.where(idle, 0.4 - 0.2 * called, 0.1 + 0.1 * called)
    >>> model = ResponseModel(random_state=0).fit(idle[:, None], left, arm=called)
    >>> model.predict([[0], [1]]).round(1)
    array([[ 0.1],
           [-0.2]])
    """

    def __init__(self, *, control: Any = None, random_state: Any = None) -> None:
        self.control = control
        self.random_state = random_state

    def fit(
        self, X: Any, y: Any, arm: Any = None, propensity: Any = None, groups: Any = None
    ) -> Self:
        """Learn from a campaign whose arms were assigned at random.

        Parameters
        ----------
        X
            An array or a data frame of what was known before the offers were made.
        y
            The outcome: 0 or 1, such as churn or a purchase, or an amount, such as spend.
        arm
            The label of the arm to which each row was assigned.
        propensity
            Each row's known chance of the control, and then of each offer in sorted order. It may
            be 0 for an offer that the row could not get. By default, it is the arms' shares.
        groups
            Each row's customer. Pass it if customers have several rows, or the model will overfit.
        """
        same_rows({"X": X, "y": y, "arm": arm, "propensity": propensity, "groups": groups})
        matrix = self._matrix(X, reset=True)
        y = as_numbers("y", y, len(matrix))
        self.offers_, arm = read_arms(arm, self.control, len(y))
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31 - 1))
        binary = bool(np.isin(y, (0, 1)).all())
        # Amounts are learnt in standard deviations, so that the currency does not matter.
        self._unit = 1.0 if binary else float(y.std()) or 1.0
        self._range = [0.0, 1.0] if binary else [float(y.min()), float(y.max())]
        chances, customer = read_chances(propensity, arm), number_customers(groups, len(y), rng)
        data = Experiment(matrix, self._text(), y / self._unit, binary, arm, chances, customer)
        with threadpool_limits(1):
            self._terms = Terms.of(data)
            terms = self._terms.design(matrix)
            self._baseline, outcomes = Baseline.of(data, terms)
            self._effects = Effects.of(data, terms, outcomes, self._baseline.weights[1:])
        self.variation_ = sum(self._effects.shares)
        return self

    def predict_outcomes(self, X: Any) -> Floats:
        """Return the expected outcome if left alone, then under each offer: (rows, 1 + offers)."""
        return self._outcomes(X, varying=True)

    def predict(self, X: Any) -> Floats:
        """Return the change that each offer causes, so less churn is negative: (rows, offers)."""
        outcomes = self.predict_outcomes(X)
        return outcomes[:, 1:] - outcomes[:, :1]

    def _average_outcomes(self, X: Any) -> Floats:
        """As predict_outcomes, but from one rate for each offer."""
        return self._outcomes(X, varying=False)

    def _outcomes(self, X: Any, varying: bool) -> Floats:
        check_is_fitted(self, "variation_")
        matrix = self._matrix(X, reset=False)
        terms = self._terms.design(matrix)
        alone = self._baseline.predict(matrix, terms)
        effects = self._effects.average(alone)
        if varying and self.variation_:
            effects += self._effects.varying(matrix, terms, alone)
        found = np.column_stack([alone, alone[:, None] + effects]) * self._unit
        return np.asarray(np.clip(found, self._range[0], self._range[1]))

    def _state(self) -> dict[str, Any]:
        """The fitted model in plain JSON values."""
        seed = self.random_state
        settings = {
            "control": np.asarray(self.control).item(),
            "random_state": int(seed) if isinstance(seed, int | np.integer) else None,
        }
        return (
            {name: getattr(self, name) for name in _PLAIN}
            | {name: asdict(getattr(self, name)) for name in _PARTS}
            | {"features": self._features and asdict(self._features)}
            | {"settings": settings, "offers": self.offers_.tolist()}
        )

    @classmethod
    def _restored(cls, state: dict[str, Any]) -> Self:
        model = cls(**state["settings"])
        for name in _PLAIN:
            setattr(model, name, state[name])
        for name, part in _PARTS.items():
            setattr(model, name, part(**state[name]))
        model._restore_features(state["features"])
        model.offers_ = np.array(state["offers"])
        return model

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


_PLAIN = ("variation_", "n_features_in_", "_unit", "_range")
_PARTS = {"_terms": Terms, "_baseline": Baseline, "_effects": Effects}
