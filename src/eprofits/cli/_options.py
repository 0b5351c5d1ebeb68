"""Flags, from the options' definitions. One that is left unset takes the Python default."""

import inspect
import tomllib
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import MISSING, is_dataclass
from pathlib import Path
from typing import Annotated, Any, get_origin

import typer

from eprofits._console import as_flags
from eprofits._inputs import InputError, unknown
from eprofits.io._paths import also_read, local
from eprofits.settings._option import options


def number_or_name(text: Any) -> Any:
    with suppress(ValueError):  # what is not a number names a column or a rule
        return float(text) if isinstance(text, str) else text
    return text


def _flag(
    name: str, kind: Any, help: str, panel: str, off: bool = False, **more: Any
) -> inspect.Parameter:
    flag = f"--{name}{f'/--no-{name}' * off}".replace("_", "-")
    if kind == float | str:
        kind, more["callback"] = str, number_or_name
    option = typer.Option(flag, help=help, rich_help_panel=panel, show_default=False, **more)
    annotation = Annotated[kind | None, option]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )


def _parameters(group: Any) -> Iterator[inspect.Parameter]:
    for each, option in options(group):
        name, help, default = option.flag or each.name, as_flags(option.help), each.default
        if not each.kw_only:
            path = Annotated[Path, typer.Argument(help=help)]
            yield inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD, annotation=path)
        elif is_dataclass(option.kind):
            yield from _parameters(option.kind)
        elif option.metavar is not None:
            if default and default is not MISSING:
                help += f" Default: {','.join(default) if isinstance(default, tuple) else default}."
            help += " May be repeated." * (get_origin(option.kind) is list)
            yield _flag(
                name,
                option.kind,
                help,
                option.panel,
                default is True,
                metavar=option.metavar or None,
            )


def _typed(value: Any) -> str:
    """A setting as it would be typed. A table is an offer."""
    if not isinstance(value, dict):
        return str(value)
    terms = ",".join(f"{key}={each}" for key, each in value.items() if key != "name")
    return f"{value.get('name', '')}:{terms}"


def _read_config(ctx: Any, path: Path, ignored: tuple[str, ...]) -> None:
    """Make a TOML file's settings the defaults, checked as if they had been typed."""
    try:
        settings = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"Could not read the settings in {str(path)!r}: {error}") from error
    own = {each.name: each for each in ctx.command.params if each.name not in ignored}
    # One file serves every command, so another command's setting is no mistake.
    every = [each for command in ctx.parent.command.commands.values() for each in command.params]
    known = {each.name for each in every if each.param_type_name == "option"} - {"config"}
    ctx.default_map = {}
    for key, value in settings.items():
        if (name := key.replace("-", "_").replace("offers", "offer")) not in known:
            raise unknown(f"setting in {str(path)!r}:", key, sorted(known))
        if name in own:
            typed = [_typed(each) for each in (value if isinstance(value, list) else [value])]
            ctx.default_map[name] = typed if own[name].multiple else ",".join(typed)


def flags(*groups: Any) -> Callable[[Any], Any]:
    """Give a command the arguments and flags of these settings, which it receives as keywords."""

    def config(ctx: typer.Context, path: Path | None) -> None:
        if path is not None:
            ctx.with_resource(also_read(path))
            _read_config(ctx, local(path), groups[0].not_from_file)

    def decorate(command: Any) -> Any:
        found = [each for group in groups for each in _parameters(group)]
        found += [_flag("json", bool, "Print one JSON object in place of the tables.", "Run")]
        help = "A TOML file of these settings. A flag overrides it."
        found += [
            _flag("config", Path, help, "Run", metavar="FILE", callback=config, is_eager=True)
        ]
        command.__signature__ = inspect.Signature(sorted(found, key=lambda each: each.kind))
        command.__annotations__ = {each.name: each.annotation for each in found}
        return command

    return decorate
