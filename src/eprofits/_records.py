"""Results that own their JSON."""

from dataclasses import dataclass, fields
from typing import Annotated, Any, Generic, TypeAlias, TypeVar, dataclass_transform

import numpy as np

_Values = TypeVar("_Values")
# A field whose own keys stand among those of its record.
Spread: TypeAlias = Annotated[_Values, "spread"]


def plain(value: Any) -> Any:
    """Copy a value as JSON would hold it."""
    if isinstance(value, Record):
        return value.to_dict()
    if isinstance(value, dict):
        return {key: plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [plain(each) for each in value]
    return value.item() if isinstance(value, np.generic) else value


@dataclass_transform(frozen_default=True)
@dataclass(frozen=True)
class Record:
    """A frozen dataclass whose fields are its JSON keys, in order, and so promised to programs."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        dataclass(frozen=True)(cls)

    def __post_init__(self) -> None:
        # NumPy's scalars compare to its own booleans, which Python will not take as counts.
        own = vars(self)
        own.update(
            {name: each.item() for name, each in own.items() if isinstance(each, np.generic)}
        )

    def to_dict(self) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for each in fields(self):
            value = plain(getattr(self, each.name))
            found |= (value or {}) if hasattr(each.type, "__metadata__") else {each.name: value}
        return found


class Named(Record, Generic[_Values]):
    name: str
    values: Spread[_Values]
