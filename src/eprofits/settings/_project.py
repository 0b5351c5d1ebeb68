"""The options of a project, which are those of compare and plan, and of its two commands."""

from collections.abc import Mapping, Sequence
from dataclasses import MISSING, replace
from pathlib import Path
from typing import Any

from eprofits.diagnostics import InputError
from eprofits.settings._campaigns import AUTO, PlanSettings
from eprofits.settings._checks import among, whole
from eprofits.settings._commands import CompareSettings, HistorySettings
from eprofits.settings._economics import EconomicsOptions
from eprofits.settings._experiments import AuditSettings
from eprofits.settings._groups import Changes, FilePath, Priced, Progress, Training
from eprofits.settings._option import (
    FromFile,
    HelpSection,
    Option,
    Reads,
    argument,
    option,
    options,
)


def _as_in(command: Any, name: str, default: Any = MISSING, **changes: Any) -> Any:
    """Declare an option as another command does, but for these changes."""
    field, declared = next(pair for pair in options(command) if pair[0].name == name)
    changed: Option = replace(declared, **changes)
    return option(default=field.default if default is MISSING else default, **vars(changed))


class ProjectSettings(Training, Priced, HistorySettings):
    """All that a project's file can hold."""

    customers: Any = argument(
        flag="file",
        help="The billing export, at the place where each later one will be: a CSV, Excel or "
        "Parquet file, or a database.",
        reads=Reads.TABLES,
        main_source=True,
        kw_only=False,
    )
    economics: Mapping[str, Any] = option(
        section=HelpSection.ECONOMICS,
        help="Settings of :class:`Economics`, such as ``margin=0.5``, or all of them as "
        "``economics=Economics(...)``.",
        flag_group=EconomicsOptions,
        gathers_keywords=True,
    )
    segment: str | Sequence[str] = _as_in(
        CompareSettings, "segment", help="A column to split the overview and the backtest by."
    )
    seed: int = _as_in(
        CompareSettings, "seed", help="Seeds the models, and the random choices of each plan."
    )
    offers: Any = _as_in(PlanSettings, "offers")
    budget: float | None = _as_in(PlanSettings, "budget", help="The most to spend on a campaign.")
    budget_on: str = _as_in(PlanSettings, "budget_on")
    max_contacts: int | None = _as_in(PlanSettings, "max_contacts")
    do_not_contact: Any = _as_in(
        PlanSettings,
        "do_not_contact",
        help="A file of the ids of customers to leave alone, or a column that is true for them.",
        python_help="Also a list of files and columns.",
    )
    allow_unmatched_opt_outs: bool = _as_in(PlanSettings, "allow_unmatched_opt_outs")
    control: float | str = _as_in(PlanSettings, "control", default=AUTO)
    never_control: Any = _as_in(PlanSettings, "never_control", python_help="Also a list of files.")
    explore: float = _as_in(PlanSettings, "explore")
    lead_days: int = _as_in(PlanSettings, "lead_days")
    cooldown: int | None = _as_in(PlanSettings, "cooldown")
    measured_rates: bool = _as_in(PlanSettings, "measured_rates")
    carry: str | Sequence[str] = _as_in(PlanSettings, "carry")
    missing: str | None = _as_in(AuditSettings, "missing")
    ledger: Any = _as_in(
        PlanSettings,
        "ledger",
        help="The record of campaigns, which may have some already: a SQLite or DuckDB file, or a "
        "database's URL. If unset, campaigns.db in the project.",
    )
    every: int = option(
        default=1,
        section=HelpSection.CAMPAIGN,
        metavar="MONTHS",
        help="The calendar months from one campaign to the next.",
        check=whole(1, 120),
    )
    retrain_every: int = option(
        default=6,
        section=HelpSection.TRAINING,
        metavar="MONTHS",
        help="The age at which a model is trained again although it still holds.",
        check=whole(1, 120),
    )
    list_format: str = option(
        default="csv",
        section=HelpSection.CAMPAIGN,
        metavar="csv|xlsx|parquet",
        help="The kind of file that each list is written as.",
        check=among("csv", "xlsx", "parquet"),
    )
    list_on_site: bool = option(
        default=True,
        section=HelpSection.CAMPAIGN,
        help="Show the month's list on the project's site. Without it, the site names no customer.",
    )


class InitSettings(Progress, ProjectSettings):
    as_of: Any = _as_in(
        HistorySettings,
        "as_of",
        help="The day of this export, such as 2024-12-31. If unset, the latest date. The project "
        "does not keep it.",
    )
    accept_changes: bool = _as_in(
        Changes,
        "accept_changes",
        help="Go on although the export looks damaged, because what it shows is real.",
    )
    out: FilePath = option(
        section=HelpSection.RUN,
        metavar="FOLDER",
        help="The project's folder. It is required.",
        flag_type=Path,
        folder=True,
        from_file=FromFile.IGNORED,
    )
    force: bool = option(
        default=False,
        section=HelpSection.RUN,
        help="Replace the settings of the project at `out=`. Its ledger and its lists stay.",
        from_file=FromFile.IGNORED,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.out is None:
            raise InputError(
                "A project needs a folder.",
                code="missing-argument",
                hint="Name it in `out=`, such as retention.",
            )


class UpdateSettings(Changes, Progress):
    project: FilePath = argument(
        flag="project",
        help="The folder that init wrote.",
        folder=True,
        kw_only=False,
    )
    as_of: Any = option(
        default=None,
        section=HelpSection.RUN,
        metavar="DATE",
        help="The day of the export, such as 2024-12-31, which says what month it is. If unset, "
        "the export's latest date.",
        from_file=FromFile.IGNORED,
    )
    dry_run: bool = option(
        default=False,
        section=HelpSection.RUN,
        help="Say what an update would do, but write and record nothing.",
    )
