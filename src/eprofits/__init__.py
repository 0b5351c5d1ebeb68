"""Rank churn models by the money they earn, and see how sure that is."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from eprofits.api._audit import Audit as Audit
    from eprofits.api._audit import audit as audit
    from eprofits.api._campaigns import Campaigns as Campaigns
    from eprofits.api._campaigns import campaigns as campaigns
    from eprofits.api._check import Check as Check
    from eprofits.api._check import check as check
    from eprofits.api._compare import compare as compare
    from eprofits.api._evaluate import evaluate as evaluate
    from eprofits.api._learn import Learning as Learning
    from eprofits.api._learn import learn as learn
    from eprofits.api._monitor import Monitoring as Monitoring
    from eprofits.api._monitor import monitor as monitor
    from eprofits.api._plan import Plan as Plan
    from eprofits.api._plan import plan as plan
    from eprofits.api._prepare import Prepared as Prepared
    from eprofits.api._prepare import prepare as prepare
    from eprofits.api._study import Study as Study
    from eprofits.diagnostics import DataWarning as DataWarning
    from eprofits.diagnostics import Diagnostic as Diagnostic
    from eprofits.diagnostics import InputError as InputError
    from eprofits.history._splitter import CutoffSplit as CutoffSplit
    from eprofits.study.training._families import Family as Family
    from eprofits.tables._download import fetch_ibm_telco as fetch_ibm_telco
    from eprofits.tables._simulate import simulate_customers as simulate_customers
    from eprofits.value._economics import Economics as Economics
    from eprofits.value._offer import Offer as Offer
    from eprofits.value._retention import BetaGeometric as BetaGeometric
    from eprofits.value._retention import KaplanMeier as KaplanMeier
    from eprofits.value._retention import Weibull as Weibull

__version__ = "0.2.0"

# Each name is imported from its home on first use, so that importing the package is quick.
_HOMES = {
    "diagnostics": ["DataWarning", "Diagnostic", "InputError"],
    "api._audit": ["Audit", "audit"],
    "api._campaigns": ["Campaigns", "campaigns"],
    "api._check": ["Check", "check"],
    "api._compare": ["compare"],
    "api._evaluate": ["evaluate"],
    "api._learn": ["Learning", "learn"],
    "api._monitor": ["Monitoring", "monitor"],
    "api._plan": ["Plan", "plan"],
    "api._prepare": ["Prepared", "prepare"],
    "api._study": ["Study"],
    "history._splitter": ["CutoffSplit"],
    "study.training._families": ["Family"],
    "tables._download": ["fetch_ibm_telco"],
    "tables._simulate": ["simulate_customers"],
    "value._economics": ["Economics"],
    "value._offer": ["Offer"],
    "value._retention": ["BetaGeometric", "KaplanMeier", "Weibull"],
}
__all__ = sorted(name for names in _HOMES.values() for name in names)


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{home}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
