"""An option is defined once. Its keyword, flag, help, check and stored value follow from that."""

import re
import textwrap
from collections.abc import Callable, Iterator
from dataclasses import MISSING, Field, dataclass, field, fields, is_dataclass
from typing import Any, ClassVar, Literal, dataclass_transform

from eprofits.diagnostics import Diagnostic

_EVERY: set[str] = set()  # the options of all commands


@dataclass(frozen=True)
class Option:
    panel: str  # its heading in --help
    metavar: str | None  # none if it is no flag
    help: str
    check: Callable[[str, Any], Any] | None = None  # returns the value to use
    more: str = ""  # about what only Python can pass
    kind: Any = None  # of the flag, if not the field's; or a group of flags to stand in its place
    flag: str = ""  # if that differs from the keyword
    stored: bool = True  # in the run folder


def option(panel: str, default: Any, *described: Any, **more: Any) -> Any:
    return field(default=default, metadata={Option: Option(panel, *described, **more)})


def source(
    flag: str,
    help: str,
    more: str,
    *,
    kw_only: Literal[False] = False,
    kind: Any = None,
    default: Any = MISSING,
) -> Any:
    """A field that a command takes by position. Without a flag, only its function does."""
    described = Option(
        "", "" if flag else None, help, more=more, kind=kind, flag=flag, stored=False
    )
    return field(default=default, kw_only=kw_only, metadata={Option: described})


def options(group: Any) -> Iterator[tuple[Field[Any], Option]]:
    return ((each, each.metadata[Option]) for each in fields(group))


def keywords(group: Any) -> set[str]:
    """The names of its options, and of those in any group that it holds."""
    groups = [described.kind for _, described in options(group) if is_dataclass(described.kind)]
    return {each.name for each in fields(group)}.union(*map(keywords, groups))


def checked(settings: Any) -> dict[str, Any]:
    """The values to use for the options that have a check. One that is left unset needs none."""
    return {
        each.name: described.check(each.name, value)
        for each, described in options(settings)
        if described.check and not (value := getattr(settings, each.name)) is each.default is None
    }


def values(settings: Any, group: Any) -> dict[str, Any]:
    return {each.name: getattr(settings, each.name) for each in fields(group)}


@dataclass_transform(frozen_default=True, kw_only_default=True, field_specifiers=(source,))
@dataclass(frozen=True, kw_only=True)
class Settings:
    # A settings file serves every command, but these mean something else in this one.
    not_from_file: ClassVar[tuple[str, ...]] = ()
    main: ClassVar[str] = "customers"  # the source that the options of a file describe
    rest: ClassVar[str] = ""  # the option that gathers any other keywords

    def __init_subclass__(cls) -> None:
        _EVERY.update(keywords(dataclass(frozen=True, kw_only=True)(cls)))

    @classmethod
    def advised(cls, message: str) -> str:
        """Leave out any advice to use an option that only other commands have."""
        first, *others = re.split(r"(?<=[.?]) (?=[A-Z`'])", message)
        placed = {each.name for each in fields(cls) if not each.kw_only}  # these have no flag
        foreign = _EVERY - (keywords(cls) - placed)
        kept = [each for each in others if not foreign & {*re.findall(r"`(\w+)=`", each)}]
        return " ".join([first, *kept])

    @classmethod
    def adapted(cls, diagnostic: Diagnostic) -> Diagnostic:
        """Leave out the hints that name an option which only other commands have."""
        # Until every message keeps its hints apart, their sentences are also looked through.
        hints = (
            cls.advised(f"Hint. {hint}").removeprefix("Hint.").strip() for hint in diagnostic.hints
        )
        return Diagnostic(
            diagnostic.code, cls.advised(diagnostic.message), tuple(filter(None, hints))
        )

    def __post_init__(self) -> None:
        vars(self).update(checked(self))

    def stored(self) -> dict[str, Any]:
        """Those options for the run folder that JSON holds as they are."""

        def plain(value: Any) -> bool:
            many = isinstance(value, list | tuple) and all(isinstance(each, str) for each in value)
            return many or isinstance(value, str | int | float | None)

        kept = (each.name for each, described in options(self) if described.stored)
        return {name: value for name in kept if plain(value := getattr(self, name))}


def glossary(group: Any) -> str:
    """Its options' descriptions, for ``documented``."""
    lines = []
    for each, described in options(group):
        words = re.sub(r"`(\w+)=`", r"``\1``", f"{described.help} {described.more}")
        name = "**" * (each.name == getattr(group, "rest", "")) + each.name
        lines += [name, textwrap.indent(textwrap.fill(words, 92, break_on_hyphens=False), "    ")]
    return "\n".join(lines)
