"""The options that commands share. An option left unset takes the Python default."""

import inspect
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from eprofits._inputs import InputError, unknown

# A settings file says these of the run and its table, so other commands take them only as flags.
_LATER = ("out", "force", "score", "label", "churned", "as_of", "sheet")
_NOT_FROM_FILE = {"check": ("out", "force"), "plan": _LATER, "audit": _LATER}


def _option(
    name: str, kind: Any, help: str, panel: str, *flags: str, **more: Any
) -> inspect.Parameter:
    flags = flags or (f"--{name.replace('_', '-')}",)
    option = typer.Option(*flags, help=help, rich_help_panel=panel, show_default=False, **more)
    return inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        default=None,
        annotation=Annotated[kind | None, option],
    )


def _group(panel: str, *options: tuple[str, Any, str, str]) -> list[inspect.Parameter]:
    return [_option(name, kind, help, panel, metavar=meta) for name, kind, meta, help in options]


def _typed(value: Any) -> str:
    """A setting as it would be typed. A table is an offer."""
    if not isinstance(value, dict):
        return str(value)
    terms = ",".join(f"{key}={each}" for key, each in value.items() if key != "name")
    return f"{value.get('name', '')}:{terms}"


def _read_config(ctx: typer.Context, path: Path | None) -> None:
    """Make a TOML file's settings the defaults, checked as if they had been typed."""
    if path is None:
        return
    try:
        settings = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"Could not read the settings in {str(path)!r}: {error}") from error
    options = {each.name: each for each in ctx.command.params}
    groups = (COLUMNS, ECONOMICS, DECISION, READING, TRAINING, SCORES, CAMPAIGN, RUN)
    known = {each.name for group in groups for each in group}
    ctx.default_map = {}
    for key, value in settings.items():
        name = key.replace("-", "_").replace("offers", "offer")
        # One file serves every command, so another command's setting is no mistake.
        if name not in known - {"config"}:
            raise unknown(f"setting in {str(path)!r}:", key, sorted(known - {"config"}))
        if name in options and name not in _NOT_FROM_FILE.get(str(ctx.command.name), ()):
            typed = [_typed(each) for each in (value if isinstance(value, list) else [value])]
            ctx.default_map[name] = typed if options[name].multiple else ",".join(typed)


COLUMNS = _group(
    "Columns (found from usual headers if not named)",
    ("label", str, "COL", "The column that says who churned."),
    ("churned", list[str], "VALUE", "The label value that marks a churner. May be repeated."),
    ("tenure", str, "COL", "How long each has been a customer."),
    ("start", str, "COL", "The date of joining, to count tenure from."),
    ("end", str, "COL", "The date of leaving."),
    ("as_of", str, "DATE", "The day of the export, such as 2024-12-31. Default: the latest date."),
    ("date_order", str, "ORDER", "day-first or month-first, where the dates leave it open."),
    ("revenue", str, "COL", "Revenue per period."),
    ("clv", str, "COL", "Ready lifetime values, in place of revenue."),
    ("id", str, "COL", "The customer id."),
    ("group", str, "COL", "The account, where one has several rows."),
    ("segment", list[str], "COL", "Also report profit by this column. May be repeated."),
    ("tenure_unit", str, "UNIT", "days, weeks, months or years."),
    ("revenue_unit", str, "UNIT", "day, week, month, quarter or year."),
    ("drop", list[str], "COL", "Leave this column out. May be repeated."),
    ("keep", list[str], "COL", "Use this column even if it looks like a leak. May be repeated."),
)
ECONOMICS = _group(
    "Economics",
    ("margin", str, "X|COL", "The share of revenue that is profit. Default 0.3."),
    ("offer_rate", str, "X|COL", "The offer's cost as a share of lifetime value. Default 0.1."),
    ("contact_rate", str, "X|COL", "A contact's cost as a share of the offer. Default 0.3."),
    ("min_contact_cost", str, "X|COL", "The least that a contact costs. Default 5."),
    ("accept_rate", str, "X|COL", "The share of contacted churners who stay. Default 1."),
    ("retention_cap", float, "X", "The highest monthly retention. Default 0.995."),
    ("retention_step", float, "MONTHS", "Default 1, or the tenure's resolution if coarser."),
    ("retention_rate", str, "trr|arr", "Retention by tenure (default), or the average."),
    ("retention", str, "CURVE", "kaplan-meier (default), weibull, beta-geometric, or by:COL."),
    ("lifetime_months", int, "N", "Sum lifetime value over N months. Default: the perpetuity."),
    ("discount_rate", float, "X", "The yearly discount rate, such as 0.1. Default 0."),
)
DECISION = _group(
    "Economics",
    ("threshold", str, "X", "Contact above this probability. Default: each one's break-even."),
)
READING = _group(
    "File",
    ("encoding", str, "NAME", "The text encoding. Default utf-8."),
    ("decimal", str, "MARK", "The decimal mark, where the file leaves it open."),
    ("sheet", str, "NAME", "The workbook's sheet, where several hold a table."),
)
TRAINING = _group(
    "Training",
    ("models", str, "A,B", "Such as gbc, xgb, cbc, ebm, cslogit, csboost. Default logit,rf,lgbm."),
    ("grid", str, "small|paper", "The settings to try. Default small."),
    ("tune_on", str, "A,B", "Of log-loss (default), auc, accuracy, f1, emp, e-profits, or all."),
    ("time", str, "COL", "Hold out the latest rows by this column."),
    ("repeats", int, "N", "Count wins over this many splits. Default 1."),
    ("tune_rows", int, "N", "Cross-validate on at most this many rows. Default 100000."),
    ("scheduler", str, "ADDRESS", "Run the fits on this Dask cluster."),
    ("holdout", float, "X", "The share of customers held out. Default 0.3."),
    ("folds", int, "N", "Cross-validation folds. Default 5."),
    ("jobs", int, "N", "Fits to run at once. Default: all cores."),
)
TRAINING.append(
    _option(
        "calibrate",
        bool,
        "Calibrate each model. On by default.",
        "Training",
        "--calibrate/--no-calibrate",
    )
)
SCORES = _group(
    "Scores",
    ("score", list[str], "COL", "A column of churn probabilities. Required; may be repeated."),
    ("history", Path, "FILE", "Fit retention on this file's label and tenure."),
)
CAMPAIGN = _group(
    "Campaign",
    ("budget", float, "X", "The most to spend."),
    ("budget_on", str, "SPEND", "What the budget caps: worst-case (default) or expected."),
    ("max_contacts", int, "N", "The most customers to contact."),
    (
        "offer",
        list[str],
        "NAME:KEY=X,...",
        "With the keys cost or offer_rate, contact_cost, accept_rate, capacity. May be repeated.",
    ),
    ("do_not_contact", Path, "FILE", "The ids of customers to leave alone."),
    ("control", float, "X", "The share of the chosen to hold back, such as 0.1."),
    ("horizon", float, "MONTHS", "Forecast churn within so many months."),
    ("score", str, "COL", "Use these churn probabilities in place of the run's model."),
)
RUN = [
    _option("out", Path, "The run folder to write, with the report.", "Run", metavar="FOLDER"),
    _option("force", bool, "Replace a finished run in that folder.", "Run"),
    _option("seed", int, "The same seed gives the same result. Default 0.", "Run", metavar="N"),
    _option("json", bool, "Print one JSON object in place of the tables.", "Run"),
    _option(
        "config",
        Path,
        "A TOML file of these settings. A flag overrides it.",
        "Run",
        metavar="FILE",
        callback=_read_config,
        is_eager=True,
    ),
]


def only(group: list[inspect.Parameter], *names: str) -> list[inspect.Parameter]:
    return [each for each in group if each.name in names]


def writes(what: str) -> list[inspect.Parameter]:
    return [
        _option("out", Path, what, "Run", metavar="FILE"),
        _option("force", bool, "Replace it if it exists.", "Run"),
        *only(RUN, "json", "config"),
    ]


def takes(*groups: list[inspect.Parameter]) -> Callable[[Any], Any]:
    """Give a command these options, which it receives as ``**options``."""

    def decorate(command: Any) -> Any:
        own = list(inspect.signature(command).parameters.values())[:-1]
        parameters = [*own, *(option for group in groups for option in group)]
        command.__signature__ = inspect.Signature(parameters)
        command.__annotations__ = {each.name: each.annotation for each in parameters}
        return command

    return decorate
