"""An estimator's settings: those of its default parts, and those that belong in ``fit``."""

from collections.abc import Collection, Mapping
from inspect import signature
from typing import Any, Self

from sklearn.base import BaseEstimator

from eprofits._docstrings import documented
from eprofits.diagnostics import Diagnostic, InputError
from eprofits.metrics._standard_matrices import FOUR_COSTS
from eprofits.models._parameter_docs import MODEL_TERMS


class Settable(BaseEstimator):  # type: ignore[misc]
    """An estimator that explains a setting which belongs in ``fit``, and sets its default parts."""

    def __new__(cls, *_: Any, **settings: Any) -> Self:
        if mistake := cls._misplaced_setting(settings):
            raise TypeError(mistake.text)  # as for any other unknown keyword
        return super().__new__(cls)  # type: ignore[no-any-return]

    @documented(MODEL_TERMS)
    def set_params(self, **params: Any) -> Self:
        """Change settings, and return the model.

        A nested setting such as ``estimator__max_depth`` also works while ``estimator`` is left at
        its default.
        """
        if mistake := self._misplaced_setting(params):
            raise InputError(mistake.message, code=mistake.code, hint=mistake.hint)
        part_names = {key.partition("__")[0] for key in params if "__" in key}
        for name in part_names:
            # An unknown name is left for scikit-learn to refuse.
            part = params.get(name, getattr(self, name, self))
            if not hasattr(part, "set_params"):
                params[name] = self._default_part(name, part)
        return super().set_params(**params)  # type: ignore[no-any-return]

    def _default_part(self, name: str, given: Any) -> Any:
        """The estimator that a setting's None, or name, stands for."""
        raise InputError(
            f"`{name}=` is {given!r}, which has no settings that a name starting with '{name}__' "
            "could change.",
            code="no-nested-settings",
            hint=f"Set `{name}=` to an estimator first.",
        )

    @classmethod
    def _fit_names(cls) -> Collection[str]:
        return {*FOUR_COSTS.parameters, "pos_label"}

    @classmethod
    def _misplaced_setting(cls, settings: Mapping[str, Any]) -> Diagnostic | None:
        for name in settings:
            if name == "class_weight":
                return Diagnostic(
                    "class-weights",
                    f"{cls.__name__} has no `class_weight=`, as the costs weigh the classes.",
                    hint="Pass `fp_cost=` and `fn_cost=`, or `sample_weight=`, to fit().",
                )
            if name in cls._fit_names() and name not in signature(cls.__init__).parameters:
                return Diagnostic(
                    "setting-belongs-in-fit",
                    f"{cls.__name__} takes `{name}=` in fit(), and not as a setting.",
                    hint=f"Call fit(X, y, {name}=...), or keep it with the model as "
                    f"`loss=metric.scorer({name}=...)`.",
                )
        return None
