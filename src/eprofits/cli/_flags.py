"""A command's flags, made from its options, and what was typed for them.

Every flag defaults to None, so that one which is left unset takes the default in Python.
"""

import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import MISSING, Field, dataclass, fields
from functools import wraps
from inspect import Parameter, Signature
from pathlib import Path
from typing import Annotated, Any, TypeVar, get_origin

import typer

import eprofits
from eprofits import diagnostics
from eprofits._console import as_flags
from eprofits.cli._settings_file import read_settings_file
from eprofits.diagnostics import InputError
from eprofits.io._paths import Url, also_read, is_url, local_path
from eprofits.settings._checks import Threshold
from eprofits.settings._economics import OFFER_TERMS, Assumptions, Unstated
from eprofits.settings._groups import FilePath
from eprofits.settings._option import FromFile, Option, Settings, options

_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Invocation:
    """What the command line and its settings files ask of one command."""

    settings_class: type[Settings]
    given: dict[str, Any]  # the options that were set, as the command's function takes them
    from_file: frozenset[str]  # those of them that a settings file set
    as_json: bool
    before_work: Callable[[], None] | None  # what the process does once the job is imported

    def begin(self) -> None:
        """Tell the process that the imports are done, and that the work starts."""
        if self.before_work is not None:
            self.before_work()

    def run(self, function: Callable[..., _Result], **defaults: Any) -> _Result:
        """Do as the public ``function`` does, with settings that know what a file set."""
        from eprofits.api._command import run_command

        self.begin()
        job = inspect.unwrap(function)
        result: _Result = run_command(
            job, self.settings_class, defaults | self.given, self.from_file
        )
        return result


def with_flags(
    settings_class: type[Settings],
) -> Callable[[Callable[[Invocation], Any]], Callable[..., Any]]:
    """Turn a function of an Invocation into one whose signature tells Typer the flags."""

    def decorate(command: Callable[[Invocation], Any]) -> Callable[..., Any]:
        @wraps(command)
        def callback(ctx: typer.Context, **typed: Any) -> Any:
            return command(_invocation(settings_class, ctx, typed))

        parameters = [
            Parameter("ctx", Parameter.POSITIONAL_OR_KEYWORD, annotation=typer.Context),
            *_parameters(settings_class),
            *_common_flags(settings_class),
        ]
        parameters.sort(key=lambda parameter: parameter.kind)
        vars(callback)["__signature__"] = Signature(parameters)
        callback.__annotations__ = {
            parameter.name: parameter.annotation for parameter in parameters
        }
        return callback

    return decorate


# From words to values


def _path_or_url(text: Any) -> Any:
    """A URL stays text, as a path would lose one of its slashes."""
    return Url(text) if is_url(text) else Path(text)


def _number_or_name(text: Any) -> Any:
    """What is not a number names a column or a rule."""
    if isinstance(text, str):
        with suppress(ValueError):
            return float(text)
    return text


def _whole_number_or_name(text: Any) -> Any:
    if isinstance(text, str):
        with suppress(ValueError):
            return int(text)
    return text


def parse_offer(text: str) -> "eprofits.Offer":
    """Read an offer such as voucher:cost=20,accept_rate=0.3."""
    known = [field.name for field in fields(eprofits.Offer) if field.name != "name"]

    def unreadable(part: str) -> InputError:
        return InputError(
            f"Could not read {part!r} in the offer {text!r}.",
            code="unreadable-offer",
            hint="Write it like voucher:cost=20,accept_rate=0.3, with each of "
            f"{', '.join(known)} at most once.",
        )

    # A name may have a colon, and so may a term's value.
    before_values = text.partition("=")[0]
    name = before_values.rpartition(":")[0] if ":" in before_values else text
    written_terms = text[len(name) + 1 :]
    if "=" in name:
        raise unreadable(name)
    terms: dict[str, Any] = {}
    for term in filter(str.strip, written_terms.split(",")):
        key, _, amount = term.partition("=")
        key = key.strip().replace("-", "_")
        amount = amount.strip()
        if key not in known or key in terms or not amount:
            raise unreadable(term)
        if key in ("only", "capacity_per"):
            terms[key] = amount
        else:
            terms[key] = int(amount) if amount.isdecimal() else _number_or_name(amount)
    return eprofits.Offer(name.strip(), **terms)


# From options to flags

# The type of a flag, by its field's type. Any other is text.
_FLAG_TYPES: dict[Any, Any] = {
    bool: bool,
    int: int,
    int | None: int,
    float: float,
    float | None: float,
    FilePath | None: Path,
    str | Sequence[str]: list[str],
}
# Typer has no type for a flag that takes a number or a word.
_CONVERTERS: dict[Any, Callable[[Any], Any]] = {
    float | str: _number_or_name,
    Threshold: _number_or_name,
    int | str | None: _whole_number_or_name,
}


def _flag_name(field: Field[Any], option: Option) -> str:
    return option.flag or field.name


def _parameters(group: Any) -> Iterator[Parameter]:
    for field, option in options(group):
        if option.python_only:
            continue
        if option.flag_group:
            yield from _parameters(option.flag_group)
        elif field.kw_only:
            yield _option_flag(field, option)
        else:
            yield _argument(field, option)


def _type_and_parser(flag_type: Any, option: Option) -> tuple[Any, Callable[[str], Any] | None]:
    """The type to declare to Typer, and any parser that goes with it."""
    if flag_type is Path and not option.folder:
        return str, _path_or_url
    if flag_type == list[Path]:
        return list[str], _path_or_url
    return flag_type, None


def _argument(field: Field[Any], option: Option) -> Parameter:
    flag_type, parser = _type_and_parser(option.flag_type or Path, option)
    described = typer.Argument(help=option.help, show_default=False, parser=parser)
    name = _flag_name(field, option)
    if field.default is MISSING:
        required: Any = Annotated[flag_type, described]
        return Parameter(name, Parameter.POSITIONAL_OR_KEYWORD, annotation=required)
    optional: Any = Annotated[flag_type | None, described]
    return Parameter(name, Parameter.POSITIONAL_OR_KEYWORD, default=None, annotation=optional)


def _option_flag(field: Field[Any], option: Option) -> Parameter:
    flag_type = option.flag_type or _FLAG_TYPES.get(field.type, str)
    flag_type, parser = _type_and_parser(flag_type, option)
    return _flag(
        _flag_name(field, option),
        option,
        flag_type,
        default=field.default,
        parser=parser,
        callback=_CONVERTERS.get(field.type),
    )


def _common_flags(settings_class: type[Settings]) -> list[Parameter]:
    """The flags of every command, which its function in Python does not have."""

    def read_files(ctx: typer.Context, paths: list[Path] | None) -> None:
        for path in paths or ():
            ctx.with_resource(also_read(path))
            _take_defaults(ctx, local_path(path), settings_class)

    as_json = Option(help="Print one JSON object in place of the tables.")
    config = Option(
        metavar="FILE", help="A TOML file of these settings. A flag or a later file overrides it."
    )
    return [
        _flag("json", as_json, bool),
        _flag("config", config, list[Path], callback=read_files, is_eager=True),
    ]


def _flag(
    name: str, option: Option, flag_type: Any, *, default: Any = None, **for_typer: Any
) -> Parameter:
    """``default`` is the one in Python, which the help states."""
    dashed = name.replace("_", "-")
    spelling = f"--{dashed}/--no-{dashed}" if default is True else f"--{dashed}"
    help = option.help
    if default and default is not MISSING:
        shown = ",".join(default) if isinstance(default, tuple) else default
        help += f" Default: {shown}."
    if get_origin(flag_type) is list:
        help += " May be repeated."
    described = typer.Option(
        spelling,
        metavar=option.metavar,
        help=as_flags(help),
        rich_help_panel=option.section.value,
        show_default=False,
        **for_typer,
    )
    annotation: Any = Annotated[flag_type | None, described]
    return Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


# From flags and settings files to options


def _take_defaults(ctx: Any, path: Path, settings_class: type[Settings]) -> None:
    """Make a file's settings the defaults of the flags, so that they are checked as if typed."""
    known = {
        parameter.name
        for command in ctx.parent.command.commands.values()
        for parameter in command.params
        if parameter.param_type_name == "option" and parameter.name != "config"
    }
    parameters = {parameter.name: parameter for parameter in ctx.command.params}
    added = set()
    for field, option in options(settings_class):
        if not settings_class.takes_from_file(option):
            del parameters[_flag_name(field, option)]
        elif option.from_file is FromFile.ADDED:
            added.add(_flag_name(field, option))

    ctx.default_map = ctx.default_map or {}
    for name, words in read_settings_file(path, known):
        if name not in parameters:
            continue
        if name in added:
            words += ctx.default_map.get(name, [])
        ctx.default_map[name] = words if parameters[name].multiple else ",".join(words)


def _invocation(settings_class: type[Settings], ctx: Any, typed: dict[str, Any]) -> Invocation:
    typed = {name: setting for name, setting in typed.items() if setting not in (None, [])}
    if "offer" in typed:
        typed["offer"] = [parse_offer(text) for text in typed["offer"]]

    given: dict[str, Any] = {}
    from_file = set()
    for field, option in options(settings_class):
        name = _flag_name(field, option)
        if option.flag_group:
            given[field.name] = _economics(option, typed, ctx)
        elif name in typed:
            given[field.name] = typed[name]
            if ctx.get_parameter_source(name).name == "DEFAULT_MAP":
                from_file.add(field.name)
            elif option.from_file is FromFile.ADDED:
                in_files = (ctx.default_map or {}).get(name, [])
                if option.reads:
                    in_files = map(_path_or_url, in_files)
                given[field.name] = [*typed[name], *in_files]
    return Invocation(
        settings_class=settings_class,
        given=given,
        from_file=frozenset(from_file),
        as_json=typed.get("json", False),
        before_work=ctx.obj,
    )


def _economics(option: Option, typed: dict[str, Any], ctx: Any) -> Any:
    """The flags of a group, as an Economics or as keywords that change a run's."""
    names = {field.name for field, _ in options(option.flag_group)}
    keywords = {name: setting for name, setting in typed.items() if name in names}
    # The files that check has written hold the paper's terms, which nobody chose.
    for name in keywords.keys() & OFFER_TERMS:
        unstated = getattr(Assumptions, name)
        if keywords[name] == unstated and ctx.get_parameter_source(name).name == "DEFAULT_MAP":
            keywords[name] = unstated
    if not option.gathers_keywords:
        return eprofits.Economics(**keywords)
    if isinstance(keywords.get("accept_rate"), Unstated):
        del keywords["accept_rate"]  # or it would displace the rate that the run was given
        diagnostics.warn(
            "unused-option",
            "The settings file's acceptance rate of 1 is not used, because check once wrote it "
            "into every file, and no offer keeps every customer.",
            hint="Give your own rate, or remove the line. To insist on 1, pass `accept_rate=`.",
        )
    return keywords
