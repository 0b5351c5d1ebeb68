"""Find the columns that say what period each customer's revenue is for."""

import re
from typing import Any

from eprofits._text import listing
from eprofits.data._headers import candidates, resolve
from eprofits.data.infer._feature_screening import FEW_LEVELS, levels_at_a_glance
from eprofits.diagnostics import InputError
from eprofits.economics._time_units import TIMES, months_in, unit_in_header, unit_or_column, words
from eprofits.io._lazy_frames import as_read, grouped

_USUAL_MONTHS = {1, 2, 3, 4, 6, 12, 24, 36}


def _levels(frame: Any, name: str) -> set[Any]:
    if levels_at_a_glance(frame, [name])[name] > FEW_LEVELS:
        return set()
    return set(grouped(frame, {"level": as_read(frame, name)})["level"].drop_nulls()) - {""}


def revenue_unit(frame: Any, revenue: str, given: str | None) -> tuple[str | None, list[str]]:
    """The unit or the columns that hold it, or else None; and what to say of a guess."""
    # An average per user is no invoice's amount, however that user is billed.
    stated = unit_in_header("revenue_unit", revenue) or re.match("arp[ua]", words(revenue))
    if months_in(given) or (given is None and stated):
        return given, []
    schema = frame.collect_schema()
    usual = [name for name in candidates("period", schema) if name != revenue]
    counts = [name for name in usual if schema[name].is_numeric()]
    if given is not None:
        with unit_or_column():
            parts = [e if months_in(e) else resolve(e, schema) for e in given.split(TIMES, 1)]
        return TIMES.join(parts if len(parts) > 1 else _completed(parts[0], counts, schema)), []
    found = [name for name in usual if any(map(months_in, _levels(frame, name)))] or [
        name
        for name in counts
        if unit_in_header("revenue_unit", name) or {1} < _levels(frame, name) <= _USUAL_MONTHS
    ]
    if not found:
        return None, []
    unit = TIMES.join(_completed(found[0], counts, schema))
    guess = (
        f"{revenue!r} is read as the charge for the billing period that {unit!r} gives. If it "
        "covers another period, every lifetime value is wrong. In that case, name the period with "
        "`revenue_unit=`."
    )
    return unit, [guess] * (found[0] in counts or not candidates("amount", [revenue]))


def _completed(name: str, counts: list[str], schema: Any) -> list[str]:
    """Billing systems write "every 3 months" as a count of 3 beside an interval of month."""
    if schema[name].is_numeric():
        return [name, unit_in_header("revenue_unit", name) or "month"]
    counts = counts or [
        each
        for each in schema
        if words(each) == f"{words(name)} count" and schema[each].is_numeric()
    ]
    if len(counts) > 1:
        raise InputError(
            f"Several columns could count the periods in {name!r}: {listing(counts)}. Name one "
            f"with `revenue_unit=`, as {counts[0] + TIMES + name!r}."
        )
    return [*counts, name]
