"""The default model's encoding as a scikit-learn transformer, for tools that explain a model."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from eprofits.models._encoding import MISSING, Features


class TableEncoder(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Reads a frame's columns by name. Numbers pass, and each level of text becomes a column."""

    @classmethod
    def of(cls, features: Features, encoder: Any) -> Self:
        """From the encoder of these features, once it is fitted."""
        return cls()._keep(features, encoder)

    def fit(self, X: Any, y: Any = None) -> Self:
        features = Features.of(X)
        return self._keep(features, features.encoder(fill=False).fit(features.matrix(X)))

    def transform(self, X: Any) -> Any:
        check_is_fitted(self)
        return self._encoder.transform(self._features.matrix(X))

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """Return a number's own name, and ``column=level`` for text."""
        check_is_fitted(self)
        levels = self._features.levels
        names = [name for name in self._features.names if name not in levels]
        one_hot = self._encoder.named_transformers_["text"]
        for at, name in enumerate(each for each in self._features.names if each in levels):
            rare = one_hot.infrequent_categories_[at]
            codes = np.setdiff1d(one_hot.categories_[at], () if rare is None else rare)
            shown = ["(missing)" if code == MISSING else levels[name][int(code)] for code in codes]
            names += [f"{name}={each}" for each in shown + ["(rare)"] * (rare is not None)]
        return np.array(names, dtype=object)

    def _keep(self, features: Features, encoder: Any) -> Self:
        self._features, self._encoder = features, encoder
        self.feature_names_in_ = np.array(features.names, dtype=object)
        self.n_features_in_ = len(features.names)
        return self
