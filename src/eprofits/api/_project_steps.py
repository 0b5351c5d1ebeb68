"""Running other commands as the steps of a project's, each with the settings that it takes."""

import inspect
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from eprofits import diagnostics
from eprofits.api._check import NOTHING_TO_LEARN
from eprofits.api._command import run_command
from eprofits.diagnostics import Diagnostic
from eprofits.economics._economics import Economics
from eprofits.project._file import DECLARED, ECONOMICS, FILE
from eprofits.report._brief import Paragraph
from eprofits.settings._hints import without_foreign_hints
from eprofits.settings._option import OPTION_IN_TEXT, Settings, options
from eprofits.settings._project import InitSettings, UpdateSettings

_Result = TypeVar("_Result")

# The refusals of a history that a project can wait for, as it grows with each export.
TOO_LITTLE_TO_LEARN = (*NOTHING_TO_LEARN, "class-too-small")


@dataclass(frozen=True)
class Steps:
    project: Mapping[str, Any]  # its settings, as the commands' functions take them
    call: InitSettings | UpdateSettings

    def run(
        self, function: Callable[..., _Result], settings_class: type[Settings], **others: Any
    ) -> _Result:
        """``others`` go before the project's settings. One that is None is left unset."""
        offered = {
            **self.project,
            "as_of": self.call.as_of,
            "accept_changes": self.call.accept_changes,
            "progress": self.call.progress,
        }
        given = {}
        for field, option in options(settings_class):
            if option.flag_group and not option.gathers_keywords:  # a plan has its run's
                keywords = {name: offered[name] for name in ECONOMICS if name in offered}
                given[field.name] = Economics(**keywords)
            elif field.name in offered:
                given[field.name] = offered[field.name]
        given = {name: to for name, to in (given | others).items() if to is not None}
        is_update = isinstance(self.call, UpdateSettings)
        result: _Result = run_command(
            inspect.unwrap(function),
            settings_class,
            given,
            from_file=["currency"],  # the ledger must be in one currency, whatever the file says
            collect=partial(diagnostics.collect_step, reword=in_file if is_update else _as_it_is),
        )
        return result


def in_file(diagnostic: Diagnostic) -> Diagnostic:
    """Name the project's settings as lines of its file, since update has no flags for them."""

    def name_line(option: re.Match[str]) -> str:
        return f"`{option[1]}` in {FILE}" if option[1] in DECLARED else option[0]

    message, *hints = (
        OPTION_IN_TEXT.sub(name_line, text) for text in (diagnostic.message, *diagnostic.hints)
    )
    return Diagnostic(diagnostic.code, message, tuple(hints))


def for_update(paragraph: Paragraph) -> str:
    """Another command's words may advise its own options."""
    if isinstance(paragraph, str):
        paragraph = Diagnostic("verdict", paragraph)
    return without_foreign_hints(UpdateSettings, in_file(paragraph)).text


def _as_it_is(diagnostic: Diagnostic) -> Diagnostic:
    return diagnostic
