"""Whether a table is a history, of which shape, and which columns say who was a customer when.

What is guessed of one shape alone is here too.
"""

from contextlib import suppress
from dataclasses import replace

import polars as pl

from eprofits import diagnostics
from eprofits._text import counted, fold, listing, words
from eprofits.data._calendar import NEVER
from eprofits.data._headers import (
    AMOUNTS,
    looks_like_id,
    names_a_customer,
    resolve_column,
    role_candidates,
    same_header,
)
from eprofits.data._identifiers import LEAST_DISTINCT
from eprofits.data._ids import id_columns, other_id_columns
from eprofits.data._labels import LEFT_WORDS, NO, STAYED_WORDS, YES, Labels
from eprofits.data._missing_values import is_large_loss
from eprofits.data.history._columns import OUTCOMES
from eprofits.data.history._records import Records
from eprofits.data.history._schema import HistorySchema
from eprofits.data.history._shapes import schema_class
from eprofits.data.history._snapshots import SnapshotSchema
from eprofits.data.history._timeline import Timeline
from eprofits.data.infer._roles import (
    named_columns,
    require_distinct_columns,
    unnamed_roles,
)
from eprofits.diagnostics import Diagnostic, InputError
from eprofits.economics._economics import Economics
from eprofits.io._dates import as_months_or_dates
from eprofits.settings._commands import HistorySettings

_IN_SETTINGS = ("id", "group", "snapshot", "start", "end", "label")
_ORDER = ("id", "snapshot", "start", "end", "label", *AMOUNTS)
_NEEDS_DATES = (
    "A history needs start and end dates, or a row for each customer and month, with its date "
    "column named in `snapshot=`.",
    "For a table whose label covers a known number of months, give those as `window=` instead.",
)
# Statuses of a customer who still has the service
_CURRENT = STAYED_WORDS | YES | {"past due", "non renewing", "renewed", "running", "live", "paid"}
_START = pl.col("start")
_END = pl.col("end")


def is_history(frame: pl.DataFrame, settings: HistorySettings) -> bool:
    """Whether to read the table as a history. One with a label is read so only on request."""
    asked_by = [name for name in ("events", "snapshot", "grace") if _is_given(settings, name)]
    has_dates = _has_dates(frame, settings)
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
    if asked_by or (has_dates and settings.horizon is not None):
        return True
    has_label = settings.label or settings.churned or role_candidates("label", frame.columns)
    return has_dates and not has_label


def _is_given(settings: HistorySettings, name: str) -> bool:
    setting = getattr(settings, name)
    if isinstance(setting, list | tuple | dict):
        return bool(setting)
    return setting is not None


def _has_dates(frame: pl.DataFrame, settings: HistorySettings) -> bool:
    if settings.snapshot or settings.end or snapshot_column(frame, settings):
        return True
    return has_start_and_end(frame, settings)


def has_start_and_end(frame: pl.DataFrame, settings: HistorySettings) -> bool:
    has_start = settings.start or role_candidates("start", frame.columns)
    has_end = settings.end or role_candidates("end", frame.columns)
    return bool(has_start and has_end)


def suggest_history(frame: pl.DataFrame, settings: HistorySettings) -> Diagnostic | None:
    """What to tell someone whose labelled table could be read as a history."""
    if settings.window is not None:
        return None
    snapshot = snapshot_column(frame, settings)
    if snapshot:
        return Diagnostic(
            "could-be-a-history",
            f"The same ids come back with other dates in {snapshot!r}, so these rows look like "
            "snapshots of the same customers at different times. Each row is read as a customer of "
            "its own, which makes the results look better and more certain than they are.",
            "Set `horizon=` to 3, or another number of months to forecast, to read the rows as a "
            "history.",
        )
    if has_start_and_end(frame, settings):
        return Diagnostic(
            "could-be-a-history",
            "This table has start and end dates, but churn is taken from its label. That says who "
            "left at any time in the past, and not who will leave next.",
            "Set `horizon=` to 3, or another number of months, to learn from the dates and get a "
            "forecast for that period.",
        )
    return None


def snapshot_column(frame: pl.DataFrame, settings: HistorySettings) -> str | None:
    """The column of dates under a usual header, if customers come back with other dates in it."""
    names = role_candidates("snapshot", frame.columns)
    if not names:
        return None
    named_id = settings.group or settings.id
    ids = [resolve_column(named_id, frame.columns)] if named_id else id_columns(frame)
    if not ids:
        return None
    # Where the start changes as often, the rows are a customer's subscriptions.
    starts = [frame.n_unique([ids[0], name]) for name in role_candidates("start", frame.columns)]
    to_exceed = 1.2 * max([frame[ids[0]].n_unique(), *starts])
    for name in names:
        if frame.n_unique([ids[0], name]) > to_exceed:
            with suppress(InputError):
                as_months_or_dates([frame[name].head(1000)], None, usual=True)
                return name
    return None


def history_roles(
    frame: pl.DataFrame, settings: HistorySettings, economics: Economics, needs_revenue: bool
) -> dict[str, str]:
    """A ready lifetime value will do for the revenue."""
    named = named_columns(_IN_SETTINGS, settings, economics)
    roles = {role: resolve_column(name, frame.columns) for role, name in named.items() if name}
    if "group" in roles:  # an account is one customer
        roles["id"] = roles.pop("group")
    snapshot = roles.get("snapshot") or snapshot_column(frame, settings)
    if snapshot:
        roles["snapshot"] = snapshot
    ambiguous: dict[str, list[str]] = {}

    def unused() -> list[str]:
        return [name for name in frame.columns if name not in roles.values()]

    def find(role: str, headers_of: str = "") -> bool:
        names = [] if role in roles else role_candidates(headers_of or role, unused())
        if names:
            roles[role] = names[0]
        if len(names) > 1 and role != "label":  # the dates make a label optional
            ambiguous[role] = names
        return role in roles

    for role in ("start", "end", "label"):
        find(role)
    if "clv" not in roles and not find("revenue"):
        if economics.revenue_unit or role_candidates("period", frame.columns):
            find("revenue", headers_of="amount")
        if "revenue" not in roles:
            find("clv")
    if snapshot:
        find("tenure")
        find("label", headers_of="active")
    elif "tenure" in roles:
        raise InputError(
            "A history counts tenure from its dates, so leave out `tenure=`.",
            code="tenure-from-dates",
        )
    if "id" not in roles:
        ids = [name for name in id_columns(frame) if name not in roles.values()]
        if not snapshot:
            ids = [name for name in ids if not _groups_customers(frame[name])]
        if ids:
            roles["id"] = ids[0]
        elif snapshot:
            raise InputError(
                "Snapshots need the customer's id, to follow each customer from one date to the "
                "next.",
                code="no-id-column",
                hint=f"Name one of {listing(frame.columns, 40)} with `id=`.",
            )
    require_distinct_columns(roles)

    missing = [role for role in schema_class(roles).date_roles if role not in roles]
    introduction = _NEEDS_DATES if missing else ()
    if needs_revenue and "revenue" not in roles and "clv" not in roles:
        missing.append("revenue")
    if missing or ambiguous:
        raise unnamed_roles(frame[unused()], missing, ambiguous, introduction=introduction)
    return {role: roles[role] for role in _ORDER if role in roles}


def _groups_customers(values: pl.Series) -> bool:
    """Whether a column of codes, such as 'branch_no', has too few of them to name customers."""
    if looks_like_id(values.name) or names_a_customer(values.name):
        return False
    return values.n_unique() < LEAST_DISTINCT * len(values)


def require_known_statuses(frame: pl.DataFrame, roles: dict[str, str], gone: Labels) -> None:
    """Ask about a status, such as a trial's, whose rows would count as paying customers."""
    status = frame[roles["label"]]
    if "end" in roles:
        status = status.filter(frame[roles["end"]].is_null())
    unknown = [
        level
        for level in status.drop_nulls().unique().sort()
        if words(fold(level)) not in _CURRENT and fold(level) not in gone.churned
    ]
    if unknown:
        rows = counted(int(status.is_in(unknown).sum()), "row")
        diagnostics.ask(
            "unknown-statuses",
            f"{status.name!r} is {listing(unknown, 8)} in {rows} with no end date. They would "
            "count as paying customers, and could be contacted.",
            (
                "Remove the rows of those who never paid.",
                "Name each status of a customer who has left with `churned=`.",
                f"If they all do pay, leave {status.name!r} out with `drop=`.",
            ),
        )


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


def guess_statuses(frame: pl.DataFrame, roles: dict[str, str]) -> Labels:
    """In snapshots, any status is a current customer's unless it is a word for having left."""
    if "snapshot" not in roles:
        return Labels()
    status = frame[roles["label"]]
    levels = set(map(fold, status.drop_nulls().unique()))
    gone_words = NO if role_candidates("active", [status.name]) else LEFT_WORDS | {"inactive"}
    gone = sorted(levels & gone_words)
    if not gone:
        return Labels()
    still_there = sorted(levels - gone_words)
    diagnostics.warn(
        "guessed-label-values",
        f"In {status.name!r}, {listing(gone)} is read as having left, and {listing(still_there)} "
        "as still there.",
        "Correct that with `churned=`.",
    )
    return Labels(gone, still_there)


def refine_by_records(
    schema: HistorySchema, records: Records, settings: HistorySettings
) -> tuple[HistorySchema, Records]:
    """Add to a proposed schema what only the typed rows show."""
    if isinstance(schema, SnapshotSchema):
        return replace(schema, changing=_changing_columns(schema, records.source)), records

    roles = dict(schema.roles)
    if settings.id is None or settings.group:
        subscription_id = _finer_id_if_no_account_leaves(records)
        if subscription_id:
            roles |= {"id": subscription_id, "group": roles["id"]}
            records = records.keyed_by(subscription_id)

    account = _account_column(records, roles)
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


def _account_column(records: Records, roles: dict[str, str]) -> str | None:
    """If every row has its own id, look for a column that links one customer's subscriptions."""
    size = len(records.frame)
    if not records.frame["id"].is_unique().all():
        return None
    for values in records.source:
        if values.name in roles.values() or values.dtype not in (pl.String, pl.Int64):
            continue
        if not size / 200 < values.n_unique() < size:
            continue
        rows = records.frame.select("start", "end", who=records.column(values.name))
        # Rows of one plan or city follow each other too, but as often after any other gap.
        by_chance = max(_count_followed(rows, gaps=(7, 8)), size / 200)
        if _count_followed(rows, gaps=(0, 1)) > 5 * by_chance + 10 and _start_one_at_a_time(rows):
            return values.name
    return None


def _count_followed(rows: pl.DataFrame, gaps: tuple[int, int]) -> int:
    """The rows after whose end another of the same "who" starts, so many days later."""
    starts = pl.concat(rows.select("who", end=_START - gap) for gap in gaps)
    return len(rows.filter(_END > _START).join(starts, ["who", "end"], "semi"))


def _start_one_at_a_time(rows: pl.DataFrame) -> bool:
    """A customer has few subscriptions that start on one day, and a plan or a city has many."""
    few_share_a_day = rows.n_unique(["start", "who"]) > 0.8 * len(rows)
    return few_share_a_day and rows["who"].null_count() < 0.01 * len(rows)
