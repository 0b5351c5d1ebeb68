"""From a caller's keywords to the settings of one job."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from eprofits import _progress, diagnostics
from eprofits._docstrings import documented
from eprofits.api._sql_sources import resolve_sources
from eprofits.diagnostics import Diagnostic
from eprofits.io._paths import without_passwords
from eprofits.settings._groups import Progress
from eprofits.settings._option import Settings, glossary

_Given = ParamSpec("_Given")
_Result = TypeVar("_Result")
_Settings = TypeVar("_Settings", bound=Settings)


def _done(job: Callable[[_Settings], _Result], settings: _Settings) -> _Result:
    show_progress = isinstance(settings, Progress) and settings.progress
    with diagnostics.collect(settings.adapted), _progress.shown(show_progress):
        resolve_sources(settings)
        return job(settings)


def _without_passwords(error: Diagnostic, typed: list[Any]) -> Diagnostic:
    message = without_passwords(error.message, typed)
    hints = tuple(without_passwords(hint, typed) for hint in error.hints)
    return Diagnostic(error.code, message, hints)


def command(
    kind: Callable[_Given, _Settings],
) -> Callable[[Callable[[_Settings], _Result]], Callable[_Given, _Result]]:
    """Turn a function of one settings object into a public one, with a keyword for each option."""

    def decorate(job: Callable[[_Settings], _Result]) -> Callable[_Given, _Result]:
        rest, own = getattr(kind, "rest", ""), dict(inspect.signature(kind).parameters)
        if rest:
            own[rest] = inspect.Parameter(own.pop(rest).name, inspect.Parameter.VAR_KEYWORD)

        named = own.keys() - {rest}

        @wraps(job)
        def public(*sources: Any, **given: Any) -> _Result:
            try:
                signature.bind(*sources, **given)
            except TypeError as error:
                raise TypeError(f"{job.__name__}() {error}") from None
            if rest:
                given[rest] = {name: given.pop(name) for name in list(given) if name not in named}
            typed = [*sources, *given.values()]
            with diagnostics.revising_errors(lambda error: _without_passwords(error, typed)):
                return _done(job, kind(*sources, **given))

        result = inspect.signature(job).return_annotation
        signature = inspect.Signature(list(own.values()), return_annotation=result)
        vars(public)["__signature__"] = signature
        typed = (each for each in own.values() if each.annotation is not each.empty)
        public.__annotations__ = {each.name: each.annotation for each in typed} | {"return": result}
        return documented(glossary(kind))(public)

    return decorate
