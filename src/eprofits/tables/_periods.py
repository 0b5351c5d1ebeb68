"""Find the columns that say what period each customer's revenue is for."""

from typing import Any

from eprofits.io._engines import grouped, is_text, text
from eprofits.tables._roles import candidates, resolve
from eprofits.tables._screening import levels_at_a_glance
from eprofits.value._units import TIMES, months_in, unit_in_header, unit_or_column, words

_MOST_PERIODS = 50


def _holds_periods(frame: Any, name: str) -> bool:
    if not is_text(frame, name) or levels_at_a_glance(frame, [name])[name] > _MOST_PERIODS:
        return False
    return any(map(months_in, grouped(frame, {"period": text(frame, name)})["period"]))


def revenue_unit(frame: Any, revenue: str, given: str | None) -> str | None:
    """The unit, or the columns that hold it, or None where the header says it or nothing does."""
    schema = frame.collect_schema()
    if given is None and not unit_in_header("revenue_unit", revenue):
        usual = candidates("period", schema)
        given = next((name for name in usual if _holds_periods(frame, name)), None)
    if given is None or months_in(given):
        return given
    with unit_or_column():
        *counts, unit = (resolve(name, schema) for name in given.split(TIMES, 1))
    # Billing systems write "every 3 months" as a count of 3 beside an interval of month.
    stem = words(unit).removesuffix(" unit")
    beside = (stem, f"{stem} count", f"{stem} length")
    counts = counts or [n for n in schema if words(n) in beside and schema[n].is_numeric()][:1]
    return TIMES.join([*counts, unit])
