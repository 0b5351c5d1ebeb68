"""The paid periods of payments: each lasts until the next is due, by its plan or its rhythm."""

import math

import polars as pl

from eprofits import diagnostics
from eprofits._text import counted
from eprofits.data._calendar import NEVER
from eprofits.data.billing._charges import IS_PAID, LATE, chain_charges, usable_charges
from eprofits.data.billing._cycles import WEEK, day_after_cycles
from eprofits.data.billing._periods import Periods, Reading, following, previous
from eprofits.economics._time_units import DAYS_PER_MONTH

_DUNNING = 30  # days after a failed attempt
# The usual cycles in months, with the days by which a payment may miss each.
_CYCLES = {WEEK: 1, 2 * WEEK: 1, 1.0: 5, 2.0: 3, 3.0: 8, 6.0: 10, 12.0: 15, 24.0: 15}
_OTHER_PRICE = 1.35  # the ratio from which two amounts of one customer are different prices
_BAND = 0.15  # the width of a band of like prices, in logarithms
_CHANCE = 0.05  # that one gap between payments shows another cycle than the customer's
_LEAVES_AT_ONCE = 0.1  # the chance that a customer pays only once
_SAME_PRICE = 10  # the weight of a payer of the very same amount, against one of a like amount
_UPGRADE = 2.3  # the ratio of two prices up to which a change of plan keeps its cycle
_LONGEST_CYCLE = 400  # days

_START = pl.col("start")
_REVENUE = pl.col("revenue")
_CYCLE = pl.col("cycle")


def cycle_of_gap(gap: pl.Expr) -> pl.Expr:
    """The usual cycle, in months, that so many days between two payments show, or null."""
    fits = [
        pl.when((gap - cycle * DAYS_PER_MONTH).abs() <= leeway + 0.5).then(cycle)
        for cycle, leeway in _CYCLES.items()
    ]
    return pl.coalesce(fits)


def from_payments(rows: pl.DataFrame, reading: Reading) -> Periods:
    rows, as_of = usable_charges(rows, reading)
    rows = reading.leave_out(rows, _REVENUE < 0, "they are refunds")
    rows = reading.leave_out(rows, _REVENUE == 0, "nothing was charged")
    rows = rows.with_columns(service_end=pl.when(pl.col("end") < NEVER).then("end"))
    if rows["cycle"].has_nulls():
        rows = _with_rhythms(rows, reading, as_of)
    rows = rows.sort("key", "start", ~IS_PAID, "row")
    rows = rows.with_columns(end=day_after_cycles(_START, _CYCLE).cast(pl.Int32))
    rows = _add_up_same_day(rows)
    return chain_charges(_end_at_next_payment(rows), rows, reading, as_of, _DUNNING)


def _add_up_same_day(rows: pl.DataFrame) -> pl.DataFrame:
    is_same = (previous(_START) == _START) & (_CYCLE.shift() == _CYCLE) & IS_PAID
    if not rows.select(is_same.any()).item():
        return rows
    charge = (~is_same.fill_null(False)).cum_sum()
    return rows.with_columns(_REVENUE.sum().over(charge)).filter(charge.is_first_distinct())


def _end_at_next_payment(rows: pl.DataFrame) -> pl.DataFrame:
    """A payment that comes a little early, as after a late one, is the next and no second one."""
    end = pl.col("end")
    starts = rows.select("key", next_start="start").sort("next_start")
    ends = rows.select("key", "end").with_row_index("place").sort("end")
    nearest = ends.join_asof(
        starts,
        left_on="end",
        right_on="next_start",
        by="key",
        strategy="nearest",
        check_sortedness=False,
    )
    early = end - pl.lit(nearest.sort("place")["next_start"])
    is_next = early.is_between(1, pl.min_horizontal(LATE, 0.45 * (end - _START)))
    return rows.with_columns(end=pl.when(is_next).then(end - early).otherwise(end))


def _with_rhythms(rows: pl.DataFrame, reading: Reading, as_of: int) -> pl.DataFrame:
    """Find the cycle of each "series", which is one customer's payments at about one price."""
    rows = rows.sort("key", "revenue")
    is_new_price = (previous(_REVENUE) * _OTHER_PRICE < _REVENUE).fill_null(True)
    rows = rows.with_columns(series=is_new_price.cum_sum()).sort("series", "start")
    series = rows.group_by("series").agg(
        pl.col("key").first(),
        band=(_REVENUE.median().log() / _BAND).round().cast(pl.Int32),
        price=_REVENUE.quantile(0.5, "lower"),
        first=_START.min(),
        is_single=(pl.len() == 1) & IS_PAID.all(),
        is_stated=_CYCLE.is_not_null().all(),
    )
    gap = following(_START, "series") - _START
    # What follows a failed attempt is a retry or a comeback, and shows no cycle.
    gaps = rows.select("series", cycle=pl.when(IS_PAID).then(cycle_of_gap(gap))).drop_nulls()
    # Someone who comes back may do so after any time, so these must be cycles that many have.
    payers = pl.col("series").n_unique()
    is_usual = (payers.over("cycle") > 0.03 * payers) | (_CYCLE == 12)
    usual = gaps.unique().filter(is_usual)
    gaps = pl.concat([gaps, _gaps_between_series(rows).join(usual, "cycle", "semi")])
    votes = gaps.group_by("series", "cycle").agg(gaps=pl.len())
    series = series.join(_likeliest_cycles(series, votes, as_of), "series", "left")
    series = _explain_single_payments(series, reading, as_of)

    rows = rows.join(series.select("series", rhythm="cycle"), "series", "left")
    monthly = pl.when(_CYCLE.is_null()).then(_REVENUE / pl.col("rhythm")).otherwise(_REVENUE)
    rows = rows.with_columns(revenue=monthly, cycle=pl.coalesce(_CYCLE, "rhythm"))
    return reading.leave_out(
        rows.drop("series", "rhythm"), _CYCLE.is_null(), "they are one-off fees"
    )


def _gaps_between_series(rows: pl.DataFrame) -> pl.DataFrame:
    """Where one price takes over from another, the gap shows the cycle of the old one.

    It shows that of the new one too, unless the two are far apart.
    """
    series = rows.group_by("series").agg(
        pl.col("key").first(),
        first=_START.min(),
        last=_START.filter(IS_PAID).max(),
        price=_REVENUE.median(),
    )
    ratio = following(pl.col("price")) / pl.col("price")
    changes = series.sort("key", "first", "series").select(
        "series",
        successor=pl.when(ratio.is_between(1 / _UPGRADE, _UPGRADE)).then(
            pl.col("series").shift(-1)
        ),
        cycle=cycle_of_gap(following(pl.col("first")) - pl.col("last")),
    )
    both = [changes.select("series", "cycle"), changes.select(series="successor", cycle="cycle")]
    return pl.concat(both).drop_nulls()


def _likeliest_cycles(series: pl.DataFrame, votes: pl.DataFrame, as_of: int) -> pl.DataFrame:
    """Weigh a series' own gaps against the cycles of all who pay about as much."""
    best_own = votes.sort("gaps", "cycle", descending=[True, False]).unique("series", keep="first")
    in_band = best_own.join(series, "series").group_by("band", "cycle").agg(payers=pl.len())
    # One yearly payer who paid twice in a month does not make the others' payments monthly.
    is_overdue = pl.col("first") + _CYCLE * DAYS_PER_MONTH + LATE < as_of
    chances = series.select("band", "first").join(in_band, "band").filter(is_overdue)
    rare = chances.group_by("band", "cycle").agg(is_rare=pl.col("payers").first() < 0.1 * pl.len())
    in_band = in_band.join(rare.filter("is_rare"), ["band", "cycle"], "anti")
    beside = [
        in_band.with_columns(pl.col("band") + step, pl.col("payers") * weight)
        for step, weight in ((-1, 0.25), (0, 1.0), (1, 0.25))
    ]
    shares = pl.concat(beside).group_by("band", "cycle").agg(pl.col("payers").sum())
    at_price = best_own.join(series, "series").group_by("price", "cycle").agg(alike=pl.len())
    candidates = series.select("series", "band", "price", "first", "is_single").join(shares, "band")
    candidates = candidates.join(at_price, ["price", "cycle"], "left")
    candidates = candidates.with_columns(
        pl.col("payers") + _SAME_PRICE * pl.col("alike").fill_null(0)
    )
    candidates = candidates.join(votes, ["series", "cycle"], "full", coalesce=True)
    own_evidence = -math.log(_CHANCE) * pl.col("gaps").fill_null(0)
    has_left_at_once = (pl.col("is_single") & is_overdue).fill_null(False)
    own_evidence += math.log(_LEAVES_AT_ONCE) * has_left_at_once
    evidence = pl.col("payers").fill_null(0.25).log() + own_evidence
    ranked = candidates.sort(evidence, "cycle", descending=[True, False])
    return ranked.unique("series", keep="first").select("series", "cycle")


def _explain_single_payments(series: pl.DataFrame, reading: Reading, as_of: int) -> pl.DataFrame:
    """A price that nobody has paid twice is a one-off fee, or is for a cycle that is not yet over.

    The "cycle" of a one-off fee stays null.
    """
    is_known = _CYCLE.is_not_null() | pl.col("is_stated")
    # A fee that comes with a running series, as for setting up, is no change of plan.
    last_known = pl.col("first").filter(is_known).max().over("key")
    series = series.with_columns(is_extra=~is_known & (last_known >= pl.col("first") - LATE))
    is_open = ~is_known & ~pl.col("is_extra").fill_null(False)
    bands = (
        series.filter(is_open)
        .group_by("band")
        .agg(pl.col("price").median(), age=as_of - pl.col("first").min(), payers=pl.len())
        .sort("band")
    )
    known = series.drop_nulls("cycle").group_by("band", "cycle").agg(pl.col("price").median())
    cycles = {}
    unexplained = 0
    for band, price, age, payers in bands.iter_rows():
        cycles[band] = _cycle_by_price(price, age, known)
        if cycles[band] is None and (age < _LONGEST_CYCLE or known.is_empty()):
            unexplained += payers
    if unexplained > 0.02 * len(series):
        diagnostics.ask(
            "unknown-billing-period",
            f"{counted(unexplained, 'payment')} in {reading.roles.get('revenue')!r} are of amounts "
            "that nobody has paid twice, so the file does not show for how long they pay. They "
            "would be left out as one-off fees.",
            (
                "Name the period, or the column that holds each payment's, with `revenue_unit=`.",
                "A table of plans or subscriptions that has it can be added with `join=`.",
            ),
        )
    guess = pl.col("band").replace_strict(cycles, default=None, return_dtype=pl.Float64)
    return series.with_columns(cycle=pl.when(is_open).then(guess).otherwise(_CYCLE))


def _cycle_by_price(price: float, age: int, known: pl.DataFrame) -> float | None:
    """The cycle that is not yet over and makes the price most like a known monthly one."""
    monthly = (known["price"] / known["cycle"]).to_numpy()
    best = None
    least_distance = math.log(1.6)
    for cycle in (1.0, 3.0, 6.0, 12.0):
        if age > cycle * DAYS_PER_MONTH + LATE or not len(monthly):
            continue
        # A longer cycle usually costs a little less a month.
        usual = monthly if cycle == 1 else 0.9 * monthly
        distance = min(abs(math.log(price / cycle / rate)) for rate in usual)
        if distance < least_distance:
            best = cycle
            least_distance = distance
    return best
