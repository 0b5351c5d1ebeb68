"""The setting ``retention=`` in a run folder: a name as it is, or a curve's kind and settings.

A change of these kinds or keys needs a migration.
"""

from typing import Any, TypeAlias

from eprofits.diagnostics import unknown
from eprofits.economics._covariate_retention import ByLevel, Cox
from eprofits.economics._retention import BetaGeometric, KaplanMeier, Weibull
from eprofits.economics._retention_setting import curve_for

StoredRetention: TypeAlias = str | dict[str, Any]

_KINDS = ("KaplanMeier", "Weibull", "BetaGeometric", "ByLevel", "Cox")


def write_retention(retention: Any) -> StoredRetention:
    if isinstance(retention, str):
        return retention
    curve = curve_for(retention)
    if type(curve) is KaplanMeier:
        return {"kind": "KaplanMeier"}
    if type(curve) is Weibull:
        return {"kind": "Weibull"}
    if type(curve) is BetaGeometric:
        return {"kind": "BetaGeometric", "period": curve.period}
    if type(curve) is ByLevel:
        return {"kind": "ByLevel", "column": curve.column, "curve": write_retention(curve.curve)}
    if type(curve) is Cox:
        return {
            "kind": "Cox",
            "hazards": curve.hazards,
            "offset": curve.offset,
            "slopes": curve.slopes,
            "tenures": curve.tenures,
        }
    # A user's subclass is on record, and is refused at load rather than taken for its base class.
    return {"kind": type(curve).__name__, **curve.get_params(deep=False)}


def read_retention(stored: StoredRetention) -> Any:
    if isinstance(stored, str):
        return stored
    match stored["kind"]:
        case "KaplanMeier":
            return KaplanMeier()
        case "Weibull":
            return Weibull()
        case "BetaGeometric":
            return BetaGeometric(period=stored["period"])
        case "ByLevel":
            return ByLevel(column=stored["column"], curve=read_retention(stored["curve"]))
        case "Cox":
            return Cox(
                slopes=stored["slopes"],
                offset=stored["offset"],
                tenures=stored["tenures"],
                hazards=stored["hazards"],
            )
    raise unknown("stored retention curve", stored["kind"], _KINDS)
