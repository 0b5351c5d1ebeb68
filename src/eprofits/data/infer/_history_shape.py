"""Whether a table is a history, and what only its typed rows show of who its customers are."""

from contextlib import suppress
from dataclasses import replace

import polars as pl

from eprofits import diagnostics
from eprofits._text import fold, words
from eprofits.data._calendar import NEVER
from eprofits.data._headers import (
    looks_like_id,
    looks_like_label,
    resolve_column,
    role_candidates,
    same_header,
)
from eprofits.data._ids import other_id_columns
from eprofits.data._labels import NO, YES
from eprofits.data._missing_values import is_large_loss
from eprofits.data.billing._billing import Shape
from eprofits.data.billing._statuses import meaning
from eprofits.data.history._columns import OUTCOMES
from eprofits.data.history._records import Records
from eprofits.data.history._schema import HistorySchema
from eprofits.data.history._snapshot_schema import SnapshotSchema
from eprofits.data.history._timeline import Timeline
from eprofits.data.infer._billing_shape import guess_shape
from eprofits.data.infer._history_roles import find_shape, named_roles
from eprofits.data.infer._layout import Layout, find_layout
from eprofits.data.infer._roles import copy_economics
from eprofits.data.infer._term_headers import date_columns, may_hold_dates
from eprofits.diagnostics import Diagnostic, InputError
from eprofits.settings._commands import HistorySettings

_ASKING = ("events", "snapshot", "grace", "billing", "exchange_rates")  # for a history
_MOST_SUBSCRIPTIONS = 200  # that the customers may have on average
_START = pl.col("start")
_END = pl.col("end")


def is_history(frame: pl.DataFrame, settings: HistorySettings) -> bool:
    """Whether to read the table as a history. One with a label is read so only on request."""
    asked_by = [name for name in _ASKING if _is_given(settings, name)]
    # A horizon from a settings file may be meant for a plan on a table without dates.
    if settings.horizon is not None and not settings.came_from_file("horizon"):
        asked_by.append("horizon")
    if settings.window is not None:
        if asked_by:
            raise InputError(
                f"`window=` is for a table with a label that says who churned, and "
                f"`{asked_by[0]}=` is for a dated history, in which the dates show who churned.",
                code="window-with-history",
                hint="Give only one of the two options.",
            )
        return False
    if asked_by:
        return True
    layout = find_layout(frame, settings)
    if _is_labelled(frame, settings) and settings.horizon is None:
        return layout.is_known and not settings.label and not settings.churned
    return has_dates(frame, settings, layout)


def may_be_history(
    first_rows: pl.DataFrame, settings: HistorySettings, prefers_dates: bool
) -> bool:
    """In order of date, they may have each customer only once, and so not show what they are."""
    if is_history(first_rows, settings):
        return True
    if settings.window is not None or (_is_labelled(first_rows, settings) and not prefers_dates):
        return False
    return any(map(may_hold_dates, first_rows))


def _is_given(settings: HistorySettings, name: str) -> bool:
    setting = getattr(settings, name)
    if isinstance(setting, list | tuple | dict):
        return bool(setting)
    return setting is not None


def _is_labelled(frame: pl.DataFrame, settings: HistorySettings) -> bool:
    """A status such as 'active' or 'trialing' is a billing system's, and nobody's label."""
    if settings.label or settings.churned:
        return True
    labels = role_candidates("label", frame.columns)
    if not labels or looks_like_label(labels[0]) or "status" not in words(labels[0]):
        return bool(labels)
    levels = frame[labels[0]].drop_nulls().unique().head(100)
    known = [level for level in levels if meaning(level, {}, False) or meaning(level, {}, True)]
    is_flag = set(map(fold, levels)) <= YES | NO
    is_of_charges = not is_flag and bool(role_candidates("charge_date", frame.columns))
    return not (known or is_of_charges) or bool(role_candidates("tenure", frame.columns))


def has_dates(
    frame: pl.DataFrame, settings: HistorySettings, layout: Layout, both: bool = False
) -> bool:
    """Whether dates can show who left. Unless ``both`` are asked for, a named end is enough."""
    roles = named_roles(frame, settings, copy_economics(settings), layout)
    if find_shape(frame, roles, layout).shape is not Shape.SUBSCRIPTIONS:
        return True
    has_start = "start" in roles or date_columns("start", frame)
    has_end = "end" in roles or date_columns("end", frame)
    return bool(has_end and (has_start or (settings.end and not both)))


def suggest_history(frame: pl.DataFrame, settings: HistorySettings) -> Diagnostic | None:
    """What to tell someone whose labelled table could be read as a history."""
    if settings.window is not None:
        return None
    snapshot = _snapshot_column(frame, settings)
    if snapshot:
        return Diagnostic(
            "could-be-a-history",
            f"The same ids come back with other dates in {snapshot!r}, so these rows look like "
            "snapshots of the same customers at different times. Each row is read as a customer of "
            "its own, which makes the results look better and more certain than they are.",
            "Set `horizon=` to 3, or another number of months to forecast, to read the rows as a "
            "history.",
        )
    has_start = settings.start or role_candidates("start", frame.columns)
    if has_start and (settings.end or role_candidates("end", frame.columns)):
        return Diagnostic(
            "could-be-a-history",
            "This table has start and end dates, but churn is taken from its label. That says who "
            "left at any time in the past, and not who will leave next.",
            "Set `horizon=` to 3, or another number of months, to learn from the dates and get a "
            "forecast for that period.",
        )
    return None


def _snapshot_column(frame: pl.DataFrame, settings: HistorySettings) -> str | None:
    if not role_candidates("snapshot", frame.columns):
        return None
    named_id = settings.group or settings.id
    named = {"id": resolve_column(named_id, frame.columns)} if named_id else {}
    with suppress(InputError):  # orders with a label are a table like any other
        return guess_shape(frame, named)[1].get("snapshot")
    return None


def require_ends_to_be_churn(schema: HistorySchema, timeline: Timeline) -> None:
    """Ask where a label denies most departures, as when the end is only that of a first term."""
    ended = timeline.spells.drop_nulls("exit")
    denied = int((~ended["left"]).sum())
    if 2 * denied > len(ended) and is_large_loss(denied, len(ended)):
        diagnostics.ask(
            "ended-without-churn",
            f"In {denied:,} of the {len(ended):,} cases in which a customer's last subscription "
            f"has ended, {schema.roles['label']!r} says that they did not churn. They would count "
            "neither as churners nor as customers.",
            (
                "If they renewed, empty their end date.",
                "If they ended in some other way, name the churners' value with `churned=`.",
            ),
        )


def refine_by_records(
    schema: HistorySchema, records: Records, settings: HistorySettings, to_learn: bool
) -> tuple[HistorySchema, Records]:
    """Add to a proposed schema what only the typed rows show.

    ``to_learn`` from accounts that never leave, their subscriptions are taken as the customers.
    """
    if isinstance(schema, SnapshotSchema):
        return replace(schema, changing=_changing_columns(schema, records.source)), records

    if not _has_unknown_subscriptions(schema):
        return schema, records

    roles = dict(schema.roles)
    if to_learn and (settings.id is None or settings.group):
        subscription_id = _finer_id_if_no_account_leaves(records)
        if subscription_id:
            roles |= {"id": subscription_id, "group": roles["id"]}
            records = records.keyed_by(subscription_id)

    accounts = possible_accounts(replace(schema, roles=roles), records)
    account = next((name for name in accounts if _links_subscriptions(records, name)), None)
    if account and (settings.id is not None or settings.group):
        if not same_header(account, settings.settled):
            diagnostics.ask(
                "id-may-be-a-subscription",
                f"Subscriptions with the same {account!r} follow each other. With each "
                f"{roles['id']!r} as a customer, an upgrade or a renewal would count as churn.",
                (
                    f"If {account!r} identifies the customer, name it with `id=`.",
                    "If you do mean each subscription, leave that column out with `drop=`.",
                ),
            )
    elif account:
        diagnostics.warn(
            "guessed-account-column",
            f"Subscriptions with the same {account!r} follow each other, so that column is taken "
            "to identify the customer, and an upgrade or a renewal does not count as churn.",
            "If another column identifies the customer, name it with `id=`.",
        )
        roles["id"] = account
        records = records.keyed_by(account)
    return replace(schema, roles=roles), records


def refine_by_timeline(schema: HistorySchema, timeline: Timeline) -> HistorySchema:
    """Snapshots that state no tenure have it counted from their first month."""
    if "start" in schema.roles or "tenure" in schema.roles:
        return schema
    diagnostics.warn(
        "tenure-from-first-snapshot",
        "The monthly snapshots have no tenure and no start date, so tenure is counted from the "
        "first month in which a customer appears. That is too short for anyone who joined before "
        "the file begins.",
        "If the file has such a column, name it with `tenure=` or `start=`.",
    )
    return replace(schema, first_snapshot=timeline.first_month)


def _changing_columns(schema: HistorySchema, source: pl.DataFrame) -> list[str]:
    return [
        name
        for name, dtype in source.schema.items()
        if dtype.is_numeric()
        and not looks_like_id(name)
        and name not in schema.roles.values()
        and name not in schema.billing.hindsight_columns
        and name not in OUTCOMES  # as in the table that prepare wrote
        and schema.changes_over_time(source, name)
    ]


def _finer_id_if_no_account_leaves(records: Records) -> str | None:
    """Where no account ever leaves, all there is to forecast is the end of a subscription."""
    if records.id_column is None:
        return None
    rows = records.frame
    other_ids = other_id_columns(records.source, records.id_column)
    finer_ids = [name for name in other_ids if records.source[name].is_unique().all()]
    ended = rows.filter(_END < NEVER)
    has_left = rows.group_by("customer").agg(_END.max() < NEVER)["end"]
    if not finer_ids or len(ended) < 30 or has_left.sum() >= 0.01 * len(has_left):
        return None
    renewal_days = pl.concat(rows.select("customer", end=_START - gap) for gap in (0, 1))
    renewed = ended.join(renewal_days, ["customer", "end"], "semi")
    if 2 * len(renewed) > len(ended):
        return None
    diagnostics.warn(
        "subscriptions-as-customers",
        f"Only {has_left.sum():,} of the {len(has_left):,} values of {records.id_column!r} have no "
        "running subscription left, which is too few to learn who leaves altogether. Each "
        f"{finer_ids[0]!r} is read as a customer instead, so the forecast says which subscriptions "
        "will end, and not which accounts will leave.",
    )
    return finer_ids[0]


def _has_unknown_subscriptions(schema: HistorySchema) -> bool:
    """In a billing system's own layout, it is known which column names the customer."""
    return schema.billing.shape is Shape.SUBSCRIPTIONS and not schema.billing.system


def possible_accounts(schema: HistorySchema, records: Records) -> list[str]:
    """If every row has its own id, the columns that might link one customer's subscriptions."""
    if not _has_unknown_subscriptions(schema) or not records.frame["id"].is_unique().all():
        return []
    return [
        values.name
        for values in records.source
        if values.name not in schema.roles.values()
        and values.dtype in (pl.String, pl.Int64)
        and values.n_unique() > len(records.frame) / _MOST_SUBSCRIPTIONS
    ]


def repeats_as_accounts_do(values: pl.Series, subscriptions: int) -> bool:
    return subscriptions / _MOST_SUBSCRIPTIONS < values.n_unique() < subscriptions


def may_link_subscriptions(sample: Records, column: str) -> bool:
    """A lower bar, so that a sample misses no link that all the rows would show."""
    followed, by_chance = _followed_and_by_chance(_with_owners(sample, column))
    return followed > 2 * by_chance


def _links_subscriptions(records: Records, column: str) -> bool:
    if not repeats_as_accounts_do(records.source[column], len(records.frame)):
        return False
    rows = _with_owners(records, column)
    followed, by_chance = _followed_and_by_chance(rows)
    return followed > 5 * by_chance + 10 and _start_one_at_a_time(rows)


def _with_owners(records: Records, column: str) -> pl.DataFrame:
    return records.frame.select("start", "end", who=records.column(column))


def _followed_and_by_chance(rows: pl.DataFrame) -> tuple[int, float]:
    """Rows of one plan or city follow each other too, but as often after any other gap."""
    by_chance = max(_count_followed(rows, gaps=(7, 8)), len(rows) / _MOST_SUBSCRIPTIONS)
    return _count_followed(rows, gaps=(0, 1)), by_chance


def _count_followed(rows: pl.DataFrame, gaps: tuple[int, int]) -> int:
    """The rows after whose end another of the same "who" starts, so many days later."""
    starts = pl.concat(rows.select("who", end=_START - gap) for gap in gaps)
    return len(rows.filter(_END > _START).join(starts, ["who", "end"], "semi"))


def _start_one_at_a_time(rows: pl.DataFrame) -> bool:
    """A customer has few subscriptions that start or run together, and a plan or a city many."""
    few_share_a_day = rows.n_unique(["start", "who"]) > 0.8 * len(rows)
    running = rows.filter(_END == NEVER)["who"]
    few_run_together = len(running) <= 3 * running.n_unique()
    return few_share_a_day and few_run_together and rows["who"].null_count() < 0.01 * len(rows)
