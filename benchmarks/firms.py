"""The true value at risk on our list, beside a spreadsheet's, in firms that sell contracts.

    python benchmarks/firms.py [--sizes 400,4000] [--seeds 10] [--first-seed 100] [--capacity]

Both get the same export and the same number of contacts. The plain spreadsheet takes the largest
accounts whose contract ends within the horizon, and skips those that have signed their renewal. The
skilled one takes those who have given notice first, and counts past-due accounts as due. Both fill
any places left with the largest monthly payers.

The run is trained with no limit, as a project's is, unless --capacity is given. Seeds below 100
were used to choose the method, and are not reported.
"""

import argparse
import datetime
import warnings

import polars as pl

from eprofits import DataWarning, Economics, Offer, compare, plan
from eprofits.datasets._firm_exports import account_rows, contract_rows
from eprofits.datasets._simulated_firm import FirmWorld, simulate_firm

HORIZON_END = datetime.date(2026, 3, 31)
ECONOMICS = {"margin": 0.7, "accept_rate": 0.3}
LIST_SHARES = (0.15, 0.05)  # of all accounts; about 17% have a contract that ends in the horizon
LAYOUTS = {"contracts": contract_rows, "accounts": account_rows}


def call(capacity=None):
    return Offer("call", cost=0, contact_cost=150, capacity=capacity)


def spreadsheet(firm, contacts, skilled):
    accounts = account_rows(firm).filter(~pl.col("status").is_in(["cancelled", "unpaid"]))
    renews = pl.col("contract_end") <= HORIZON_END
    is_due = renews & (pl.col("term_months") > 1)
    order = [is_due, renews]
    if skilled:
        has_given_notice = renews & (pl.col("status") == "non_renewing")
        order = [has_given_notice, is_due | (pl.col("status") == "past_due"), renews]
    return accounts.sort(*order, "mrr", descending=True)["account_id"].head(contacts)


def value_at_risk(truth, ids):
    return truth.filter(pl.col("account_id").is_in(ids.implode()))["value_at_risk"].sum()


def trial(size, signal, seed, layout="contracts", with_capacity=False, **options):
    """A row for each length of list, with the true value at risk on each planner's."""
    firm = simulate_firm(size, FirmWorld(signal=signal), seed)
    export = LAYOUTS[layout](firm)
    truth = firm.truth(horizon=3)
    offer = call(round(LIST_SHARES[0] * size) if with_capacity else None)
    study = compare(
        export, as_of=firm.as_of, economics=Economics(**ECONOMICS), offers=offer, jobs=1, **options
    )
    rows = []
    for share in LIST_SHARES:
        chosen = plan(study, export, as_of=firm.as_of, offers=call(round(share * size)))
        ours = chosen.contacts["account_id"]
        rows.append(
            {
                "size": size,
                "signal": signal,
                "share": share,
                "seed": seed,
                "winner": study.winner,
                "contacts": len(ours),
                "ours": value_at_risk(truth, ours),
                "plain": value_at_risk(truth, spreadsheet(firm, len(ours), skilled=False)),
                "skilled": value_at_risk(truth, spreadsheet(firm, len(ours), skilled=True)),
                "best": truth["value_at_risk"].top_k(len(ours)).sum(),
                "warnings": len({*study.warnings, *chosen.warnings}),
            }
        )
    return rows


def summary(trials):
    """Means of ratios, over the seeds."""
    over_skilled = pl.col("ours") / pl.col("skilled")
    return trials.group_by("size", "signal", "share", maintain_order=True).agg(
        pl.col("contacts").mean(),
        over_plain=(pl.col("ours") / pl.col("plain")).mean(),
        over_skilled=over_skilled.mean(),
        error=over_skilled.std() / pl.len().sqrt(),
        worst=over_skilled.min(),
        of_best=(pl.col("ours") / pl.col("best")).mean(),
        by_rule=(pl.col("winner") == "rule").sum(),
        warned=(pl.col("warnings") > 0).sum(),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", default="400,4000")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=100)
    parser.add_argument("--layout", choices=LAYOUTS, default="contracts")
    parser.add_argument("--capacity", action="store_true", help="tell compare the capacity too")
    given = parser.parse_args()
    warnings.simplefilter("ignore", DataWarning)
    rows = []
    for size in map(int, given.sizes.split(",")):
        for signal in (0, 1):
            for seed in range(given.first_seed, given.first_seed + given.seeds):
                rows += trial(size, signal, seed, given.layout, given.capacity)
                print(rows[-1], flush=True)
    with pl.Config(tbl_rows=-1, tbl_cols=-1, tbl_width_chars=200, float_precision=3):
        print(summary(pl.DataFrame(rows)))


if __name__ == "__main__":
    main()
