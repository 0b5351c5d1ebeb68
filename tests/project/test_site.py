"""A project's site: its files, its words, and its pages in a browser."""

import contextlib
import errno
import re
import shutil
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import polars as pl
import pytest
from projects import HOW, JULY, contents, edit, export_on, listed
from sites import (
    SHOWN_IDS,
    check_figures,
    check_in_firefox,
    check_layout,
    first_ids,
    follow_every_link,
)

import eprofits
from browsing import browser
from eprofits._records import Named
from eprofits.api import _demo, _update
from eprofits.campaign._list_summary import OfferForecast
from eprofits.experiment._campaign_effect import Bounds
from eprofits.experiment._intervals import Estimate
from eprofits.report._audit_advice import Advice, offer_advice
from eprofits.report._ledger_page import profit_figure
from eprofits.report.site._campaigns import campaigns_page
from eprofits.report.site._decisions import offer_standings
from eprofits.report.site._home import home_page
from eprofits.report.site._list import list_page
from eprofits.report.site._programme import ListedOffer, ModelCheck, Place
from eprofits.report.site._site import site_pages, without_customers
from eprofits.response._belief import BelievedRate
from messages import refused

OCTOBER = "2025-10-20"  # when July's campaign has ended
MARKUP = "</script><img src=x onerror=alert(1)>"
OWNERS = [MARKUP, '=1+1,"North"', "צפון"]
SITE = Path("retention/site")


def refresh(day):
    number = pl.col("customer_id").str.slice(1).cast(pl.Int64)
    owner = (number % len(OWNERS)).replace_strict(dict(enumerate(OWNERS)))
    email = pl.format("billing-{}@example.com", number)
    export_on(day).with_columns(owner=owner, email=email).write_csv("subscriptions.csv")


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """After its second campaign, with markup wherever a user can put a name."""
    folder = tmp_path_factory.mktemp("site")
    better = eprofits.Offer(MARKUP, cost=0, contact_cost=4, accept_rate=0.4, capacity=60)
    how = HOW | {
        "offers": [HOW["offers"], better],
        "measured_rates": False,  # so that both offers stay in use
        "budget": 700,
        "currency": "$",
        "carry": ["owner", "email"],
    }
    programmes = []
    write_site = _update.write_site

    def write_and_keep(folder, programme):
        programmes.append(programme)
        write_site(folder, programme)

    with contextlib.chdir(folder), pytest.MonkeyPatch.context() as patch:
        patch.setattr(_update, "write_site", write_and_keep)
        refresh(JULY)
        eprofits.init("subscriptions.csv", out="retention", as_of=JULY, segment="owner", **how)
        eprofits.update("retention", as_of=JULY)
        refresh(OCTOBER)
        updated = eprofits.update("retention", as_of=OCTOBER)
    first, programme = programmes
    rows = pl.read_csv(updated.list).with_columns(pl.col("owner").str.strip_prefix("'"))
    return SimpleNamespace(
        folder=folder, updated=updated, first=first, programme=programme, rows=rows
    )


@pytest.fixture
def october(project, empty, tmp_path):
    """Work in a copy of that project."""
    shutil.copytree(project.folder, tmp_path, dirs_exist_ok=True)


@pytest.fixture(scope="module")
def visit():
    with browser() as visit:
        yield visit


def texts_of_site():
    return {path.name: path.read_text(encoding="utf-8") for path in SITE.iterdir()}


def update():
    return eprofits.update("retention", as_of=OCTOBER)


# The files


def test_only_the_list_names_customers_and_nothing_names_the_control_group(project, october):
    named = {name: set(re.findall(r"\bC\d{6}\b", text)) for name, text in texts_of_site().items()}
    assert named.pop("this-month.html") == listed(project.updated.list)
    assert listed(project.updated.list.with_name("contacts-control.csv"))
    assert list(named.values()) == [set()] * 5
    assert not list(Path("retention").glob("*.html"))


@pytest.mark.slow
def test_a_day_with_no_campaign_gives_the_same_pages_and_a_setting_takes_the_list_off(october):
    before = texts_of_site()
    shutil.rmtree(SITE)
    assert update().to_dict()["monitor"] is None
    assert texts_of_site() == before

    edit("list_on_site = true", "list_on_site = false")
    update()
    after = texts_of_site()
    assert after.keys() == before.keys() - {"this-month.html"}
    assert not any("this-month.html" in text or "@example" in text for text in after.values())
    assert "The list is in campaigns/2025-10/contacts.csv." in after["index.html"].replace(
        '<span class="whole">', ""
    )


@pytest.mark.slow
def test_a_list_that_was_tampered_with_shows_no_control_and_stops_no_update(project, october):
    file = Path("retention/campaigns/2025-10/contacts.csv")
    control_group = file.with_name("contacts-control.csv")
    pl.concat([pl.read_csv(file), pl.read_csv(control_group)], how="vertical_relaxed").write_csv(
        file
    )
    update()
    shown = set(re.findall(r"\bC\d{6}\b", texts_of_site()["this-month.html"]))
    assert shown == listed(project.updated.list)

    file.write_text("Sent on Monday\n")
    Path("retention/runs/1/results.json").write_text("{}")
    update()
    assert "cannot be read" in texts_of_site()["this-month.html"]


@pytest.mark.slow
def test_every_page_is_whole_at_every_moment_and_a_full_disk_changes_none(october, monkeypatch):
    """A kill can come only between two of the renames that are watched here."""
    before = contents(SITE)
    write_text = Path.write_text
    rename = Path.replace
    moments = []

    def watched(path, target):
        moved = rename(path, target)
        moments.append([(SITE / place.file).read_bytes().strip()[-7:] for place in Place])
        return moved

    def without_room(path, *arguments, **keywords):
        if path.name == "index.html":
            raise OSError(errno.ENOSPC, "No space left on device")
        return write_text(path, *arguments, **keywords)

    with monkeypatch.context() as patch, refused("write-failed"):
        patch.setattr(Path, "write_text", without_room)
        update()
    assert contents(SITE) == before

    left_by_kill = SITE / "_eprofits-writing/new/this-month.html"
    left_by_kill.parent.mkdir(parents=True)
    left_by_kill.write_text("C000001")
    monkeypatch.setattr(Path, "replace", watched)
    update()
    assert len(moments) >= len(Place)
    assert all(ends == [b"</html>"] * len(Place) for ends in moments)
    assert contents(SITE) == before


def test_a_site_of_the_users_own_is_not_replaced(october):
    (SITE / "index.html").write_text("<h1>Our handbook</h1>")
    before = contents()
    with refused("output-holds-other-files"):
        update()
    assert contents() == before


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("No outcome was found for 7: 'C1', 'C2' and 5 more.", "No outcome was found for 7: []."),
        (
            "The customers' 'id' holds ids such as 'a@b.c'.",
            "The customers' 'id' holds ids such as [].",
        ),
        ("such as those whose 'key' is '7', \"O'Neil\".", "such as those whose 'key' is []."),
        ("The model's inputs 'plan', 'age' moved.", "The model's inputs 'plan', 'age' moved."),
    ],
)
def test_a_warning_names_columns_but_no_customer(text, shown):
    hidden = without_customers(text, is_customer=lambda values: "C2" in values)
    assert hidden == shown.replace("[]", "[not shown on this site]")


# The words

PAYS = Estimate(900, low=300, high=1500)
UNCLEAR = Estimate(400, low=-500, high=1300)
LOSES = Estimate(-900, low=-1500, high=-300)


def with_result(programme, profit, fall_in_churn=UNCLEAR, **changes):
    audit = programme.audit
    together = replace(
        audit.record.together,
        incremental_profit=profit,
        effect=fall_in_churn,
        forecast_profit=800,
        **changes,
    )
    return replace(programme, audit=replace(audit, record=replace(audit.record, together=together)))


def with_offer(programme, *, profit, contacted, forecast, source="audits"):
    """One offer. ``forecast`` is an interval, and ``profit`` is what was measured."""
    expected = sum(forecast) / 2
    plan = replace(
        programme.plan,
        contacted=contacted,
        worth_contacting=contacted,
        barred_worth_contacting=0,
        expected_profit=expected,
        offers=[ListedOffer("call", contacted, expected)],
        accept_rates=[BelievedRate("call", source, 0.1, -0.1, 0.3)],
        offer_forecasts=[OfferForecast("call", 0.18, *forecast)] if contacted else [],
    )
    measured = replace(programme.audit.record.together, incremental_profit=profit)
    return with_result(replace(programme, plan=plan), profit, offers=[Named("call", measured)])


@pytest.mark.parametrize(
    ("profit", "headline", "how_sure", "wrong"),
    [
        (PAYS, "The programme has earned about $900.", "It very probably pays", "No"),
        (UNCLEAR, "seems to have earned about $400, but that could be", "Too early to tell", "No"),
        (UNCLEAR.times(-1), "seems to have lost about $400, but", "Too early to tell", "Yes"),
        (Estimate(-900, low=-1900, high=100), "seems to have lost", "It probably loses", "Yes"),
        (LOSES, "The programme has lost about $900.", "It very probably loses", "Yes"),
        (None, "cannot be measured", "Not sure at all", "No"),
    ],
)
def test_the_home_page_says_what_the_interval_says(project, profit, headline, how_sure, wrong):
    page = home_page(replace(with_result(project.programme, profit), warnings=[]))
    assert headline in page.headline
    assert (page.answers[0].short, page.answers[2].short) == (how_sure, wrong)


def test_the_home_page_claims_nothing_that_was_not_measured(project):
    first = home_page(project.first)
    assert first.headline == "Nothing has been measured yet."
    assert first.lead == ["The first result comes after 15 October 2025."]
    assert {offer.advice for offer in offer_standings(project.first)} <= {Advice.TEST, None}
    assert first.answers[1].short.endswith(" as a test")

    bounded = with_result(project.programme, PAYS, profit_bounds=Bounds(-200, 2000))
    page = home_page(bounded)
    assert "somewhere from -$200 to $2,000" in page.headline
    assert (page.answers[0].short, "profit" in page.figures) == ("Not sure at all", False)

    harmful = home_page(with_result(project.programme, LOSES, fall_in_churn=LOSES))
    assert "Contacted customers left more often" in harmful.answers[2].note


NOBODY = "Contact nobody, and try a new offer"


@pytest.mark.parametrize(
    ("profit", "contacted", "forecast", "advice", "action"),
    [
        (PAYS, 90, (-100, 900), "Keep", "Contact 90 customers"),
        (UNCLEAR, 90, (100, 900), "Go on testing", "Contact 90 customers"),
        (UNCLEAR, 90, (-900, 500), "Go on testing", "Contact 90 customers as a test"),
        (LOSES, 9, (-90, 50), "Stop", "Stop 'call'"),
        (LOSES, 0, (0, 0), "Stop", NOBODY),
        # It lost while it was learnt whom it harms, and now goes to the others.
        (LOSES, 90, (100, 900), "Go on testing", "Contact 90 customers"),
        (UNCLEAR, 0, (0, 0), "Not in use", NOBODY),
        (PAYS, 0, (0, 0), "Not in use", NOBODY),  # it has worn out
        (PAYS, 90, (-900, 500), "Go on testing", "Contact 90 customers as a test"),
    ],
)
def test_the_advice_on_an_offer(project, profit, contacted, forecast, advice, action):
    programme = with_offer(project.programme, profit=profit, contacted=contacted, forecast=forecast)
    assert home_page(programme).answers[1].short == action
    pages = site_pages(programme)
    assert ("say to stop" in pages[Place.LIST]) == (action == "Stop 'call'")
    for place in (Place.HOME, Place.OFFERS):
        assert re.findall(r'class="decision[^>]*>([^<]+)', pages[place]) == [advice]


def test_the_home_page_gives_an_offers_rate_among_those_who_get_it(project):
    programme = with_offer(project.programme, profit=UNCLEAR, contacted=90, forecast=(100, 900))
    assert "should keep about 18%" in site_pages(programme)[Place.HOME]


@pytest.mark.parametrize("profit", [PAYS, UNCLEAR, LOSES])
def test_a_guess_does_not_change_the_audits_advice(project, profit):
    guessed = {"contacted": 90, "forecast": (100, 900), "source": "guess"}
    (offer,) = offer_standings(with_offer(project.programme, profit=profit, **guessed))
    assert offer.advice is offer_advice(offer.measured)


@pytest.mark.parametrize(
    ("profit", "words"),
    [(PAYS, "could be chance"), (LOSES, "clearly below"), (PAYS.times(3), "clearly above")],
)
def test_the_campaigns_page_sets_the_forecast_beside_the_interval(project, profit, words):
    page = campaigns_page(with_result(project.programme, profit, Estimate(0.02, 0.01, 0.04)))
    assert words in page.headline
    assert page.answers[0].short == "-2.0 percentage points"
    assert "-4.0 to -1.0" in page.answers[0].note


def test_a_kept_model_that_misses_the_leavers_is_a_problem(project):
    programme = replace(with_result(project.programme, PAYS), warnings=[])
    report = programme.check.monitor
    month = replace(report.outcomes[0], churners=2080, forecast_churners=1187)
    for retrained, wrong in [(None, "Yes"), ("the last one no longer held", "No")]:
        check = ModelCheck(replace(report, outcomes=[month]), retrained)
        answer = home_page(replace(programme, check=check)).answers[2]
        assert answer.short == wrong
        assert ("2,080 customers left" in answer.note) == (wrong == "Yes")


def test_a_kept_model_whose_list_would_have_lost_is_a_problem(project):
    programme = replace(with_result(project.programme, PAYS), warnings=[])
    report = programme.check.monitor
    month = replace(report.outcomes[0], churners=500, forecast_churners=500, forecast_profit=2772)
    for realised, wrong in [(-907, "Yes"), (2500, "No")]:
        outcomes = [replace(month, realised_profit=realised)]
        check = ModelCheck(replace(report, outcomes=outcomes), retrained=None)
        answer = home_page(replace(programme, check=check)).answers[2]
        assert answer.short == wrong
        assert ("earn $2,772 would have lost $907" in answer.note) == (wrong == "Yes")


def test_a_losing_offer_on_the_list_is_a_problem_although_the_total_pays(project):
    losing = with_offer(project.programme, profit=LOSES, contacted=9, forecast=(-90, 50))
    answer = home_page(replace(with_result(losing, PAYS), warnings=[])).answers[2]
    assert answer.short == "Yes"
    assert "still has 'call'" in answer.note


def with_campaigns(programme, *campaigns):
    record = replace(programme.audit.record, campaigns=list(campaigns), waiting=[])
    return replace(programme, audit=replace(programme.audit, record=record))


def test_a_campaign_without_a_control_group_does_not_count_as_measured(project):
    (compared,) = project.programme.audit.record.campaigns
    described = replace(compared.measured, control=0, effect=None, incremental_profit=None)
    uncompared = replace(compared, campaign=2, control=0, measured=described)
    programme = with_campaigns(with_result(project.programme, PAYS), compared, uncompared)
    home = home_page(programme)
    assert "in 1 finished campaign," in home.lead[0]
    assert "the cost of 1 campaign with no control group" in home.answers[0].note
    assert campaigns_page(programme).lead[0] == "1 of 2 campaigns has been measured."


def test_a_result_stands_beside_the_forecast_of_the_same_contacts(project):
    (campaign,) = project.programme.audit.record.campaigns
    without_key_accounts = replace(campaign.measured, forecast_profit=1234)
    campaign = replace(campaign, expected_profit=98765, measured=without_key_accounts)
    (table,) = campaigns_page(with_campaigns(project.programme, campaign)).tables
    assert table.rows[0][table.header.index("Forecast profit")] == "$1,234"
    drawn = profit_figure([campaign], project.programme.money)["campaigns"].data["profit"]
    assert drawn[0] == 1234


@pytest.mark.parametrize(("received", "is_told"), [(1400, True), (1600, False)])
def test_the_margin_received_is_no_more_than_the_margin_of_which_it_is_part(
    project, received, is_told
):
    follow_up = project.programme.audit.record.together.follow_up
    month = replace(follow_up.months[-1], margin=Estimate.exactly(received))
    follow_up = replace(follow_up, months=[month])
    page = home_page(with_result(project.programme, PAYS, spend=600, follow_up=follow_up))
    assert (f"${received:,} of that margin" in page.lead[1]) == is_told


def test_the_margin_received_says_if_it_is_of_some_campaigns_only(project):
    (campaign,) = project.programme.audit.record.campaigns
    assert "only" not in campaigns_page(project.programme).answers[-1].note
    programme = with_campaigns(project.programme, campaign, replace(campaign, campaign=2))
    assert "only 1 of the 2 campaigns" in campaigns_page(programme).answers[-1].note


def test_the_pages_promise_no_causes_that_they_lack_and_give_the_risk_its_period(project):
    pages = site_pages(project.programme)
    assert "The export does not say why they left." in pages[Place.REVENUE]
    assert "Why customers left" not in pages[Place.REVENUE]
    assert "the chance of leaving within 3 months" in pages[Place.LIST]
    assert "raises that risk" not in pages[Place.LIST]


def test_the_list_shows_the_account_unless_a_carried_column_has_its_name(project):
    def shown(**cells):
        contacts = project.programme.contacts.head(6).with_columns(
            pl.Series(name, 3 * values) for name, values in cells.items()
        )
        columns = list_page(replace(project.programme, contacts=contacts)).own["table"]["columns"]
        return {column["name"]: (column["heading"], column["texts"]) for column in columns}

    own = shown(mrr=["1200", "900"], state=["paying", "notice"], next_renewal=["2026-01-05", None])
    assert own["mrr"] == ("MRR", ["$900", "$1,200"])
    assert own["state"] == ("", ["Under notice", ""])
    assert own["next_renewal"] == ("Renewal", ["2026-01-05"])
    carried = shown(mrr=["12 k", "9"], state=["Texas", "Ohio"])
    assert carried["mrr"][1] == ["12 k", "9"]
    assert carried["state"] == ("State", ["Ohio", "Texas"])


# In a browser


def test_every_link_leads_to_a_page_with_the_figures_of_the_json(project, visit):
    texts = follow_every_link(visit(project.updated.site), project.updated.site)
    check_figures(texts, project.updated.to_dict())
    for title in ("Home", "Revenue", "This month", "Offers"):
        assert MARKUP in texts[title]


@pytest.mark.parametrize(
    "place",
    [
        pytest.param(place, marks=() if place in (Place.HOME, Place.LIST) else pytest.mark.slow)
        for place in Place
    ],
)
def test_a_page_fits_a_desktop_a_phone_and_paper(project, visit, place):
    check_layout(visit(project.updated.site.with_name(place.file)))


def test_the_list_is_searched_filtered_sorted_printed_and_downloaded(project, visit):
    rows = project.rows
    assert len(rows) > 60
    page = visit(project.updated.site.with_name(Place.LIST.file))
    assert page.evaluate(SHOWN_IDS) == first_ids(rows)
    page.get_by_role("button", name="Next").press("Enter")
    assert page.evaluate(SHOWN_IDS) == first_ids(rows[50:])
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert page.evaluate(SHOWN_IDS) == rows["customer_id"].to_list()

    page.get_by_role("button", name="Lifetime value").press("Enter")
    by_value = rows.sort("clv", descending=True, maintain_order=True)
    assert page.evaluate(SHOWN_IDS) == first_ids(by_value)
    sought = rows.row(-1, named=True)
    page.get_by_label("Search").fill(f" {sought['email'].upper()}")
    assert page.evaluate(SHOWN_IDS) == [sought["customer_id"]]
    assert page.inner_text("td[data-name=clv]") == project.programme.money(sought["clv"])
    assert page.inner_text("td[data-name=mrr]") == project.programme.money(sought["mrr"])
    page.get_by_label("Search").fill("nobody at all")
    assert page.inner_text("#count") == f"0 customers of the list's {len(rows)}."

    page.get_by_label("Search").fill("")
    page.get_by_role("combobox", name="Owner").select_option(label=OWNERS[1])
    page.get_by_role("combobox", name="Offer").select_option(label=MARKUP)
    chosen = by_value.filter(owner=OWNERS[1], offer=MARKUP)
    assert 0 < len(chosen) < len(by_value.filter(owner=OWNERS[1]))
    assert page.evaluate(SHOWN_IDS) == first_ids(chosen)
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    downloaded = pl.read_csv(download.value.path())
    assert set(downloaded["owner"]) == {f"'{OWNERS[1]}"}  # which no spreadsheet will run
    same = ["customer_id", "email", "offer", "churn_probability", "mrr", "clv", "expected_gain"]
    assert downloaded[same].equals(chosen[same])


def test_a_list_of_50_000_puts_one_screen_of_rows_in_the_page(project, visit, tmp_path):
    rows = project.programme.contacts.sample(50_000, with_replacement=True, seed=0)
    number = pl.int_range(pl.len())
    reason = pl.format("{} logins <b>lately</b>", number % 500)
    rows = rows.with_columns(customer_id=pl.format("N{}", number), reason_1=reason)
    file = tmp_path / Place.LIST.file
    file.write_text(site_pages(replace(project.programme, contacts=rows))[Place.LIST], "utf-8")
    assert file.stat().st_size < 4_000_000
    page = visit(file)
    assert page.locator("#list tbody tr").count() == 50
    page.get_by_label("Search").fill("n49999")
    assert page.evaluate(SHOWN_IDS) == ["N49999"]
    assert page.inner_text("td[data-name=reason_1]").startswith("499 logins <b>lately</b>")


@pytest.mark.slow
def test_the_site_in_firefox(project):
    texts = check_in_firefox(project.updated, project.rows)
    assert MARKUP in texts["This month"]


@pytest.mark.slow
def test_the_demos_site(visit, tmp_path, monkeypatch):
    for name, size in {"CUSTOMERS": 1500, "CAMPAIGNS": 5, "_TUTORIAL_CUSTOMERS": 200}.items():
        monkeypatch.setattr(_demo, name, size)
    updated = _demo.demo(tmp_path, folds=2, jobs=1).last_update
    page = visit(updated.site)
    check_figures(follow_every_link(page, updated.site), updated.to_dict())
    for place in Place:
        page.goto(updated.site.with_name(place.file).as_uri())
        check_layout(page)

    rows = pl.read_csv(updated.list)
    page = visit(updated.site.with_name(Place.LIST.file))
    page.get_by_role("combobox", name="Owner").select_option(label="East team")
    owned = rows.filter(owner="East team")
    assert page.evaluate(SHOWN_IDS) == first_ids(owned)
    sought = owned.drop_nulls("reason_1").row(-1, named=True)
    page.get_by_label("Search").fill(sought["customer_id"])
    assert page.evaluate(SHOWN_IDS) == [sought["customer_id"]]
    assert sought["reason_1"] in page.inner_text("td[data-name=reason_1]")
    check_in_firefox(updated, rows)
