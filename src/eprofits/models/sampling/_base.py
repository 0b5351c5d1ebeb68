"""What imbalanced-learn expects of a sampler, without depending on it."""

from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import OneToOneFeatureMixin
from sklearn.utils import InputTags, Tags, indexable
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import assert_all_finite, column_or_1d

from eprofits import diagnostics
from eprofits._arrays import Indices
from eprofits._docstrings import documented
from eprofits._validation import same_rows
from eprofits.diagnostics import Diagnostic, InputError
from eprofits.models._cost_parameters import two_classes
from eprofits.models._metadata_routing import Routed
from eprofits.models._parameter_docs import MODEL_TERMS
from eprofits.models._wrapping import take


@dataclass
class _InputTags(InputTags):  # type: ignore[misc]
    dataframe: bool = True


@dataclass
class _SamplerTags:
    sample_indices: bool = False


@dataclass
class _Tags(Tags):  # type: ignore[misc]
    sampler_tags: _SamplerTags = field(default_factory=_SamplerTags)


class Sampler(OneToOneFeatureMixin, Routed):  # type: ignore[misc]
    """A subclass chooses the rows and their labels in ``_sample``."""

    _routed = ("fit_resample",)
    _draws_rows: ClassVar[bool] = True

    @documented(MODEL_TERMS)
    def fit(self, X: Any, y: ArrayLike, **parameters: Any) -> Self:
        """Sample as :meth:`fit_resample` does, but keep only the fitted attributes.

        Parameters
        ----------
        **parameters
            The keywords of :meth:`fit_resample`.
        """
        self._resample(X, y, parameters)
        return self

    def _resample(self, X: Any, y: Any, given: dict[str, Any]) -> tuple[Any, Any]:
        same_rows({"X": X, "y": y, **given})
        labels = _label_vector(y)
        table, _ = indexable(X, labels)
        classes, example_rows = np.unique(labels, return_index=True)
        if len(classes) < 2:
            two_classes(labels)  # raises the usual error
        if reason := self._reason_not_to_sample(given):
            diagnostics.show(reason.code, reason.message, reason.hint)
            rows = np.arange(len(labels))
            new_labels = labels
        else:
            rows, new_labels = self._sample(table, labels, given)
        self._note_features(table)
        self.sampling_strategy_ = {
            label: int((new_labels == label).sum()) for label in classes.tolist()
        }
        if self._draws_rows:
            self.sample_indices_ = rows
            X = _take_keeping_type(table, rows)
        # Copying a row that has the label keeps y's container and its type.
        new_y = _take_keeping_type(y, example_rows[classes.searchsorted(new_labels)])
        if hasattr(y, "iloc"):
            new_y = new_y.set_axis(y.index[rows])
        return X, new_y

    def _reason_not_to_sample(self, given: dict[str, Any]) -> Diagnostic | None:
        """Return a warning that says why no row is changed, or None if sampling can go ahead."""
        raise NotImplementedError

    def _sample(self, X: Any, y: Any, given: dict[str, Any]) -> tuple[Indices, Any]:
        raise NotImplementedError

    def _note_features(self, X: Any) -> None:
        names = list(getattr(X, "columns", ()))
        self.__dict__.pop("feature_names_in_", None)
        if names and all(isinstance(name, str) for name in names):
            self.feature_names_in_ = np.array(names, dtype=object)
        self.n_features_in_ = int(np.prod(X.shape[1:]) if hasattr(X, "shape") else np.size(X[0]))

    def __sklearn_tags__(self) -> Any:
        target_tags = super().__sklearn_tags__().target_tags
        target_tags.required = True
        return _Tags(
            estimator_type="sampler",
            target_tags=target_tags,
            # Rows that are only drawn may hold anything.
            input_tags=_InputTags(sparse=True, string=self._draws_rows, allow_nan=self._draws_rows),
            sampler_tags=_SamplerTags(sample_indices=self._draws_rows),
        )


def _label_vector(y: Any) -> Any:
    """One label for each row, from a vector, a column, or a column of 0 and 1 for each class."""
    if y is None:
        two_classes(y)  # raises the usual error
    labels = np.asarray(y)
    if labels.ndim == 2 and labels.shape[1] > 1:
        one_hot = np.isin(labels, (0, 1)).all() and (labels.sum(axis=1) == 1).all()
        if not one_hot:
            raise InputError(
                "Multilabel and multioutput targets are not supported, and y has "
                f"{labels.shape[1]} columns.",
                code="wrong-shape",
                hint="Pass one label for each row.",
            )
        return labels.argmax(axis=1)
    labels = column_or_1d(y)
    assert_all_finite(labels, input_name="y")
    check_classification_targets(labels)
    return labels


def _take_keeping_type(values: Any, rows: Indices) -> Any:
    return [values[row] for row in rows] if isinstance(values, list) else take(values, rows)
