"""Comparing an export with an earlier one, whose past it should repeat.

Each rule allows for what sound exports do: a few customers are deleted, come back or cancel with
hindsight, prices rise, and those who have left may be left out. ``benchmarks/exports.py`` counts
the false alarms and the misses.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from eprofits import diagnostics
from eprofits._text import counted, listing
from eprofits.data._calendar import date_of
from eprofits.data._export_pair import EarlierExport, ExportPair, exceeds
from eprofits.data._export_summary import KEY, ExportSummary, PastSummary
from eprofits.data._tenure import SET_AS_OF
from eprofits.data.events._changes import changes_in_logs
from eprofits.diagnostics import Diagnostic, InputError

ACCEPT = "If the change is real, pass `accept_changes=`."
DEPARTURES_STOPPED = "departures-stopped"
EVENTS_STOPPED = "events-stopped"
# Every later export shows these again, so a ledger remembers that they were accepted.
_LASTING = (DEPARTURES_STOPPED, EVENTS_STOPPED)
_CAUSES_SHOWN = 3
_EXPORT_ALL = "Export all the rows again."
_CHECK_ENDS = "Check that each customer who has left is shown as gone, and only once."
_CHECK_REVENUE = "Check the unit of the revenue, and that no join or append has repeated rows."

_MONTH = 31  # days
_LATE_RECORDS = 10  # days by which departures may reach the export later than they used to
_SOME_ENDS = 5  # fewer may be notices, of which an earlier export had none by chance
_UNKNOWN_CHURN = 0.08  # in a month, where neither export shows any
_PRICE_FACTOR = 1.8  # no price moves so far for most customers, and a doubled row moves it further
_UNIT_FACTOR = 10  # an upgrade does not move it so far, and a year's price or cents do

_ACTIVE = pl.col("active")
_GONE = pl.col("gone")


def check_export(
    export: ExportSummary,
    earlier: Sequence[EarlierExport],
    accept_changes: bool,
    may_be_older: bool = False,
    harmless: Collection[str] = (),
) -> ExportSummary:
    """Refuse a damaged export. Return the summary to store, which says what was accepted.

    ``earlier`` has the latest first. ``may_be_older`` is for a command that can use an old export,
    and ``harmless`` has the codes of changes that cannot affect its result.
    """
    changes = find_changes(export, earlier, may_be_older)
    changes = [change for change in changes if change.code not in harmless]
    settled = {code for seen in earlier for code in seen.summary.accepted if code in _LASTING}
    refuse_changes([change for change in changes if change.code not in settled], accept_changes)
    return replace(export, accepted=[change.code for change in changes])


def refuse_changes(changes: Sequence[Diagnostic], accept_changes: bool) -> None:
    if not changes:
        return
    shown = changes[:_CAUSES_SHOWN]
    causes = " ".join(change.message for change in shown)
    if accept_changes:
        diagnostics.warn("accepted-changes", f"Accepted on request: {causes}")
        return
    hints = dict.fromkeys(hint for change in shown for hint in change.hints)
    raise InputError(
        f"{causes} Nothing was written or recorded.", code=changes[0].code, hint=(*hints, ACCEPT)
    )


def find_changes(
    export: ExportSummary, earlier: Sequence[EarlierExport], may_be_older: bool = False
) -> list[Diagnostic]:
    """One of each kind, with the likeliest cause of the others first."""
    changes = list(export.faults)
    for seen in earlier:
        pair = ExportPair.of(seen, export)
        if seen.summary.past and export.past:
            pasts = _Pasts(pair, then=seen.summary.past, now=export.past)
            if not may_be_older:
                changes += _older(pasts)
            changes += _changes_in_customers(pasts)
        else:
            changes += _label_lost(pair)
        changes += _changes_in_revenue(pair)
        changes += changes_in_logs(pair)
    if not may_be_older:
        changes += _ends_after_day(export, earlier)
    if not export.faults:  # of which this would only be an effect
        changes += _departures_stopped(export, earlier)
    by_code: dict[str, Diagnostic] = {}
    for change in changes:
        by_code.setdefault(change.code, change)
    return list(by_code.values())


# Who was a customer when


@dataclass(frozen=True)
class _Pasts:
    pair: ExportPair
    then: PastSummary
    now: PastSummary

    @property
    def day(self) -> int:
        """The last of which both exports speak."""
        return min(self.then.known_until, self.now.day)

    def customers(self) -> pl.DataFrame:
        """Those of the earlier export on that day, and what this one says of them."""
        customers = self.pair.in_both_samples(self.then.active_on(self.day))
        now = self.now.active_on(self.day).select(KEY, active_now="active")
        present = pl.col(KEY).is_in(self.pair.now.customers[KEY].implode())
        return customers.join(now, KEY, "left").with_columns(present=present)

    def peak_churn(self) -> float:
        """The largest share of the customers who left in a month of the year up to that day."""
        for past in (self.then, self.now):
            since = past.spells["since"].to_numpy()
            gone = past.spells["gone"].fill_null(past.day + 1).to_numpy()
            starts = self.day - _MONTH * np.arange(1, 13)[:, None]
            active = (since <= starts) & (starts < gone)
            left = (active & (gone <= starts + _MONTH)).sum(axis=1)
            if left.any():
                return float((left / active.sum(axis=1).clip(20)).max())
        return _UNKNOWN_CHURN

    def lost_at(self, monthly_churn: float) -> float:
        """The share who would leave between that day and this export."""
        return float(1 - (1 - min(monthly_churn, 1)) ** ((self.now.day - self.day) / _MONTH))


def _older(pasts: _Pasts) -> Iterator[Diagnostic]:
    if pasts.pair.now.day_was_given or pasts.now.day >= pasts.then.last_record - 3:
        return
    yield Diagnostic(
        "export-older-than-before",
        f"The records of this export end on {date_of(pasts.now.day)}, but those of "
        f"{pasts.pair.name} went on to {date_of(pasts.then.day)}. It is an old export, or was cut "
        "short.",
        hint=(
            "Pass the latest export, with all its rows.",
            "To look at an earlier day on purpose, set `as_of=`.",
        ),
    )


def _ends_after_day(
    export: ExportSummary, earlier: Sequence[EarlierExport]
) -> Iterator[Diagnostic]:
    """Where a system dates no end ahead, ends after the last sign-up are departures."""
    pasts = [seen.summary.past for seen in earlier if seen.summary.past]
    usual = [past.later_ends for past in pasts if past.later_ends is not None]
    if export.past is None or export.day_was_given or not usual:
        return
    if export.passed_ends >= _SOME_ENDS + 10 * max(usual):
        yield Diagnostic(
            "ends-after-export-day",
            f"The sign-ups of this export stop by {date_of(export.past.day)}, but "
            f"{export.passed_ends:,} customers have a later end date that has passed. Earlier "
            "exports dated hardly any end ahead, so these customers seem to have left, and would "
            "count as current ones.",
            hint=("Check that the export has all its rows.", SET_AS_OF),
        )


def _changes_in_customers(pasts: _Pasts) -> Iterator[Diagnostic]:
    customers = pasts.customers()
    yield from _missing(pasts, customers)
    yield from _added(pasts)
    present = customers.filter("present")
    yield from _revived(pasts, present.filter(~_ACTIVE))
    yield from _ended(pasts, present.filter(_ACTIVE))
    yield from _starts_moved(pasts)


def _missing(pasts: _Pasts, customers: pl.DataFrame) -> Iterator[Diagnostic]:
    pair = pasts.pair
    active = customers.filter(_ACTIVE)
    missing = len(active.filter(~pl.col("present")))
    allowed = 0.02 + 0.0025 * pair.months
    if _omits_leavers(pasts, customers):
        allowed += pasts.lost_at(2 * pasts.peak_churn())
    if not exceeds(missing, len(active), min(allowed, 0.8)):
        return
    lacking = (
        f"This export lacks {pair.share(missing, len(active))} who were active on "
        f"{date_of(pasts.day)} in {pair.name}."
    )
    if customers["present"].sum() > 0.02 * len(customers):
        yield Diagnostic("customers-missing", lacking, hint=_EXPORT_ALL)
        return
    yield Diagnostic(
        "ids-changed",
        f"{lacking} Its ids are like {listing(pair.now.examples)}, and those were like "
        f"{listing(pair.then.examples)}.",
        hint="Export the ids as they were written before, or name their column with `id=`.",
    )


def _omits_leavers(pasts: _Pasts, customers: pl.DataFrame) -> bool:
    """Those who left after the earlier export are then rightly absent too."""
    just_left = customers.filter(~_ACTIVE, pasts.day - 3 * _MONTH < _GONE)["present"]
    if len(just_left) < 10:
        return not (pasts.now.spells["gone"] <= pasts.day).any()
    active = customers.filter(_ACTIVE)["present"]
    return just_left.sum() * len(active) <= active.sum() * len(just_left) / 2


def _added(pasts: _Pasts) -> Iterator[Diagnostic]:
    pair = pasts.pair
    if pair.earlier.may_be_a_sample:
        return
    active = pair.in_both_samples(pasts.now.active_on(pasts.day)).filter(_ACTIVE)
    added = len(active.join(pair.then.customers, KEY, "anti"))
    if exceeds(added, len(active), 0.15) and added < len(active):  # or else the ids have changed
        yield Diagnostic(
            "customers-added",
            f"In this export, {pair.share(added, len(active))} who were active on "
            f"{date_of(pasts.day)} were not in {pair.name}.",
            hint="Check that no customers are repeated under other ids, or belong elsewhere.",
        )


def _revived(pasts: _Pasts, former: pl.DataFrame) -> Iterator[Diagnostic]:
    """Some systems empty the end date of a customer who comes back, so a few are no fault."""
    pair = pasts.pair
    comebacks = 0.015 * pair.months
    # Where only the latest departures are lost, they would vanish among all the others.
    periods = [
        (former, min(0.04 + comebacks, 0.6)),
        (former.filter(pasts.day - _MONTH < _GONE), min(0.3 + comebacks, 0.6)),
    ]
    for leavers, allowed in periods:
        revived = int(leavers["active_now"].sum())
        if exceeds(revived, len(leavers), allowed):
            first_left = int(leavers["gone"].to_numpy().min())
            yield Diagnostic(
                "departures-lost",
                f"In this export, {pair.share(revived, len(leavers))} who left between "
                f"{date_of(first_left)} and {date_of(pasts.day)}, according to {pair.name}, had "
                "not left. Former customers would count as current ones.",
                hint=_CHECK_ENDS,
            )


def _ended(pasts: _Pasts, active: pl.DataFrame) -> Iterator[Diagnostic]:
    pair = pasts.pair
    peak = pasts.peak_churn()
    back_dated = len(active.filter(~pl.col("active_now")))
    if exceeds(back_dated, len(active), 0.02 + peak):
        yield Diagnostic(
            "departures-added",
            f"In this export, {pair.share(back_dated, len(active))} who were active on "
            f"{date_of(pasts.day)} in {pair.name} had left by then.",
            hint="Check the end dates, and that no customer has lost their latest rows.",
        )
    gone = len(active.join(pasts.now.active_on(pasts.now.day).filter(~_ACTIVE), KEY, "semi"))
    if exceeds(gone, len(active), 0.2 + pasts.lost_at(3 * peak)):
        yield Diagnostic(
            "mass-departure",
            f"In this export, {pair.share(gone, len(active))} who were active on "
            f"{date_of(pasts.day)} in {pair.name} have left, although no month of the year before "
            f"lost more than {peak:.0%}.",
            hint="Check that no move to another system has ended their subscriptions.",
        )


def _starts_moved(pasts: _Pasts) -> Iterator[Diagnostic]:
    pair = pasts.pair
    first_day = max(pasts.then.first_day, pasts.now.first_day)

    def starts(past: PastSummary) -> pl.DataFrame:
        return past.spells.group_by(KEY).agg(pl.col("since").min().clip(first_day))

    both = starts(pasts.then).join(starts(pasts.now), KEY, suffix="_now")
    both = both.join(pair.active_in_both(), KEY, "semi")
    moved = len(both.filter((pl.col("since") - pl.col("since_now")).abs() > 1.5 * _MONTH))
    # An export of running subscriptions alone dates each customer from their last change of plan.
    if exceeds(moved, len(both), min(0.25 + 0.01 * pair.months, 0.5)):
        yield Diagnostic(
            "start-dates-changed",
            f"In this export, {pair.share(moved, len(both))} who are also in {pair.name} joined in "
            "another month than they did there, so their tenure would be wrong.",
            hint=(
                "Export each customer's earlier rows too, with their first dates.",
                "If days and months were confused, set `date_order=`.",
            ),
        )


def _departures_stopped(
    export: ExportSummary, earlier: Sequence[EarlierExport]
) -> Iterator[Diagnostic]:
    """Some systems always record a departure weeks late, so only a new delay counts."""
    if export.past is None:
        return
    pasts = [seen.summary.past for seen in earlier if seen.summary.past]
    usual_delay = min((past.day - past.last_departures for past in pasts), default=0)
    delay = export.past.day - export.past.last_departures
    if delay > usual_delay + _LATE_RECORDS:
        yield Diagnostic(
            DEPARTURES_STOPPED,
            f"Hardly anyone leaves in this export after {date_of(export.past.last_departures)}, "
            f"{counted(delay, 'day')} before its day, {date_of(export.past.day)}. Those who have "
            "left since would count as current customers.",
            hint=_CHECK_ENDS,
        )


def _label_lost(pair: ExportPair) -> Iterator[Diagnostic]:
    """A table may number other customers alike, so only those with the same revenue count."""
    # A run's own customers may be scored without their label, but a routine must not lose it.
    if not pair.now.names_leavers and pair.earlier.may_be_a_sample:
        return
    former = pair.in_both().filter(~_ACTIVE, pl.col("revenue") == pl.col("revenue_now"))
    revived = int(former["active_now"].sum())
    if exceeds(revived, len(former), 0.3):
        yield Diagnostic(
            "departures-lost",
            f"In this export, {pair.share(revived, len(former))} who had left according to "
            f"{pair.name} have not left. Former customers would count as current ones.",
            hint=_CHECK_ENDS,
        )


# What they pay


def _changes_in_revenue(pair: ExportPair) -> Iterator[Diagnostic]:
    if pair.then.money is None or pair.then.money != pair.now.money:
        return
    paying = pair.active_in_both().filter(pl.col("revenue") > 0).drop_nulls("revenue_now")
    if len(paying) < 10:
        yield from _level_of_others(pair)
        return
    ratios = (paying["revenue_now"] / paying["revenue"]).to_numpy()
    upgrades = min(0.04 + 0.02 * pair.months, 0.4)
    for factor, allowed in ((_PRICE_FACTOR, upgrades), (_UNIT_FACTOR, upgrades / 10)):
        risen = ratios[ratios >= factor]
        fallen = ratios[ratios <= 1 / factor]
        # A bill for usage swings both ways, and a fault moves bills only one way.
        fewer, more = sorted([risen, fallen], key=len)
        if exceeds(len(more) - len(fewer) - 3 * np.sqrt(2 * len(fewer)), len(ratios), allowed):
            yield Diagnostic(
                "revenue-changed",
                f"In this export, {pair.share(len(more), len(ratios))} who are also in {pair.name} "
                f"pay about {np.median(more):.3g} times what they did there.",
                hint=_CHECK_REVENUE,
            )
    yield from _level_of_newcomers(pair)


def _level_of_newcomers(pair: ExportPair) -> Iterator[Diagnostic]:
    """A new billing system may have another unit, and hold only those who have joined since.

    They may well pay far less, as in a trial. Once a few of them are known, the rest are no news.
    """
    earlier = pair.then.customers.filter(pl.col("revenue") > 0)["revenue"].to_numpy()
    newcomers = pair.in_both_samples(pair.now.customers).join(pair.then.customers, KEY, "anti")
    revenue = newcomers.filter(pl.col("revenue") > 0)["revenue"].to_numpy()
    if not pair.are_dated or len(revenue) < 10:
        return
    typical = np.median(revenue)
    usual = np.median(earlier)
    fifth_highest = np.sort(earlier)[-5]
    if typical > max(_UNIT_FACTOR * usual, fifth_highest):
        yield Diagnostic(
            "revenue-changed",
            f"The median of {pair.now.money!r} is {typical:,.2f} for the customers who are new in "
            f"this export, and was {usual:,.2f} for those of {pair.name}.",
            hint=_CHECK_REVENUE,
        )


def _level_of_others(pair: ExportPair) -> Iterator[Diagnostic]:
    """Other customers may well be dearer or cheaper, but not beyond nearly all the earlier ones."""
    then, now = (
        export.customers.filter(pl.col("revenue") > 0)["revenue"].to_numpy()
        for export in (pair.then, pair.now)
    )
    if min(len(then), len(now)) < 5:
        return
    low, usual, high = np.quantile(then, [0.05, 0.5, 0.95])
    typical = np.median(now)
    if not min(low, usual / 8) <= typical <= max(high, usual * 8):
        yield Diagnostic(
            "revenue-changed",
            f"The median of {pair.now.money!r} is {typical:,.2f} in this export, and was "
            f"{usual:,.2f} in {pair.name}.",
            hint=_CHECK_REVENUE,
        )
