"""The commands. Each imports its work only when it runs, so that --help is quick."""

import io
import json
import sys
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import eprofits
from eprofits._console import as_flags, say
from eprofits._inputs import DataWarning, InputError
from eprofits.cli._options import (
    CAMPAIGN,
    COLUMNS,
    DECISION,
    ECONOMICS,
    READING,
    RUN,
    SCORES,
    TRAINING,
    only,
    takes,
    writes,
)
from eprofits.report._terminal import show_table

if TYPE_CHECKING:
    from eprofits import Offer, Study

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

File = Annotated[Path, typer.Argument(help="A CSV, Excel or Parquet file of customers.")]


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


@app.command()
@takes(RUN, ECONOMICS, DECISION, TRAINING)
def demo(**options: Any) -> None:
    """Run simulated customers through compare, plan and audit."""
    from eprofits.api._demo import campaign

    as_json, given = _given(options)
    if "out" not in given:
        # The demo's own folder holds nothing that cannot be made again.
        given |= {"out": Path("eprofits-demo"), "force": True}
    out, seed = given["out"], given.get("seed", 0)
    customers = eprofits.simulate_customers(seed=seed)
    study = eprofits.compare(customers, progress=True, **_with_economics(given))
    say(f"Planning a campaign for the customers in {out / 'active.csv'}.")
    chosen, measured = campaign(out, seed, given.get("force", False))
    if as_json:
        later = {"plan": chosen.to_dict(), "audit": measured and measured.to_dict()}
        _print_json(study.to_dict() | later)
    for result, name in ((study, "report"), (chosen, "contacts"), (measured, "audit")):
        if result is not None:
            if not as_json:
                _show(result)
            say(f"Report: {out / name}.html", stderr=as_json)


@app.command()
@takes(
    writes("The settings file to write, as .toml."),
    [each for each in COLUMNS if each.name != "segment"],
    only(TRAINING, "time"),
    ECONOMICS,
    READING,
)
def check(file: File, **options: Any) -> None:
    """Show how a file is read, and what looks wrong."""
    as_json, given = _given(options)
    _finish(eprofits.check(file, **_with_economics(given)), as_json)
    if "out" in given:
        say(f"Settings: {given['out']}", stderr=as_json)


@app.command()
@takes(RUN, COLUMNS, ECONOMICS, DECISION, TRAINING, READING)
def compare(file: File, **options: Any) -> None:
    """Train, tune and rank churn models by profit."""
    _study(eprofits.compare, file, options)


@app.command()
@takes(SCORES, RUN, COLUMNS, ECONOMICS, DECISION, READING)
def evaluate(file: File, **options: Any) -> None:
    """Give the same verdict for scores made elsewhere."""
    _study(eprofits.evaluate, file, options | {"score": options["score"] or ()})


@app.command()
@takes(
    CAMPAIGN,
    writes("The list to write, as .csv, .xlsx or .parquet. Its report goes beside it."),
    only(RUN, "seed"),
    only(COLUMNS, "id", "label", "churned", "as_of", "date_order"),
    ECONOMICS,
    READING,
)
def plan(
    run: Annotated[Path, typer.Argument(help="The folder that compare or evaluate wrote.")],
    file: File,
    **options: Any,
) -> None:
    """Choose whom to contact, with which offer."""
    as_json, given = _given(options)
    offers = [_offer(each) for each in given.pop("offer", ())]
    _finish(eprofits.plan(run, file, offers=offers, progress=True, **given), as_json)
    if "out" in given:
        say(f"List: {given['out']}", stderr=as_json)
        say(f"Report: {given['out'].with_suffix('.html')}", stderr=as_json)
    else:
        say("Nothing was saved. Add --out contacts.csv for the list.")


@app.command()
@takes(writes("The report to write, as .html."), only(COLUMNS, "id", "label", "churned"), READING)
def audit(
    contacts: Annotated[Path, typer.Argument(help="The list that plan wrote.")],
    outcomes: Annotated[Path, typer.Argument(help="A later file with each id and its label.")],
    **options: Any,
) -> None:
    """Measure what a campaign really earned."""
    as_json, given = _given(options)
    _finish(eprofits.audit(contacts, outcomes, **given), as_json)
    if "out" in given:
        say(f"Report: {given['out']}", stderr=as_json)


def _number_or_name(text: Any) -> Any:
    with suppress(ValueError):  # what is not a number names a column or a rule
        return float(text) if isinstance(text, str) else text
    return text


def _offer(text: str) -> "Offer":
    name, _, terms = text.rpartition(":") if ":" in text else (text, "", "")
    keys = [field.name for field in fields(eprofits.Offer)][1:]
    settings = {}
    for term in filter(str.strip, terms.split(",")) if "=" not in name else [name]:
        key, _, value = (part.strip() for part in term.partition("="))
        key = key.replace("-", "_")
        if "=" in name or key not in keys or key in settings or not value:
            raise InputError(
                f"Could not read {term!r} in the offer {text!r}. Write it like "
                f"voucher:cost=20,accept_rate=0.3, with each of {', '.join(keys)} at most once."
            )
        settings[key] = int(value) if value.isdecimal() else _number_or_name(value)
    return eprofits.Offer(name.strip(), **settings)


def _given(options: dict[str, Any]) -> tuple[bool, dict[str, Any]]:
    given = {name: value for name, value in options.items() if value not in (None, [])}
    for name in given.keys() & {option.name for option in (*ECONOMICS, *DECISION)}:
        given[name] = _number_or_name(given[name])
    return given.pop("json", False), given


def _with_economics(given: dict[str, Any]) -> dict[str, Any]:
    own = given.keys() & eprofits.Economics().get_params()
    economics = eprofits.Economics(**{name: given[name] for name in own})
    return {name: given[name] for name in given.keys() - own} | {"economics": economics}


def _study(job: Callable[..., "Study"], file: Path, options: dict[str, Any]) -> None:
    as_json, given = _given(options)
    _finish(job(file, progress=True, **_with_economics(given)), as_json)
    if "out" in given:
        say(f"Report: {given['out'] / 'report.html'}", stderr=as_json)
    else:
        say("Nothing was saved. Add --out FOLDER for the report.")


def _print_json(content: dict[str, Any]) -> None:
    print(json.dumps(content, indent=2, allow_nan=False))


def _finish(result: Any, as_json: bool) -> None:
    if as_json:
        _print_json(result.to_dict())
    else:
        _show(result)


def _show(result: Any) -> None:
    brief = result._brief()
    print()
    for place, sentence in enumerate(brief.verdict):
        say(as_flags(sentence), "" if place else "bold", stderr=False)
    print()
    for table in brief.tables:
        show_table(table)


def main(arguments: list[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name that the terminal cannot show
    with warnings.catch_warnings():
        warnings.simplefilter("always", DataWarning)
        warnings.showwarning = lambda text, *_, **__: say(
            f"Warning: {as_flags(str(text))}", "yellow"
        )
        try:
            app(arguments, prog_name="eprofits")
        except InputError as error:
            say(f"Error: {as_flags(str(error))}", "red")
            sys.exit(2)
