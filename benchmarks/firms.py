"""The true value at risk on our list, beside a spreadsheet's, in firms that sell contracts.

    python benchmarks/firms.py [--sizes 400,4000] [--seeds 10] [--first-seed 100] [--jobs 1]

Both get the same export, the same number of calls and the same lead time. The plain spreadsheet
takes the largest accounts whose contract ends within the horizon, and skips those that have signed
their renewal. The skilled one takes those who have given notice first, and counts past-due accounts
as due. Both fill any places left with the largest monthly payers. The best list knows each
account's hidden health, which no export shows exactly. A call that comes too late counts for
nothing.

The run has the default models, and is trained with the longer list's capacity. Seeds below 100 were
used to choose the method, and are not reported.
"""

import argparse
import datetime
import itertools
import warnings

import polars as pl
from joblib import Parallel, delayed

from eprofits import DataWarning, Economics, Offer, compare, plan
from eprofits.datasets._firm_exports import account_rows, contract_rows
from eprofits.datasets._simulated_firm import FirmWorld, simulate_firm

HORIZON_END = datetime.date(2026, 3, 31)
LEAD_DAYS = 30
ECONOMICS = {"margin": 0.7, "accept_rate": 0.3}
LIST_SHARES = (0.15, 0.05)  # of all accounts; about 17% have a contract that ends in the horizon
LAYOUTS = {"contracts": contract_rows, "accounts": account_rows}

HAS_CONTRACT = pl.col("term_months") > 1
HAS_GIVEN_NOTICE = pl.col("status") == "non_renewing"
IS_PAST_DUE = pl.col("status") == "past_due"


def call(capacity):
    return Offer("call", cost=0, contact_cost=150, capacity=capacity)


def within_reach(firm):
    """The active accounts, but for those whose decision falls too soon to be changed."""
    accounts = account_rows(firm).filter(~pl.col("status").is_in(["cancelled", "unpaid"]))
    is_near = pl.col("contract_end") < firm.as_of + datetime.timedelta(LEAD_DAYS)
    is_too_soon = is_near & (HAS_CONTRACT | HAS_GIVEN_NOTICE) & ~IS_PAST_DUE
    return accounts.filter(~is_too_soon)


def spreadsheet(accounts, contacts, skilled):
    renews = pl.col("contract_end") <= HORIZON_END
    is_due = renews & HAS_CONTRACT
    order = [is_due, renews]
    if skilled:
        order = [renews & HAS_GIVEN_NOTICE, is_due | IS_PAST_DUE, renews]
    return accounts.sort(*order, "mrr", descending=True)["account_id"].head(contacts)


def value_at_risk(truth, ids):
    return truth.filter(pl.col("account_id").is_in(ids.implode()))["value_at_risk"].sum()


def trial(size, signal, seed, layout):
    """A row for each length of list, with the true value at risk on each planner's."""
    warnings.simplefilter("ignore", DataWarning)  # they are counted instead
    firm = simulate_firm(size, FirmWorld(signal=signal), seed)
    export = LAYOUTS[layout](firm)
    accounts = within_reach(firm)
    truth = firm.truth(horizon=3).join(accounts, "account_id", "semi")
    offer = call(round(LIST_SHARES[0] * size))
    economics = Economics(**ECONOMICS)
    study = compare(export, as_of=firm.as_of, economics=economics, offers=offer, jobs=1)
    rows = []
    for share in LIST_SHARES:
        calls = round(share * size)
        chosen = plan(study, export, as_of=firm.as_of, offers=call(calls), lead_days=LEAD_DAYS)
        ours = chosen.contacts["account_id"]
        diagnostics = [*study.diagnostics, *chosen.diagnostics]
        rows.append(
            {
                "size": size,
                "signal": signal,
                "share": share,
                "seed": seed,
                "winner": study.winner,
                "contacts": len(ours),
                "ours": value_at_risk(truth, ours),
                "plain": value_at_risk(truth, spreadsheet(accounts, calls, skilled=False)),
                "skilled": value_at_risk(truth, spreadsheet(accounts, calls, skilled=True)),
                "best": truth["value_at_risk"].top_k(calls).sum(),
                "warnings": " ".join(warning.code for warning in diagnostics),
            }
        )
    return rows


def summary(trials):
    """Means of ratios, over the seeds."""
    over_plain = pl.col("ours") / pl.col("plain")
    over_skilled = pl.col("ours") / pl.col("skilled")
    return trials.group_by("size", "signal", "share", maintain_order=True).agg(
        pl.col("contacts").mean(),
        over_plain=over_plain.mean(),
        plain_error=over_plain.std() / pl.len().sqrt(),
        plain_worst=over_plain.min(),
        over_skilled=over_skilled.mean(),
        skilled_error=over_skilled.std() / pl.len().sqrt(),
        skilled_worst=over_skilled.min(),
        best_over_plain=(pl.col("best") / pl.col("plain")).mean(),
        by_rule=(pl.col("winner") == "rule").sum(),
        warned=(pl.col("warnings") != "").sum(),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", default="400,4000")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=100)
    parser.add_argument("--layout", choices=LAYOUTS, default="contracts")
    parser.add_argument("--jobs", type=int, default=1)
    given = parser.parse_args()
    sizes = map(int, given.sizes.split(","))
    seeds = range(given.first_seed, given.first_seed + given.seeds)
    firms = itertools.product(sizes, (0, 1), seeds)
    in_parallel = Parallel(given.jobs, return_as="generator")
    rows = []
    for of_firm in in_parallel(delayed(trial)(*firm, given.layout) for firm in firms):
        print(*of_firm, sep="\n", flush=True)
        rows += of_firm
    with pl.Config(tbl_rows=-1, tbl_cols=-1, tbl_width_chars=200, float_precision=3):
        print(summary(pl.DataFrame(rows)))


if __name__ == "__main__":
    main()
