"""The commands. Each imports its work only when it runs, so that --help is quick."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import eprofits
from eprofits._console import as_flags, say
from eprofits.cli._flags import Invocation, with_flags
from eprofits.cli._interview import Interview
from eprofits.cli._parser import CommandGroup, Subcommand, command_line
from eprofits.diagnostics import Diagnostic
from eprofits.report._terminal import show_table
from eprofits.settings._campaigns import CampaignsSettings, MonitorSettings, PlanSettings
from eprofits.settings._commands import (
    CheckSettings,
    CompareSettings,
    DemoSettings,
    EvaluateSettings,
    OverviewSettings,
    PrepareSettings,
)
from eprofits.settings._experiments import AuditSettings, LearnSettings
from eprofits.settings._hints import without_foreign_hints
from eprofits.settings._project import InitSettings, UpdateSettings

if TYPE_CHECKING:
    from eprofits.report._brief import Paragraph

app = typer.Typer(
    cls=CommandGroup, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
)


def _command(
    *examples: str, parser: type[Subcommand] = Subcommand
) -> Callable[[Callable[..., None]], object]:
    """Add a command, whose help ends with these examples."""
    heading = "Examples:" if len(examples) > 1 else "Example:"
    lines = [heading, *(f"eprofits {example}" for example in examples)]
    return app.command(cls=parser, epilog="\n\n".join(lines))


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
@with_flags(DemoSettings)
def demo(invocation: Invocation) -> None:
    """Make a project, and run it for a year in a simulated business."""
    from eprofits.api._demo import demo as run_demo

    given = dict(invocation.given)
    if "out" not in given:
        # The demo's own folder holds nothing that cannot be made again.
        given.update(out=Path("eprofits-demo"), force=True)
    invocation.begin()
    finished = run_demo(**given)

    updated = finished.last_update
    if invocation.as_json:
        _print_json(updated.to_dict())
    else:
        _print_brief(updated, reword=_as_in_demo)
    say(finished.truth, stderr=invocation.as_json)
    places = {"List": updated.list, "Model": finished.report, "Site": updated.site}
    for caption, place in places.items():
        say(f"{caption}: {place}", stderr=invocation.as_json)


def _as_in_demo(paragraph: "Paragraph") -> str:
    """The demo shows the verdicts of other commands, but does not have all their flags."""
    if isinstance(paragraph, Diagnostic):
        return without_foreign_hints(DemoSettings, paragraph).text
    return paragraph


@_command(
    "init subscriptions.csv --margin 0.5 --offer voucher:cost=20 --out retention", parser=Interview
)
@with_flags(InitSettings)
def init(invocation: Invocation) -> None:
    """Look at a billing export once, and write the settings of a project."""
    project = invocation.run(eprofits.init, progress=True, out=None)
    _print_result(project, invocation, written={"Settings": project.to_dict()["settings"]})
    say(f"Next: {command_line(['update', str(project.folder)])}", stderr=invocation.as_json)


@_command("update retention", "update retention --as-of 2024-12-31 --dry-run")
@with_flags(UpdateSettings)
def update(invocation: Invocation) -> None:
    """Audit, learn, and plan a project's campaign if one is due. It is safe to run every day."""
    updated = invocation.run(eprofits.update, progress=True)
    _print_result(updated, invocation, written={"List": updated.list, "Site": updated.site})


@_command("overview subscriptions.csv --join accounts.csv --segment plan --out overview.html")
@with_flags(OverviewSettings)
def overview(invocation: Invocation) -> None:
    """Show the customers, the recurring revenue and its movements in a billing export."""
    business = invocation.run(eprofits.overview)
    _print_result(business, invocation, written={"Report": invocation.given.get("out")})


@_command("check customers.csv --out settings.toml")
@with_flags(CheckSettings)
def check(invocation: Invocation) -> None:
    """Show how a file is read, and what looks wrong."""
    checked = invocation.run(eprofits.check)
    _print_result(checked, invocation, written={"Settings": invocation.given.get("out")})


@_command("prepare subscriptions.csv --events logins.csv --horizon 3 --out table.parquet")
@with_flags(PrepareSettings)
def prepare(invocation: Invocation) -> None:
    """Turn a dated history into a table to train on."""
    prepared = invocation.run(eprofits.prepare, progress=True)
    _print_result(prepared, invocation, written={"Table": invocation.given.get("out")})
    if "out" not in invocation.given:
        say("Nothing was saved. Add --out table.parquet for the table.")


@_command("compare customers.csv --accept-rate 0.3 --currency EUR --out run")
@with_flags(CompareSettings)
def compare(invocation: Invocation) -> None:
    """Train, tune and rank churn models by profit."""
    study = invocation.run(eprofits.compare, progress=True)
    _print_run(study, invocation)


@_command("evaluate scored.csv --score old_model --score new_model --out run")
@with_flags(EvaluateSettings)
def evaluate(invocation: Invocation) -> None:
    """Rank churn scores that were made elsewhere by profit."""
    # Without --score, evaluate itself says what is missing.
    study = invocation.run(eprofits.evaluate, progress=True, score=())
    _print_run(study, invocation)


@_command("learn experiment.csv --arm group --control-arm none --offer voucher:cost=20 --out run")
@with_flags(LearnSettings)
def learn(invocation: Invocation) -> None:
    """Learn who responds to which offer, from a campaign with a control group."""
    learning = invocation.run(eprofits.learn, progress=True)
    _print_run(learning, invocation)


@_command("plan run customers.csv --budget 5000 --control 0.2 --out contacts.csv")
@with_flags(PlanSettings)
def plan(invocation: Invocation) -> None:
    """Choose whom to contact, with which offer."""
    from eprofits.api._plan import destination_of

    chosen = invocation.run(eprofits.plan, progress=True)
    destination = destination_of(chosen)
    tables = [f"{table.database}#{table.table}" for table in destination.tables]
    lists = dict(zip(["List", "Control group"], [*destination.files, *tables], strict=False))
    report = destination.report if destination.has_page else None
    _print_result(chosen, invocation, written={**lists, "Report": report})
    if not lists and "ledger" in invocation.given:
        say("No list was saved. Add --out contacts.csv for it.")
    elif not lists:
        say("Nothing was saved. Add --out contacts.csv for the list.")


@_command(
    "audit contacts.csv outcomes.csv --out audit.html", "audit outcomes.csv --ledger campaigns.db"
)
@with_flags(AuditSettings)
def audit(invocation: Invocation) -> None:
    """Measure what a campaign really earned, or all those of a ledger."""
    audited = invocation.run(eprofits.audit)
    _print_result(audited, invocation, written={"Report": invocation.given.get("out")})


@_command("monitor run subscriptions.csv --out monitor.html")
@with_flags(MonitorSettings)
def monitor(invocation: Invocation) -> None:
    """Say whether a run still holds. The exit status is 0 for keep, and 3 for retrain."""
    monitoring = invocation.run(eprofits.monitor, progress=True)
    _print_result(monitoring, invocation, written={"Report": invocation.given.get("out")})
    if monitoring.decision == "retrain":
        raise typer.Exit(3)


@_command("campaigns campaigns.db --withdraw 3")
@with_flags(CampaignsSettings)
def campaigns(invocation: Invocation) -> None:
    """List the campaigns of a ledger, or withdraw one."""
    _print_result(invocation.run(eprofits.campaigns), invocation, written={})


def _print_run(result: Any, invocation: Invocation) -> None:
    """Print the result of a command that writes a run folder."""
    if "out" in invocation.given:
        report = invocation.given["out"] / "report.html"
        _print_result(result, invocation, written={"Report": report})
    else:
        _print_result(result, invocation, written={})
        say("Nothing was saved. Add --out FOLDER for the report.")


def _print_result(result: Any, invocation: Invocation, written: Mapping[str, object]) -> None:
    """``written`` has the place of each output by its caption, or None if it was not asked for."""
    if invocation.as_json:
        _print_json(result.to_dict())
    else:
        _print_brief(result)
    for caption, place in written.items():
        if place is not None:
            say(f"{caption}: {place}", stderr=invocation.as_json)


def _print_json(content: dict[str, Any]) -> None:
    print(json.dumps(content, indent=2, allow_nan=False))


def _print_brief(result: Any, reword: Callable[["Paragraph"], str] = str) -> None:
    from eprofits.api._result import brief_of

    brief = brief_of(result)
    print()
    for position, paragraph in enumerate(brief.paragraphs):
        if paragraph in brief.cautions:
            style = "yellow"
        elif position == 0:
            style = "bold"
        else:
            style = ""
        say(as_flags(reword(paragraph)), style, stderr=False)
    print()
    for table in brief.tables:
        show_table(table)
