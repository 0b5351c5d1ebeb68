"""init and update, on one small business."""

import io
import json
import re
import shutil
import sqlite3
import tempfile
import tomllib
from contextlib import closing
from pathlib import Path
from unittest.mock import Mock

import polars as pl
import pytest
from projects import (
    AUGUST,
    HOW,
    JULY,
    contents,
    edit,
    export_on,
    listed,
    recorded,
    refresh,
    update_on,
)

import eprofits
from eprofits.api import _update
from eprofits.cli import _interview
from eprofits.data.events import _events
from eprofits.project._file import DECLARED
from eprofits.settings._campaigns import PlanSettings
from eprofits.settings._commands import CompareSettings
from eprofits.settings._option import options
from messages import codes, refused
from shared import ROOT
from test_results_page import documented_keys

FILE = Path("retention/eprofits.toml")
JULYS_LIST = Path("retention/campaigns/2025-07/contacts.csv")


def settings():
    return tomllib.loads(FILE.read_text())


# init


def test_the_file_holds_the_sources_the_schema_and_the_economics(july):
    written = settings()
    assert written["customers"] == "../subscriptions.csv"
    assert (written["id"], written["end"]) == ("customer_id", "end_date")
    assert (written["margin"], written["budget"]) == (0.5, 300)
    assert written["offers"] == [
        {"name": "voucher", "cost": 5, "contact_cost": 1, "accept_rate": 0.3}
    ]
    assert "as_of" not in written
    lines = FILE.read_text().splitlines()
    marked = {line.split()[0] for line in lines if "Only a default" in line}
    of_campaigns = {"ledger", "horizon", "every", "control", "lead_days", "list_on_site"}
    assert marked == {*of_campaigns, "retrain_every"}
    assert len(lines) < 45


def test_a_project_takes_the_options_of_compare_and_plan():
    theirs = {
        field.name for command in (CompareSettings, PlanSettings) for field, _ in options(command)
    }
    of_one_call = {"as_of", "out", "force", "progress", "accept_changes", "dry_run", "additional"}
    of_no_history = {"window", "risk_half_life", "score", "threshold"}
    made_by_update = {"run", "control_out", "economics"}
    assert theirs - DECLARED.keys() == of_one_call | of_no_history | made_by_update


def test_init_shows_the_two_numbers_and_asks_nothing_without_a_terminal(command):
    refresh(JULY)
    status, out, _ = command("init", "subscriptions.csv", "--out", "retention", "--json")
    assert status == 0
    active = export_on(JULY).filter(pl.col("end_date").is_null())
    shown = json.loads(out)
    assert shown["active_customers"] == len(active)
    assert shown["mrr"] == pytest.approx(active["monthly_revenue"].sum())
    assert shown.keys() == documented_keys("init").keys()
    assert shown["defaults"] == ["margin", "offers", "budget"]
    assert "margin = 0.3  # Only a default" in FILE.read_text()
    with refused("output-exists"):
        eprofits.init("subscriptions.csv", out="retention")


def test_a_question_is_asked_in_a_terminal_and_refused_elsewhere(command, monkeypatch):
    """Each of these dates could be read with its day or its month first."""
    firsts = export_on(JULY).with_columns(pl.col(pl.Date).dt.strftime("02/%m/%Y"))
    firsts.write_csv("subscriptions.csv")
    words = ["init", "subscriptions.csv", "--budget", 300, "--out", "retention"]
    status, _, err = command(*words)
    assert (status, "--date-order" in err, FILE.exists()) == (2, True, False)

    monkeypatch.setattr(_interview, "in_terminal", lambda: True)
    answers = ["50", "call:cost", "call:cost=2", "", "0.5", "day-first"]
    monkeypatch.setattr("sys.stdin", io.StringIO("\n".join(answers) + "\n"))
    status, _, err = command(*words)
    assert status == 0, err
    written = settings()
    assert (written["margin"], written["date_order"]) == (0.5, "day-first")
    assert written["offers"] == [{"name": "call", "cost": 2}]


def test_what_a_project_cannot_keep_is_refused(empty, customers):
    refresh(JULY)
    customers.write_csv("labelled.csv")
    with refused("project-needs-history"):
        eprofits.init("labelled.csv", out="retention")
    with refused("source-has-no-name"):
        eprofits.init(export_on(JULY), out="retention")
    with refused("unknown-name", match="marign"):
        eprofits.init("subscriptions.csv", out="retention", marign=0.5)
    with refused("option-not-saved"):
        eprofits.init("subscriptions.csv", out="retention", folds=[([0], [1])])
    assert not Path("retention").exists()


def test_a_short_history_gets_its_overview_and_no_list(empty):
    export_on(JULY).filter(pl.col("start_date") > pl.date(2025, 5, 1)).write_csv("new.csv")
    economics = eprofits.Economics(margin=0.5)
    assert not eprofits.init("new.csv", out="retention", economics=economics).to_dict()["can_train"]
    assert settings()["margin"] == 0.5
    updated = eprofits.update("retention")
    assert (updated.list, updated.to_dict()["plan"]) == (None, None)
    assert "history-too-short" in codes(updated)
    assert "No campaign has run yet." in updated.site.read_text(encoding="utf-8")
    assert len(list(updated.site.parent.iterdir())) == 6


@pytest.mark.slow
def test_a_database_holds_the_export_and_the_ledger_and_its_password_is_not_kept(
    empty, empty_postgres, monkeypatch
):
    import sqlalchemy as sa

    url = sa.make_url(empty_postgres)
    engine = sa.create_engine(url.set(drivername="postgresql+psycopg"), poolclass=sa.NullPool)
    export_on(JULY).to_pandas().to_sql("subscriptions", engine, index=False)
    made = eprofits.init(
        empty_postgres, table="subscriptions", ledger=empty_postgres, out="retention", **HOW
    )
    assert "password-not-saved" in codes(made)
    monkeypatch.setenv("EPROFITS_DATABASE_PASSWORD", url.password)
    assert eprofits.update("retention", as_of=JULY).new_list
    assert not eprofits.update("retention", as_of=JULY, dry_run=True).new_list
    assert recorded(empty_postgres) == [JULY]
    files = [path for path in Path().rglob("*") if path.is_file()]
    assert [path for path in files if url.password.encode() in path.read_bytes()] == []


@pytest.mark.slow
def test_a_password_that_is_typed_into_the_file_is_copied_nowhere(empty, empty_postgres):
    import sqlalchemy as sa

    url = sa.make_url(empty_postgres)
    engine = sa.create_engine(url.set(drivername="postgresql+psycopg"), poolclass=sa.NullPool)
    logins = export_on(JULY).select("customer_id", date="start_date")
    logins.to_pandas().to_sql("logins", engine, index=False)
    logins.write_csv("logins.csv")
    refresh(JULY)
    eprofits.init("subscriptions.csv", events="logins.csv", out="retention", as_of=JULY, **HOW)
    edit("../logins.csv", f"{empty_postgres}#logins")
    assert eprofits.update("retention", as_of=JULY).new_list
    files = [path for path in Path().rglob("*") if path.is_file()]
    assert [path for path in files if url.password.encode() in path.read_bytes()] == [FILE]


@pytest.mark.parametrize(
    ("line", "code"),
    [
        ("as_of = 2025-07-15", "frozen-day"),
        ("buget = 5", "unknown-name"),
        ("cooldown = -1", "out-of-range"),
        ('measured_rates = "no"', "unreadable-settings"),
        ("events = [1]", "unreadable-settings"),
        ("carry = 5", "unreadable-settings"),
        ("margin = 0.2", "unreadable-settings"),  # a second time
    ],
)
def test_a_mistake_in_the_file_is_refused(july, line, code):
    FILE.write_text(f"{FILE.read_text()}{line}\n")
    with refused(code) as caught:
        eprofits.update("retention")
    assert "eprofits.toml" in str(caught.value)


def test_the_other_commands_can_read_the_file(july, command):
    config = ["--config", FILE, "--as-of", JULY, "--json"]
    status, out, err = command("overview", "subscriptions.csv", *config)
    assert status == 0, err
    assert json.loads(out) == july["overview"]


# update


def test_the_first_update_is_that_of_the_single_commands(july):
    study = eprofits.compare(
        "subscriptions.csv",
        economics=eprofits.Economics(margin=0.5),
        as_of=JULY,
        **{name: HOW[name] for name in ("offers", "models", "folds", "jobs")},
    )
    chosen = eprofits.plan(
        study, "subscriptions.csv", budget=300, control="auto", ledger="other.db", as_of=JULY
    )
    assert len(chosen) > 20
    assert listed(JULYS_LIST) == set(chosen.contacts["customer_id"])
    assert july["plan"].keys() == chosen.to_dict().keys()
    assert july["plan"]["expected_profit"] == chosen.to_dict()["expected_profit"]
    assert july["plan"]["control"] > 0
    assert july.keys() == documented_keys("update").keys()
    assert july["audit"].keys() == eprofits.audit(ledger="other.db").to_dict().keys()


def test_a_later_update_of_the_month_spends_nothing(july):
    before = contents("retention/campaigns")
    edit("budget = 300", "budget = 900")
    again = update_on("2025-07-31")
    assert again.list == JULYS_LIST.absolute()
    assert (july["new_list"], again.new_list) == (True, False)
    assert again.to_dict()["plan"] == july["plan"] | {"recorded": False}
    assert again.to_dict()["overview"]["as_of"] == "2025-07-31"
    assert contents("retention/campaigns") == before

    JULYS_LIST.unlink()  # as a program that imports it may do
    assert eprofits.update("retention").list is None
    assert recorded() == [JULY]


@pytest.mark.slow
def test_the_verdict_states_the_learnt_rate_that_the_forecast_uses(july):
    planned = update_on("2025-09-20")
    contacts = pl.read_csv(planned.list)
    plan = planned.to_dict()["plan"]
    typical = {offer["name"]: offer["rate"] for offer in plan["accept_rates"]}
    assumption = plan["verdict"].partition("These figures assume")[2].partition("To break")[0]
    stated = [float(rate) / 100 for rate in re.findall(r"(-?[\d.]+)%", assumption)]
    used = {}
    for name in typical:
        given = contacts.filter(offer=name)
        if len(given):
            risk = given["churn_probability"]
            used[name] = risk.dot(given["accept_rate"]) / risk.sum()
    assert stated == pytest.approx(list(used.values()), abs=0.001)
    assert stated != pytest.approx([typical[name] for name in used], abs=0.002)


def test_a_dry_run_changes_nothing_and_foretells_the_update(july):
    day = "2025-10-20"  # when July's campaign has ended
    refresh(day)
    before = contents()
    tried = eprofits.update("retention", as_of=day, dry_run=True).to_dict()
    assert contents() == before
    assert (tried["list"], tried["new_list"], tried["site"]) == (None, False, None)

    real = eprofits.update("retention", as_of=day).to_dict()
    assert real["audit"] == tried["audit"]
    assert real["audit"]["campaigns"][0]["contacted"] == july["plan"]["contacted"]
    for key in ("contacted", "expected_profit", "expected_profit_interval"):
        assert real["plan"][key] == tried["plan"][key]


@pytest.mark.slow
def test_the_next_month_has_other_customers_wherever_the_folder_is(july):
    Path("elsewhere").mkdir()
    moved = shutil.move("retention", "elsewhere")  # without its export
    file = Path(moved, "eprofits.toml")
    written = tomllib.loads(file.read_text())
    file.write_text(file.read_text().replace(written["first_folder"], str(FILE.parent.absolute())))
    with refused("export-older-than-as-of"):
        eprofits.update(moved, as_of=AUGUST)

    august = update_on(AUGUST, moved)
    assert august.to_dict()["retrained"] is None
    assert august.list == Path(moved, "campaigns/2025-08/contacts.csv").absolute()
    of_july = [listed(file) for file in Path(moved, "campaigns/2025-07").glob("*.csv")]
    assert listed(august.list)
    assert listed(august.list).isdisjoint(set.union(*of_july))


@pytest.mark.slow
def test_a_withdrawn_campaign_is_planned_again_with_the_new_settings(july):
    eprofits.campaigns("retention/campaigns.db", withdraw=1)
    edit("margin = 0.5", "margin = 0.25")
    again = eprofits.update("retention", as_of=JULY).to_dict()
    assert again["new_list"]
    assert "margin" in again["retrained"]
    assert again["plan"]["expected_profit"] < july["plan"]["expected_profit"] / 2
    assert recorded() == [JULY]


def test_a_run_is_kept_until_it_is_old_or_no_longer_holds(july, monkeypatch):
    def reason(month, decision="keep"):
        verdict = type("Monitoring", (), {"decision": decision})
        monkeypatch.setattr(_update.Steps, "run", lambda *_, **__: verdict)
        with _update._opened(_update.UpdateSettings("retention")) as project:
            run = project.folder.current_run()
            return _update._reason_to_train(project, run, run.month + month)[0]

    edit("budget = 300", "budget = 900")
    assert reason(5) is None
    assert "6 months old" in reason(6)
    assert "no longer held" in reason(1, "retrain")


def test_an_update_reads_its_events_once_and_leaves_none_on_disk(empty, tmp_path, monkeypatch):
    def export(day):
        refresh(day)
        logins = export_on(day).select("customer_id", date="start_date")
        logins.write_csv("logins.csv")

    export(JULY)
    eprofits.init("subscriptions.csv", events="logins.csv", out="retention", as_of=JULY, **HOW)
    eprofits.update("retention", as_of=JULY)
    export(AUGUST)
    read = Mock(wraps=_events.read_event_tables)
    monkeypatch.setattr(_events, "read_event_tables", read)
    (tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))
    updated = eprofits.update("retention", as_of=AUGUST)
    assert updated.to_dict()["monitor"] is not None
    assert read.call_count == 1
    assert not any((tmp_path / "temporary").iterdir())


def test_a_lost_ledger_is_noticed(july):
    Path("retention/campaigns.db").unlink()
    with refused("ledger-lost"):
        update_on(AUGUST)


@pytest.mark.slow
def test_a_project_goes_on_from_a_ledger_that_plan_wrote(july):
    run = shutil.copytree("retention/runs/1", "run", ignore=shutil.ignore_patterns("used-*"))
    eprofits.plan(run, "subscriptions.csv", budget=300, ledger="old.db", as_of=JULY, out="old.csv")
    made = eprofits.init("subscriptions.csv", ledger="old.db", out="new", as_of=JULY, **HOW)
    assert made.to_dict()["campaigns"] == 1
    same_month = eprofits.update("new", as_of=JULY).to_dict()
    assert (same_month["new_list"], same_month["plan"]["campaign"]) == (False, 1)
    assert same_month["plan"].keys() == july["plan"].keys()
    assert listed(update_on(AUGUST, "new").list).isdisjoint(listed("old.csv"))
    assert recorded("old.db") == [JULY, AUGUST]


@pytest.mark.slow
def test_sources_beside_the_export_are_found_from_any_folder(empty, monkeypatch):
    export = export_on(JULY).with_columns(unsubscribed=pl.col("channel") == "Ads")
    organic = export.filter(channel="Organic")["customer_id"]
    organic.to_frame().write_csv("opt-outs.csv")
    with closing(sqlite3.connect("crm.db")) as connection:
        export.to_pandas().to_sql("subscriptions", connection, index=False)
    barred = ["opt-outs.csv", "unsubscribed"]
    eprofits.init("crm.db#subscriptions", do_not_contact=barred, out="retention", **HOW)
    monkeypatch.chdir("retention")
    contacts = listed(eprofits.update(".", as_of=JULY).list)
    channels = export.filter(pl.col("customer_id").is_in(contacts))["channel"]
    assert len(channels) > 5
    assert not channels.is_in(["Ads", "Organic"]).any()


def test_a_list_is_not_new_again_when_the_record_of_its_plan_is_lost(july):
    JULYS_LIST.with_name("plan.json").unlink()
    again = eprofits.update("retention", as_of=JULY)
    assert (again.list.exists(), again.new_list) == (True, False)


def test_a_stored_project_goes_on(empty):
    shutil.copytree(ROOT / "tests/stored/3/project", ".", dirs_exist_ok=True)
    expected = json.loads(JULYS_LIST.with_name("plan.json").read_text())
    assert eprofits.update("retention", as_of=JULY).to_dict()["plan"] == expected | {
        "recorded": False
    }
    shutil.copy("august.parquet", "retention/subscriptions.parquet")
    august = eprofits.update("retention", as_of=AUGUST)
    assert august.to_dict()["retrained"] is None
    assert listed(august.list).isdisjoint(listed(JULYS_LIST))

    edit("format_version = 1", "format_version = 2")
    with refused("newer-format"):
        eprofits.update("retention")
