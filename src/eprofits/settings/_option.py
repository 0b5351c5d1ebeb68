"""How an option is declared. Its keyword, flag, help, check and stored value follow from that.

An option is a field of a :class:`Settings` class, made by :func:`option` or :func:`argument`.
Whatever the program must know about it is a property of its :class:`Option`, so that no list of
names has to be kept elsewhere.

These are dataclasses and not pydantic models. Importing pydantic would add about a third to the
time of ``--help`` and of ``import eprofits.metrics``. Its models take no argument by position, as
the commands do. And Economics, which shares these options, is a scikit-learn estimator, whose
settings stay changeable and unchecked until it is used.
"""

import re
import textwrap
from collections.abc import Callable, Iterator, Mapping
from dataclasses import MISSING, Field, dataclass, field, fields
from enum import Enum, StrEnum, auto
from typing import Any, ClassVar, Literal, TypeAlias, dataclass_transform

# It takes an option's name and value, and returns the value to use.
Check: TypeAlias = Callable[[str, Any], Any]

# How a message or a help text names an option.
OPTION_IN_TEXT = re.compile(r"`(\w+)=`")


class HelpSection(StrEnum):
    """The headings under which ``--help`` and the manual list the flags."""

    CAMPAIGN = "Campaign"
    COLUMNS = "Columns (found from usual headers if not named)"
    ECONOMICS = "Economics"
    EXPERIMENT = "Experiment"
    FILE = "File"
    HISTORY = "History"
    LEDGER = "Ledger"
    RUN = "Run"
    SCORES = "Scores"
    TRAINING = "Training"


class Reads(Enum):
    """The kind of input that an option names. No output may replace an input."""

    TABLES = auto()  # files, frames, or tables in a database
    TABLES_OR_IDS = auto()  # the same, but text in a list may also be a customer's id
    RUN_OR_LEDGER = auto()


class FromFile(Enum):
    """What becomes of an option in a settings file, which serves every command."""

    TAKEN = auto()  # unless a flag or a later file overrides it
    ADDED = auto()  # its files count as well as those that flags and other files name
    IGNORED = auto()  # because it is meant for another command
    FOR_TRAINING_TABLE = auto()  # taken, except by a command that reads a later table


@dataclass(frozen=True, kw_only=True)
class Option:
    """All that is known of an option, besides its field's name, type and default."""

    help: str
    python_help: str = ""  # about what only Python can pass
    check: Check | None = None

    # On the command line
    section: HelpSection = HelpSection.RUN
    metavar: str | None = None  # stands for the value in --help; a switch has none
    flag: str = ""  # its name there, if that is not the keyword
    flag_type: Any = None  # if that does not follow from the field's type
    flag_group: Any = None  # a class of options whose flags stand in its place
    folder: bool = False  # the path is a folder's, and so never a URL
    python_only: bool = False

    # Its part in the work
    reads: Reads | None = None
    main_source: bool = False  # the table that `table=` and `query=` describe
    gathers_keywords: bool = False  # it holds those keywords that are no other option
    from_file: FromFile = FromFile.TAKEN
    stored: bool = True  # in a run folder
    # If it decides a plan's list, a ledger records it to recognise a plan that is made again.
    # This is its place among those, which the ledger's JSON shows.
    place_in_ledger: int | None = None


def option(*, default: Any = MISSING, **properties: Any) -> Any:
    """Declare an option that is passed by name. ``properties`` are those of :class:`Option`."""
    return field(default=default, metadata={Option: Option(**properties)})


def argument(*, kw_only: Literal[False], default: Any = MISSING, **properties: Any) -> Any:
    """Declare one that is passed by position. mypy learns that only from ``kw_only=False``."""
    declared = Option(stored=False, **properties)
    return field(default=default, kw_only=kw_only, metadata={Option: declared})


def options(group: Any) -> Iterator[tuple[Field[Any], Option]]:
    """The field and the declaration of each option of a class or an instance."""
    for group_field in fields(group):
        if Option in group_field.metadata:
            yield group_field, group_field.metadata[Option]


def checked_values(settings: Any) -> dict[str, Any]:
    """The values to use for the options that have a check. One that is left unset needs none."""
    to_use = {}
    for option_field, declared in options(settings):
        setting = getattr(settings, option_field.name)
        unset = setting is None and option_field.default is None
        if declared.check and not unset:
            to_use[option_field.name] = declared.check(option_field.name, setting)
    return to_use


def field_values(settings: Any, group: Any) -> dict[str, Any]:
    """What ``settings`` holds for each field of the dataclass ``group``."""
    names = [group_field.name for group_field in fields(group) if group_field.name != "origins"]
    return {name: getattr(settings, name) for name in names}


class Origin(Enum):
    """Where an option got its value, if that is not the default."""

    CALLER = auto()  # a flag, or an argument in Python
    SETTINGS_FILE = auto()


@dataclass_transform(frozen_default=True, kw_only_default=True, field_specifiers=(argument,))
@dataclass(frozen=True, kw_only=True)
class Settings:
    """The checked values of some options. Each subclass is a frozen dataclass."""

    # Whether the command's table is another than the one that a run was trained on.
    reads_later_table: ClassVar[bool] = False

    # A command's function fills this in, from how it was called.
    origins: Mapping[str, Origin] = field(default_factory=dict, repr=False, compare=False)

    def __init_subclass__(cls) -> None:
        dataclass(frozen=True, kw_only=True)(cls)

    def __post_init__(self) -> None:
        for name, setting in checked_values(self).items():
            object.__setattr__(self, name, setting)

    @classmethod
    def takes_from_file(cls, declared: Option) -> bool:
        """Whether a settings file can set this option of the command."""
        if declared.from_file is FromFile.FOR_TRAINING_TABLE:
            return not cls.reads_later_table
        return declared.from_file is not FromFile.IGNORED

    def was_given(self, name: str) -> bool:
        """Whether the user set this option, even if to its default."""
        return name in self.origins

    def came_from_file(self, name: str) -> bool:
        """Whether a settings file set it. It may then be meant for another command or source."""
        return self.origins.get(name) is Origin.SETTINGS_FILE

    def inputs(self) -> list[Any]:
        """Every file, folder, frame or database that the options name as an input."""
        sources: list[Any] = []
        for named in self._values_where(lambda declared: declared.reads is not None).values():
            if isinstance(named, Mapping):
                sources.extend(named.values())
            elif isinstance(named, list | tuple | set):
                sources.extend(named)
            else:
                sources.append(named)
        return sources

    def stored(self) -> dict[str, Any]:
        """Those options for the run folder that JSON holds as they are."""
        wanted = self._values_where(lambda declared: declared.stored)
        return {name: setting for name, setting in wanted.items() if _is_plain(setting)}

    def deciding_list(self) -> dict[str, Any]:
        """The options by which a ledger tells one plan from another."""
        places = {
            option_field.name: declared.place_in_ledger
            for option_field, declared in options(self)
            if declared.place_in_ledger is not None
        }
        return {name: getattr(self, name) for name in sorted(places, key=places.__getitem__)}

    def _values_where(self, is_wanted: Callable[[Option], bool]) -> dict[str, Any]:
        return {
            option_field.name: getattr(self, option_field.name)
            for option_field, declared in options(self)
            if is_wanted(declared)
        }


def _is_plain(setting: Any) -> bool:
    if isinstance(setting, list | tuple):
        return all(isinstance(part, str) for part in setting)
    return isinstance(setting, str | int | float | None)


def glossary(group: Any) -> str:
    """The descriptions of its options, for ``documented``."""
    lines = []
    for option_field, declared in options(group):
        name = f"**{option_field.name}" if declared.gathers_keywords else option_field.name
        description = OPTION_IN_TEXT.sub(r"``\1``", f"{declared.help} {declared.python_help}")
        wrapped = textwrap.fill(description, 92, break_on_hyphens=False)
        lines += [name, textwrap.indent(wrapped, "    ")]
    return "\n".join(lines)
