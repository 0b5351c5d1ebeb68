"""Rank churn models by the money they earn, and see how sure that is."""

from typing import TYPE_CHECKING

from eprofits._lazy import exports as _exports

if TYPE_CHECKING:
    from eprofits._inputs import DataWarning, InputError
    from eprofits.api import Study, compare, evaluate
    from eprofits.study._families import Family
    from eprofits.tables._download import fetch_ibm_telco
    from eprofits.tables._simulate import simulate_customers
    from eprofits.value._economics import Economics
    from eprofits.value._retention import KaplanMeier

__version__ = "0.1.0"

__all__ = [
    "DataWarning",
    "Economics",
    "Family",
    "InputError",
    "KaplanMeier",
    "Study",
    "compare",
    "evaluate",
    "fetch_ibm_telco",
    "simulate_customers",
]

__getattr__ = _exports(
    __name__,
    {
        "DataWarning": "._inputs",
        "Economics": ".value._economics",
        "Family": ".study._families",
        "InputError": "._inputs",
        "KaplanMeier": ".value._retention",
        "Study": ".api",
        "compare": ".api",
        "evaluate": ".api",
        "fetch_ibm_telco": ".tables._download",
        "simulate_customers": ".tables._simulate",
    },
)


def __dir__() -> list[str]:
    return __all__
