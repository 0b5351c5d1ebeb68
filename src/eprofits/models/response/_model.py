"""The response model as a scikit-learn estimator."""

from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import threadpool_limits

from eprofits._arrays import Floats
from eprofits._docstrings import documented
from eprofits._validation import as_numbers, same_rows
from eprofits.models._base import draw_seed
from eprofits.models._parameter_docs import MODEL_TERMS
from eprofits.models._table_estimator import TableEstimator, number_customers, seed_as_json
from eprofits.models.response._base_learners import ResponseTerms
from eprofits.models.response._baseline import BaselineModel
from eprofits.models.response._effects import EffectModel
from eprofits.models.response._randomised_rows import RandomisedRows, read_arms, read_propensity


@documented()
class ResponseModel(TableEstimator):
    """Predicts what each offer changes for each customer, from a randomised campaign.

    An arm is one of the campaign's groups: the control group, who were left alone, or those given
    one offer. The model first predicts each customer's outcome without an offer, and assumes that
    an offer changes it by the same proportion for everyone. Effects differ beyond that only as far
    as held-out customers confirm it, and are exactly 0 if the campaign shows no effect. X may hold
    missing values, and a data frame may also hold text.

    Parameters
    ----------
    control
        The label of the arm that was left alone. By default it is the label that sorts first.
    random_state
        The seed of the choice of held-out customers.

    Attributes
    ----------
    offers_
        The sorted labels of the arms other than the control.
    variation_
        The weight that is given to effects which differ between customers. It is 0 if there is no
        evidence for them.

    Examples
    --------
    A call lowers the churn of idle customers by 20 points, and raises the others' by 10:

    >>> import numpy as np
    >>> from eprofits.models import ResponseModel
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

    @documented(MODEL_TERMS)
    def fit(
        self, X: Any, y: Any, arm: Any = None, propensity: Any = None, groups: Any = None
    ) -> Self:
        """Learn from a campaign in which customers were assigned to the arms at random.

        Parameters
        ----------
        X
            An array or a data frame of what was known about each customer before the offers.
        y
            Each customer's outcome: 0 or 1, such as churn or a purchase, or an amount spent.
        arm
            The label of the arm to which each customer was assigned. It is required.
        propensity
            The probability that each customer had of being assigned to each arm. The first column
            is for the control group, and the offers follow in sorted order. It may be 0 for an
            offer that the customer could not get. By default it is each arm's share of the rows.
        """
        same_rows({"X": X, "y": y, "arm": arm, "propensity": propensity, "groups": groups})
        matrix = self._matrix(X, reset=True)
        y = as_numbers("y", y, len(matrix))
        self.offers_, arm = read_arms(arm, self.control, len(y))
        rng = np.random.default_rng(draw_seed(self.random_state))
        binary = bool(np.isin(y, (0, 1)).all())
        if binary:
            self._unit = 1.0
            self._range = [0.0, 1.0]
        else:
            # Amounts are learnt in standard deviations, so that the currency does not matter.
            self._unit = float(y.std()) or 1.0
            self._range = [float(y.min()), float(y.max())]
        rows = RandomisedRows(
            matrix=matrix,
            text_columns=self._text_columns(),
            y=y / self._unit,
            binary=binary,
            arm=arm,
            propensity=read_propensity(propensity, arm),
            customer=number_customers(groups, len(y), rng),
        )
        with threadpool_limits(1):
            self._terms = ResponseTerms.from_rows(rows)
            terms = self._terms.design(matrix)
            self._baseline, outcomes = BaselineModel.fit(rows, terms)
            baseline_slopes = self._baseline.weights[1:]
            self._effects = EffectModel.fit(rows, terms, outcomes, baseline_slopes)
        self.variation_ = sum(self._effects.shares)
        return self

    @documented(MODEL_TERMS)
    def predict_outcomes(self, X: Any) -> Floats:
        """Return each customer's expected outcome if left alone, and under each offer.

        The first column is for no offer, and the others are in the order of ``offers_``.
        """
        return self._outcomes(X, varying=True)

    @documented(MODEL_TERMS)
    def predict(self, X: Any) -> Floats:
        """Return the change in each customer's outcome that each offer causes.

        The columns are in the order of ``offers_``. If the outcome is churn, an offer that keeps
        customers has a negative effect.
        """
        outcomes = self.predict_outcomes(X)
        return outcomes[:, 1:] - outcomes[:, :1]

    def _average_outcomes(self, X: Any) -> Floats:
        """As predict_outcomes, but from one rate for each offer."""
        return self._outcomes(X, varying=False)

    def _outcomes(self, X: Any, varying: bool) -> Floats:
        check_is_fitted(self, "variation_")
        matrix = self._matrix(X, reset=False)
        terms = self._terms.design(matrix)
        left_alone = self._baseline.predict(matrix, terms)
        effects = self._effects.average(left_alone)
        if varying and self.variation_:
            effects += self._effects.variation(matrix, terms, left_alone)
        outcomes = np.column_stack([left_alone, left_alone[:, None] + effects]) * self._unit
        lowest, highest = self._range
        return np.asarray(np.clip(outcomes, lowest, highest))

    def _state(self) -> dict[str, Any]:
        """The fitted model in plain JSON values. Its keys are a stored format."""
        return {
            "variation_": self.variation_,
            "n_features_in_": self.n_features_in_,
            "_unit": self._unit,
            "_range": self._range,
            "_terms": {"shapes": self._terms.shapes},
            "_baseline": self._baseline.to_json(),
            "_effects": self._effects.to_json(),
            "features": self._features_as_json(),
            "settings": {
                "control": np.asarray(self.control).item(),
                "random_state": seed_as_json(self.random_state),
            },
            "offers": self.offers_.tolist(),
        }

    @classmethod
    def _restored(cls, state: dict[str, Any]) -> Self:
        """The model that ``_state`` described."""
        settings = state["settings"]
        model = cls(control=settings["control"], random_state=settings["random_state"])
        model.variation_ = state["variation_"]
        model.n_features_in_ = state["n_features_in_"]
        model._unit = state["_unit"]
        model._range = state["_range"]
        model._terms = ResponseTerms(shapes=state["_terms"]["shapes"])
        model._baseline = BaselineModel.from_json(state["_baseline"])
        model._effects = EffectModel.from_json(state["_effects"])
        model._restore_features(state["features"])
        model.offers_ = np.array(state["offers"])
        return model

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags
