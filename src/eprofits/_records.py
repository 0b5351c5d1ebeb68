"""Results that own their JSON."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Annotated, Any, Generic, Self, TypeAlias, TypeVar, dataclass_transform, get_args

import numpy as np

_Values = TypeVar("_Values")
# A field whose own keys stand among those of its record.
Spread: TypeAlias = Annotated[_Values, "spread"]


def plain(value: Any) -> Any:
    """Copy a value as JSON would hold it."""
    if isinstance(value, Record):
        return value.to_dict()
    if isinstance(value, dict):
        return {key: plain(member) for key, member in value.items()}
    if isinstance(value, list | tuple):
        return [plain(member) for member in value]
    if isinstance(value, np.generic):
        return value.item()
    return value


@dataclass_transform(frozen_default=True)
@dataclass(frozen=True)
class Record:
    """A frozen dataclass whose fields are its JSON keys, in order, and so promised to programs.

    A field's docstring gives its unit, in square brackets, and its meaning. The manual's page of
    results is made from those.
    """

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        dataclass(frozen=True)(cls)

    def __post_init__(self) -> None:
        # NumPy's scalars compare to its own booleans, which Python will not take as counts.
        attributes = vars(self)
        for name, value in attributes.items():
            if isinstance(value, np.generic):
                attributes[name] = value.item()

    def to_dict(self) -> dict[str, Any]:
        content: dict[str, Any] = {}
        for field in fields(self):
            value = plain(getattr(self, field.name))
            is_spread = hasattr(field.type, "__metadata__")
            if not is_spread:
                content[field.name] = value
            elif value:
                content |= value
        return content

    @classmethod
    def from_dict(cls, content: Mapping[str, Any]) -> Self:
        """Read stored JSON back, passing over the keys that are no field. None may be spread."""
        known = [field for field in fields(cls) if field.name in content]
        return cls(**{field.name: _typed(content[field.name], field.type) for field in known})


def _typed(value: Any, annotation: Any) -> Any:
    """Make a record of each object in the value, if the annotation names one."""
    if isinstance(value, list):
        return [_typed(member, annotation) for member in value]
    for kind in (annotation, *get_args(annotation)):
        if isinstance(value, dict) and isinstance(kind, type) and issubclass(kind, Record):
            return kind.from_dict(value)
    return value


class Named(Record, Generic[_Values]):
    """A record of ``values``, with a name as its first key."""

    name: str
    values: Spread[_Values]
