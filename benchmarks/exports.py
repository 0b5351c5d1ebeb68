"""How often a sound export is refused, and a damaged one is not. No model is fitted.

python benchmarks/exports.py [--seeds 5] [--first-seed 0] [--held-out] [--verbose]

A business is exported on one day, as for a run or last month's campaign, and again some months
later. Each case changes the later export, which is then read and compared as a plan would do it.
"""

import argparse
import datetime
from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import product

import polars as pl

from eprofits import InputError, diagnostics
from eprofits.data._export_changes import find_changes
from eprofits.data._export_pair import EarlierExport
from eprofits.data._schema import ExportOptions
from eprofits.data.history._shapes import schema_class
from eprofits.data.infer._events import infer_events
from eprofits.datasets._simulated_business import simulate_business
from worlds import HELD_OUT, WORLDS

ID = pl.col("customer_id")
START = pl.col("start_date")
END = pl.col("end_date")
REVENUE = pl.col("monthly_revenue")
DATE = pl.col("date")
MONTH = pl.col("month")
ROW = pl.int_range(pl.len())
EVERYONE = pl.lit(True)
SIZES = (400, 3000)  # customers ever, of whom a little over half are active


@dataclass(frozen=True)
class Files:
    """What a business exports on a day."""

    table: pl.DataFrame
    day: datetime.date
    logins: pl.DataFrame | None = None
    as_of: datetime.date | None = None  # if the user gives it

    def on(self, day):
        """The same files, had they been exported on an earlier day."""
        if "month" in self.table.columns:
            table = self.table.filter(day >= MONTH)
        else:
            table = self.table.filter(day >= START).with_columns(pl.when(day >= END).then(END))
        logins = None if self.logins is None else self.logins.filter(day >= DATE)
        return Files(table, day, logins)

    def made_before(self, months):
        day = self.before(months)
        return replace(self.on(day), as_of=day)

    def before(self, months):
        return pl.select(pl.lit(self.day).dt.offset_by(f"-{months}mo").dt.month_end()).item()

    def days_before(self, days):
        return self.day - datetime.timedelta(days)

    def keep(self, *conditions):
        return replace(self, table=self.table.filter(*conditions))

    def change(self, *columns, **named):
        return replace(self, table=self.table.with_columns(*columns, **named))

    def append(self, rows):
        return replace(self, table=pl.concat([self.table, rows], how="diagonal"))

    def keep_logins(self, condition):
        return replace(self, logins=self.logins.filter(condition))

    def repeat_logins(self, condition):
        return replace(self, logins=pl.concat([self.logins, self.logins.filter(condition)]))


def summarise(files):
    roles = {"id": "customer_id", "revenue": "monthly_revenue"}
    if "month" in files.table.columns:
        roles["snapshot"] = "month"
    else:
        roles |= {"start": "start_date", "end": "end_date"}
    schema = schema_class(roles)(roles=roles, horizon=3, revenue_unit="month")
    with diagnostics.capture():
        records = schema.read_records(files.table, ExportOptions(as_of=files.as_of))
        given = None if files.logins is None else {"logins": files.logins}
        keys = records.event_keys() if given else {}
        with infer_events(given, keys, encoding="utf-8", decimal=None, date_order=None) as events:
            return schema.build_history(records, events, for_training=False).summary


def some_customers(share):
    """A share of the customers, by their serial numbers, which no hash of the package's follows."""
    return ID.str.tail(6).cast(pl.Int64) * 37 % 100 < 100 * share


def some_rows(share):
    return (ROW * 37 % 100).lt(100 * share)


def back_dated(files):
    cancelled = some_customers(0.02) & END.is_null() & (files.days_before(45) > START)
    return files.change(end_date=pl.when(cancelled).then(files.days_before(45)).otherwise(END))


def without_ends(files, which):
    return files.change(end_date=pl.when(~which).then(END))


def times(files, factor, which=EVERYONE):
    return files.change(monthly_revenue=pl.when(which).then(REVENUE * factor).otherwise(REVENUE))


def is_current(files):
    return ID.is_in(files.table.filter(END.is_null())["customer_id"].implode())


def without_signups(files):
    """A row for each customer, of whom none joined in the last three months."""
    joined = files.change(START.min().over(ID))
    return joined.keep(ID.is_last_distinct(), files.before(3) >= START)


IS_LAST = ID.is_last_distinct()
SOUND = {
    "subscriptions": {
        "As it is": lambda files: files,
        "With its day given": lambda files: replace(files, as_of=files.day),
        "An earlier day given on purpose": lambda files: replace(files, as_of=files.before(5)),
        "1% of customers deleted": lambda files: files.keep(~some_customers(0.01)),
        "2% cancelled with hindsight": back_dated,
        "3% of leavers are back, with no end": lambda files: without_ends(
            files, some_customers(0.03) & IS_LAST
        ),
        "Every price up by 30%": lambda files: times(files, 1.3),
        "Only current customers": lambda files: files.keep(is_current(files)),
        "Leavers kept for six months": lambda files: files.keep(
            is_current(files) | (END.max().over(ID) > files.before(6))
        ),
    },
    "no sign-ups for 3 months": {
        "With its day given": lambda files: replace(files, as_of=files.day)
    },
    "snapshots": {
        "As they are": lambda files: files,
        "Only the last four": lambda files: files.keep(files.before(4) < MONTH),
    },
    "events": {
        "As they are": lambda files: files,
        "Only the last 100 days": lambda files: files.keep_logins(files.days_before(100) < DATE),
        "None in the last two days": lambda files: files.keep_logins(files.days_before(2) >= DATE),
        "Only those of current customers": lambda files: files.keep_logins(is_current(files)),
    },
}
DAMAGED = {
    "subscriptions": {
        "All end dates empty": lambda files: without_ends(files, EVERYONE),
        "30% of end dates empty": lambda files: without_ends(files, some_customers(0.3)),
        "No departures in the last 2 months": lambda files: without_ends(
            files, (files.before(2) < END) & IS_LAST
        ),
        "Only the first 70% of rows": lambda files: files.keep(0.7 * pl.len() > ROW),
        "Half the rows missing": lambda files: files.keep(some_rows(0.5)),
        "10% of rows missing": lambda files: files.keep(some_rows(0.9)),
        "Ids without their prefix": lambda files: files.change(ID.str.tail(6)),
        "Revenue in cents": lambda files: times(files, 100),
        "10% of revenue in cents": lambda files: times(files, 100, some_customers(0.1)),
        "A join doubled every row": lambda files: files.append(files.table.with_columns(copy=1)),
        "A join doubled 30% of customers": lambda files: files.append(
            files.table.filter(some_customers(0.3)).with_columns(copy=1)
        ),
        "Last month's export appended": lambda files: files.append(files.on(files.before(1)).table),
        "A month old, under today's date": lambda files: replace(
            files.on(files.before(1)), as_of=files.day
        ),
        "3 months old, under today's date": lambda files: replace(
            files.on(files.before(3)), as_of=files.day
        ),
    },
    "no sign-ups for 3 months": {"With no day given": lambda files: files},
    "snapshots": {
        "Half the customers missing": lambda files: files.keep(some_customers(0.5)),
        "The last lacks 20% of customers": lambda files: files.keep(
            (files.day > MONTH) | some_customers(0.8)
        ),
    },
    "events": {
        "Doubled": lambda files: files.repeat_logins(EVERYONE),
        "The last 3 weeks doubled": lambda files: files.repeat_logins(files.days_before(21) < DATE),
        "Only those of 30% of customers": lambda files: files.keep_logins(some_customers(0.3)),
        "Those of 10% of customers missing": lambda files: files.keep_logins(some_customers(0.9)),
        "Half missing at random": lambda files: files.keep_logins(some_rows(0.5)),
        "None in the last month": lambda files: files.keep_logins(files.before(1) >= DATE),
    },
}


def files_of(business):
    subscriptions = Files(business.subscriptions, business.as_of)
    return {
        "subscriptions": subscriptions,
        "no sign-ups for 3 months": without_signups(subscriptions),
        "snapshots": Files(business.snapshots, business.as_of),
        "events": replace(subscriptions, logins=business.logins),
    }


def measure(worlds, sizes, seeds, gaps, verbose):
    """By whether it is sound, shape and case: whether it was refused, by size and gap."""
    refused = defaultdict(lambda: defaultdict(list))
    for world_name, size, seed in product(worlds, sizes, seeds):
        business = simulate_business(size, worlds[world_name], seed)
        for shape, files in files_of(business).items():
            earlier = {gap: summarise(files.made_before(gap)) for gap in gaps}
            for is_sound, cases in ((True, SOUND), (False, DAMAGED)):
                for case, change in cases[shape].items():
                    for gap, codes in refusals(earlier, change(files)).items():
                        refused[is_sound, shape, case][size, gap].append(bool(codes))
                        if verbose and is_sound and codes:
                            print(world_name, size, seed, gap, shape, case, codes)
    return refused


def refusals(earlier, files):
    """The codes for which the files are refused, after each of some earlier summaries."""
    try:
        summary = summarise(files)
    except InputError as error:
        return {gap: [error.code] for gap in earlier}
    return {
        gap: [change.code for change in find_changes(summary, [EarlierExport(then, "the last")])]
        for gap, then in earlier.items()
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", nargs="+", type=int, default=SIZES)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--held-out", action="store_true", help="add the worlds not tuned on")
    parser.add_argument("--verbose", action="store_true", help="name each false alarm")
    given = parser.parse_args()
    seeds = range(given.first_seed, given.first_seed + given.seeds)
    worlds = WORLDS | HELD_OUT if given.held_out else WORLDS
    refused = measure(worlds, given.sizes, seeds, gaps=(1, 12), verbose=given.verbose)
    for is_sound in (True, False):
        print("\nSound" if is_sound else "\nDamaged", "exports refused, by (customers, months):")
        for (sound, shape, case), by_setting in refused.items():
            if sound == is_sound:
                shares = [f"{sum(runs) / len(runs):.0%}" for runs in by_setting.values()]
                print(f"| {shape.capitalize()} | {case} |", " | ".join(shares), "|")
    print("\nThe columns are", list(by_setting), "with", len(worlds) * len(seeds), "runs each.")
