"""The commands. Each imports its work only when it runs, so that --help is quick."""

import atexit
import gc
import io
import json
import os
import shlex
import signal
import sys
import warnings
from collections.abc import Callable, Mapping
from dataclasses import fields
from pathlib import Path
from subprocess import list2cmdline
from typing import Annotated, Any

import typer

import eprofits
from eprofits._console import as_flags, say
from eprofits.cli._options import Command, Commands, flags, number_or_name
from eprofits.diagnostics import DataWarning, InputError, UnnamedRoles
from eprofits.io._paths import without_password
from eprofits.report._terminal import show_table
from eprofits.settings import _campaigns as campaigning
from eprofits.settings import _commands as settings

_UNSAVED = "Nothing was saved. Add --out contacts.csv for the list."
app = typer.Typer(
    cls=Commands, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
)


def _command(*examples: str) -> Callable[[Callable[..., None]], object]:
    lines = [f"Example{'s' * (len(examples) > 1)}:", *(f"eprofits {each}" for each in examples)]
    return app.command(cls=Command, epilog="\n\n".join(lines))


def _version(asked: bool) -> None:
    if asked:
        print(f"eprofits {eprofits.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Which churn model earns the most money, and how sure that is."""


@_command("demo --currency EUR")
@flags(settings.DemoSettings)
def demo(**options: Any) -> None:
    """Run a simulated billing export through compare, plan, audit and learn."""
    from eprofits.api._demo import demo as whole_job

    as_json, given = _given(options)
    if "out" not in given:
        # The demo's own folder holds nothing that cannot be made again.
        given |= {"out": Path("eprofits-demo"), "force": True}
    study, *later = steps = whole_job(**_with_economics(given))
    if as_json and study.result is not None:
        found = {each.key: None if each.result is None else each.result.to_dict() for each in later}
        _print_json(study.result.to_dict() | found)
    for step in steps:
        if step.result is not None:
            if not as_json:
                _show(step.result, settings.DemoSettings.advised)
            say(f"Report: {step.report}", stderr=as_json)


@_command("check customers.csv --out settings.toml")
@flags(settings.CheckSettings)
def check(file: Path, **options: Any) -> None:
    """Show how a file is read, and what looks wrong."""
    as_json, given = _given(options)
    _finish(eprofits.check(file, **_with_economics(given)), as_json, Settings=given.get("out"))


@_command("prepare subscriptions.csv --events logins.csv --horizon 3 --out table.parquet")
@flags(settings.PrepareSettings)
def prepare(file: Path, **options: Any) -> None:
    """Turn a dated history into a table to train on."""
    as_json, given = _given(options)
    table = eprofits.prepare(file, progress=True, **_with_economics(given))
    _finish(table, as_json, Table=given.get("out"))
    if "out" not in given:
        say("Nothing was saved. Add --out table.parquet for the table.")


@_command("compare customers.csv --accept-rate 0.3 --currency EUR --out run")
@flags(settings.CompareSettings)
def compare(file: Path, **options: Any) -> None:
    """Train, tune and rank churn models by profit."""
    _study(eprofits.compare, file, options)


@_command("evaluate scored.csv --score old_model --score new_model --out run")
@flags(settings.EvaluateSettings)
def evaluate(file: Path, **options: Any) -> None:
    """Rank churn scores that were made elsewhere by profit."""
    _study(eprofits.evaluate, file, options | {"score": options["score"] or ()})


@_command("learn experiment.csv --arm group --control-arm none --offer voucher:cost=20 --out run")
@flags(campaigning.LearnSettings)
def learn(files: list[Path] | None, **options: Any) -> None:
    """Learn who responds to which offer, from a campaign with a control group."""
    _study(eprofits.learn, files, options)


@_command("plan run customers.csv --budget 5000 --control 0.2 --out contacts.csv")
@flags(campaigning.PlanSettings)
def plan(run: Path, file: Path, **options: Any) -> None:
    """Choose whom to contact, with which offer."""
    as_json, given = _given(options)
    from eprofits.api._list_writer import Destination

    chosen = eprofits.plan(run, file, progress=True, **given)
    places = Destination.of(given.get("out"), given.get("control_out"))
    names = [*places.files, *(f"{each.database}#{each.table}" for each in places.tables)]
    written = dict(zip(["List", "Control group"], names, strict=False))
    _finish(chosen, as_json, **written, Report=places.report)
    if not written:
        say("No list was saved. Add --out contacts.csv for it." if "ledger" in given else _UNSAVED)


@_command(
    "audit contacts.csv outcomes.csv --out audit.html", "audit outcomes.csv --ledger campaigns.db"
)
@flags(campaigning.AuditSettings)
def audit(contacts: Path | None, outcomes: Path | None, **options: Any) -> None:
    """Measure what a campaign really earned, or all those of a ledger."""
    as_json, given = _given(options)
    _finish(eprofits.audit(contacts, outcomes, **given), as_json, Report=given.get("out"))


@_command("monitor run subscriptions.csv --out monitor.html")
@flags(campaigning.MonitorSettings)
def monitor(run: Path, file: Path, **options: Any) -> None:
    """Say whether a run still holds. The exit status is 0 for keep, and 3 for retrain."""
    as_json, given = _given(options)
    found = eprofits.monitor(run, file, progress=True, **given)
    _finish(found, as_json, Report=given.get("out"))
    if found.decision == "retrain":
        raise typer.Exit(3)


@_command("campaigns campaigns.db --withdraw 3")
@flags(campaigning.CampaignsSettings)
def campaigns(ledger: str, **options: Any) -> None:
    """List the campaigns of a ledger, or withdraw one."""
    as_json, given = _given(options)
    _finish(eprofits.campaigns(ledger, **given), as_json)


def _offer(text: str) -> "eprofits.Offer":
    name, _, terms = text.rpartition(":") if ":" in text else (text, "", "")
    keys = [field.name for field in fields(eprofits.Offer)][1:]
    given = {}
    for term in filter(str.strip, terms.split(",")) if "=" not in name else [name]:
        key, _, value = (part.strip() for part in term.partition("="))
        key = key.replace("-", "_")
        if "=" in name or key not in keys or key in given or not value:
            raise InputError(
                f"Could not read {term!r} in the offer {text!r}. Write it like "
                f"voucher:cost=20,accept_rate=0.3, with each of {', '.join(keys)} at most once."
            )
        given[key] = int(value) if value.isdecimal() else number_or_name(value)
    return eprofits.Offer(name.strip(), **given)


def _given(options: dict[str, Any]) -> tuple[bool, dict[str, Any]]:
    given = {name: value for name, value in options.items() if value not in (None, [])}
    if "offer" in given:
        given["offers"] = [_offer(each) for each in given.pop("offer")]
    return given.pop("json", False), given


def _with_economics(given: dict[str, Any]) -> dict[str, Any]:
    own = given.keys() & eprofits.Economics().get_params()
    economics = eprofits.Economics(**{name: given[name] for name in own})
    return {name: given[name] for name in given.keys() - own} | {"economics": economics}


def _study(job: Callable[..., Any], file: Any, options: dict[str, Any]) -> None:
    as_json, given = _given(options)
    report = given["out"] / "report.html" if "out" in given else None
    _finish(job(file, progress=True, **_with_economics(given)), as_json, Report=report)
    if report is None:
        say("Nothing was saved. Add --out FOLDER for the report.")


def _print_json(content: dict[str, Any]) -> None:
    print(json.dumps(content, indent=2, allow_nan=False))


def _finish(result: Any, as_json: bool, **written: object) -> None:
    if as_json:
        _print_json(result.to_dict())
    else:
        _show(result)
    for what, path in written.items():
        if path is not None:
            say(f"{what}: {path}", stderr=as_json)


def _show(result: Any, advised: Callable[[str], str] = str) -> None:
    from eprofits.api._result import brief_of

    brief = brief_of(result)
    print()
    for place, sentence in enumerate(brief.sentences):
        style = "yellow" if sentence in brief.cautions else "" if place else "bold"
        say(as_flags(advised(sentence)), style, stderr=False)
    print()
    for table in brief.tables:
        show_table(table)


def _guard_standard_output() -> None:
    """SciPy's MILP solver has a debugging line that no option stops, and that would spoil JSON.

    Its C buffer may be flushed as late as the exit, so the descriptor is never given back.
    """
    sys.stdout = os.fdopen(os.dup(1), "w", 1, sys.stdout.encoding)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)


def _warn(message: Warning | str, category: type[Warning], *_: Any, **__: Any) -> None:
    # Any other warning is a model's, whose arguments are no flags.
    say(f"Warning: {as_flags(str(message)) if category is DataWarning else message}", "yellow")


def _example(arguments: list[str], settings: Mapping[str, str]) -> str:
    added = [word for name, value in settings.items() for word in (f"--{name}", value)]
    words = ["eprofits", *map(without_password, arguments), *added]
    return (list2cmdline if os.name == "nt" else shlex.join)(words)


def main(arguments: list[str] | None = None) -> None:
    if arguments is None and sys.stdout is sys.__stdout__:  # the process is ours alone
        _guard_standard_output()
        # The collector would spend a third of the imports, and the exit, on objects that all stay.
        gc.set_threshold(50_000)
        atexit.register(gc.freeze)
        # A scheduler's stop must still remove the temporary files, which hold customers.
        signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name that the terminal cannot show
    with warnings.catch_warnings():
        warnings.simplefilter("always", DataWarning)
        warnings.showwarning = _warn
        try:
            app(arguments, prog_name="eprofits")
        except InputError as error:
            say(f"Error: {as_flags(str(error))}", "red")
            if isinstance(error, UnnamedRoles) and error.example:
                say("This command names them all. Its columns are guesses, so check each one:")
                say(_example(arguments or sys.argv[1:], error.example))
            sys.exit(2)
