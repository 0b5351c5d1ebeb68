"""Rank churn models by the money they earn, and see how sure that is."""

from typing import TYPE_CHECKING

from eprofits._lazy import exports as _exports

if TYPE_CHECKING:
    from eprofits._inputs import DataWarning, InputError
    from eprofits.api._audit import Audit, audit
    from eprofits.api._check import Check, check
    from eprofits.api._compare import compare
    from eprofits.api._evaluate import evaluate
    from eprofits.api._plan import Plan, plan
    from eprofits.api._study import Study
    from eprofits.study.training._families import Family
    from eprofits.tables._download import fetch_ibm_telco
    from eprofits.tables._simulate import simulate_customers
    from eprofits.value._economics import Economics
    from eprofits.value._offer import Offer
    from eprofits.value._retention import BetaGeometric, KaplanMeier, Weibull

__version__ = "0.1.0"

__all__ = [
    "Audit",
    "BetaGeometric",
    "Check",
    "DataWarning",
    "Economics",
    "Family",
    "InputError",
    "KaplanMeier",
    "Offer",
    "Plan",
    "Study",
    "Weibull",
    "audit",
    "check",
    "compare",
    "evaluate",
    "fetch_ibm_telco",
    "plan",
    "simulate_customers",
]

__getattr__ = _exports(
    __name__,
    {
        "Audit": ".api._audit",
        "BetaGeometric": ".value._retention",
        "Check": ".api._check",
        "DataWarning": "._inputs",
        "Economics": ".value._economics",
        "Family": ".study.training._families",
        "InputError": "._inputs",
        "KaplanMeier": ".value._retention",
        "Offer": ".value._offer",
        "Plan": ".api._plan",
        "Study": ".api._study",
        "Weibull": ".value._retention",
        "audit": ".api._audit",
        "check": ".api._check",
        "compare": ".api._compare",
        "evaluate": ".api._evaluate",
        "fetch_ibm_telco": ".tables._download",
        "plan": ".api._plan",
        "simulate_customers": ".tables._simulate",
    },
)


def __dir__() -> list[str]:
    return __all__
