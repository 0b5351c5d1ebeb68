"""Reading a settings file. Its settings become the defaults of the flags, as if typed."""

import tomllib
from collections.abc import Collection
from pathlib import Path
from typing import Any

from eprofits.diagnostics import InputError, unknown
from eprofits.settings._history import as_entries


def read_settings_file(path: Path, known: Collection[str]) -> list[tuple[str, list[str]]]:
    """Return the flag's name and the words to type for each setting, in the file's order.

    ``known`` are the names of all commands' flags. One file serves every command, so another
    command's setting is no mistake.
    """
    try:
        settings = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        if "format_version" in settings:
            settings = _of_project(path)
        words_by_key = {key: _as_words(key, setting) for key, setting in settings.items()}
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(
            f"Could not read the settings in {str(path)!r}: {error}", code="unreadable-settings"
        ) from error
    flags = []
    for key, words in words_by_key.items():
        # A file may say offers, as Python does, for the flag --offer.
        name = key.replace("-", "_").replace("offers", "offer")
        if name not in known:
            raise unknown(f"setting in {str(path)!r}:", key, sorted(known))
        flags.append((name, words))
    return flags


def _of_project(path: Path) -> dict[str, Any]:
    """Its paths start at its own folder. The export is each command's own argument."""
    from eprofits.project._file import read_settings, with_found_sources

    settings = with_found_sources(read_settings(path), path.parent)
    del settings["customers"]
    return settings


def _as_words(key: str, setting: Any) -> list[str]:
    if isinstance(setting, dict) and key not in ("offer", "offers"):
        entries = as_entries(key, setting).items()
        return [f"{name}={value}" for name, values in entries for value in values]
    parts = setting if isinstance(setting, list) else [setting]
    return [_offer_as_word(part) if isinstance(part, dict) else str(part) for part in parts]


def _offer_as_word(offer: dict[str, Any]) -> str:
    terms = ",".join(f"{key}={term}" for key, term in offer.items() if key != "name")
    return f"{offer.get('name', '')}:{terms}"
