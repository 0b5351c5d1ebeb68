"""What imbalanced-learn expects of a sampler, without depending on it."""

import warnings
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import OneToOneFeatureMixin
from sklearn.utils import InputTags, Tags, indexable
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import assert_all_finite, column_or_1d

from eprofits._arrays import Indices
from eprofits._docstrings import documented
from eprofits._validation import same_rows
from eprofits.diagnostics import DataWarning, InputError
from eprofits.models._glossary import MODEL_TERMS
from eprofits.models._loss import two_classes
from eprofits.models._routing import Routed
from eprofits.models._wrapping import take


@dataclass
class _Inputs(InputTags):  # type: ignore[misc]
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
        labels = _labels(y)
        table = indexable(X, labels)[0]
        classes, examples = np.unique(labels, return_index=True)
        if len(classes) < 2:
            two_classes(labels)
        if reason := self._idle(given):
            warnings.warn(reason, DataWarning, stacklevel=3)
            rows, new = np.arange(len(labels)), labels
        else:
            rows, new = self._sample(table, labels, given)
        self._note_features(table)
        self.sampling_strategy_ = {each: int((new == each).sum()) for each in classes.tolist()}
        if self._draws_rows:
            self.sample_indices_, X = rows, _like(table, rows)
        # Copying a row that has the label keeps y's container and its type.
        found = _like(y, examples[classes.searchsorted(new)])
        return X, found.set_axis(y.index[rows]) if hasattr(y, "iloc") else found

    def _idle(self, given: dict[str, Any]) -> str | None:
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
        usual = super().__sklearn_tags__()
        usual.target_tags.required = True
        # Rows that are only drawn may hold anything.
        inputs = _Inputs(sparse=True, string=self._draws_rows, allow_nan=self._draws_rows)
        own = _SamplerTags(self._draws_rows)
        return _Tags("sampler", usual.target_tags, input_tags=inputs, sampler_tags=own)


def _labels(y: Any) -> Any:
    """One label for each row, from a vector, a column, or a column of 0 and 1 for each class."""
    if y is None:
        two_classes(y)
    labels = np.asarray(y)
    if labels.ndim == 2 and labels.shape[1] > 1:
        if not (np.isin(labels, (0, 1)).all() and (labels.sum(axis=1) == 1).all()):
            raise InputError(
                "Multilabel and multioutput targets are not supported, and y has "
                f"{labels.shape[1]} columns. Pass one label for each row."
            )
        return labels.argmax(axis=1)
    labels = column_or_1d(y)
    assert_all_finite(labels, input_name="y")
    check_classification_targets(labels)
    return labels


def _like(values: Any, rows: Indices) -> Any:
    return [values[at] for at in rows] if isinstance(values, list) else take(values, rows)
