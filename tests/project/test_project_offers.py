"""A project keeps the terms of its offers and its key accounts from month to month."""

from pathlib import Path

import polars as pl
import pytest
from projects import JULY, export_on, listed, refresh, update_on

from eprofits.cli import main

INIT = """init subscriptions.csv --out retention --margin 0.5 --models logit --folds 2 --jobs 1
    --control 0.3 --never-control keys.csv --join crm.csv
    --offer call:cost=0,contact_cost=2,accept_rate=0.5,capacity=8,capacity_per=owner
    --offer discount:discount=0.05,months=2,accept_rate=0.4,only=channel:Ads"""


@pytest.mark.slow
def test_every_update_keeps_to_what_init_was_told(empty):
    everyone = export_on("2025-12-31").unique("customer_id", maintain_order=True)
    owners = everyone.select("customer_id", owner=pl.format("m{}", pl.int_range(pl.len()) % 3))
    owners.write_csv("crm.csv")
    export_on(JULY).select("customer_id").gather_every(4).write_csv("keys.csv")
    refresh(JULY)
    with pytest.raises(SystemExit, match="0"):
        main([*INIT.split(), "--as-of", JULY])

    for day in (JULY, "2025-10-15"):
        updated = update_on(day)
        current = export_on(day).filter(pl.col("end_date").is_null())
        contacts = pl.read_csv(updated.list).join(current, "customer_id")
        calls = contacts.filter(offer="call")["owner"].value_counts()["count"]
        assert len(calls) == 3
        assert calls.max() == 8
        discounts = contacts.filter(offer="discount")
        assert set(discounts["channel"]) == {"Ads"}
        assert (discounts["cost"] - 0.1 * discounts["monthly_revenue"]).abs().max() < 0.01
        keys = listed("keys.csv")
        assert set(contacts.filter(stratum="key")["customer_id"]) == keys & listed(updated.list)
        assert not keys & listed(updated.list.with_name("contacts-control.csv"))
    assert updated.to_dict()["audit"]["key_accounts"] > 0
    assert "key accounts" in Path("retention/site/campaigns.html").read_text()
