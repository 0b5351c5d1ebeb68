"""How often a planted cause is a listed customer's first reason: python benchmarks/reasons.py

A customer counts for a cause if they have it and no other. Each cause raises the risk severalfold.
"""

import argparse
import warnings

import numpy as np
import polars as pl

import eprofits
from eprofits.datasets._firm_exports import contract_rows, invoice_rows, login_rows
from eprofits.datasets._simulated_firm import FirmWorld, simulate_firm

AS_OF = "2025-12-31"
MONTHS = 24
# The words that name each cause, at the start of a reason.
WORDS = {
    "renewal": r"\S+ contract (renews on \d+ (Jan|Feb|March|April)|probably renews within)",
    "silence": "No login",
    "category": "Channel: Partner$",
    "price rise": "Pays 25% more",
    "complaints": r"\d+ tickets? with topic billing",
    "notice": r"Gave notice, and leaves on \d",
    "failed payment": "Last payment failed$",
}


def first_days(months):
    return (np.datetime64("2026-01") - MONTHS + months).astype("datetime64[D]")


def business(customers, seed):
    """An export, and which causes each active customer has. Region and seats change nothing."""
    rng = np.random.default_rng(seed)
    month = np.arange(MONTHS)
    joined = rng.integers(0, MONTHS - 1, customers)
    tenure = month - joined[:, None]
    is_yearly = rng.random(customers) < 0.3
    is_partner = rng.random(customers) < 0.1

    def since_episode(earliest):
        """The months since an episode began, which it does at most once."""
        first = joined + earliest + rng.geometric(0.03, customers)
        return month - first[:, None]

    quiet = since_episode(0)
    dearer = since_episode(3)
    complaining = since_episode(0)
    is_silent = (quiet >= 0) & (quiet < 8)
    is_complaining = (complaining >= 0) & (complaining < 5)
    renews = is_yearly[:, None] & (tenure > 0) & (tenure % 12 == 0)
    ratio = np.where(renews, 25, np.where(is_yearly[:, None], 0.3, 1))
    ratio = ratio * np.where(is_partner[:, None], 4, 1) * np.where(is_silent, 6, 1)
    ratio = ratio * np.where((dearer >= 0) & (dearer < 6), 5, 1) * np.where(is_complaining, 6, 1)
    leaves = (rng.random(ratio.shape) < 1 - np.exp(-0.012 * ratio)) & (tenure > 0)
    last = np.where(leaves.any(axis=1), leaves.argmax(axis=1), MONTHS)
    is_there = (tenure >= 0) & (month < last[:, None])

    # Each customer joins, changes price and leaves on their own day of the month.
    day = rng.integers(1, 27, customers)
    ids = pl.Series("customer_id", [f"C{number}" for number in range(customers)])
    rise = np.where(dearer[:, -1] >= 0, MONTHS - 1 - dearer[:, -1], MONTHS)
    rows = ids.to_frame().with_columns(
        start_date=first_days(joined) + day,
        end_date=pl.when(pl.Series(last < MONTHS)).then(pl.Series(first_days(last) + day)),
        monthly_revenue=rng.lognormal(4, 0.4, customers).round(),
        contract=pl.Series(np.where(is_yearly, "Yearly", "Monthly")),
        channel=pl.Series(np.where(is_partner, "Partner", rng.choice(["Ads", "Web"], customers))),
        region=pl.Series(rng.choice(["North", "South", "East", "West"], customers)),
        seats=rng.integers(1, 20, customers),
    )
    has_risen = rise < last
    rise_day = pl.Series(first_days(rise) + day).filter(has_risen)
    before = rows.filter(has_risen).with_columns(end_date=rise_day)
    after = rows.filter(has_risen).with_columns(
        pl.col("monthly_revenue") * 1.25, start_date=rise_day
    )

    def events(monthly_rate):
        counts = rng.poisson(monthly_rate * is_there)
        customer, when = (np.repeat(index, counts[counts > 0]) for index in np.nonzero(counts))
        earliest = np.where(when == joined[customer], day[customer], 0)
        length = (first_days(when + 1) - first_days(when)).astype(int)
        dates = first_days(when) + rng.integers(earliest, length)
        return ids.gather(customer).to_frame().with_columns(date=dates)

    topics = {"billing": 0.02 + 2.5 * is_complaining, "bug": 0.5, "how-to": 0.5}
    tickets = [events(rate).with_columns(topic=pl.lit(topic)) for topic, rate in topics.items()]
    logins = events(rng.gamma(8, 0.75, (customers, 1)) * ~is_silent)
    export = {
        "customers": pl.concat([rows.filter(~has_risen), before, after]),
        "events": {"logins": logins, "tickets": pl.concat(tickets)},
    }
    causes = {
        "renewal": is_yearly & (tenure[:, -1] % 12 >= 9),
        "silence": is_silent[:, -1],
        "category": is_partner,
        "price rise": (dearer[:, -1] >= 0) & (dearer[:, -1] < 3),
        "complaints": is_complaining[:, -1],
    }
    return export, ids.to_frame().with_columns(**causes)


def firm(export_rows, accounts, seed):
    """Notice and failed payments outweigh a renewal, and health is a lesser cause beside all."""
    simulated = simulate_firm(accounts, FirmWorld(signal=0.5, failed=0.2), seed=seed)
    truth = simulated.truth(horizon=3, margin=1)
    state = pl.col("state").cast(pl.String)
    causes = {"failed payment": state == "past_due"}
    if export_rows is contract_rows:  # invoices show neither
        is_due = (pl.col("term_months") > 1) & (pl.col("churn_probability") > 0)
        causes |= {"notice": state == "notice", "renewal": is_due & (state == "paying")}
    export = {"customers": export_rows(simulated), "events": {"logins": login_rows(simulated)}}
    return export, truth.select("account_id", **causes)


def first_reasons(export, causes, model):
    """Of the listed customers with just one cause: that "cause", and whether it "is_first"."""
    customers = export["customers"]
    options = {"events": export["events"], "as_of": AS_OF}
    study = eprofits.compare(customers, models=model, folds=2, jobs=1, **options)
    call = eprofits.Offer("call", cost=0, contact_cost=0, accept_rate=0.3)
    listed = eprofits.plan(
        study, customers, offers=call, max_contacts=len(causes) // 4, control=0, **options
    ).contacts
    id_column, *names = causes.columns
    alone = causes.filter(pl.sum_horizontal(names) == 1)
    planted = alone.unpivot(index=id_column, variable_name="cause").filter("value")
    words = "^" + pl.col("cause").replace_strict(WORDS)
    return listed.join(planted, id_column).select(
        "cause", "reason_1", is_first=pl.col("reason_1").str.contains(words)
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", default="logit,lgbm")
    parser.add_argument("--seeds", type=int, nargs="+", default=[11, 12])
    parser.add_argument("--customers", type=int, default=4000)
    parser.add_argument("--accounts", type=int, default=1000, help="of each firm")
    given = parser.parse_args()
    worlds = {
        "business": lambda seed: business(given.customers, seed),
        "firm's contracts": lambda seed: firm(contract_rows, given.accounts, seed),
        "firm's invoices": lambda seed: firm(invoice_rows, given.accounts, seed),
    }
    for world, simulate in worlds.items():
        for model in given.models.split(","):
            found = pl.concat(first_reasons(*simulate(seed), model) for seed in given.seeds)
            counts = found.group_by("cause").agg(pl.col("is_first").sum(), pl.len()).sort("cause")
            shares = [f"{cause} {first / of:.0%} of {of}" for cause, first, of in counts.rows()]
            print(f"{world}, {model}: {'; '.join(shares)}", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main()
