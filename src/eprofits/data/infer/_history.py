"""Read a history for the first time, and say how it is read."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace

from eprofits import diagnostics
from eprofits._text import counted, months_text
from eprofits.data._calendar import date_of
from eprofits.data._headers import looks_like_id
from eprofits.data.history._history import History, opened
from eprofits.data.history._records import SubscriptionRecords, first_recipe
from eprofits.data.history._snapshots import changes
from eprofits.data.infer._account_column import by_account, with_customers_who_leave
from eprofits.data.infer._feature_screening import Screening
from eprofits.data.infer._history_features import chosen_columns
from eprofits.economics._economics import Economics
from eprofits.io._source import Table
from eprofits.settings._commands import HistorySettings


@dataclass(frozen=True)
class LoadedHistory:
    history: History
    screening: Screening
    economics: Economics  # with the source's columns and units
    choices: list[str]
    warnings: list[str]

    @property
    def customers(self) -> int:
        return self.history.timeline.spells["customer"].n_unique()

    @property
    def departures(self) -> int:
        return int(self.history.timeline.spells["left"].sum())


@contextmanager
def load_history(table: Table, settings: HistorySettings, valued: bool) -> Iterator[LoadedHistory]:
    """``valued`` says that the customers' revenue is needed."""
    with ExitStack() as files:
        with diagnostics.capture() as notes:
            recipe, economics = first_recipe(table, settings, valued)
            rows = SubscriptionRecords.of(table.frame, recipe, settings)
            named = settings.id is not None and not settings.group
            rows = with_customers_who_leave(rows, named)
            rows = by_account(rows, named or bool(settings.group))
            if "snapshot" in (roles := rows.recipe.roles):
                numbers = [
                    e.name
                    for e in rows.source
                    if e.dtype.is_numeric() and not looks_like_id(e.name)
                ]
                free = (name for name in numbers if name not in roles.values())
                changing = [name for name in free if changes(rows.source, roles["id"], name)]
                rows = replace(rows, recipe=replace(rows.recipe, changing=changing))
            history = files.enter_context(opened(rows, settings, False))
            screening = chosen_columns(history, settings)
            first = int(history.timeline.cutoffs["month"][0])
            seen = first if "snapshot" in roles and not roles.keys() & {"start", "tenure"} else None
            if seen:
                diagnostics.uncoded(
                    "The monthly snapshots have no tenure and no start date, so tenure is counted "
                    "from the first month in which a customer appears. That is too short for "
                    "anyone who joined before the file begins. If the file has such a column, "
                    "name it with `tenure=` or `start=`."
                )
            recipe = replace(history.recipe, derived=history.derived, first_snapshot=seen)
            history = replace(history, recipe=recipe)
        said = [*table.notes, *(note.text for note in notes)]
        yield LoadedHistory(
            history, screening, economics, _described(history), said + screening.warnings
        )


def _described(history: History) -> list[str]:
    recipe, as_of = history.recipe, date_of(history.timeline.as_of)
    days = f", or a gap of up to {counted(recipe.grace, 'day')}," if recipe.grace else ""
    leaves = f"their last subscription ends. An upgrade or a renewal{days} does not count as churn"
    if recipe.shape == "snapshots":
        leaves = (
            "the later snapshots (the file's lists of customers, date by date) no longer include "
            "them"
        )
        leaves += ", or show them as gone" * bool(recipe.roles.keys() & {"end", "label"})
    detail = {
        "id": ", which names a customer",
        "revenue": f", per {recipe.revenue_unit}",
        "tenure": f", in {recipe.tenure_unit}",
        "start": f", with {recipe.date_order} dates" if recipe.date_order else "",
        "clv": ", taken as each customer's lifetime value, with no margin applied",
    }
    roles = recipe.roles.items()
    return [
        (
            f"The table is read as a history of {recipe.shape} up to {as_of}, to forecast who "
            f"leaves within a horizon of {months_text(recipe.horizon)}. A customer leaves when "
            f"{leaves}."
        ),
        *(
            f"{'CLV' if r == 'clv' else r.capitalize()}: {n!r}{detail.get(r, '')}."
            for r, n in roles
        ),
        *(
            (
                f"Events: {each.layout.name!r} has "
                f"{counted(int(each.daily['events'].sum()), 'event')}, with the customer in "
                f"{each.layout.id!r} and the date in {each.layout.date!r}."
            )
            for each in history.events
        ),
    ]
