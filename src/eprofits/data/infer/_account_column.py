"""Which of a subscription's columns names the customer, where the headers mislead."""

from dataclasses import replace

import polars as pl

from eprofits import diagnostics
from eprofits.data._calendar import NEVER
from eprofits.data.history._records import ROW, SubscriptionRecords
from eprofits.data.infer._history_shape import other_ids

_START, _END = pl.col("start"), pl.col("end")


def by_account(rows: SubscriptionRecords, named: bool) -> SubscriptionRecords:
    """If every row has its own id, look for a column that links one customer's subscriptions."""
    frame, roles = rows.frame, rows.recipe.roles
    if "snapshot" in roles or not frame["id"].is_unique().all():
        return rows

    def followed(name: str, days: tuple[int, int]) -> int:
        own = frame.select("start", "end", who=rows.source[name].gather(frame[ROW]))
        starts = pl.concat(own.select("who", end=_START - each) for each in days)
        return len(own.filter(_END > _START).join(starts, ["who", "end"], "semi"))

    for values in rows.source:
        many = len(frame) / 200 < values.n_unique() < len(frame)
        if values.name in roles.values() or not many or values.dtype not in (pl.String, pl.Int64):
            continue
        # Rows of one plan or city follow each other too, but as often after any other gap.
        chance = max(followed(values.name, (7, 8)), len(frame) / 200)
        if followed(values.name, (0, 1)) > 5 * chance + 10 and _one_at_a_time(frame, values):
            if named:
                diagnostics.uncoded(
                    f"Each {roles['id']!r} is read as a customer, so an upgrade or a renewal that "
                    f"starts a new row counts as churn. If {values.name!r} identifies the "
                    "customer, name it with `id=`."
                )
                return rows
            diagnostics.uncoded(
                f"Subscriptions with the same {values.name!r} follow each other, so that column is "
                "taken to identify the customer, and an upgrade or a renewal does not count as "
                "churn. If another column identifies the customer, name it with `id=`."
            )
            return _keyed(rows, values.name, {})
    return rows


def _keyed(rows: SubscriptionRecords, id: str, more: dict[str, str]) -> SubscriptionRecords:
    recipe = replace(rows.recipe, roles=rows.recipe.roles | {"id": id} | more)
    frame = rows.frame.with_columns(id=rows.source[id].gather(rows.frame[ROW])).drop_nulls("id")
    return replace(rows, recipe=recipe, frame=frame).numbered()


def with_customers_who_leave(rows: SubscriptionRecords, named: bool) -> SubscriptionRecords:
    """Where no account ever leaves, all there is to forecast is the end of a subscription."""
    if "snapshot" in (roles := rows.recipe.roles) or "id" not in roles:
        return rows
    frame, others = rows.frame, other_ids(rows.source, roles["id"])
    finer = [name for name in others if rows.source[name].is_unique().all()]
    ended = frame.filter(_END < NEVER)
    gone = frame.group_by("customer").agg(_END.max() < NEVER)["end"]
    if named or not finer or len(ended) < 30 or gone.sum() >= 0.01 * len(gone):
        return rows
    starts = pl.concat(frame.select("customer", end=_START - days) for days in (0, 1))
    if 2 * len(ended.join(starts, ["customer", "end"], "semi")) > len(ended):  # renewals
        return rows
    diagnostics.uncoded(
        f"Only {gone.sum():,} of the {len(gone):,} values of {roles['id']!r} have no running "
        f"subscription left, which is too few to learn who leaves altogether. Each {finer[0]!r} is "
        "read as a customer instead, so the forecast says which subscriptions will end, and not "
        "which accounts will leave."
    )
    return _keyed(rows, finer[0], {"group": roles["id"]})


def _one_at_a_time(frame: pl.DataFrame, values: pl.Series) -> bool:
    """A customer has few subscriptions that start on one day, and a plan or a city has many."""
    rows = frame.select("start", who=values.gather(frame[ROW]))
    return rows.n_unique() > 0.8 * len(rows) and rows["who"].null_count() < 0.01 * len(rows)
