"""A ledger holds each campaign once and whole, with its list."""

import datetime
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from ledgers import edit, ids, statuses, table

import eprofits
from eprofits import DataWarning, InputError, Offer, audit, campaigns, plan
from eprofits.ledger._format import LedgerTables
from messages import codes, refused, warning
from plans import assigned


@pytest.fixture(params=["campaigns.db", "campaigns.duckdb", "postgresql"])
def ledger(request):
    served = request.param == "postgresql"
    return request.getfixturevalue("empty_postgres") if served else request.param


def test_every_database_keeps_a_ledger(planned, ledger, scored):
    first = planned(ledger=ledger)
    second = planned(30, ledger=ledger, cooldown=30)
    assert (first.to_dict()["campaign"], second.to_dict()["campaign"]) == (1, 2)
    assert not ids(first) & ids(second)
    pooled = audit(scored, ledger=ledger, as_of="2025-04-30").to_dict()
    alone = audit(first, scored, as_of="2025-04-30").to_dict()
    assert pooled["incremental_profit"] == pytest.approx(alone["incremental_profit"])
    assert statuses(ledger) == ["audited", "over"]


def test_the_ledger_holds_each_assignment_with_its_probability(planned):
    chosen = assigned(planned(explore=0.2))
    stored = table("eprofits_assignments")
    assert stored["customer"].to_list() == chosen["customer_id"].to_list()
    for name in ("control", "assignment_probability", "offer", "stratum", "expected_gain"):
        assert stored[name].to_list() == chosen[name].to_list()


@pytest.mark.parametrize(
    ("days", "cooldown", "contacted", "control"),
    [
        (30, 30, False, False),
        (31, 30, True, False),
        (1, 0, True, False),
        (88, None, False, False),
        (89, None, True, True),  # the last day of April, three months after that of January
    ],
)
def test_who_may_be_listed_again(planned, days, cooldown, contacted, control):
    first = planned()
    later = ids(planned(days, cooldown=cooldown))
    assert bool(ids(first, control=False) & later) == contacted
    assert bool(ids(first, control=True) & later) == control


def test_the_same_plan_is_recorded_once(planned):
    first = planned(cooldown=90, out="first.csv")
    planned(30, cooldown=90)
    again = planned(cooldown=90, out="again.csv")
    assert (first.to_dict()["recorded"], again.to_dict()["recorded"]) == (True, False)
    assert Path("first.csv").read_bytes() == Path("again.csv").read_bytes()
    assert len(statuses()) == 2


def test_other_settings_on_the_same_day_make_a_second_campaign(planned):
    planned(max_contacts=0)  # which spent nothing
    first = planned()
    second = planned(max_contacts=50)
    assert "campaign-on-top" not in codes(first)
    assert "campaign-on-top" in codes(second)
    assert not ids(first) & ids(second)
    assert len(statuses()) == 3


@pytest.mark.parametrize("mishap", ["earlier day", "changed export"])
def test_a_mishap_spends_no_second_budget_unless_told(planned, folder, mishap):
    first = planned()
    changes = {"days": -1}
    if mishap == "changed export":
        today = pl.read_parquet(folder / "today.parquet")
        best = first.contacts["customer_id"][0]
        changes = {"customers": today.filter(pl.col("customer_id") != best)}
    with refused("campaign-on-top", match="already has campaign 1 of "):
        planned(**changes)
    assert "campaign-on-top" in codes(planned(**changes, dry_run=True))
    assert len(statuses()) == 1
    assert not ids(first) & ids(planned(**changes, additional=True))


def test_an_export_that_was_not_refreshed_does_not_give_its_list_again(planned):
    def recorded(days_ago):
        then = datetime.datetime.now(datetime.UTC) - datetime.timedelta(days_ago)
        edit("UPDATE eprofits_campaigns SET recorded_at = ?", then.isoformat())

    first = planned()
    recorded(3)
    assert planned().contacts.equals(first.contacts)
    recorded(4)
    with refused("stale-export", match="campaign 1, .* 4 days ago"):
        planned(out="next.csv")
    assert not Path("next.csv").exists()
    shown = planned(dry_run=True)
    assert shown.contacts.equals(first.contacts)
    assert "Do not send" in shown.verdict
    campaigns("campaigns.db", withdraw=1)
    assert planned().to_dict()["campaign"] == 2


@pytest.mark.parametrize(
    "places",
    [
        {"out": "list.csv"},
        {"out": "list.csv", "control_out": "list.csv"},
        {"out": "list.xlsx", "control_out": "held.xlsx"},
        {"out": "campaigns.db#contacts"},
    ],
)
def test_the_list_of_a_standing_campaign_is_replaced_only_by_a_later_one(planned, places):
    how = places | {"force": True}
    first = planned(**how)
    assert not planned(**how).to_dict()["recorded"]
    fewer = how | {"do_not_contact": first.contacts.select("customer_id").head(3)}
    for dry_run in (True, False):
        with refused("output-is-standing-list", match="campaign 1,"):
            planned(dry_run=dry_run, **fewer)
    assert len(statuses()) == 1
    campaigns("campaigns.db", withdraw=1)
    assert planned(**fewer).to_dict()["campaign"] == 2
    assert planned(30, **how).to_dict()["campaign"] == 3


def test_a_new_ledger_is_announced_with_its_whole_path(planned):
    for chosen in (planned(dry_run=True), planned()):
        assert repr(str(Path("campaigns.db").resolve())) in warning(chosen, "new-ledger")
    assert "new-ledger" not in codes(planned()) + codes(planned(30))


def test_a_dry_run_records_nothing(planned):
    tried = planned(dry_run=True)
    assert not [*Path().iterdir()]
    assert planned().contacts.equals(tried.contacts)
    before = Path("campaigns.db").read_bytes()
    assert not ids(tried) & ids(planned(10, dry_run=True, cooldown=30))
    assert Path("campaigns.db").read_bytes() == before


def test_a_withdrawn_campaign_frees_its_customers_and_is_not_audited(planned, scored):
    first = planned()
    campaigns("campaigns.db", withdraw=1)
    assert audit(scored, ledger="campaigns.db").to_dict()["campaigns"] == []
    assert ids(planned(1, cooldown=90)) == ids(first)
    assert statuses() == ["withdrawn", "over"]
    with refused("no-campaign", match="campaign 7"):
        campaigns("campaigns.db", withdraw=7)


def test_a_later_label_does_not_rewrite_an_audit_unless_asked(planned, scored):
    planned()
    how = {"ledger": "campaigns.db", "as_of": "2025-04-30"}
    first = audit(scored, **how).to_dict()["churn_contacted"]
    all_but_one = scored.with_columns(churned=pl.int_range(pl.len()) > 0)
    later = how | {"as_of": "2025-05-15"}
    with pytest.warns(DataWarning, match="used for no campaign.*`campaign=`"):
        assert audit(all_but_one, **later).to_dict()["churn_contacted"] == first
    assert audit(ledger="campaigns.db").to_dict()["churn_contacted"] == first
    assert audit(all_but_one, campaign=1, **later).to_dict()["churn_contacted"] > 0.98 > first


@pytest.fixture
def gappy(planned, scored):
    """A campaign, and outcomes that lack ten of its contacted customers."""
    chosen = planned()
    return chosen, scored.join(chosen.contacts[:10], "customer_id", how="anti")


@pytest.mark.parametrize("again", ["no file", "same day", "later day", "named"])
def test_a_later_assumption_replaces_an_earlier_one(gappy, again):
    chosen, outcomes = gappy
    how = {"ledger": "campaigns.db", "as_of": "2025-04-30"}
    audit(outcomes, missing="stayed", **how)
    how |= {"later day": {"as_of": "2025-05-09"}, "named": {"campaign": 1}}.get(again, {})
    for missing, words in (("churned", "left"), ("random", "are missing"), ("stayed", "stayed")):
        pooled = audit(None if again == "no file" else outcomes, missing=missing, **how).to_dict()
        stored = audit(ledger="campaigns.db").to_dict()
        alone = audit(chosen, outcomes, missing=missing, as_of="2025-04-30").to_dict()
        for key in ("churn_contacted", "contacted", "missing", "unmatched"):
            assert pooled[key] == stored[key] == alone[key]
        assert f"It is assumed that they {words}" in " ".join(stored["warnings"])
    first_audit = table("eprofits_outcomes").filter(pl.col("entry") == pl.min("entry"))
    assert first_audit["churned"].null_count() == 10


def test_whatever_uses_assumed_outcomes_says_so(planned, gappy, scored, two_folds):
    how = {"ledger": "campaigns.db", "as_of": "2025-04-30"}
    assert audit(gappy[1], **how).to_dict()["missing"] is None
    audit(ledger="campaigns.db", missing="stayed")
    assert "assumes that its customers without" in campaigns("campaigns.db").verdict
    assumed = "10 listed customers of campaign 1 .* assumed that they stayed"
    with pytest.warns(DataWarning, match=assumed):
        planned(100, measured_rates=True, dry_run=True)
    with pytest.warns(DataWarning, match=assumed), pytest.warns(match="used for no campaign"):
        eprofits.learn(scored, **how)
    assert "assumed" not in " ".join(audit(scored, campaign=1, **how).warnings)


def test_an_empty_label_is_not_blamed_on_the_ids(gappy, scored):
    listed = pl.col("customer_id").is_in(ids(gappy[0]))
    for label, ending in (
        (pl.lit(None, pl.String), ","),
        (pl.when(~listed).then("churned"), " for"),
    ):
        with pytest.raises(InputError, match=f"'churned' of the outcomes is empty{ending}"):
            audit(scored.with_columns(churned=label), ledger="campaigns.db", as_of="2025-04-30")


def test_outcomes_of_other_customers_are_refused(planned, scored):
    chosen = assigned(planned())
    few = scored.join(chosen[20:], "customer_id", how="anti")
    with pytest.raises(InputError, match="cover only 20 of"):
        audit(few, ledger="campaigns.db", as_of="2025-04-30")
    assert statuses() == ["over"]


def test_a_mistyped_ledger_is_not_created_by_reading(planned, scored):
    for read in (lambda: campaigns("typo.db"), lambda: audit(scored, ledger="typo.db")):
        with refused("no-database", match="typo.db"):
            read()
    with pytest.raises(InputError, match="needs the record of earlier campaigns"):
        planned(ledger=None, cooldown=30)
    assert not [*Path().iterdir()]


@pytest.mark.parametrize(
    "name",
    [
        "postgresql//ann:hunter@db.invalid/crm",
        "postgresql/ann:hunter@db.invalid/crm",
        "postgres:ann:hunter@db.invalid",
        "//ann:hunter@db.invalid/crm",
        "ann:hunter@db.invalid",
        "Server=db.invalid;Pwd=hunter",
        "Data Source=db.invalid; User ID=ann; Password = hunter",
        "DRIVER={x};UID=ann;PWD={hunter://1}",
        "host=db.invalid dbname=crm password=hunter",
        "postgresql//ann@db.invalid/crm",
        "Server=db.invalid;Database=crm",
    ],
)
def test_a_mistyped_url_makes_no_file_and_shows_no_password(command, folder, name):
    planning = ["plan", folder / "run", folder / "today.parquet"]
    for words in ([*planning, "--ledger", name], ["campaigns", name], ["check", name]):
        status, output, errors = command(*words)
        assert status == 2
        assert "hunter" not in output + errors
    assert not list(Path().iterdir())


def test_a_list_for_a_crm(planned, scored, command):
    chosen = planned(ledger=None, carry="phone,city", out="list.csv", control_out="held.csv")
    sent = pl.read_csv("list.csv")
    held = pl.read_csv("held.csv")
    assert set(sent["customer_id"]) == ids(chosen, control=False)
    assert set(held["customer_id"]) == ids(chosen, control=True)
    assert sent["city"].equals(sent[["customer_id"]].join(scored, "customer_id", "left")["city"])
    assert "apostrophe" in " ".join(chosen.warnings)
    for name, places in (("clv", 2), ("expected_gain", 2), ("churn_probability", 4)):
        exact = chosen.contacts[name][: len(sent)].to_numpy()
        assert sent[name].to_numpy() == pytest.approx(np.round(exact, places), abs=1e-9)
    apart = audit("list.csv", scored, control_in="held.csv", as_of="2025-04-30").to_dict()[
        "incremental_profit"
    ]
    assert apart == pytest.approx(
        audit(chosen, scored, as_of="2025-04-30").to_dict()["incremental_profit"], rel=1e-3
    )
    with pytest.raises(InputError, match="emial"):
        planned(carry="emial")


def test_a_list_goes_to_a_table_in_one_transaction(planned, ledger, scored, monkeypatch):
    places = {"out": f'{ledger}#next "list"', "control_out": f"{ledger}#held"}
    chosen = planned(ledger=ledger, **places)

    def profit():
        return audit(
            places["out"], scored, control_in=places["control_out"], as_of="2025-04-30"
        ).to_dict()["spend"]

    assert profit() == pytest.approx(
        audit(chosen, scored, as_of="2025-04-30").to_dict()["spend"], rel=1e-4
    )
    before = profit()
    with refused("output-exists"):
        planned(100, ledger=ledger, **places)

    def interrupt(*_, **__):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(LedgerTables, "append", interrupt)
        with pytest.raises(KeyboardInterrupt):
            planned(100, ledger=ledger, max_contacts=50, force=True, **places)
    assert (profit(), len(statuses(ledger))) == (before, 1)
    planned(100, ledger=ledger, max_contacts=50, force=True, **places)
    assert profit() < before


def test_a_list_replaces_neither_its_input_nor_the_ledger(planned, folder):
    planned(out="crm.db#contacts", carry=["good", "tenure_months", "monthly_revenue"])
    with refused("output-is-input"):
        plan(folder / "run", "crm.db#contacts", out="crm.db#contacts", force=True)
    with refused("output-is-ledger"):
        planned(1, out="campaigns.db#eprofits_events", force=True)


def test_an_offer_without_an_audit_keeps_its_guessed_rate(planned):
    chosen = planned(offers=Offer("call", cost=1, accept_rate=0.3), measured_rates=True)
    assert set(chosen.contacts["accept_rate"]) == {0.3}


def test_a_measured_rate_holds_only_for_the_incentive_that_was_audited(planned, scored):
    planned(offers=Offer("voucher", cost=2, contact_cost=0.1, accept_rate=0.5))
    audit(scored, ledger="campaigns.db", as_of="2025-04-30")

    def measured(**terms):
        voucher = Offer("voucher", accept_rate=0.5, **terms)
        return planned(100, offers=voucher, measured_rates=True, dry_run=True)

    assert len(measured(cost=2, contact_cost=0.3).to_dict()["measured_rates"]) == 1
    smaller = measured(cost=0.5, contact_cost=0.1)
    assert not smaller.to_dict()["measured_rates"]
    assert set(smaller.contacts["accept_rate"]) == {0.5}


def test_those_held_back_are_not_counted_as_contacted_again(planned):
    first = planned()
    second = planned(1, cooldown=0)
    again = ids(first, control=False) & ids(second, control=False)
    assert ids(first, control=False) & ids(second, control=True)
    assert f"The list has {len(again)} customers" in warning(second, "contacted-again")


def test_a_telephone_number_reaches_a_crm_as_it_is(scored, run, planned):
    phones = [
        "+44 20 7946 0000",
        "+14155550100",
        "+1 (415) 555-0100",
        "+1+cmd|calc",
        "'+14155550100",
    ]
    today = scored.drop("churned").head(5).with_columns(phone=pl.Series(phones))
    free = Offer("free", cost=0, contact_cost=0, accept_rate=0.3)
    plan(run, today, score="good", offers=free, carry="phone", out="list.csv")
    written = pl.read_csv("list.csv", infer_schema=False)["phone"]
    assert set(written) == {*phones[:3], "'+1+cmd|calc", "''+14155550100"}
