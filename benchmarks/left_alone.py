"""Whether risk stays the risk if left alone, after six months of wide contact.

    python benchmarks/left_alone.py --customers 20000 --seeds 5

Each month a nearly free offer goes to the riskiest sixth of the customers who are not resting. Then
the model is trained again, with the ledger and without, and its expected leavers are set beside the
simulation's truth. The offer that does nothing
shows the model's own error, since every kind of offer meets the same customers.
"""

import argparse
import tempfile
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import eprofits
from eprofits.data._calendar import horizon_end
from eprofits.datasets._reacting_business import HORIZON, ReactingBusiness, TrueOffer
from eprofits.io.database._database import Database
from eprofits.ledger._contact_list import COLUMNS
from eprofits.ledger._ledger import Ledger

MONTHS = 6
_BY_CHANNEL = pl.col("channel").replace_strict({"Organic": 0.5, "Partner": -0.4}, default=0.0)
OFFERS = {
    "useless": TrueOffer("call", 0, 0.1, keeps=0.0),
    "keeps": TrueOffer("call", 0, 0.1, keeps=0.35),
    "harms": TrueOffer("call", 0, 0.1, keeps=-0.5),
    "groups": TrueOffer("call", 0, 0.1, keeps=_BY_CHANNEL),
    "postpones": TrueOffer("call", 0, 0.1, keeps=0.35, only_postpones=True),
}


def export_of(business: ReactingBusiness) -> dict[str, Any]:
    return {
        "customers": business.subscriptions(),
        "events": {"usage": business.usage()},
        "as_of": business.today,
    }


def train(business: ReactingBusiness, **options: Any) -> eprofits.Study:
    export = export_of(business)
    return eprofits.compare(export.pop("customers"), **export, models="logit", folds=2, **options)


def run_campaigns(
    business: ReactingBusiness,
    path: Path,
    months: int = MONTHS,
    control: float = 0.1,
    guess: float = 0.1,
) -> None:
    """Write the lists straight into the ledger, from a forecast that is the truth with noise."""
    rng = np.random.default_rng(0)
    lists: list[pl.Series] = []
    for _ in range(months):
        active = business.risk().join(business.customers(), "customer_id", maintain_order="left")
        noise = rng.lognormal(-0.125, 0.5, len(active))
        active = active.with_columns(churn_probability=(pl.col("risk") * noise).clip(0, 0.9))
        resting = [customer for ids in lists[1 - HORIZON :] for customer in ids]
        eligible = active.filter(~pl.col("customer_id").is_in(resting))
        listed = eligible.sort("churn_probability", descending=True)[: len(active) // 6]
        lists.append(listed["customer_id"])
        is_control = rng.random(len(listed)) < control
        contacts = listed.select(
            "customer_id",
            "churn_probability",
            offer=pl.lit("call"),
            stratum=pl.lit("best"),
            control=is_control,
            clv=100.0,
            cost=0.1,
            expected_gain=1.0,
            contact_cost=0.1,
            accept_rate=guess,
            assignment_probability=np.where(is_control, control, 1 - control),
        )
        contacts = contacts.with_columns(
            pl.lit(None).alias(name) for name in COLUMNS if name not in contacts.columns
        )
        with Ledger.locked(Database.from_address(path), required=False) as ledger:
            campaign = ledger.new_campaign(
                date=business.today,
                ends=horizon_end(business.today, HORIZON),
                horizon=HORIZON,
                run="run-simulated",
                id_column="customer_id",
                settings={"offers": [], "economics": {}},
                forecast={"contacted": int((~is_control).sum()), "control": int(is_control.sum())},
                origin={"folder": None, "recipe": None},
            )
            with ledger.recording(campaign, contacts, listed.select("channel")):
                business.send(contacts.filter(~is_control))
        business.step()


def play(kind: str, customers: int, seed: int, control: float, ledger: Path) -> dict[str, Any]:
    business = ReactingBusiness(customers, [OFFERS[kind]], seed=seed, months=MONTHS, history=12)
    run_campaigns(business, ledger, control=control)
    truth = business.risk()
    row: dict[str, Any] = {"offer": kind, "seed": seed}
    for name, options in {"without": {}, "with": {"ledger": ledger}}.items():
        everyone = eprofits.Offer("free", cost=0, contact_cost=0)
        forecast = eprofits.plan(train(business, **options), **export_of(business), offers=everyone)
        row[name] = forecast.to_dict()["expected_churners"] / truth["risk"].sum()
        riskiest = forecast.contacts.top_k(customers // 10, by="churn_probability")
        riskiest = riskiest.join(truth, "customer_id")
        row[f"top tenth {name}"] = riskiest["churn_probability"].sum() / riskiest["risk"].sum()
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--customers", type=int, default=20_000)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--control", type=float, default=0.1)
    parser.add_argument("--offers", nargs="+", default=list(OFFERS), choices=list(OFFERS))
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", eprofits.DataWarning)
    rows = []
    for seed in range(arguments.seeds):
        for kind in arguments.offers:
            with tempfile.TemporaryDirectory() as folder:
                rows.append(
                    play(
                        kind,
                        arguments.customers,
                        seed,
                        arguments.control,
                        Path(folder, "ledger.db"),
                    )
                )
            print(rows[-1], flush=True)
    summary = (
        pl.DataFrame(rows)
        .group_by("offer", maintain_order=True)
        .agg(pl.exclude("seed").mean(), lowest=pl.min("with"), highest=pl.max("with"))
    )
    with pl.Config(tbl_cols=-1, float_precision=2):
        print(summary)


if __name__ == "__main__":
    main()
