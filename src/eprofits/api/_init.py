"""Look at an export once, and write the settings of a project."""

import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, cast

from eprofits import diagnostics
from eprofits._docstrings import with_example
from eprofits.api._check import check
from eprofits.api._command import command
from eprofits.api._examples import INIT
from eprofits.api._output_guard import OutputGuard
from eprofits.api._overview import overview
from eprofits.api._project_steps import TOO_LITTLE_TO_LEARN, Steps
from eprofits.api._reading import read_customers, read_source
from eprofits.api._result import Result, brief_of
from eprofits.data._export import Export
from eprofits.data._headers import resolve_column
from eprofits.data.history._columns import HORIZON
from eprofits.data.joins._joined_source import open_source
from eprofits.diagnostics import InputError, unknown
from eprofits.economics._economics import Economics
from eprofits.economics._offer import given_offers
from eprofits.io._named_tables import map_sources
from eprofits.io._paths import is_path, local_path, without_password
from eprofits.io._writers import text_writer
from eprofits.io.database._database import Database
from eprofits.io.database._sql_source import SqlSource
from eprofits.io.database._urls import PASSWORD_VARIABLE
from eprofits.ledger._ledger import Ledger
from eprofits.project._file import (
    DECLARED,
    ECONOMICS,
    FILE,
    SOURCES,
    USUAL_LEDGER,
    write_settings,
)
from eprofits.project._sources import name_database, name_source
from eprofits.report._project_page import ProjectSummary, init_brief
from eprofits.report._settings_file import MAY_HOLD_SECRET
from eprofits.selection._families import ModelChoice
from eprofits.selection._splits import SplitOptions
from eprofits.selection._validation_design import validation_design
from eprofits.settings._commands import CheckSettings, CompareSettings, OverviewSettings
from eprofits.settings._economics import Assumptions, Unstated
from eprofits.settings._option import field_values
from eprofits.settings._project import InitSettings


@with_example(INIT)
@dataclass(frozen=True, repr=False)
class Project(Result):
    """The result of :func:`init`."""

    _record: ProjectSummary

    @property
    def folder(self) -> Path:
        """The project's folder, which :func:`update` takes."""
        return Path(self._record.settings).parent


@with_example(INIT)
@command(cast(Callable[..., InitSettings], InitSettings))  # it also takes the economics' keywords
def init(settings: InitSettings) -> Project:
    """Look at a billing export once, and write the settings of a project for update."""
    folder = local_path(settings.out)
    guard = OutputGuard.from_settings(settings)
    _check_folder(folder, guard, settings.force)
    given = _given(settings)
    named = given | _named_sources(settings, given, folder)
    _refuse_secrets(named)
    write_settings(named, {"horizon": HORIZON}, folder)  # which refuses an object
    ModelChoice(settings.models, grid=settings.grid, seed=settings.seed, by_default=False)
    database = Database.from_address(settings.ledger or folder / USUAL_LEDGER)
    database.require_writable()
    ledger = Ledger.read(database, required=False)

    # The sources have been resolved, and so hold their own table or query.
    arguments = {name: to for name, to in given.items() if name not in ("table", "query")}
    steps = Steps(arguments, settings)
    business = steps.run(overview, OverviewSettings)
    as_of = business.to_dict()["as_of"]
    if as_of is None or settings.window is not None:
        raise _no_history()
    horizon = settings.horizon or HORIZON  # with which a table is read by its dates, not its label
    checked = steps.run(check, CheckSettings, horizon=horizon)
    checked_file = checked.to_toml()  # which refuses while a question is open
    can_train = steps.run(_can_train, CompareSettings, horizon=horizon, ledger=None)
    _check_columns(settings)
    _warn_of_passwords(settings)

    text = write_settings(named, _schema(checked_file), folder)
    guard.write_files({folder / FILE: text_writer(text)}, settings.force)
    summary = ProjectSummary(
        settings=str(folder / FILE),
        as_of=as_of,
        active_customers=business.active_customers,
        mrr=business.mrr,
        can_train=can_train,
        campaigns=len(ledger.standing),
        defaults=[name for name in ("margin", "offers", "budget") if name not in given],
    )
    brief = init_brief(
        summary,
        business=brief_of(business).headline,
        reading=[line for line in brief_of(checked).sentences if line.startswith("The table is")],
        margin=cast(float, Assumptions.margin),
        warnings=diagnostics.emitted_texts(),
    )
    return Project(summary, brief, _guard=guard)


def _check_folder(folder: Path, guard: OutputGuard, force: bool) -> None:
    if (folder / FILE).exists() and not force:
        raise InputError(
            f"{str(folder)!r} is a project already.",
            code="output-exists",
            hint=(
                f"To change it, edit its {FILE}.",
                "To write that file again, pass `force=`. The ledger and the lists stay.",
            ),
        )
    guard.check_files([folder / FILE], force)


def _given(settings: InitSettings) -> dict[str, Any]:
    """What the user set, of all that a project keeps."""
    given = {
        name: getattr(settings, name)
        for name in DECLARED
        if settings.was_given(name) and name not in ECONOMICS
    }
    given["offers"] = given_offers(settings.offers)
    given |= _given_economics(settings.economics)
    return {name: to for name, to in given.items() if not _is_unset(to)}


def _is_unset(setting: Any) -> bool:
    if isinstance(setting, list | tuple | dict):
        return not setting
    return setting is None or isinstance(setting, Unstated)


def _given_economics(keywords: Mapping[str, Any]) -> dict[str, Any]:
    given = dict(keywords)
    whole = given.pop("economics", None)
    for name in given:
        if name not in ECONOMICS:
            raise unknown("argument", name, DECLARED)
    if whole is None:
        return given
    if not isinstance(whole, Economics):
        raise InputError("`economics=` takes an Economics.", code="not-economics")
    changed = [name for name in ECONOMICS if getattr(whole, name) is not getattr(Economics, name)]
    return {name: getattr(whole, name) for name in changed} | given


def _named_sources(
    settings: InitSettings, given: Mapping[str, Any], folder: Path
) -> dict[str, Any]:
    main = settings.customers
    named: dict[str, Any] = {"customers": name_source(main, folder)}
    if isinstance(main, SqlSource) and main.query is not None:
        named["query"] = main.query
    if "ledger" in given:
        named["ledger"] = name_database(Database.from_address(settings.ledger), folder)
    for name in (given.keys() & SOURCES) - named.keys():
        named[name] = map_sources(lambda source: name_source(source, folder, main), given[name])
    return named


def _refuse_secrets(named: Mapping[str, Any]) -> None:
    scheduler = named.get("scheduler", "")
    may_be_secret = {
        "query": MAY_HOLD_SECRET.search(named.get("query", "")),
        "scheduler": without_password(scheduler) != scheduler,
    }
    for name, is_secret in may_be_secret.items():
        if is_secret:
            raise InputError(
                f"`{name}=` may hold a secret, and a project's file holds none.",
                code="option-not-saved",
                hint=f"If it holds none, leave it out here, and add it to {FILE} yourself. A query "
                "can also be saved in the database as a view.",
            )


def _no_history() -> InputError:
    return InputError(
        "A project learns from one export to the next who left and when, and this table has a "
        "label for who left, but no dates of joining and leaving that can be used.",
        code="project-needs-history",
        hint=(
            "Give a billing export: subscriptions with their dates, invoices, payments, or monthly "
            "snapshots.",
            "If the table has such dates, name them with `start=` and `end=`.",
            "For a labelled table, use the commands compare, plan and audit.",
        ),
    )


def _can_train(settings: CompareSettings) -> bool:
    try:
        with diagnostics.capture():  # check has warned of the same
            customers = read_customers(read_source(settings), settings, settings.seed)
            split_options = SplitOptions(**field_values(settings, SplitOptions))
            validation_design(customers, None).splits(split_options)
    except InputError as error:
        if error.code not in TOO_LITTLE_TO_LEARN:
            raise
        diagnostics.emit(error.diagnostic)
        return False
    return True


def _check_columns(settings: InitSettings) -> None:
    """A name that is no file must be a column, as an id in the file would pass for one."""
    names: list[Any] = []
    map_sources(names.append, settings.do_not_contact or [])
    columns = [str(name) for name in names if is_path(name) and not local_path(name).exists()]
    if not columns:
        return
    header = Export(open_source(settings.customers, settings)).header
    hint = "In a project, `do_not_contact=` takes files that exist, and columns of the export."
    with diagnostics.revising_errors(lambda error: error.with_hint(hint)):
        for name in columns:
            resolve_column(name, header)


def _warn_of_passwords(settings: InitSettings) -> None:
    databases = [source.database for source in settings.inputs() if isinstance(source, SqlSource)]
    if settings.ledger is not None:
        databases.append(Database.from_address(settings.ledger))
    for database in databases:
        if database.has_password:
            diagnostics.warn(
                "password-not-saved",
                f"The project does not keep the password of {str(database)!r}.",
                hint=f"For each update, put it in the environment variable {PASSWORD_VARIABLE}.",
            )


def _schema(checked_file: str) -> dict[str, Any]:
    """How check read the export. The sources and the economics are the project's to write."""
    assumptions = [field.name for field in fields(Assumptions)]
    others = {*SOURCES, *assumptions, "table", "query"}
    return {
        name: setting
        for name, setting in tomllib.loads(checked_file).items()
        if name in DECLARED and name not in others and not _is_unset(setting)
    }
