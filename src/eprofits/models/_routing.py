"""scikit-learn's metadata routing, for methods whose parameters depend on the loss."""

from collections.abc import Callable
from typing import Any, ClassVar

from sklearn.base import BaseEstimator
from sklearn.utils.metadata_routing import MetadataRequest


def _setter(method: str) -> Callable[..., Any]:
    def set_request(self: "Routed", **requests: bool | str | None) -> "Routed":
        """Say which values scikit-learn's metadata routing should pass to this method.

        Parameters
        ----------
        **requests
            For each parameter, True to receive it, False to do without it, or the other name under
            which it will be passed.
        """
        self._asked = self._asked | {method: self._asked.get(method, {}) | requests}
        return self

    set_request.__name__ = f"set_{method}_request"
    return set_request


class Routed(BaseEstimator):  # type: ignore[misc]
    """An estimator that requests all its parameters, by their own names, from metadata routing.

    Its other routed methods request whatever ``fit`` does.
    """

    _routed: ClassVar[tuple[str, ...]] = ("fit",)
    _asked: dict[str, dict[str, bool | str | None]] = {}  # noqa: RUF012 - replaced, never changed

    def __init_subclass__(cls, **settings: Any) -> None:
        super().__init_subclass__(**settings)
        # scikit-learn has just made setters from the signatures, which name no cost.
        for method in {"fit", *cls._routed, *(["score"] if hasattr(cls, "score") else [])}:
            setattr(cls, f"set_{method}_request", _setter(method))

    def get_metadata_routing(self) -> Any:
        """Return the requests, for scikit-learn's routers."""
        routing = MetadataRequest(owner=type(self).__name__)
        shared = dict.fromkeys(self._parameter_names(), True) | self._asked.get("fit", {})
        weights = shared.pop("sample_weight", True)
        usual: dict[str, dict[str, Any]] = dict.fromkeys(self._routed, shared)
        if "fit" in usual:
            usual["fit"] = shared | {"sample_weight": weights}
        if hasattr(self, "score"):  # a pipeline passes it even when it is None
            usual["score"] = {"sample_weight": None}
        for method, requests in usual.items():
            for name, alias in (requests | self._asked.get(method, {})).items():
                getattr(routing, method).add_request(param=name, alias=alias)
        return routing

    def _parameter_names(self) -> frozenset[str]:
        raise NotImplementedError

    def __sklearn_clone__(self) -> Any:
        other = super().__sklearn_clone__()
        if self._asked:
            other._asked = self._asked
        return other
