"""What ``retention=`` may be: a name, a curve, or a Cox model from lifelines."""

from typing import Any

from sklearn.base import clone

from eprofits._text import fold
from eprofits.diagnostics import InputError, unknown
from eprofits.economics._covariate_retention import ByLevel, Cox
from eprofits.economics._retention import BetaGeometric, Curve, KaplanMeier, Weibull

KINDS: dict[str, type[Curve]] = {
    "kaplan-meier": KaplanMeier,
    "weibull": Weibull,
    "beta-geometric": BetaGeometric,
}
_ABBREVIATIONS = {"km": KaplanMeier, "by": KaplanMeier, "sbg": BetaGeometric}


def curve_for(retention: Any) -> Curve:
    """Return an unfitted curve of its own."""
    if isinstance(retention, Curve):
        curve: Curve = clone(retention)
        return curve
    if type(retention).__name__ == "CoxPHFitter":
        return Cox.from_lifelines(retention)
    if not isinstance(retention, str):
        raise InputError(
            "`retention=` takes a name such as 'weibull', a curve, or a fitted lifelines "
            f"CoxPHFitter, not {type(retention).__name__}.",
            code="wrong-type",
        )
    name, colon, column = retention.partition(":")
    kind = (KINDS | _ABBREVIATIONS).get(fold(name).replace("_", "-").removeprefix("shifted-"))
    lacks_column = fold(name) == "by" and not colon
    if kind is None or lacks_column:
        raise unknown("`retention=`", retention, [*KINDS, "by:COLUMN", "weibull:COLUMN"])
    if colon:
        return ByLevel(column.strip(), kind())
    return kind()
