"""The commands. Each imports its work only when it runs, so that --help is quick."""

import io
import json
import sys
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import eprofits
from eprofits._console import as_flags, say
from eprofits._inputs import DataWarning, InputError
from eprofits.cli._options import COLUMNS, ECONOMICS, READING, RUN, SCORES, TRAINING, takes
from eprofits.report._terminal import show_table

if TYPE_CHECKING:
    from eprofits.api import Study

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

File = Annotated[Path, typer.Argument(help="A CSV or Parquet file with a row for each customer.")]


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
@takes(RUN, ECONOMICS, TRAINING)
def demo(**options: Any) -> None:
    """Run simulated customers through the whole job."""
    customers = eprofits.simulate_customers(seed=options["seed"] or 0)
    if options["out"] is None:
        # The demo's own folder holds nothing that cannot be made again.
        options |= {"out": Path("eprofits-demo"), "force": True}
    _run(eprofits.compare, customers, options)


@app.command()
@takes(RUN, COLUMNS, ECONOMICS, TRAINING, READING)
def compare(file: File, **options: Any) -> None:
    """Train, tune and rank churn models by profit."""
    _run(eprofits.compare, file, options)


@app.command()
@takes(SCORES, RUN, COLUMNS, ECONOMICS, READING)
def evaluate(file: File, **options: Any) -> None:
    """Give the same verdict for scores made elsewhere."""
    _run(eprofits.evaluate, file, options | {"score": options["score"] or ()})


def _run(job: Callable[..., "Study"], customers: Any, options: dict[str, Any]) -> None:
    given = {name: value for name, value in options.items() if value not in (None, [])}
    for name in given.keys() & {option.name for option in ECONOMICS}:
        with suppress(ValueError):  # what is not a number names a column or a rule
            given[name] = float(given[name])
    as_json = given.pop("json", False)
    settings = {
        name: given.pop(name) for name in eprofits.Economics().get_params() if name in given
    }
    study = job(customers, economics=eprofits.Economics(**settings), progress=True, **given)
    if as_json:
        print(json.dumps(study.to_dict(), indent=2, allow_nan=False))
    else:
        _show(study)
    if "out" in given:
        say(f"Report: {given['out'] / 'report.html'}", stderr=as_json)
    else:
        say("Nothing was saved. Add --out FOLDER for the report.")


def _show(study: "Study") -> None:
    from eprofits.report import _study_tables, _tables, _words

    headline, *sentences = _words.verdict(study._results)
    print()
    say(headline, "bold", stderr=False)
    for sentence in sentences:
        say(sentence, stderr=False)
    print()
    show_table(_tables.leaderboard(study._results))
    show_table(_tables.comparisons(study._results))
    asked = {name: rows for name, rows in study._statistics.items() if name != "rank_agreement"}
    for table in _study_tables.statistics_tables(study._results, asked):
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
