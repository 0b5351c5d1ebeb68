"""Both groups after the horizon: the money that they paid, and offers that only postpone."""

import datetime
import math
from dataclasses import replace

import polars as pl
import pytest
from experiments import contacts

from eprofits import Offer, audit, campaigns
from eprofits.campaign._evidence import LedgerEvidence
from eprofits.data._calendar import day_of
from eprofits.data._spells import Spells
from eprofits.data.infer._departures import propose_departure_schema
from eprofits.experiment._campaign_effect import estimate_effect
from eprofits.experiment._experiment import CampaignFacts, Experiment
from eprofits.io._source import Source
from eprofits.io.database._database import Database
from eprofits.ledger._ledger import Ledger
from eprofits.ledger._list_reader import migrate
from eprofits.run._stored_schema import write_history_schema
from eprofits.settings._commands import HistorySettings

DAY = datetime.date(2024, 12, 31)
TODAY = datetime.date(2025, 9, 30)
LISTED = contacts(1000, 1000).with_columns(date=pl.lit(str(DAY)), horizon=3.0)


def export(kept_until=None):
    """In January 300 of the control group leave, and 100 of the contacted, so 200 were kept.

    In May another tenth of those who are still there leave, in both groups.
    """
    place = pl.int_range(2000) % 1000
    end = (
        pl.when((place < 100) | (pl.col("control") & (place < 300)))
        .then(datetime.date(2025, 1, 31))
        .when(place % 10 == 0)
        .then(datetime.date(2025, 5, 31))
        .when(place < 300)
        .then(pl.lit(kept_until, pl.Date))
    )
    return LISTED.select(
        "id", start_date=datetime.date(2023, 1, 1), end_date=end, monthly_revenue=40.0
    )


def recorded(path, margin):
    """A ledger with the list, whose run read such an export."""
    schema = propose_departure_schema(Source(export()).raw(), HistorySettings(id="id"))
    roles = schema.roles | {"revenue": "monthly_revenue"}
    recipe = write_history_schema(replace(schema, roles=roles, revenue_unit="month"))
    database = Database.from_address(path)
    rows = migrate(LISTED).rows
    sizes = {"contacted": 1000, "control": 1000, "expected_profit": 0, "expected_spend": 0}
    with Ledger.locked(database, required=False) as ledger:
        campaign = ledger.new_campaign(
            date=DAY,
            ends=datetime.date(2025, 3, 31),
            horizon=3.0,
            run="run",
            id_column="id",
            settings={"offers": [], "economics": {}},
            forecast=sizes,
            origin={"folder": None, "recipe": recipe, "margin": margin},
        )
        with ledger.recording(campaign, rows, rows.select("clv")):
            return database


def test_the_margin_received_is_that_of_the_customers_who_were_kept(tmp_path):
    recorded(tmp_path / "ledger.db", margin=0.5)
    audited = audit(export(), ledger=tmp_path / "ledger.db", as_of=TODAY)
    result = audited.to_dict()
    months = result["follow_up"]["months"]
    assert [month["until"] for month in months[::4]] == ["2025-01-31", "2025-05-31", "2025-09-30"]
    in_month = [month["margin_in_month"] for month in months]
    assert in_month == pytest.approx([0] + [200 * 20] * 4 + [180 * 20] * 4, abs=330)
    last = months[-1]
    assert last["margin"]["estimate"] == pytest.approx(4 * 4000 + 4 * 3600, rel=0.01)
    net = last["margin_less_spend"]["estimate"]
    assert net == pytest.approx(last["margin"]["estimate"] - result["spend"])
    assert last["modelled_profit"] == pytest.approx(200 * 100 - result["spend"])
    assert not result["postponement"][0]["postpones"]
    assert f"leaves {net:,.0f} so far" in audited.verdict
    assert "Money received" in audited.to_html()


@pytest.mark.parametrize("downgrades", [False, True])
def test_a_discount_counts_once_whether_or_not_the_export_shows_it(tmp_path, downgrades):
    """The offer takes 10 off one month's 40. Some in both groups may also downgrade for good."""
    first = pl.lit(datetime.date(2025, 3, 1))
    after = pl.lit(datetime.date(2025, 3, 31))
    place = pl.int_range(2000) % 1000
    rows = export().with_columns(
        off=10.0 * ~LISTED["control"], less=pl.lit(4.0) * (place >= 980) * downgrades
    )
    stayers = rows.filter(pl.col("end_date").fill_null(TODAY) > after)

    def received(is_shown):
        price = pl.col("monthly_revenue") - pl.col("less")
        periods = [
            rows.with_columns(end_date=pl.min_horizontal("end_date", first)),
            stayers.with_columns(
                start_date=first, end_date=after, monthly_revenue=price - pl.col("off") * is_shown
            ),
            stayers.with_columns(start_date=after, monthly_revenue=price),
        ]
        path = tmp_path / f"{is_shown}.db"
        recorded(path, margin=0.5)
        result = audit(pl.concat(periods).drop("off", "less"), ledger=path, as_of=TODAY).to_dict()
        assert result["spend"] == 1000 * 2 + 900 * 10
        return result["follow_up"]["months"][-1]["margin_less_spend"]["estimate"]

    by_hand = 4 * 4000 + 4 * 3600 - 11_000  # counted twice, it would be 4,500 less
    assert received(is_shown=True) == pytest.approx(by_hand, abs=400)
    assert received(is_shown=False) == pytest.approx(by_hand, abs=400)


def test_without_a_margin_it_shows_the_revenue(tmp_path):
    recorded(tmp_path / "ledger.db", margin=None)
    result = audit(export(), ledger=tmp_path / "ledger.db", as_of=TODAY).to_dict()
    last = result["follow_up"]["months"][-1]
    assert last["margin"] is None
    assert last["revenue"]["estimate"] == pytest.approx(4 * 8000 + 4 * 7200, rel=0.01)


def test_without_its_run_a_list_is_followed_by_dates_alone():
    result = audit(LISTED, export(datetime.date(2025, 4, 20)), as_of=TODAY).to_dict()
    assert result["postponement"][0]["postpones"]
    assert result["follow_up"] is None


def test_an_export_that_dropped_some_leavers_follows_nobody():
    purged = export().filter(pl.col("end_date").ne_missing(datetime.date(2025, 5, 31)))
    result = audit(LISTED, purged, as_of=TODAY, missing="stayed").to_dict()
    assert (result["follow_up"], result["postponement"]) == (None, [])


def test_an_offer_that_only_postpones_is_worth_less_in_every_command(tmp_path):
    path = tmp_path / "ledger.db"
    database = recorded(path, margin=0.25)
    later = export(kept_until=datetime.date(2025, 4, 20))
    offer = Offer("gift", cost=0)
    gone = later["end_date"].cast(pl.Int32)
    spells = Spells(later.select("id", since=pl.lit(0, pl.Int32), gone=gone), day_of(TODAY))
    before_audit = LedgerEvidence(Ledger.read(database), spells).lasting_share(offer)

    audited = audit(later, ledger=path, as_of=TODAY)
    result = audited.to_dict()
    (postponement,) = result["postponement"]
    lasting = postponement["lasting_share"]["estimate"]
    assert postponement["postponed_share"]["estimate"] > 0.8
    assert before_audit._asdict() == pytest.approx(postponement["lasting_share"])
    assert lasting < 0.25
    profit = result["incremental_profit"]
    assert profit["estimate"] == pytest.approx(lasting * 200 * 100 - result["spend"])
    assert "'gift' postpones leaving" in audited.verdict
    assert result["follow_up"]["margin_rate"] == 0.25

    # Those that read no export know it from the ledger, which holds it once.
    event = Ledger.read(database).latest_follow_up
    audit(later, ledger=path, as_of=TODAY)
    assert Ledger.read(database).latest_follow_up == event
    assert audit(ledger=path).to_dict()["incremental_profit"] == profit
    assert campaigns(path).to_dict()["campaigns"][0]["measured"]["incremental_profit"] == profit
    assert LedgerEvidence(Ledger.read(database), None).lasting_share(offer).estimate == lasting


def test_the_total_of_several_campaigns_allows_for_the_doubt_about_the_lists_values():
    def profit(campaigns, value_error):
        churned = export()["end_date"].dt.month().eq_missing(1)
        rows = migrate(LISTED).rows.with_columns(churned=churned, propensity=0.5)
        numbered = [
            rows.with_columns(campaign=number, customer=pl.format(f"{number}-{{}}", "id"))
            for number in campaigns
        ]
        facts = CampaignFacts("id", dates=[], reading="", value_error=value_error)
        experiment = Experiment.from_rows(pl.concat(numbered), dict.fromkeys(campaigns, facts))
        return estimate_effect(experiment).incremental_profit

    assert profit([1], value_error=0.1) == profit([1], value_error=0)
    sure = profit([1, 2], value_error=0)
    unsure = profit([1, 2], value_error=0.1)
    assert unsure.estimate == sure.estimate
    off_by = 1.96 * 0.1 * 400 * 100  # for 400 kept customers, who are each worth 100
    expected = math.hypot(sure.high - sure.estimate, off_by)
    assert unsure.high - unsure.estimate == pytest.approx(expected, rel=0.02)
