"""A small business, its exports month by month, and what its project holds."""

import datetime
import functools
import hashlib
from pathlib import Path

import polars as pl

import eprofits
from eprofits.datasets._simulated_business import World, simulate_business

VOUCHER = eprofits.Offer("voucher", cost=5, contact_cost=1, accept_rate=0.3)
HOW = {"margin": 0.5, "budget": 300, "offers": VOUCHER, "models": "logit", "folds": 2, "jobs": 1}
JULY = "2025-07-15"  # the day of the first campaign
AUGUST = "2025-08-15"


@functools.cache
def _subscriptions():
    business = simulate_business(800, World(months=16, predating=0.6), seed=3)
    columns = ["customer_id", "start_date", "end_date", "channel", "monthly_revenue"]
    return business.subscriptions.select(columns)


def export_on(day):
    day = datetime.date.fromisoformat(day)
    begun = _subscriptions().filter(pl.col("start_date") <= day)
    return begun.with_columns(end_date=pl.when(pl.col("end_date") <= day).then("end_date"))


def refresh(day):
    export_on(day).write_csv("subscriptions.csv")


def update_on(day, project="retention", **given):
    refresh(day)
    return eprofits.update(project, as_of=day, **given)


def recorded(ledger="retention/campaigns.db"):
    """The day of each campaign that counts as sent, or may have been."""
    campaigns = eprofits.campaigns(ledger).to_dict()["campaigns"]
    return [campaign["date"] for campaign in campaigns if campaign["status"] != "withdrawn"]


def listed(file):
    return set(pl.read_csv(file)["customer_id"])


def edit(old, new):
    file = Path("retention/eprofits.toml")
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def contents(folder="."):
    """Each file's digest, and each folder."""
    return {
        path: path.is_file() and hashlib.sha256(path.read_bytes()).digest()
        for path in Path(folder).rglob("*")
    }
