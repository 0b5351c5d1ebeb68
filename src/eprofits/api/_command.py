"""From a caller's arguments to the settings of a command, and the running of it."""

import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import partial, wraps
from inspect import Parameter, Signature
from typing import Any, ParamSpec, TypeVar, cast

from eprofits import _progress, diagnostics
from eprofits._cached import caching
from eprofits._cluster import connected_to
from eprofits._docstrings import documented
from eprofits.api._sql_sources import resolve_sources
from eprofits.diagnostics import Diagnostic
from eprofits.io._paths import without_passwords
from eprofits.settings._groups import Cluster, Progress
from eprofits.settings._hints import without_foreign_hints
from eprofits.settings._option import Origin, Settings, glossary, options

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")
_Settings = TypeVar("_Settings", bound=Settings)


def command(
    constructor: Callable[_Arguments, _Settings],
) -> Callable[[Callable[[_Settings], _Result]], Callable[_Arguments, _Result]]:
    """Turn a function of one settings object into a public one, with a keyword for each option.

    ``constructor`` is the class of those settings. mypy takes the keywords from it.
    """
    settings_class = cast(type[Settings], constructor)

    def decorate(job: Callable[[_Settings], _Result]) -> Callable[_Arguments, _Result]:
        returns = inspect.signature(job).return_annotation
        signature = Signature(_parameters(settings_class), return_annotation=returns)

        @wraps(job)
        def public(*positional: Any, **keywords: Any) -> _Result:
            try:
                bound = signature.bind(*positional, **keywords)
            except TypeError as error:
                raise TypeError(f"{job.__name__}() {error}") from None
            return run_command(job, settings_class, bound.arguments)

        _show_signature(public, signature)
        return documented(glossary(settings_class))(public)

    return decorate


def run_command(
    job: Callable[[Any], _Result],
    settings_class: type[Settings],
    given: Mapping[str, Any],
    from_file: Collection[str] = (),
    collect: Callable[..., AbstractContextManager[None]] = diagnostics.collect,
) -> _Result:
    """Run a function of settings. ``given`` has the options that the user set, by their fields.

    ``from_file`` names those of them that a settings file set. ``collect`` gathers its warnings.
    """
    origins = {name: Origin.SETTINGS_FILE if name in from_file else Origin.CALLER for name in given}
    gatherers = [field.name for field, option in options(settings_class) if option.gathers_keywords]
    arguments: dict[str, Any] = {name: {} for name in gatherers}
    arguments.update(given)
    with diagnostics.revising_errors(partial(_without_passwords, typed=list(given.values()))):
        settings = settings_class(origins=origins, **arguments)
        show_progress = isinstance(settings, Progress) and settings.progress
        scheduler = settings.scheduler if isinstance(settings, Cluster) else None
        with (
            collect(partial(without_foreign_hints, settings_class)),
            _progress.shown(show_progress),
            caching(),
            connected_to(scheduler),
        ):
            return job(resolve_sources(settings))


def _parameters(settings_class: type[Settings]) -> list[Parameter]:
    constructor = inspect.signature(settings_class).parameters
    parameters = []
    for field, option in options(settings_class):
        if option.gathers_keywords:
            parameters.append(Parameter(field.name, Parameter.VAR_KEYWORD))
        else:
            parameters.append(constructor[field.name])
    return sorted(parameters, key=lambda parameter: parameter.kind)


def _show_signature(function: Any, signature: Signature) -> None:
    """Make help(), editors and the manual show these parameters."""
    function.__signature__ = signature
    function.__annotations__ = {
        name: parameter.annotation
        for name, parameter in signature.parameters.items()
        if parameter.annotation is not Parameter.empty
    }
    function.__annotations__["return"] = signature.return_annotation


def _without_passwords(error: Diagnostic, typed: Sequence[Any]) -> Diagnostic:
    message = without_passwords(error.message, typed)
    hints = tuple(without_passwords(hint, typed) for hint in error.hints)
    return Diagnostic(error.code, message, hints)
