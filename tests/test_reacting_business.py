"""The truth that a reacting business reports, against what its customers go on to do."""

import copy
import datetime
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from eprofits.datasets._reacting_business import (
    CALL,
    HORIZON,
    KINDS,
    MARGIN,
    VALUE_MONTHS,
    VOUCHER,
    ReactingBusiness,
)

OFFERS = [
    replace(VOUCHER, keeps=0.6),
    replace(CALL, name="pestering", keeps=-0.8),
    replace(CALL, name="pause", keeps=0.6, only_postpones=True),
]


@pytest.fixture(scope="module")
def start():
    return ReactingBusiness(8000, OFFERS, months=VALUE_MONTHS, history=2)


def played(business, customers):
    """How many of these customers outlast the horizon, and the margin that they bring."""
    days = []
    for _ in range(VALUE_MONTHS):
        days.append(business.today)
        business.step()
    theirs = business.subscriptions().join(customers, "customer_id", how="semi")
    has_ended = [(pl.col("end_date") <= day).fill_null(False) for day in days]
    running = [
        theirs.filter(pl.col("start_date") <= day, ~ended)
        for day, ended in zip(days, has_ended, strict=True)
    ]
    revenue = sum(month["monthly_revenue"].sum() for month in running)
    return len(running[HORIZON]), MARGIN * revenue


def test_the_true_risk_is_the_share_who_leave(start):
    risk = start.risk()
    stayers, _ = played(copy.deepcopy(start), risk)
    spread = np.sqrt((risk["risk"] * (1 - risk["risk"])).sum())
    assert len(risk) - stayers == pytest.approx(risk["risk"].sum(), abs=3 * spread)


@pytest.mark.parametrize("offer", OFFERS, ids=lambda offer: offer.name)
def test_the_truth_of_a_list_is_what_sending_it_changes(start, offer):
    contacts = start.risk().filter(pl.col("risk") > 0.1).with_columns(offer=pl.lit(offer.name))
    contacted = copy.deepcopy(start)
    truth = contacted.send(contacts)
    stayers, margin = played(contacted, contacts)
    stayers_alone, margin_alone = played(copy.deepcopy(start), contacts)
    assert stayers - stayers_alone == pytest.approx(truth["saved"].sum(), rel=0.2)
    assert margin - margin_alone == pytest.approx(truth["margin"].sum(), rel=0.25)
    spend = offer.contact_cost * len(contacts) + offer.cost * stayers
    assert spend == pytest.approx(truth["spend"].sum(), rel=0.02)
    if offer.keeps > 0:
        np.testing.assert_allclose(truth["saved"], offer.keeps * contacts["risk"])


def test_a_later_export_only_adds_to_an_earlier_one():
    business = ReactingBusiness(300, KINDS["added"], months=12)
    assert len(business.customers()) == pytest.approx(300, rel=0.15)
    day = business.today
    subscriptions = business.subscriptions()
    usage = business.usage()
    assert day == datetime.date(2024, 12, 31)
    assert [offer.name for offer in business.offers] == ["voucher"]
    for _ in range(8):
        business.step()
    assert [offer.name for offer in business.offers] == ["voucher", "call"]
    later = business.subscriptions().filter(pl.col("start_date") <= day)
    as_then = later.with_columns(pl.when(pl.col("end_date") <= day).then("end_date"))
    assert as_then.equals(subscriptions)
    assert business.usage().filter(pl.col("date") <= day).equals(usage)
