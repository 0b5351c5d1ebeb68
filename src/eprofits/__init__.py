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
    from eprofits.datasets._ibm_telco import fetch_ibm_telco as fetch_ibm_telco
    from eprofits.datasets._simulated_customers import simulate_customers as simulate_customers
    from eprofits.diagnostics import DataWarning as DataWarning
    from eprofits.diagnostics import Diagnostic as Diagnostic
    from eprofits.diagnostics import InputError as InputError
    from eprofits.economics._economics import Economics as Economics
    from eprofits.economics._offer import Offer as Offer
    from eprofits.economics._retention import BetaGeometric as BetaGeometric
    from eprofits.economics._retention import KaplanMeier as KaplanMeier
    from eprofits.economics._retention import Weibull as Weibull
    from eprofits.selection._cutoff_split import CutoffSplit as CutoffSplit
    from eprofits.selection._families import Family as Family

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
    "selection._cutoff_split": ["CutoffSplit"],
    "selection._families": ["Family"],
    "datasets._ibm_telco": ["fetch_ibm_telco"],
    "datasets._simulated_customers": ["simulate_customers"],
    "economics._economics": ["Economics"],
    "economics._offer": ["Offer"],
    "economics._retention": ["BetaGeometric", "KaplanMeier", "Weibull"],
}
__all__ = sorted(name for names in _HOMES.values() for name in names)


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{home}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
