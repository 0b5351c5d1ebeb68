"""The terms of contracts and the notices in an export, each with the days on which it was known.

An export shows today's contract end, which an earlier cut-off must not see. So a past term comes
from what was agreed when it began: its first day and its length.
"""

import polars as pl

from eprofits.data._calendar import NEVER
from eprofits.data.billing._cycles import day_after_cycles, whole_cycle
from eprofits.data.billing._periods import NOTICES, TERMS, State, following, previous
from eprofits.economics._time_units import DAYS_PER_MONTH

LONGEST_MONTH = 35  # days. Whoever can leave this often is bound by no term.
_SHORTEST_TERM = 1.5  # months
_LONGEST_GAP = 31  # days from the end of one term to the start of the next
_LEEWAY = 3  # days by which a date may miss an anniversary
_USUAL_TERMS = (12, 6, 3)  # months

_START = pl.col("start")
_END = pl.col("end")
_MONTHS = pl.col("months")
_STATED = pl.col("stated")
_TERM_END = pl.col("term_end")
_IS_RUNNING = pl.col("is_running")


def terms_of_subscriptions(rows: pl.DataFrame, as_of: int) -> pl.DataFrame:
    """``rows`` have a "term_end" where their own end date may be that of a term."""
    has_no_notice = pl.col("state") != State.NOTICE.value
    rows = rows.sort("customer", "start", "end").with_columns(
        months=pl.max_horizontal("contract_months", "cycle"),
        anchor=_START.min().over("key"),
        stated=pl.coalesce("period_end", "term_end"),
        is_running=(as_of >= _START) & (as_of < _END) & has_no_notice,
    )
    if _has_row_for_each_term(rows, as_of):
        rows = _with_own_terms(rows)
    else:
        rows = _with_recurring_terms(rows, as_of)
    is_contract = (as_of + LONGEST_MONTH < _STATED) | (_TERM_END - _START > 2 * _LONGEST_GAP)
    as_exported = rows.filter(as_of < _STATED, as_of < _END, has_no_notice, is_contract).select(
        "customer", "months", since=as_of, until=NEVER, renewal="stated", is_dated=False
    )
    return pl.concat([_repeat_terms(rows, as_of), _as_terms(as_exported)])


def terms_of_charges(rows: pl.DataFrame, as_of: int) -> pl.DataFrame:
    """``rows`` are the paid charges, each with the end of the time that it paid for."""
    is_long = _END - _START > _SHORTEST_TERM * DAYS_PER_MONTH
    rows = rows.select("customer", "key", "start", "end", "signed", "contract_months")
    # Until the next charge is paid, the customer's renewal is due.
    is_awaited = _END.max().over("customer") == _END
    prepaid = rows.with_columns(is_awaited=is_awaited).filter(is_long)
    prepaid = prepaid.sort("customer", "start", "end")
    prepaid = prepaid.select(
        "customer",
        since=_first_known_day(),
        until=_END + _LONGEST_GAP * pl.col("is_awaited"),
        renewal=_END,
        months=((_END - _START) / DAYS_PER_MONTH).round(),
        is_dated=True,
    )
    in_instalments = (
        rows.filter(~is_long, pl.col("contract_months") > _SHORTEST_TERM)
        .group_by("customer", "key", months="contract_months")
        .agg(_START.min(), _END.max() + _LONGEST_GAP, pl.col("signed").min(), anchor=_START.min())
        .sort("customer", "start", "end")
    )
    return pl.concat([_as_terms(prepaid), _repeat_terms(in_instalments, as_of)])


def dated_notices(rows: pl.DataFrame) -> pl.DataFrame:
    """The days from each request to cancel until the end of its row."""
    is_last_version = (_END.max().over("key") == _END) & (_END < NEVER)
    leaves = pl.coalesce(pl.when(is_last_version).then(_END), "scheduled_end", "leaves")
    notices = rows.select(
        "customer", since=pl.max_horizontal("cancel_request", _START), until=_END, leaves=leaves
    )
    was_requested = rows["cancel_request"].is_not_null()
    return notices.filter(was_requested, pl.col("since") < pl.col("until")).cast(NOTICES)


def renewals_signed_ahead(rows: pl.DataFrame) -> pl.Series:
    """Whether each row is a renewal that had not begun when the export was made.

    Those start after the last new customer, and follow too few of the terms that end then.
    """
    by_customer = rows.select("customer", "start", "end").with_row_index("place")
    is_term = (_END < NEVER) & (_END - _START > _SHORTEST_TERM * DAYS_PER_MONTH)
    gap = following(_START, "customer") - _END
    by_customer = by_customer.sort("customer", "start").with_columns(
        is_term=is_term, is_renewed=(is_term & gap.is_between(-1, 1)).fill_null(False)
    )
    is_renewal = pl.col("is_renewed").shift(fill_value=False)
    last_new = by_customer.filter(~is_renewal)["start"].max()
    is_ahead = is_renewal & (pl.lit(last_new) < _START)
    last_renewal = by_customer.filter(is_ahead)["start"].max()
    terms = by_customer.filter("is_term", pl.lit(last_renewal) >= _END)
    before = _share(terms.filter(pl.lit(last_new) >= _END), pl.col("is_renewed"))
    since = terms.filter(pl.lit(last_new) < _END)
    is_short_of_renewals = len(since) >= 10 and since["is_renewed"].sum() < 0.7 * before * len(
        since
    )
    ahead = by_customer.select("place", is_ahead=is_ahead & is_short_of_renewals)
    return ahead.sort("place")["is_ahead"].fill_null(False)


def _as_terms(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.select(TERMS.names()).cast(TERMS)


def _is_anniversary(day: pl.Expr, anchor: pl.Expr, months: pl.Expr) -> pl.Expr:
    nearest = _nearest_anniversary(day, anchor, months)
    return ((nearest - day).abs() <= _LEEWAY).fill_null(False)


def _nearest_anniversary(day: pl.Expr, anchor: pl.Expr, months: pl.Expr) -> pl.Expr:
    cycles = ((day - anchor) / (months * DAYS_PER_MONTH)).round().clip(1)
    return day_after_cycles(anchor, cycles * months)


def _share(rows: pl.DataFrame, condition: pl.Expr) -> float:
    return float(rows.select(condition.fill_null(False).mean()).item() or 0)


def _has_row_for_each_term(rows: pl.DataFrame, as_of: int) -> bool:
    """Otherwise a renewal overwrites the end date, and every past one is a departure."""
    if _share(rows.filter(_IS_RUNNING), _TERM_END.is_not_null()) < 0.1:
        return False
    gap = following(_START, "customer") - _TERM_END
    ended = rows.with_columns(is_renewed=gap.is_between(-1, _LONGEST_GAP)).filter(
        as_of >= _TERM_END, whole_cycle(_START, _TERM_END) > _SHORTEST_TERM
    )
    return ended["is_renewed"].sum() >= 3 and _share(ended, pl.col("is_renewed")) >= 0.3


def _with_own_terms(rows: pl.DataFrame) -> pl.DataFrame:
    """A row that was cut short gets the term that it probably had, as its end was not foreseen."""
    own = whole_cycle(_START, _TERM_END)
    running = rows.filter(_IS_RUNNING)
    lengths = running.select(months=own).drop_nulls().group_by("months").len()
    lengths = lengths.filter(pl.col("len") > 0.02 * pl.col("len").sum())
    usual = lengths.sort("len", "months", descending=[True, False])["months"].to_list()
    is_usual = (own.is_in(usual) | (own % 12 == 0)).fill_null(False)

    length = (_TERM_END - _START) / DAYS_PER_MONTH
    likeliest = pl.coalesce(
        *(pl.when(length <= months).then(months) for months in usual), (length / 12).ceil() * 12
    )
    # Beside customers with no term, only one who had a term before is known to have had another.
    if _share(running, _TERM_END.is_null()) > 0.05:
        had_term = previous(is_usual, "customer").fill_null(False)
        likeliest = pl.when(had_term | _IS_RUNNING).then(likeliest)
    by_dates = pl.when(is_usual).then(own).otherwise(likeliest)
    months = pl.coalesce("contract_months", pl.max_horizontal(by_dates, "cycle"))

    joined = _START.min().over("customer")
    ends_with_year = _is_anniversary(_TERM_END, joined, pl.lit(12)) & (joined < _START)
    is_whole = _IS_RUNNING | ends_with_year | (own == months).fill_null(False)
    anchor = pl.coalesce(pl.when(is_whole).then(_TERM_END), _START)
    return rows.with_columns(months=months, anchor=anchor)


def _with_recurring_terms(rows: pl.DataFrame, as_of: int) -> pl.DataFrame:
    """One row lasts for many terms, which come round from its first day."""
    rows = _with_unstated_lengths(rows, as_of)
    anchor = pl.col("anchor")
    period_end = pl.col("period_end")
    is_aligned = _is_anniversary(period_end, anchor, _MONTHS)
    # The billing period's end is that of the term, unless the term is paid in instalments.
    is_whole_term = (pl.col("cycle") == _MONTHS).fill_null(as_of + LONGEST_MONTH < period_end)
    has_moved = is_whole_term & ~is_aligned
    running = rows.filter(_IS_RUNNING, _MONTHS > _SHORTEST_TERM, is_whole_term)
    if _share(running, has_moved) > 0.3:
        moved = pl.when(~is_aligned).then(period_end)
    else:  # a departure may have cut the period short, so only those of running rows are trusted
        moved = pl.when(_IS_RUNNING, has_moved).then(period_end)

    # An end date may be the last day of service, and so the eve of an anniversary.
    ended = rows.filter(_MONTHS > _SHORTEST_TERM, as_of >= _END)
    early = _nearest_anniversary(_END, anchor, _MONTHS) - _END
    is_inclusive = _share(ended, early == 1) > _share(ended, early == 0)
    return rows.with_columns(anchor=pl.coalesce(moved, anchor - int(is_inclusive)))


def _with_unstated_lengths(rows: pl.DataFrame, as_of: int) -> pl.DataFrame:
    """Where many renewals are months away, whatever the billing period, find the usual term."""
    is_unstated = pl.col("contract_months").is_null() & (_MONTHS.fill_null(0) < _SHORTEST_TERM)
    running = rows.filter(_IS_RUNNING, is_unstated)
    far = running.filter(as_of + LONGEST_MONTH < _STATED)
    if len(far) < max(0.1 * len(running), 5):
        return rows
    for months in _USUAL_TERMS:
        fits = _is_anniversary(_STATED, pl.col("anchor"), pl.lit(months))
        if _share(far, fits) >= 0.7:
            # If all have a term, so had those whose end is no anniversary: they left early.
            has_term = fits | (_share(running, fits) > 0.95)
            length = pl.when(is_unstated, has_term).then(float(months))
            return rows.with_columns(months=pl.coalesce(length, _MONTHS))
    if len(far) < 0.7 * len(running):
        return rows
    is_yearly = is_unstated & pl.col("period_end").is_not_null()
    return rows.with_columns(months=pl.when(is_yearly).then(12.0).otherwise(_MONTHS))


def _first_known_day() -> pl.Expr:
    """A term is known from its signing, or else from the end of the one that it follows."""
    last_end = previous(_END, "customer")
    follows = (_START - last_end).is_between(0, _LONGEST_GAP)
    # An account's first signing may be repeated in each of its rows.
    is_own_signing = pl.col("signed") > previous(_START, "customer")
    return pl.min_horizontal(
        _START, pl.when(follows).then(last_end), pl.when(is_own_signing).then("signed")
    )


def _repeat_terms(rows: pl.DataFrame, as_of: int) -> pl.DataFrame:
    """A term for each "months" from the "anchor", both ways, over the days of each row."""
    anchor = pl.col("anchor")
    renewal = pl.col("renewal")
    rows = rows.select(
        "customer",
        "start",
        "end",
        "anchor",
        _MONTHS.round(),
        known=_first_known_day(),
        is_last=pl.col("customer").is_last_distinct(),
    ).filter(_MONTHS > _SHORTEST_TERM)

    def cycles_until(day: pl.Expr) -> pl.Expr:
        return ((day - anchor) / (_MONTHS * DAYS_PER_MONTH)).floor().cast(pl.Int32)

    last_day = pl.max_horizontal(_END.clip(None, as_of + 1), _START)
    rows = rows.with_columns(cycle=pl.int_ranges(cycles_until(_START), cycles_until(last_day) + 3))
    rows = rows.explode("cycle").with_columns(
        begins=day_after_cycles(anchor, (pl.col("cycle") - 1) * _MONTHS),
        renewal=day_after_cycles(anchor, pl.col("cycle") * _MONTHS),
    )
    is_first = pl.col("begins") <= _START + _LEEWAY
    # Where the next row may be on its way, the customer is still there, and their renewal is due.
    is_awaited = pl.col("is_last") & (renewal == _END)
    terms = rows.filter(renewal > _START + _LEEWAY, pl.col("begins") < _END).with_columns(
        since=pl.when(is_first).then("known").otherwise("begins"),
        until=pl.min_horizontal(renewal, _END) + _LONGEST_GAP * is_awaited,
        is_dated=True,
    )
    return _as_terms(terms.filter(pl.col("since") <= as_of))
