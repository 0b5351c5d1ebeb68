"""What the tests of the ledger share."""

import contextlib
import datetime
import sqlite3

import polars as pl

from eprofits import campaigns
from plans import assigned

DAY = datetime.date(2025, 1, 31)
HOW = {
    "score": "good",
    "max_contacts": 100,
    "control": 0.3,
    "horizon": 3,
    "as_of": DAY,
    "ledger": "campaigns.db",
}


def ids(chosen, **where):
    contacts = assigned(chosen).filter(**where) if where else assigned(chosen)
    return set(contacts["customer_id"])


def statuses(ledger="campaigns.db"):
    return [campaign["status"] for campaign in campaigns(ledger).to_dict()["campaigns"]]


def table(name, file="campaigns.db"):
    with contextlib.closing(sqlite3.connect(file)) as connection:
        return pl.read_database(f'SELECT * FROM "{name}"', connection)


def edit(statement, *values, file="campaigns.db"):
    with contextlib.closing(sqlite3.connect(file)) as connection, connection:
        connection.execute(statement, values)
