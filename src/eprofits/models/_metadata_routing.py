"""scikit-learn's metadata routing, for methods whose parameters depend on the loss."""

from collections.abc import Callable
from typing import Any, ClassVar

from sklearn.base import BaseEstimator
from sklearn.utils.metadata_routing import MetadataRequest


def _request_setter(method: str) -> Callable[..., Any]:
    def set_request(self: "Routed", **requests: bool | str | None) -> "Routed":
        """Say which values scikit-learn's metadata routing should pass to this method.

        Parameters
        ----------
        **requests
            For each parameter, True to receive it, False to do without it, or the other name under
            which it will be passed.
        """
        earlier = self._asked.get(method, {})
        self._asked = self._asked | {method: earlier | requests}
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
        methods = {"fit", *cls._routed}
        if hasattr(cls, "score"):
            methods.add("score")
        # scikit-learn has just made setters from the signatures, which name no cost.
        for method in methods:
            setattr(cls, f"set_{method}_request", _request_setter(method))

    def get_metadata_routing(self) -> Any:
        """Return the requests, for scikit-learn's routers."""
        routing = MetadataRequest(owner=type(self).__name__)
        shared = dict.fromkeys(self._parameter_names(), True) | self._asked.get("fit", {})
        weights = shared.pop("sample_weight", True)
        defaults: dict[str, dict[str, Any]] = dict.fromkeys(self._routed, shared)
        if "fit" in defaults:
            defaults["fit"] = shared | {"sample_weight": weights}
        if hasattr(self, "score"):  # a pipeline passes it even when it is None
            defaults["score"] = {"sample_weight": None}
        for method, default_requests in defaults.items():
            requests = default_requests | self._asked.get(method, {})
            for name, alias in requests.items():
                getattr(routing, method).add_request(param=name, alias=alias)
        return routing

    def _parameter_names(self) -> frozenset[str]:
        raise NotImplementedError

    def __sklearn_clone__(self) -> Any:
        twin = super().__sklearn_clone__()
        if self._asked:
            twin._asked = self._asked  # noqa: SLF001
        return twin


def routed_parameters(estimator: Routed) -> frozenset[str]:
    """The names of the values that an estimator's ``fit`` takes as keywords."""
    return estimator._parameter_names()  # noqa: SLF001
