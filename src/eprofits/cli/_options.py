"""Flags, from the options' definitions. One that is left unset takes the Python default."""

import tomllib
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import MISSING, is_dataclass
from inspect import Parameter, Signature
from pathlib import Path
from typing import Annotated, Any, get_origin

import typer
from typer.core import TyperCommand, TyperGroup

from eprofits._console import as_flags
from eprofits.diagnostics import DataWarning, InputError, unknown
from eprofits.io._paths import Url, also_read, is_url, local, without_passwords
from eprofits.settings._checks import Threshold
from eprofits.settings._groups import FilePath, Usual
from eprofits.settings._history import Standing
from eprofits.settings._option import Option, options

_JSON = Option("Run", "", "Print one JSON object in place of the tables.")
_CONFIG = Option(
    "Run", "FILE", "A TOML file of these settings. A flag or a later file overrides it."
)
# How a flag is typed, by its field's type. Any other is text.
_KINDS: dict[Any, Any] = {kind | also: kind for kind in (bool, int, float) for also in (kind, None)}
_KINDS |= {FilePath | None: Path, str | Sequence[str]: list[str]}
_BARRED = "do_not_contact"
# What a settings file says of these may be meant for another source, so it is marked.
_STANDING: dict[str, Any] = {"horizon": Standing, "table": Usual, "query": Usual}


@contextmanager
def _discreetly(args: list[str]) -> Iterator[None]:
    """The parser's errors quote what was typed, which may hold a password."""
    words = [each.partition("=")[2] if each[:2] == "--" else each for each in args]
    try:
        yield
    except Exception as error:
        if isinstance(said := getattr(error, "message", None), str):
            vars(error)["message"] = without_passwords(said, words)
        raise


def _bare_switches(params: list[Any]) -> list[Any]:
    """A switch takes no value, so its help must not show a type."""
    for each in params:
        each.metavar = "" if getattr(each, "is_flag", False) else each.metavar
    return params


class Commands(TyperGroup):
    def get_params(self, ctx: Any) -> list[Any]:
        return _bare_switches(super().get_params(ctx))

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        with _discreetly(args):
            return super().resolve_command(ctx, args)


class Command(TyperCommand):
    """No value that the user gave is dropped in silence."""

    def get_params(self, ctx: Any) -> list[Any]:
        return _bare_switches(super().get_params(ctx))

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        with _discreetly(args):
            return self._parsed(ctx, args)

    def _parsed(self, ctx: Any, args: list[str]) -> list[str]:
        given = Counter(self.make_parser(ctx).parse_args(list(args))[2])
        for flag, times in given.items():
            if times > 1 and not flag.multiple and not getattr(flag, "is_flag", False):
                said = f"{flag.opts[0]} was given {times} times, and only the last one counts."
                warnings.warn(said, DataWarning, stacklevel=1)
        rest = super().parse_args(ctx, args)
        # A flag overrides any other setting, but must not let a barred customer be contacted.
        if stored := (ctx.default_map or {}).get(_BARRED):
            ctx.params[_BARRED] = (*ctx.params[_BARRED], *map(path, stored))
        for name in _STANDING.keys() - {flag.name for flag in given}:
            if ctx.params.get(name):
                ctx.params[name] = _STANDING[name](ctx.params[name])
        return rest


def path(text: Any) -> Any:
    """A URL stays text, as a path would lose one of its slashes."""
    return Url(text) if is_url(text) else Path(text)


def _parsing(kind: Any, option: Option) -> tuple[Any, dict[str, Any]]:
    """The type to declare, and any parser that goes with it."""
    if kind not in (Path, list[Path]) or option.metavar == "FOLDER":
        return kind, {}
    return str if kind is Path else list[str], {"parser": path}


def number_or_name(text: Any) -> Any:
    with suppress(ValueError):  # what is not a number names a column or a rule
        return float(text) if isinstance(text, str) else text
    return text


def _whole_or_name(text: Any) -> Any:
    with suppress(ValueError):
        return int(text) if isinstance(text, str) else text
    return text


_READERS: dict[Any, Any] = dict.fromkeys([float | str, Threshold], number_or_name)
_READERS[int | str | None] = _whole_or_name


def _flag(name: str, option: Option, kind: Any, default: Any = None, **more: Any) -> Parameter:
    flag, help = f"--{name}{f'/--no-{name}' * (default is True)}".replace("_", "-"), option.help
    if default and default is not MISSING:
        help += f" Default: {','.join(default) if isinstance(default, tuple) else default}."
    help += " May be repeated." * (get_origin(kind) is list)
    more |= {"help": as_flags(help), "rich_help_panel": option.panel, "show_default": False}
    annotation = Annotated[kind | None, typer.Option(flag, metavar=option.metavar or None, **more)]
    return Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def _parameters(group: Any) -> Iterator[Parameter]:
    for each, option in options(group):
        name, kind = option.flag or each.name, option.kind or _KINDS.get(each.type, str)
        if not each.kw_only and option.flag:
            kind, parsing = _parsing(option.kind or Path, option)
            default = Parameter.empty if each.default is MISSING else None
            argument = typer.Argument(help=option.help, show_default=False, **parsing)
            typed: Any = Annotated[kind if default is Parameter.empty else kind | None, argument]
            yield Parameter(
                name, Parameter.POSITIONAL_OR_KEYWORD, default=default, annotation=typed
            )
        elif is_dataclass(kind):
            yield from _parameters(kind)
        elif option.metavar is not None:
            kind, parsing = _parsing(kind, option)
            reader = None if option.kind is str else _READERS.get(each.type)
            yield _flag(name, option, kind, each.default, callback=reader, **parsing)


def _typed(value: Any) -> str:
    """A setting as it would be typed. A table is an offer."""
    if not isinstance(value, dict):
        return str(value)
    terms = ",".join(f"{key}={each}" for key, each in value.items() if key != "name")
    return f"{value.get('name', '')}:{terms}"


def _read_config(ctx: Any, path: Path, ignored: tuple[str, ...]) -> None:
    """Make a TOML file's settings the defaults, checked as if they had been typed."""
    try:
        stated = tomllib.loads(path.read_text(encoding="utf-8-sig")).items()
        settings = {k: [*map(_typed, v if isinstance(v, list) else [v])] for k, v in stated}
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"Could not read the settings in {str(path)!r}: {error}") from error
    own = {each.name: each for each in ctx.command.params if each.name not in ignored}
    # One file serves every command, so another command's setting is no mistake.
    every = [each for command in ctx.parent.command.commands.values() for each in command.params]
    known = {each.name for each in every if each.param_type_name == "option"} - {"config"}
    ctx.default_map = ctx.default_map or {}
    for key, typed in settings.items():
        if (name := key.replace("-", "_").replace("offers", "offer")) not in known:
            raise unknown(f"setting in {str(path)!r}:", key, sorted(known))
        if name in own:
            if name == _BARRED:
                typed += ctx.default_map.get(name, [])
            ctx.default_map[name] = typed if own[name].multiple else ",".join(typed)


def flags(group: Any) -> Callable[[Any], Any]:
    """Give a command the arguments and flags of these settings, which it receives as keywords."""

    def config(ctx: typer.Context, paths: list[Path] | None) -> None:
        for each in paths or ():
            ctx.with_resource(also_read(each))
            _read_config(ctx, local(each), group.not_from_file)

    def decorate(command: Any) -> Any:
        found = [*_parameters(group), _flag("json", _JSON, bool)]
        found += [_flag("config", _CONFIG, list[Path], callback=config, is_eager=True)]
        command.__signature__ = Signature(sorted(found, key=lambda each: each.kind))
        command.__annotations__ = {each.name: each.annotation for each in found}
        return command

    return decorate
