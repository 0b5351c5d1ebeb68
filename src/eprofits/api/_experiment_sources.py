"""What learn is given, as one task: a user's own experiment, our lists, or a ledger."""

import datetime
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import combinations
from typing import Any, TypeVar

from eprofits import _progress, diagnostics
from eprofits._text import counted, months_text
from eprofits.api._list_sources import run_of_campaign, run_of_list, table_of
from eprofits.api._outcome_sources import (
    names_currency,
    open_outcomes,
    outcomes_of_ledger,
    outcomes_of_list,
    stated_day,
    without_joins,
)
from eprofits.data.joins._joined_source import open_source
from eprofits.diagnostics import InputError
from eprofits.experiment._audit import experiment_of_list
from eprofits.experiment._experiment import Experiment
from eprofits.experiment._learning_task import LearningTask
from eprofits.experiment._ledger_audit import require_one_currency
from eprofits.experiment._ledger_outcomes import (
    ended_campaigns,
    match_campaigns,
    stored_experiment,
    timely_experiment,
    warn_of_assumed_outcomes,
)
from eprofits.experiment._task_from_campaigns import (
    FeatureTable,
    inherit_outcome,
    task_from_campaigns,
)
from eprofits.experiment._task_from_table import task_from_table
from eprofits.io._source import Source
from eprofits.io._spilled_table import read_or_spill
from eprofits.io.database._database import Database
from eprofits.ledger._contact_list import ContactList
from eprofits.ledger._ledger import AUDITED, Campaign, Ledger
from eprofits.ledger._list_reader import is_list, read_lists
from eprofits.settings._experiments import LearnSettings
from eprofits.settings._groups import File

_Table = TypeVar("_Table")


def read_task(settings: LearnSettings) -> LearningTask:
    if settings.outcome and settings.label:
        raise InputError(
            "Name churn with `label=`, or another outcome with `outcome=`, not both.",
            code="conflicting-options",
        )
    if settings.outcome_value is not None and not settings.outcome:
        raise InputError(
            "`outcome_value=` needs the column that it values.",
            code="missing-argument",
            hint="Name it in `outcome=`.",
        )
    sources = [*as_list(settings.experiment), *as_list(settings.outcomes)]
    if settings.ledger is not None:
        return _task_from_ledger(sources, settings)
    if not sources:
        raise InputError(
            "There is nothing to learn from.",
            code="missing-argument",
            hint="Pass an experiment's file, or a list and its outcomes, or a record of campaigns "
            "in `ledger=`.",
        )
    list_sources = []
    other_tables = []
    for source in sources:
        if _is_list(table_of(source), settings):
            list_sources.append(source)
        else:
            other_tables.append(source)
    if list_sources:
        outcomes = [open_outcomes(source, settings) for source in other_tables]
        return _task_from_lists(list_sources, outcomes, settings)
    if len(other_tables) != 1 or settings.features is not None or settings.run is not None:
        raise InputError(
            "No table is a list that plan wrote.",
            code="not-a-list",
            hint="Pass such lists with their outcomes, or else one table alone with each "
            "customer's arm, outcome and features.",
        )
    cells = open_source(other_tables[0], settings).raw()
    return _noting_joins(task_from_table(cells, settings), [cells])


def _noting_joins(task: LearningTask, tables: Iterable[FeatureTable | None]) -> LearningTask:
    """The run keeps which columns came from joined tables, for a plan that lacks one."""
    customers = task.basis.customers
    joined = dict(customers.joined)
    for cells in tables:
        if cells is not None:
            joined |= cells.joined_columns
    return replace(task, basis=task.basis._replace(customers=replace(customers, joined=joined)))


def as_list(given: Any) -> list[Any]:
    """An argument that takes one source, several or none."""
    if given is None:
        return []
    return list(given) if isinstance(given, list | tuple) else [given]


def _is_list(given: Any, settings: File) -> bool:
    """The settings describe the user's own files. A list may still be as plan wrote it."""
    try:
        return is_list(without_joins(given, settings).header)
    except InputError:
        with suppress(InputError):
            if is_list(Source(given).header):
                return True
        raise


def _one_for_each_list(tables: list[_Table], list_count: int, kind: str) -> list[_Table]:
    if len(tables) == list_count:
        return tables
    if len(tables) == 1:
        return tables * list_count
    raise InputError(
        f"Give one table {kind} for each list, in the same order, or one for all. There are "
        f"{counted(list_count, 'list')} and {counted(len(tables), 'such table')}.",
        code="wrong-table-count",
    )


def _given_features(list_count: int, settings: LearnSettings) -> list[FeatureTable | None]:
    tables: list[FeatureTable | None] = [
        read_or_spill(open_source(source, settings)) for source in as_list(settings.features)
    ]
    return _one_for_each_list(tables or [None], list_count, "in `features=`")


# Lists


def _task_from_lists(
    sources: list[Any], outcome_tables: list[Source], settings: LearnSettings
) -> LearningTask:
    lists = read_lists([table_of(source) for source in sources], settings)
    outcome_tables = _one_for_each_list(outcome_tables, len(lists), "of outcomes")
    features = _given_features(len(lists), settings)
    maker = run_of_list(sources[-1], lists[-1], settings)
    settings = inherit_outcome(settings, maker)
    if any(first.rows.equals(second.rows) for first, second in combinations(lists, 2)):
        raise InputError(
            "The same list was given twice.",
            code="duplicate-lists",
            hint="Give each campaign once.",
        )
    stored = None if maker is None else maker.schema
    earlier = [] if maker is None else maker.earlier_exports()
    days = _days_of_outcomes(lists, outcome_tables, settings)
    campaigns = []
    for number, contacts in enumerate(lists, start=1):
        table = outcome_tables[number - 1]
        outcomes = outcomes_of_list(table, contacts, stored, settings, days[number - 1], earlier)
        campaign = experiment_of_list(
            contacts,
            outcomes.with_amount(settings.outcome),
            number=number,
            name="the list" if len(lists) == 1 else f"list {number}",
        )
        campaigns.append(campaign)
    task = task_from_campaigns(Experiment.concat(campaigns), features, maker, settings)
    return _noting_joins(task, features)


def _days_of_outcomes(
    lists: list[ContactList], tables: list[Source], settings: LearnSettings
) -> list[datetime.date | None]:
    """The stated day is that of the latest table. Any other is as of its own list's last day."""
    day = stated_day(settings)
    days = []
    for contacts, table in zip(lists, tables, strict=True):
        period = contacts.period(settings.date_order)
        if day is None or period is None or table is tables[-1]:
            days.append(day)
        else:
            days.append(min(day, period.end))
    return days


# A ledger


def _task_from_ledger(sources: list[Any], settings: LearnSettings) -> LearningTask:
    """Audited campaigns, and those for which a table that is passed too has the outcomes."""
    if len(sources) > 1:
        raise InputError(
            "The ledger holds the lists, so pass at most one table of outcomes.",
            code="conflicting-options",
        )
    ledger = Ledger.read(Database.from_address(settings.ledger))
    table = None
    unaudited = []
    if sources:
        table = outcomes_of_ledger(sources[0], ledger, settings)
        unaudited = [
            campaign
            for campaign in ended_campaigns(ledger, table)
            if settings.outcome or not ledger.latest(campaign, AUDITED)  # it stores only who left
        ]
    audited = [campaign for campaign in ledger.campaigns if ledger.latest(campaign, AUDITED)]
    maker = run_of_campaign(ledger, _latest([*audited, *unaudited]), settings)
    settings = inherit_outcome(settings, maker)

    new_outcomes = {}
    if table is not None:
        outcomes = table.with_amount(settings.outcome)
        new_outcomes = match_campaigns(
            ledger, unaudited, partial(timely_experiment, ledger, outcomes)
        )
    campaigns = _of_latest_horizon(
        [
            campaign
            for campaign in ledger.campaigns
            if campaign.campaign in new_outcomes or campaign in audited
        ]
    )
    _progress.say(f"Learning from {counted(len(campaigns), 'campaign')} of the ledger.")
    if not names_currency(settings):
        require_one_currency(campaigns)
    stored = [campaign for campaign in campaigns if campaign.campaign not in new_outcomes]
    if stored and settings.outcome:
        raise InputError(
            f"The ledger records only who left, and not {settings.outcome!r}.",
            code="outcome-not-in-ledger",
            hint="Pass a file with that outcome too.",
        )
    if sources and not unaudited:
        diagnostics.warn(
            "outcomes-unused",
            "These outcomes were used for no campaign, because each one that has ended was audited "
            "already. The stored outcomes are used instead.",
            hint="To correct those, pass this file and the ledger to audit first.",
        )
    warn_of_assumed_outcomes(ledger, stored, "the effects that are learnt")

    experiments = []
    features = []
    for campaign, given in zip(campaigns, _given_features(len(campaigns), settings), strict=True):
        if campaign.campaign in new_outcomes:
            experiments.append(new_outcomes[campaign.campaign].assume(settings.missing))
        else:
            experiments.append(stored_experiment(ledger, campaign, settings.missing))
        features.append(given or Source(ledger.inputs(campaign)).raw())
    task = task_from_campaigns(Experiment.concat(experiments), features, maker, settings)
    return replace(_noting_joins(task, features), was_recorded=settings.features is None)


def _latest(campaigns: list[Campaign]) -> Campaign:
    if not campaigns:
        raise InputError(
            "No campaign of the ledger has outcomes yet.",
            code="no-outcomes-yet",
            hint="Once the horizon of one is over, pass its outcomes and the ledger to audit.",
        )
    return max(campaigns, key=lambda campaign: campaign.campaign)


def _of_latest_horizon(campaigns: list[Campaign]) -> list[Campaign]:
    horizon = _latest(campaigns).horizon
    alike = [campaign for campaign in campaigns if campaign.horizon == horizon]
    if len(alike) < len(campaigns):
        diagnostics.warn(
            "different-horizons",
            f"Left out {counted(len(campaigns) - len(alike), 'campaign')} with another horizon "
            f"than the latest one's {months_text(horizon)}, because their effects are not alike.",
        )
    return alike
