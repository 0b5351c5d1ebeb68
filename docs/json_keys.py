"""The keys of each command's JSON, read from the records, as tables for reference/results.md.

A field's docstring gives its key's meaning, after any unit in square brackets. A field without one
is not listed.
"""

import ast
import inspect
import re
from collections.abc import Sequence
from dataclasses import fields
from functools import cache
from itertools import pairwise
from types import NoneType, UnionType
from typing import Annotated, Any, NamedTuple, Union, get_args, get_origin

from eprofits._records import Named, Record
from eprofits.api._check import CheckSummary
from eprofits.api._result import RunKey, Wording
from eprofits.api._study_summary import StudySummary
from eprofits.campaign._monitor import MonitorReport
from eprofits.campaign._plan import PlanSummary
from eprofits.campaign._recording import LedgerReceipt
from eprofits.data.history._prepared_table import PreparedTableSummary
from eprofits.experiment._ledger_audit import CampaignList, PooledAudit
from eprofits.experiment._policy_evaluation import PolicyEvaluation
from eprofits.report._project_page import ProjectSummary, UpdateSummary
from eprofits.revenue._overview import BusinessOverview

EVERY_COMMAND = "every command"
RECORDS = {
    EVERY_COMMAND: [Wording],
    "init": [ProjectSummary],
    "update": [UpdateSummary],
    "overview": [BusinessOverview],
    "check": [CheckSummary],
    "prepare": [PreparedTableSummary],
    "compare": [StudySummary, RunKey],
    "plan": [PlanSummary, LedgerReceipt],
    "audit": [PooledAudit],
    "campaigns": [CampaignList],
    "monitor": [MonitorReport],
    "learn": [PolicyEvaluation, RunKey],
}
OTHER_KEYS = "Other keys"  # stands for those of a dictionary that is spread among the fields
_DOCSTRING = re.compile(r"(?:\[(.+?)\] )?(.+)")
_TYPES = {str: "text", int: "number", float: "number", bool: "true or false", NoneType: "null"}


class Key(NamedTuple):
    annotation: Any
    unit: str
    meaning: str


def keys_of(*records: Any) -> dict[str, Key]:
    """Those of one JSON object, which these records make together."""
    keys = {}
    for record in records:
        if get_origin(record) is Named:
            keys["name"] = Key(str, unit="", meaning="The name.")
            keys |= keys_of(*get_args(record))
            continue
        docstrings = _docstrings(record)
        for field in fields(record):
            is_spread = get_origin(field.type) is Annotated
            if field.name in docstrings:
                name = OTHER_KEYS if is_spread else field.name
                unit, meaning = _DOCSTRING.fullmatch(docstrings[field.name]).groups()
                keys[name] = Key(field.type, unit or "", meaning)
            elif is_spread:
                keys |= keys_of(*records_in(field.type))
    return keys


def records_in(annotation: Any) -> list[Any]:
    kind = get_origin(annotation) or annotation
    if isinstance(kind, type) and issubclass(kind, Record):
        return [annotation]
    return [record for part in get_args(annotation) for record in records_in(part)]


@cache
def _docstrings(record: type) -> dict[str, str]:
    """Python keeps no docstring of a field, so they are read from the source."""
    docstrings = {}
    for parent in record.__bases__:
        if issubclass(parent, Record):
            docstrings |= _docstrings(parent)
    (definition,) = ast.parse(inspect.getsource(record)).body
    for statement, following in pairwise(definition.body):
        if isinstance(statement, ast.AnnAssign) and isinstance(following, ast.Expr):
            docstrings[statement.target.id] = " ".join(following.value.value.split())
    return docstrings


def sections() -> dict[str, str]:
    """Each command's table, followed by those of the objects that no earlier command has."""
    described = set()
    by_command = {}
    for command, records in RECORDS.items():
        keys = keys_of(*records)
        parts = [_table(keys)]
        for record in _objects_within(keys):
            if record not in described:
                described.add(record)
                heading = f"({_label(record)})=\n### {_title(record).capitalize()}"
                parts += [heading, _table(keys_of(record))]
        by_command[command] = "\n\n".join(parts)
    return by_command


def _objects_within(keys: dict[str, Key]) -> list[type]:
    objects = []
    for key in keys.values():
        for record in records_in(key.annotation):
            unnamed = get_args(record)[0] if get_origin(record) is Named else record
            objects += [unnamed, *_objects_within(keys_of(unnamed))]
    return objects


def _table(keys: dict[str, Key]) -> str:
    lines = ["| Key | Type | Unit | Meaning |", "|---|---|---|---|"]
    for name, key in keys.items():
        shown = name if name == OTHER_KEYS else f"`{name}`"
        lines.append(f"| {shown} | {_type(key.annotation)} | {key.unit} | {key.meaning} |")
    return "\n".join(lines)


def _type(annotation: Any) -> str:
    origin = get_origin(annotation)
    parts = get_args(annotation)
    if origin in (Union, UnionType):
        return " or ".join(map(_type, parts))
    if origin in (list, tuple, Sequence):
        return f"list of {_type(parts[0])}"
    if origin is dict:
        return "object" if parts[1] is Any else f"{_type(parts[1])} by name"
    if origin is Annotated:  # a dictionary that is spread
        return _type(get_args(parts[0])[1])
    if origin is Named:
        return f"{_type(parts[0])} with `name`"
    if annotation in _TYPES:
        return _TYPES[annotation]
    return f"[{_title(annotation)}](#{_label(annotation)})"


def _title(record: type) -> str:
    return re.sub(r"(?<=.)([A-Z])", r" \1", record.__name__).lower()


def _label(record: type) -> str:
    package = record.__module__.split(".")[1]
    return f"{package}-{_title(record).replace(' ', '-')}"
