"""What learn is given, as one experiment: a table, our own lists, or a ledger."""

from pathlib import Path
from typing import Any

import polars as pl

from eprofits import _progress, diagnostics
from eprofits._text import counted, months_text
from eprofits.api._plan import Plan
from eprofits.api._result import run_of
from eprofits.diagnostics import InputError
from eprofits.experiment import _ledger_audit
from eprofits.experiment._experiment import Experiment
from eprofits.experiment._from_lists import ListWithOutcomes, nearby_run, of_lists
from eprofits.experiment._from_table import read_experiment
from eprofits.experiment._outcomes import OutcomeTable
from eprofits.io._paths import is_path, local
from eprofits.io._source import Source
from eprofits.io.database._database import Database
from eprofits.ledger._contact_list import is_list, read_list, reunited
from eprofits.ledger._ledger import AUDITED, Ledger
from eprofits.run._folder import RESULTS
from eprofits.run._run import Run
from eprofits.run._storage import load_run
from eprofits.settings._campaigns import LearnSettings
from eprofits.settings._groups import File
from eprofits.settings._option import values


def several(given: Any) -> list[Any]:
    return list(given) if isinstance(given, list | tuple) else [given] * (given is not None)


def experiment_of(settings: LearnSettings) -> Experiment:
    if settings.outcome and settings.label:
        raise InputError("Name churn with `label=`, or another outcome with `outcome=`, not both.")
    if settings.outcome_value is not None and not settings.outcome:
        raise InputError("`outcome_value=` needs the column that it values. Name it in `outcome=`.")
    sources, how = (
        [*several(settings.experiment), *several(settings.outcomes)],
        values(settings, File),
    )
    if settings.ledger is not None:
        return _of_ledger(sources, settings)
    if not sources:
        raise InputError(
            "There is nothing to learn from. Pass an experiment's file, or a list and its "
            "outcomes, or a record of campaigns in `ledger=`."
        )
    tables = [each._contacts if isinstance(each, Plan) else each for each in sources]
    read = [_cells(each, how) for each in tables]
    places = [at for at, cells in enumerate(read) if is_list(cells)]
    if not places:
        if len(read) != 1 or settings.features is not None or settings.run is not None:
            raise InputError(
                "No table is a list that plan wrote. Pass such lists with their outcomes, or else "
                "one table alone with each customer's arm, outcome and features."
            )
        return read_experiment(read[0], settings)

    lists = reunited([read_list(tables[at], settings) for at in places])
    later = [cells for at, cells in enumerate(read) if at not in places]
    outcomes = _for_each(len(lists), later, "of outcomes")
    campaigns = [
        ListWithOutcomes(each, OutcomeTable.for_list(each, cells, settings), features)
        for each, cells, features in zip(
            lists, outcomes, _features(len(lists), settings), strict=True
        )
    ]
    maker = _maker(sources[places[-1]], lists[-1], settings)
    return of_lists(campaigns, maker, settings)


def _for_each(lists: int, given: list[Any], what: str) -> list[Any]:
    if len(given) not in (1, lists):
        raise InputError(
            f"Give one table {what} for each list, in the same order, or one for all. There "
            f"are {counted(lists, 'list')} and {counted(len(given), 'such table')}."
        )
    return given * (lists // len(given))


def _features(lists: int, settings: LearnSettings) -> list[Any]:
    found = [Source(each, **values(settings, File)).raw() for each in several(settings.features)]
    return _for_each(lists, found or [None], "in `features=`")


def _of_ledger(sources: list[Any], settings: LearnSettings) -> Experiment:
    """Audited campaigns, and those for which a table that is passed too has the outcomes."""
    if len(sources) > 1:
        raise InputError("The ledger holds the lists, so pass at most one table of outcomes.")
    ledger, known = Ledger.read(Database.of(settings.ledger)), dict[int, OutcomeTable | pl.Series]()
    for cells in (Source(each, **values(settings, File)).raw() for each in sources):
        later = _ledger_audit.later_of(ledger, cells, settings)
        known |= {each.campaign: later for each in _ledger_audit.due(ledger, later)}
    for each in ledger.campaigns:
        if ledger.latest(each, AUDITED) and not (settings.outcome and each.campaign in known):
            rows = ledger.audited([each])
            unknown = pl.repeat(None, each.size, dtype=pl.Boolean, eager=True)
            known[each.campaign] = unknown.scatter(rows["place"], rows["churned"])
    if not (chosen := [each for each in ledger.campaigns if each.campaign in known]):
        raise InputError(
            "No campaign of the ledger has outcomes yet. Once the horizon of one is over, pass its "
            "outcomes and the ledger to audit."
        )
    latest = chosen[-1]
    if others := sum(each.horizon != latest.horizon for each in chosen):
        diagnostics.uncoded(
            f"Left out {counted(others, 'campaign')} with another horizon than the latest one's "
            f"{months_text(latest.horizon)}, because their effects are not alike."
        )
    chosen = [each for each in chosen if each.horizon == latest.horizon]
    _progress.say(f"Learning from {counted(len(chosen), 'campaign')} of the ledger.")
    stored = [each for each in chosen if not isinstance(known[each.campaign], OutcomeTable)]
    if sources and stored == chosen:
        diagnostics.uncoded(
            "These outcomes were used for no campaign, because each one that has ended was "
            "audited already. The stored outcomes are used instead. To correct those, pass this "
            "file and the ledger to audit first."
        )
    diagnostics.uncoded(*_ledger_audit.assumptions(ledger, stored, "the effects that are learnt"))
    campaigns = []
    for each, features in zip(chosen, _features(len(chosen), settings), strict=True):
        outcomes = known[each.campaign]
        if isinstance(outcomes, OutcomeTable):
            diagnostics.uncoded(*outcomes.doubts(f"campaign {each.campaign}", each.date, each.ends))
        inputs = features or Source(ledger.inputs(each)).raw()
        campaigns.append(ListWithOutcomes(ledger.contacts(each), outcomes, inputs))
    folder, maker = latest.origin["folder"], None
    if settings.run is not None:
        maker = run_of(settings.run)
    elif folder and (Path(folder) / RESULTS).exists():
        _progress.say(f"Risks and values will come from the run in {folder!r}.")
        maker = load_run(Path(folder))
    return of_lists(campaigns, maker, settings)


def _cells(source: Any, how: dict[str, Any]) -> Any:
    """The settings describe the user's own files. A list may still be as plan wrote it."""
    try:
        return Source(source, **how).raw()
    except InputError as error:
        try:
            if is_list(cells := Source(source).raw()):
                return cells
        except InputError:
            pass
        raise error from None


def _maker(source: Any, contacts: pl.DataFrame, settings: LearnSettings) -> Run | None:
    """The run that made the last list."""
    key = contacts["run"][0] if "run" in contacts.columns else None
    if settings.run is not None:
        run = run_of(settings.run)
        if key not in (None, run.key):
            diagnostics.uncoded(
                "The list was not made by the run in `run=`, whose risks and values may differ."
            )
        return run
    if isinstance(source, Plan):
        return source._maker
    folders = [local(source).parent, Path()] if is_path(source) and key else []
    if found := nearby_run(str(key), folders):
        _progress.say(f"The list was made by the run in {str(found)!r}.")
    return load_run(found) if found else None
