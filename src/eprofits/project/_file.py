"""A project's settings file as a stored format. Its keys are the flags of init."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import Field, asdict, fields
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.items import Item

from eprofits import diagnostics
from eprofits.diagnostics import InputError, unknown
from eprofits.economics._offer import Offer
from eprofits.io._named_tables import map_sources
from eprofits.project._sources import SourceFinder, is_outside
from eprofits.settings._economics import Assumptions, EconomicsOptions
from eprofits.settings._option import HelpSection, Option, Reads, options
from eprofits.settings._project import ProjectSettings

FILE = "eprofits.toml"
FORMAT_VERSION = 1  # of the file, and of the folder around it
USUAL_LEDGER = "campaigns.db"

DECLARED: dict[str, tuple[Field[Any], Option]] = {
    field.name: (field, declared)
    for group in (ProjectSettings, EconomicsOptions)
    for field, declared in options(group)
    if not declared.gathers_keywords and field.name not in ("as_of", "window", "pos_label")
}
SOURCES = [name for name, (_, declared) in DECLARED.items() if declared.reads is not None]
ECONOMICS = [field.name for field, _ in options(EconomicsOptions) if field.name in DECLARED]

_NAMES = str | Sequence[str]
_KINDS: dict[Any, str] = {
    bool: "true or false",
    int: "a whole number",
    str: "text in quotes",
    str | None: "text in quotes",
}

_SOURCES = "Sources. A path starts at this folder. Put each new export in the place of the last."
_SCHEMA = "How the export is read"
_ECONOMICS = "Margin and offers. Every profit depends on them."
_CAMPAIGNS = "Campaigns and their limits"
_MODEL = "The model"
# Every file shows these. Those with an example are left unset unless the user has set them.
_NOTES = {
    "ledger": "The record of campaigns. Back it up.",
    "margin": "The share of revenue that is profit.",
    "accept_rate": "A first guess at the share of leavers whom an offer keeps.",
    "offers": "Without any, a contact costs at least 5, and the offer 10% of the customer's value.",
    "horizon": "A campaign aims at those who would leave within so many months.",
    "every": "The calendar months from one campaign to the next.",
    "budget": "The most to spend on a campaign. If unset, there is no limit.",
    "control": "The share that is held back, to learn what the offers do.",
    "never_control": "Files of the ids of key accounts, which are never held back.",
    "lead_days": "Leave off whoever's contract or notice runs out in fewer days than this.",
    "cooldown": "The days between two contacts. If unset, the horizon.",
    "do_not_contact": "Files of ids, or columns, that say whom to leave alone.",
    "list_on_site": "If false, the site leaves out the list, and so names no customer.",
    "models": "The models to try.",
    "retrain_every": "The age in months at which a model that still holds is trained again.",
}
_EXAMPLES: dict[str, Any] = {
    "accept_rate": 0.1,
    "offers": [Offer("voucher", cost=20, contact_cost=3)],
    "budget": 10_000,
    "never_control": ["key-accounts.csv"],
    "cooldown": 90,
    "do_not_contact": ["opt-outs.csv"],
    "models": ProjectSettings.models,
}


def write_settings(given: Mapping[str, Any], schema: Mapping[str, Any], folder: Path) -> str:
    """``given`` is what the user set, and ``schema`` what the export showed."""
    defaults = {name: DECLARED[name][0].default for name in _NOTES if name not in _EXAMPLES}
    defaults |= {"ledger": USUAL_LEDGER, "horizon": schema["horizon"]}
    settings = {**defaults, **given, **schema}
    lines: dict[str, list[str]] = {
        heading: [] for heading in (_SOURCES, _SCHEMA, _ECONOMICS, _CAMPAIGNS, _MODEL)
    }
    order = ["customers", *schema, *given, *_NOTES]
    for name in sorted(dict.fromkeys(order), key=[*_NOTES, *DECLARED].index):
        note = _NOTES.get(name, "")
        if name not in settings:
            line = f"# {_assignment(name, _EXAMPLES[name], is_one_line=True)}  # {note}"
        elif name in defaults and name not in given:
            line = f"{_assignment(name, settings[name])}  # Only a default. {note}"
        elif note and name != "offers":
            line = f"{_assignment(name, settings[name])}  # {note}"
        else:
            line = _assignment(name, settings[name])
        lines[_heading(name)].insert(0 if name == "customers" else len(order), line)
    if _names_files_outside(given):
        first_folder = _assignment("first_folder", str(folder.resolve()))
        lines[_SOURCES].append(f"{first_folder}  # A file that has not moved is sought from there.")

    paragraphs = [
        "# The settings of an eprofits project. Any flag of `eprofits init` can be a line here.\n"
        f"format_version = {FORMAT_VERSION}"
    ]
    paragraphs += ["\n".join([f"# {heading}", *section]) for heading, section in lines.items()]
    return "\n\n".join(paragraphs) + "\n"


def _names_files_outside(given: Mapping[str, Any]) -> bool:
    names: list[str] = []
    for name in SOURCES:
        map_sources(names.append, given.get(name, []))
    return any(map(is_outside, names))


def _heading(name: str) -> str:
    section = DECLARED[name][1].section
    if name in SOURCES or name in ("table", "query", "sheet", "join_on"):
        return _SOURCES
    if name in ("offers", "currency") or name in {field.name for field in fields(Assumptions)}:
        return _ECONOMICS
    if name in ("horizon", "carry") or section in (HelpSection.CAMPAIGN, HelpSection.LEDGER):
        return _CAMPAIGNS
    if name == "seed" or section is HelpSection.TRAINING:
        return _MODEL
    return _SCHEMA


def _assignment(name: str, setting: Any, is_one_line: bool = False) -> str:
    """A table's keys are dotted, so that a line which is added below them does not join it."""
    return "\n".join(
        f"{tomlkit.key(parts).as_string()} = {_item(name, member, is_one_line).as_string()}"
        for parts, member in _flattened([name], setting)
    )


def _flattened(parts: list[str], setting: Any) -> list[tuple[list[str], Any]]:
    if not isinstance(setting, Mapping):
        return [(parts, setting)]
    return [pair for key, member in setting.items() for pair in _flattened([*parts, key], member)]


def _item(name: str, setting: Any, is_one_line: bool) -> Item:
    if name == "offers":
        offers = tomlkit.array().multiline(not is_one_line)
        for offer in setting:
            terms = tomlkit.inline_table()
            terms.update({term: to for term, to in asdict(offer).items() if to is not None})
            offers.append(terms)
        return offers
    parts = list(setting) if isinstance(setting, list | tuple | set) else [setting]
    if not all(isinstance(part, str | int | float) for part in parts):
        raise InputError(
            f"A project's file holds only text and numbers, so it cannot hold this `{name}=`.",
            code="option-not-saved",
            hint="Give it as on the command line.",
        )
    if isinstance(setting, float) and setting.is_integer() and abs(setting) < 1e15:
        setting = int(setting)
    item: Item = tomlkit.item(parts if isinstance(setting, tuple | set) else setting)
    return item


def read_settings(path: Path) -> dict[str, Any]:
    """The file's settings by their options' names, with its sources as it writes them."""
    folder = path.parent
    if not path.is_file():
        raise InputError(
            f"{str(folder)!r} is not a project: it has no {FILE}.",
            code="not-a-project",
            hint="Give the folder that the command init wrote.",
        )
    try:
        written = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(
            f"Could not read the settings in {str(path)!r}: {error}", code="unreadable-settings"
        ) from error
    settings = {_option_name(key): setting for key, setting in written.items()}
    _check_version(settings.pop("format_version", FORMAT_VERSION), folder)
    for name, setting in settings.items():
        _check_setting(name, setting, path)
    if "customers" not in settings:
        raise InputError(
            f"{str(path)!r} does not say where the export is.",
            code="unreadable-settings",
            hint='Add a line such as customers = "subscriptions.csv".',
        )
    return {"ledger": USUAL_LEDGER} | settings


def _option_name(key: str) -> str:
    name = key.replace("-", "_")
    return "offers" if name == "offer" else name


def _check_version(version: Any, folder: Path) -> None:
    if not isinstance(version, int) or version > FORMAT_VERSION:
        raise InputError(
            f"The project {str(folder)!r} has format version {version!r}, and this eprofits reads "
            f"up to {FORMAT_VERSION}.",
            code="newer-format",
            hint="Upgrade eprofits.",
        )


def _check_setting(name: str, setting: Any, path: Path) -> None:
    """What the command line's parser would refuse. The options' own checks come later."""
    if name == "as_of":
        raise InputError(
            f"{str(path)!r} sets as_of, with which every update would be for the same day.",
            code="frozen-day",
            hint=("Remove that line.", "To state the day of one export, pass `as_of=`."),
        )
    if name not in DECLARED and name != "first_folder":
        raise unknown(f"setting in {str(path)!r}:", name, sorted(DECLARED))
    kind: Any = DECLARED[name][0].type if name in DECLARED else str
    if name in SOURCES:
        kind = str if name in ("customers", "ledger") else _NAMES
    parts = [setting]
    if kind == _NAMES:
        parts = []
        map_sources(parts.append, setting)
        kind = str
    if kind in _KINDS and not all(isinstance(part, kind) for part in parts):
        raise InputError(
            f"In {str(path)!r}, {name} must be {_KINDS[kind]}.", code="unreadable-settings"
        )


def with_found_sources(settings: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """The settings that were read, with paths that hold in any working folder."""
    arguments = dict(settings)
    first_folder = arguments.pop("first_folder", None)
    finder = SourceFinder(folder.resolve(), Path(first_folder) if first_folder else None)
    for name in arguments.keys() & SOURCES:
        is_ledger = DECLARED[name][1].reads is Reads.RUN_OR_LEDGER
        arguments[name] = map_sources(
            finder.database if is_ledger else finder.table, settings[name]
        )
    return arguments


def as_arguments(settings: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """The settings that were read, as the commands' functions take them."""
    arguments = with_found_sources(settings, folder)
    if "offers" in arguments:
        offers = settings["offers"]
        with diagnostics.revising_errors(lambda error: error.prefixed(f"In {FILE}: ")):
            arguments["offers"] = [
                _read_offer(offer) for offer in (offers if isinstance(offers, list) else [offers])
            ]
    return arguments


def _read_offer(terms: Any) -> Offer:
    if not isinstance(terms, Mapping):
        raise InputError(
            f"Could not read the offer {terms!r}.",
            code="unreadable-offer",
            hint='Write it like {name = "voucher", cost = 20, contact_cost = 3}.',
        )
    known = [field.name for field in fields(Offer)]
    for term in terms:
        if term not in known:
            raise unknown("term of an offer:", term, known)
    return Offer(**{"name": "", **terms})
