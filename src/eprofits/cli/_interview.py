"""The questions that init asks in a terminal. Each answer is a flag, as if it had been typed."""

import sys
from typing import Any

import typer

from eprofits._console import as_flags, printable, say
from eprofits.cli._flags import parse_offer
from eprofits.cli._parser import Subcommand
from eprofits.diagnostics import InputError, UnnamedRoles
from eprofits.settings._option import OPTION_IN_TEXT

_TYPED = "eprofits.typed"  # in a context's meta
# What no export can tell.
_QUESTIONS = {
    "margin": "What share of your revenue is profit? Such as 0.5",
    "offer": "What will you offer? Such as voucher:cost=20,contact_cost=3",
    "budget": "What is the most to spend on one campaign?",
}


def in_terminal() -> bool:
    return sys.stdin is not None and sys.stdin.isatty() and sys.stderr.isatty()


class Interview(Subcommand):
    """A command that asks where it would otherwise take a default, or refuse."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        ctx.meta.setdefault(_TYPED, list(args))
        return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        if not in_terminal() or ctx.params["json"]:
            return super().invoke(ctx)
        flags = {
            flag.name: flag
            for flag in self.params
            if flag.param_type_name == "option" and not getattr(flag, "is_flag", False)
        }
        answers: dict[str, list[str]] = {}
        for name, question in _QUESTIONS.items():
            if ctx.params[name] in (None, [], ()):
                answers[name] = _ask(ctx, flags[name], question)
        while True:
            words = [f"{flags[name].opts[0]}={word}" for name in answers for word in answers[name]]
            try:
                with self.make_context(
                    ctx.info_name, words + ctx.meta[_TYPED], ctx.parent
                ) as again:
                    return super().invoke(again)
            except InputError as error:
                # What was typed goes before an answer, unless the flag may be repeated.
                open_flags = [
                    flags[name]
                    for name in _named_options(error)
                    if name in flags and (flags[name].multiple or not _was_typed(ctx, name))
                ]
                if not open_flags:
                    raise
                say(as_flags(str(error)), "yellow")
                if not _add_answers(ctx, open_flags, error, answers):
                    raise


def _was_typed(ctx: Any, name: str) -> bool:
    return bool(ctx.get_parameter_source(name).name == "COMMANDLINE")


def _named_options(error: InputError) -> list[str]:
    guessed = error.example if isinstance(error, UnnamedRoles) else {}
    return list(dict.fromkeys([*guessed, *OPTION_IN_TEXT.findall(str(error))]))


def _add_answers(
    ctx: Any, flags: list[Any], error: InputError, answers: dict[str, list[str]]
) -> bool:
    """Ask for the flags that an error names, and say whether any was given."""
    is_answered = False
    for flag in flags:
        words = _ask(ctx, flag, flag.opts[0])
        if not words:
            continue
        earlier = answers.get(flag.name, []) if flag.multiple else []
        answers[flag.name] = [*earlier, *words]
        is_answered = True
        if not isinstance(error, UnnamedRoles):  # which needs them all, where others offer a choice
            break
    return is_answered


def _ask(ctx: Any, flag: Any, question: str) -> list[str]:
    """The answers, of which a flag that may be repeated takes several."""
    words: list[str] = []
    while flag.multiple or not words:
        prompt = "Another? (Enter to go on)" if words else f"{printable(question)} (Enter to skip)"
        word = typer.prompt(prompt, default="", show_default=False, err=True).strip()
        if not word:
            break
        try:
            ctx.command.make_context(
                ctx.info_name, [*ctx.meta[_TYPED], f"{flag.opts[0]}={word}"], ctx.parent
            ).close()
            if flag.name == "offer":
                parse_offer(word)
        except (InputError, typer.BadParameter) as error:
            say(str(error), "red")
        else:
            words.append(word)
    return words
