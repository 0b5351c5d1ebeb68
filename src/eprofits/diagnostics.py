"""Errors and warnings as values.

A :class:`Diagnostic` has a code, which programs and tests go by, a message that says what was
found, and hints that say what to do. A message writes an argument as `name=`, which the command
line shows as --name.

Code anywhere calls :func:`warn`. Each command runs inside :func:`collect`, which keeps the
warnings for its result. Where going on would mean a guess that changes the figures, it calls
:func:`ask` instead, which stops every command but ``check``.
"""

import sys
import traceback
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Self, TypeAlias

from eprofits._text import listing

# Advice that names an option is a hint of its own, so that a command without it can leave it out.
Hints: TypeAlias = str | tuple[str, ...]

_PACKAGE = str(Path(__file__).parent)


@dataclass(frozen=True)
class Diagnostic:
    """One error or warning.

    Parameters
    ----------
    code
        The name of its kind, such as ``"duplicate-ids"``. It stays when the words change.
    message
        What was found, and why it matters.
    hint
        What to do about it: one piece of advice, or a tuple of several.

    Examples
    --------
    >>> from eprofits import InputError, simulate_customers
    >>> try:
    ...     simulate_customers(0)
    ... except InputError as error:
    ...     print(error.diagnostic.code)
    out-of-range
    """

    code: str
    message: str
    hint: Hints = ()

    @property
    def hints(self) -> tuple[str, ...]:
        """Each piece of advice."""
        if isinstance(self.hint, str):
            return (self.hint,) if self.hint else ()
        return self.hint

    @property
    def text(self) -> str:
        """The message and its hints, as they are shown."""
        return " ".join([self.message, *self.hints])

    def prefixed(self, context: str) -> Self:
        """Return it with words in front that say where it was found.

        Parameters
        ----------
        context
            Those words, with the space that ends them.
        """
        return replace(self, message=context + self.message)

    def with_hint(self, *hints: str) -> Self:
        """Return it with more advice at the end.

        Parameters
        ----------
        *hints
            Each further piece of advice.
        """
        return replace(self, hint=(*self.hints, *hints))

    def __str__(self) -> str:
        return self.text


class InputError(ValueError):
    """The error raised for a mistake in the data or the settings.

    Its message names the cause and the remedy. It is a kind of ``ValueError``.

    Parameters
    ----------
    message, code, hint
        Those of its :class:`Diagnostic`.

    Attributes
    ----------
    diagnostic
        The same error as a :class:`Diagnostic`.

    Examples
    --------
    >>> from eprofits import InputError, simulate_customers
    >>> try:
    ...     simulate_customers(0)
    ... except InputError as error:
    ...     print(error)
    `n=` must be a whole number, at least 1, not 0.
    """

    def __init__(self, message: str = "", *, code: str = "invalid-input", hint: Hints = ()) -> None:
        self._revise(Diagnostic(code, message, hint))

    @property
    def code(self) -> str:
        """The name of this kind of error, which stays when its words change."""
        return self.diagnostic.code

    def _revise(self, diagnostic: Diagnostic) -> None:
        self.diagnostic = diagnostic
        self.args = (diagnostic.text,)


class UnnamedRoles(InputError):
    """Columns that the user must name, with an ``example`` of settings that would do."""

    def __init__(self, message: str, example: Mapping[str, str] = {}, *, hint: Hints = ()) -> None:
        super().__init__(message, code="unnamed-roles", hint=hint)
        self.example = example


class DataWarning(UserWarning):
    """The warning that something in the data affects how far a result can be trusted.

    The work goes on. Use Python's ``warnings`` filters to silence it, or to make it an error.

    Parameters
    ----------
    message, code, hint
        Those of its :class:`Diagnostic`.

    Attributes
    ----------
    diagnostic
        The same warning as a :class:`Diagnostic`.

    Examples
    --------
    >>> import warnings
    >>> import polars as pl
    >>> from eprofits import DataWarning, Economics
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("ignore", DataWarning)  # here, about a negative value
    ...     Economics(clv="worth").lifetime_value(pl.DataFrame({"worth": [500, -20]})).tolist()
    [500.0, 0.0]
    """

    def __init__(self, message: str = "", *, code: str = "doubtful-data", hint: Hints = ()) -> None:
        self.diagnostic = Diagnostic(code, message, hint)
        super().__init__(self.diagnostic.text)

    @property
    def code(self) -> str:
        """The name of this kind of warning, which stays when its words change."""
        return self.diagnostic.code


def unknown(kind: str, name: object, known: Iterable[object]) -> InputError:
    """Build the error for a name that does not exist, suggesting the nearest one."""
    spellings = {str(choice).casefold(): choice for choice in known}
    hints = []
    for nearest in get_close_matches(str(name).casefold(), spellings, n=1):
        hints.append(f"Did you mean {spellings[nearest]!r}?")
    if spellings:
        hints.append(f"Choose from {listing(spellings.values(), 40)}.")
    else:
        hints.append("There are none.")
    return InputError(f"Unknown {kind} {name!r}.", code="unknown-name", hint=tuple(hints))


def missing_extra(what: str, extra: str) -> InputError:
    return InputError(
        f"{what} needs the extra eprofits[{extra}].",
        code="missing-extra",
        hint=f'In the project\'s folder, run: pip install ".[{extra}]"',
    )


@contextmanager
def revising_errors(revise: Callable[[Diagnostic], Diagnostic]) -> Iterator[None]:
    """Change the words of any :class:`InputError` raised within, keeping its class and cause."""
    try:
        yield
    except InputError as error:
        error._revise(revise(error.diagnostic))  # noqa: SLF001
        raise


@dataclass
class _Log:
    adapt: Callable[[Diagnostic], Diagnostic]
    shown: bool
    ignored: tuple[str, ...] = ()  # codes
    warnings: list[Diagnostic] = field(default_factory=list)


_LOG: ContextVar[_Log | None] = ContextVar("eprofits_diagnostics", default=None)
_QUESTIONS: ContextVar[list[Diagnostic] | None] = ContextVar("eprofits_questions", default=None)


def ask(code: str, message: str, hint: Hints) -> None:
    """Refuse data that could be read, but only by a guess. The hint says how to answer."""
    questions = _QUESTIONS.get()
    if questions is None:
        raise InputError(message, code=code, hint=hint)
    questions.append(Diagnostic(code, message, hint))


@contextmanager
def gathering_questions() -> Iterator[list[Diagnostic]]:
    """Read on past each :func:`ask` within, and keep its question."""
    questions: list[Diagnostic] = []
    token = _QUESTIONS.set(questions)
    try:
        yield questions
    finally:
        _QUESTIONS.reset(token)


def warn(code: str, message: str, hint: Hints = ()) -> None:
    """Warn the user, and keep the warning for the result of the command that is running."""
    emit(Diagnostic(code, message, hint))


def emit(*diagnostics: Diagnostic) -> None:
    """Give warnings that were made earlier. A command gives each text only once."""
    log = _LOG.get()
    for diagnostic in diagnostics:
        if log is None:
            _issue(diagnostic)
        elif diagnostic.code not in log.ignored and not was_emitted(diagnostic):
            log.warnings.append(log.adapt(diagnostic))
            if log.shown:
                _issue(log.warnings[-1])


def show(code: str, message: str, hint: Hints = ()) -> None:
    """Warn the caller of a metric or an estimator, without adding to any command's result.

    A command may run those on other threads or machines, and its result must not depend on that.
    """
    _issue(Diagnostic(code, message, hint))


def emitted() -> tuple[Diagnostic, ...]:
    """The warnings of the command that is running, so far."""
    log = _LOG.get()
    return () if log is None else tuple(log.warnings)


def emitted_texts() -> tuple[str, ...]:
    return tuple(diagnostic.text for diagnostic in emitted())


def was_emitted(diagnostic: Diagnostic) -> bool:
    log = _LOG.get()
    if log is None:
        return False
    text = log.adapt(diagnostic).text
    return any(earlier.text == text for earlier in log.warnings)


@contextmanager
def collect(adapt: Callable[[Diagnostic], Diagnostic]) -> Iterator[None]:
    """Run one command. ``adapt`` fits the words of its warnings and errors to that command."""
    with _logging_to(_Log(adapt, shown=True)), revising_errors(adapt):
        yield


@contextmanager
def collect_step(
    adapt: Callable[[Diagnostic], Diagnostic], reword: Callable[[Diagnostic], Diagnostic]
) -> Iterator[None]:
    """Run one command within another, which gives its warnings and errors after ``reword``."""
    outer = _LOG.get()
    assert outer is not None
    log = _Log(adapt, shown=False, ignored=outer.ignored)
    try:
        with revising_errors(reword), _logging_to(log), revising_errors(adapt):
            yield
    finally:
        earlier = [(warning.code, warning.message) for warning in outer.warnings]
        for warning in map(reword, log.warnings):
            # A plan repeats, after some words of its own, what was found when its model was made.
            if not any(
                code == warning.code and warning.message.endswith(message)
                for code, message in earlier
            ):
                emit(warning)


@contextmanager
def capture() -> Iterator[list[Diagnostic]]:
    """Hold back the warnings given within. The caller may then emit them, or drop them."""
    log = _Log(adapt=lambda diagnostic: diagnostic, shown=False)
    with _logging_to(log):
        yield log.warnings


@contextmanager
def recording() -> Iterator[list[Diagnostic]]:
    """Give the warnings within once it ends, however it does, and keep them to give again."""
    warnings: list[Diagnostic] = []
    try:
        with capture() as warnings:
            yield warnings
    finally:
        emit(*warnings)


@contextmanager
def ignoring(*codes: str) -> Iterator[None]:
    """Drop the command's warnings of these kinds, where its result says the same in another way."""
    log = _LOG.get()
    assert log is not None
    with _logging_to(replace(log, ignored=codes)):
        yield


@contextmanager
def _logging_to(log: _Log) -> Iterator[None]:
    token = _LOG.set(log)
    try:
        yield
    finally:
        _LOG.reset(token)


def _issue(diagnostic: Diagnostic) -> None:
    """Raise a Python warning that points at the line which called the package."""
    level = 1
    for depth, (frame, _) in enumerate(traceback.walk_stack(sys._getframe()), 1):  # noqa: SLF001
        if frame.f_code.co_filename.startswith(_PACKAGE):
            level = depth + 1
    warning = DataWarning(diagnostic.message, code=diagnostic.code, hint=diagnostic.hint)
    warnings.warn(warning, stacklevel=level)
