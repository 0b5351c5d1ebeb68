"""The list that audit or learn is given, and the run that made it."""

from pathlib import Path
from typing import Any

from eprofits import _progress
from eprofits.api._plan import Plan, assignments_of, run_behind
from eprofits.api._result import run_of
from eprofits.data._export_pair import EarlierExport, exports_of_run
from eprofits.data._schema import Schema
from eprofits.diagnostics import InputError
from eprofits.io._paths import is_path, local_path
from eprofits.ledger._contact_list import ContactList
from eprofits.ledger._ledger import Campaign, Ledger
from eprofits.ledger._list_guessing import find_run
from eprofits.run._run import Run
from eprofits.run._storage import economics_behind, export_behind, load_run
from eprofits.settings._experiments import LearnSettings

_USE_NEWER_RUN = (
    "To go on with a run that was trained since, name it with `run=` and pass `accept_changes=`."
)


def table_of(source: Any) -> Any:
    """A Plan stands for its list, with the control group."""
    return assignments_of(source) if isinstance(source, Plan) else source


def _named_run(list_run: str | None, settings: LearnSettings) -> Run:
    """``list_run`` is the key of the run that made the list, if that is known."""
    run = run_of(settings.run)
    if list_run not in (None, run.key) and not settings.accept_changes:
        raise InputError(
            f"The list was made by {list_run}, and not by the run in `run=`, which is {run.key}. "
            "Later plans would take their risks and values from that run, and those may differ "
            "from the campaign's.",
            code="list-of-another-run",
            hint=("Name the run that made the list.", _USE_NEWER_RUN),
        )
    return run


def run_of_campaign(ledger: Ledger, campaign: Campaign, settings: LearnSettings) -> Run | None:
    if settings.run is not None:
        return _named_run(campaign.run, settings)
    recorded = ledger.run_folder(campaign)
    if recorded is None:
        return None
    folder = find_run(campaign.run, folders=[recorded, ledger.folder, Path()])
    if folder is None:
        raise InputError(
            f"The run that made campaign {campaign.campaign} is no longer in {str(recorded)!r}. "
            "Without it, later plans would not value customers as that campaign did.",
            code="run-replaced",
            hint=("If you have moved or copied that run, name it with `run=`.", _USE_NEWER_RUN),
        )
    _progress.say(f"Risks and values will come from the run in {str(folder)!r}.")
    return load_run(folder)


def run_of_list(source: Any, contacts: ContactList, settings: LearnSettings) -> Run | None:
    if settings.run is not None:
        return _named_run(contacts.run, settings)
    if isinstance(source, Plan):
        return run_behind(source)
    folder = _folder_of_run(source, contacts)
    if folder is None:
        return None
    _progress.say(f"The list was made by the run in {str(folder)!r}.")
    return load_run(folder)


def export_of_list(
    source: Any, contacts: ContactList, named: Any
) -> tuple[Schema | None, list[EarlierExport]]:
    """How the list's run read its export, and what that said. An audit needs no model."""
    if named is None and not isinstance(source, Plan):
        folder = _folder_of_run(source, contacts)
        if folder is None:
            return None, []
        schema, summary = export_behind(folder)
        return schema, exports_of_run(summary)
    run = run_behind(source) if named is None else run_of(named)
    return run.schema, run.earlier_exports()


def margin_of_list(source: Any, contacts: ContactList, named: Any) -> float | None:
    """That of the list's run, if its values came from revenue and one margin for everyone."""
    if named is None and not isinstance(source, Plan):
        folder = _folder_of_run(source, contacts)
        if folder is None:
            return None
        economics = economics_behind(folder)
    else:
        economics = (run_behind(source) if named is None else run_of(named)).economics.get_params()
    if economics["clv"] or isinstance(economics["margin"], str):
        return None
    return float(economics["margin"])


def _folder_of_run(source: Any, contacts: ContactList) -> Path | None:
    if not contacts.run:
        return None
    folders = [local_path(source).parent] if is_path(source) else []
    return find_run(contacts.run, folders=[*folders, Path()])
