"""The hazard model as a scikit-learn classifier."""

from typing import Any, Self

import numpy as np
from scipy.special import expit
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import threadpool_limits

from eprofits._arrays import Bools, Floats, Indices
from eprofits._docstrings import documented
from eprofits._text import counted
from eprofits._validation import same_rows, whole_number
from eprofits.diagnostics import InputError, unknown
from eprofits.models._base import draw_seed
from eprofits.models._encoding import Columns
from eprofits.models._parameter_docs import MODEL_TERMS
from eprofits.models._table_estimator import TableEstimator, number_customers, seed_as_json
from eprofits.models.survival._boosted_correction import fit_correction, predict_correction
from eprofits.models.survival._follow_up import (
    LONGEST,
    AtRiskIntervals,
    MonthsAtRisk,
    read_labels,
    split_outcome,
)
from eprofits.models.survival._linear_hazard import HazardTerms, is_anniversary

CELLS = 500_000  # rows times months in one block of predictions


@documented()
class HazardClassifier(ClassifierMixin, TableEstimator):  # type: ignore[misc]
    """Predicts each customer's chance of leaving in every coming month, and so how long they stay.

    Each row describes a customer as they were known on some date, the cut-off. The hazard is the
    probability of leaving in a month, for a customer who is still there at its start. It comes from
    a penalised logistic model, in which a feature's effect may be curved, fade over the months, or
    apply only at contract anniversaries. Boosted trees are added if they improve the predictions
    for customers who were held out. X may hold missing values, and a data frame may also hold text.

    Parameters
    ----------
    horizon
        The number of months that ``predict_proba`` looks ahead.
    tenure
        The name or position of the column with the whole months that each customer had completed at
        the cut-off. It tells the model when a yearly contract can end: in each month that brings
        the tenure to a multiple of 12. Without it, years are counted from the cut-off.
    term
        The name or position of the column with the months in each customer's contract. A term of a
        year or more ends when ``renewal`` says, and then once a term, whatever the tenure.
    renewal
        The name or position of the column with the whole months from the cut-off to the end of that
        term. It is 0 for a term that ends in the first month.
    max_rows
        Roughly the greatest number of customer-months to train on. If there are more, a sample of
        them is used.
    random_state
        The seed of that sample, and of the choice of held-out customers.

    Attributes
    ----------
    follow_up_
        The number of months ahead for which there were enough rows to learn from. Later months keep
        the last month's hazard, apart from the effect of anniversaries.

    Examples
    --------
    Idle customers leave at 20% a month and the others at 2%. All are followed for a year:

    >>> import numpy as np
    >>> from eprofits.models import HazardClassifier
    >>> rng = np.random.default_rng(0)
    >>> idle = rng.integers(2, size=(4000, 1))
    >>> months = rng.geometric(np.where(idle[:, 0], 0.2, 0.02))
    >>> model = HazardClassifier(horizon=3, random_state=0)
    >>> model = model.fit(idle, months <= 12, duration=np.minimum(months, 12))
    >>> model.predict_survival([[0], [1]], 3).round(1)
    array([[1. , 1. , 1. , 0.9],
           [1. , 0.8, 0.6, 0.5]])
    """

    # A model that was stored before these existed has none of its own.
    term: str | int | None = None
    renewal: str | int | None = None
    _term_at: int | None = None
    _renewal_at: int | None = None

    def __init__(
        self,
        horizon: int = 1,
        *,
        tenure: str | int | None = None,
        term: str | int | None = None,
        renewal: str | int | None = None,
        max_rows: int = 180_000,
        random_state: Any = None,
    ) -> None:
        self.horizon = horizon
        self.tenure = tenure
        self.term = term
        self.renewal = renewal
        self.max_rows = max_rows
        self.random_state = random_state

    @documented(MODEL_TERMS)
    def fit(
        self, X: Any, y: Any, duration: Any = None, entry: Any = None, groups: Any = None
    ) -> Self:
        """Learn from customers as they were known at a cut-off date, and from what they did next.

        Parameters
        ----------
        y
            Whether each customer was seen to leave. Leaving is the label that sorts last, such as 1
            or True. It may also hold the durations, as a data frame with the columns "event" and
            "duration", or as scikit-survival's structured array.
        duration
            The number of months after the cut-off for which each customer was followed. It is
            rounded up for those who left, and down for those who stayed. Without it, y says who
            left within ``horizon`` months, and a customer's hazard is the same in every month.
        entry
            The number of months after the cut-off at which each customer was first observed. By
            default all were observed from the cut-off.
        """
        horizon = whole_number("horizon", self.horizon, 1, LONGEST)
        max_rows = whole_number("max_rows", self.max_rows, 1000)
        same_rows({"X": X, "y": y, "duration": duration, "entry": entry, "groups": groups})
        y, duration = split_outcome(y, duration)
        columns = self._columns(X, reset=True)
        self.classes_, left = read_labels(y, columns.row_count, timed=duration is not None)
        if duration is None and entry is not None:
            raise InputError(
                "`entry=` needs `duration=` as well.",
                code="missing-argument",
                hint="Pass the number of months for which each customer was followed.",
            )
        self._step = 1  # months
        if duration is None:  # a bare label is one step, as long as the horizon
            self._step = horizon
            duration = np.ones(len(left))
        if (self.term is None) != (self.renewal is None):
            raise InputError(
                "`term=` and `renewal=` go together.",
                code="missing-argument",
                hint="Name both columns, or neither.",
            )
        self._tenure_at = self._find_column("tenure", self.tenure)
        self._term_at = self._find_column("term", self.term)
        self._renewal_at = self._find_column("renewal", self.renewal)
        follow_up = AtRiskIntervals.from_durations(left, duration, entry)
        self.follow_up_ = follow_up.longest() * self._step
        rng = np.random.default_rng(draw_seed(self.random_state))
        customers = number_customers(groups, len(left), rng)
        sample = follow_up.sample(customers, horizon, max_rows, rng)
        self._check_tenures(columns)
        with threadpool_limits(1):
            self._learn(columns.matrix(sample.row), sample)
        return self

    @documented(MODEL_TERMS)
    def predict_hazard(self, X: Any, months: int) -> Floats:
        """Return the probability of leaving in each coming month, if still there at its start.

        The result has a row for each customer and a column for each month.

        Parameters
        ----------
        months
            The number of months to look ahead.
        """
        check_is_fitted(self, "_coefficients")
        columns = self._columns(X, reset=False)
        self._check_tenures(columns)
        coming_months = np.arange(whole_number("months", months, 1, LONGEST))
        terms = HazardTerms.from_json(self._terms)
        hazard = np.empty((columns.row_count, months))
        block_size = CELLS // max(months, 25)
        for start in range(0, len(hazard), block_size):
            block = np.arange(start, min(start + block_size, len(hazard)))
            rows = columns.matrix(block)
            month, age, yearly = self._clock(self._dates(rows)[:, :, None], coming_months)
            row_terms = terms.row_terms(rows)
            margin = terms.margins(self._coefficients, row_terms, month, age, yearly)
            if self._trees:
                margin += predict_correction(self._trees, rows, month, yearly)
            hazard[block] = expit(np.clip(margin, -30, 30))
        if self._step == 1:
            return hazard
        return -np.expm1(np.log1p(-hazard) / self._step)  # spread evenly over the step's months

    @documented(MODEL_TERMS)
    def predict_survival(self, X: Any, months: int) -> Floats:
        """Return the probability of still being a customer after 0, 1, 2 and more months.

        The result has a row for each customer and ``months + 1`` columns, of which the first is 1.

        Parameters
        ----------
        months
            The number of months to look ahead.
        """
        hazard = self.predict_hazard(X, months)
        survival = np.ones((len(hazard), months + 1))
        staying = np.subtract(1, hazard, out=hazard)
        np.cumprod(staying, axis=1, out=survival[:, 1:])
        return survival

    @documented(MODEL_TERMS)
    def predict_proba(self, X: Any) -> Floats:
        """Return two columns: the probabilities of staying and of leaving within ``horizon``
        months.
        """
        stays = self.predict_survival(X, self.horizon)[:, -1]
        return np.column_stack([stays, 1 - stays])

    @documented(MODEL_TERMS)
    def predict(self, X: Any) -> Any:
        """Return each customer's likelier label. To choose whom to contact, use probabilities."""
        likelier = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likelier]

    def _learn(self, rows: Floats, sample: MonthsAtRisk) -> None:
        """``rows`` has the columns of each pair in the sample."""
        text_columns = self._text_columns()
        month, age, yearly = self._clock(self._dates(rows), sample.month)
        stride = 1 + len(rows) // 40_000
        terms = HazardTerms.from_matrix(np.asfortranarray(rows[::stride]), text_columns)
        weights, margin = terms.fit(rows, sample, month, age, yearly)
        self._trees = fit_correction(rows, text_columns, sample, month, yearly, margin)
        weights[0] -= sample.offset
        self._terms = terms.to_json()  # plain values, which a stored model may hold
        self._coefficients = weights

    def _clock(self, dates: Floats, month: Indices) -> tuple[Indices, Indices, Bools]:
        """Return the month, the tenure in that month, and whether a yearly contract can end in it.

        Months beyond the longest follow-up count as its last month.
        """
        tenure, term, renewal = dates
        capped_month = np.minimum(month, self.follow_up_ // self._step - 1)
        yearly = is_anniversary(tenure, month)
        if self._term_at is not None:
            ends_term = (month >= renewal) & ((month - renewal) % np.maximum(term, 1) == 0)
            yearly = np.where(term >= 12, ends_term, yearly)
        yearly &= self._step == 1
        # An unknown tenure has no anniversaries, and its column's own term corrects this guess.
        age = np.minimum(np.nan_to_num(tenure, nan=12) + capped_month, LONGEST)
        return capped_month, age.astype(np.intp), yearly

    def _find_column(self, argument: str, given: str | int | None) -> int | None:
        """The position of a column of months."""
        if given is None:
            return None
        names = self._features.names if self._features else []
        if not isinstance(given, str):
            position = whole_number(argument, given, 0, self.n_features_in_ - 1)
        elif given in names:
            position = names.index(given)
        elif names:
            raise unknown("column", given, names)
        else:
            raise InputError(
                f"`{argument}=` is {given!r}, but X has no column names.",
                code="no-column-names",
                hint=f"Give `{argument}=` as the column's position, or pass X as a data frame.",
            )
        if position in self._text_columns():
            raise InputError(
                f"The column {names[position]!r} holds text.",
                code="not-numbers",
                hint=f"Set `{argument}=` to a column with a number of months.",
            )
        return position

    def _dates(self, matrix: Floats) -> Floats:
        """A line each for the tenure, the term and the months to its end."""
        dates = np.zeros((3, len(matrix)))
        for line, position in enumerate([self._tenure_at, self._term_at, self._renewal_at]):
            if position is not None:
                dates[line] = np.floor(matrix[:, position])
        return dates

    def _check_tenures(self, columns: Columns) -> None:
        if self._tenure_at is None:
            return
        if count := np.count_nonzero(columns.arrays[self._tenure_at] < 0):
            raise InputError(
                f"The column of `tenure=` is negative in {counted(count, 'row')}.",
                code="negative-tenure",
                hint="It must hold the months that each customer had completed on the date that "
                "their row describes.",
            )

    def _state(self) -> dict[str, Any]:
        """The fitted model in plain JSON values. Its keys are a stored format."""
        return {
            "follow_up_": self.follow_up_,
            "n_features_in_": self.n_features_in_,
            "_step": self._step,
            "_tenure_at": self._tenure_at,
            "_term_at": self._term_at,
            "_renewal_at": self._renewal_at,
            "_terms": self._terms,
            "_trees": self._trees,
            "settings": {
                "horizon": int(self.horizon),
                "tenure": self.tenure if isinstance(self.tenure, str) else self._tenure_at,
                "term": self.term if isinstance(self.term, str) else self._term_at,
                "renewal": self.renewal if isinstance(self.renewal, str) else self._renewal_at,
                "max_rows": int(self.max_rows),
                "random_state": seed_as_json(self.random_state),
            },
            "features": self._features_as_json(),
            "classes": self.classes_.tolist(),
            "weights": self._coefficients.tolist(),
        }

    @classmethod
    def _restored(cls, state: dict[str, Any]) -> Self:
        """The model that ``_state`` described."""
        settings = state["settings"]
        model = cls(
            horizon=settings["horizon"],
            tenure=settings["tenure"],
            term=settings.get("term"),
            renewal=settings.get("renewal"),
            max_rows=settings["max_rows"],
            random_state=settings["random_state"],
        )
        model.follow_up_ = state["follow_up_"]
        model.n_features_in_ = state["n_features_in_"]
        model._step = state["_step"]
        model._tenure_at = state["_tenure_at"]
        model._term_at = state.get("_term_at")
        model._renewal_at = state.get("_renewal_at")
        model._terms = state["_terms"]
        model._trees = state["_trees"]
        model._restore_features(state["features"])
        model.classes_ = np.array(state["classes"])
        model._coefficients = np.array(state["weights"])
        return model

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags
