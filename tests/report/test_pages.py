"""Each kind of page in a browser. That of a history is in tests/data/history/test_backtest.py."""

import re

import numpy as np
import polars as pl
import pytest

from browsing import browser, look_over
from eprofits import Economics, Offer, audit, evaluate, learn, monitor, plan
from plans import assigned

HOSTILE = ["<script>", "</script><img src=x onerror=alert(1)>", "<b>{kept}</b> &amp; $a$"]
NAMES = [*HOSTILE, "解約予測モデル" * 6, "نموذج التنبؤ", "very_long_name_" * 8, *"abcd"]
OFFERS = [
    Offer("voucher", cost=5, contact_cost=1, accept_rate=0.5),
    Offer("call", cost=0, contact_cost=9, accept_rate=0.9, capacity=250),
]


@pytest.fixture(scope="module")
def visit():
    with browser() as open_report:
        yield open_report


@pytest.fixture(scope="module")
def judged(scored):
    return evaluate(scored, score=["good", "noisy"], currency="€")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("campaign")


@pytest.fixture(scope="module")
def chosen(judged, scored, folder):
    given = {"ledger": folder / "ledger.db", "as_of": "2025-01-31", "window": 3}
    today = scored.drop("churned").with_columns(email=pl.lit("someone@example.com"))
    out = folder / "list.csv"
    return plan(judged, today, offers=OFFERS, control=0.4, carry="email", out=out, **given)


@pytest.fixture(scope="module")
def outcomes(chosen):
    """The voucher keeps everyone, and the call nobody."""
    rows = assigned(chosen)
    left = np.random.default_rng(0).random(len(rows)) < rows["churn_probability"].to_numpy()
    kept = (pl.col("offer") == "voucher") & ~pl.col("control")
    return rows.select("customer_id", churned=pl.Series(left) & ~kept)


def answers(page):
    return page.locator(".answers .short").all_inner_texts()


def test_a_comparison(visit, study):
    page = visit(study)
    look_over(page)
    assert study.verdict.startswith(page.inner_text("h1"))
    assert "The profit is a ceiling" in page.inner_text("#verdict .caution")
    assert page.locator("figure img").count() == len(study.figures) == 9
    assert page.inner_text("#why h2") == "Why customers leave"
    page.emulate_media(media="print")
    assert page.locator(".bar").first.evaluate("e => getComputedStyle(e).borderTopWidth") == "14px"
    kept_whole = "e => getComputedStyle(e).breakInside"
    assert page.locator("#leaderboard .table").first.evaluate(kept_whole) == "avoid"


@pytest.mark.slow
def test_ten_models_with_awkward_names(visit, scored):
    scores = {name: pl.col("good") * (1 - at / 50) for at, name in enumerate(NAMES)}
    frame = scored.with_columns(**scores, plan="<b>" + pl.col("plan")).drop("good", "noisy")
    frame = frame.rename({"cancel_reason": "<script>why", "contract": "契約<i>" * 20})
    study = evaluate(frame, score=NAMES, segment="plan", currency="<円>")
    page = visit(study)
    look_over(page)
    assert "<script>why" in page.inner_text("#assumptions")
    legend = page.locator("#figure-roc .legend li")
    assert legend.locator("bdi").all_inner_texts()[:10] == study.table["name"].to_list()
    looks = legend.locator("svg").evaluate_all("all => all.map(each => each.innerHTML)")
    assert len(set(looks)) == len(looks) == 11
    page.fill("#accept_rate", "10")
    assert any(name in page.inner_text("h1") for name in NAMES)
    assert page.locator("main :is(script, b, i)").count() == 0
    assert page.locator("img").count() == len(study.figures)
    assert "<script>" not in study._repr_html_() + study.figures["roc"].to_svg()


def test_the_control_changes_the_verdict_as_a_new_run_would(visit, judged, scored):
    page = visit(judged)
    before = page.inner_text("#verdict")
    for accept, offer in ((10, 5), (4, 2), (20, 20)):
        page.fill("#accept_rate", str(accept))
        page.fill("#offer_rate", str(offer))
        economics = Economics(accept_rate=accept / 20, offer_rate=offer / 50)
        again = evaluate(scored, score=["good", "noisy"], economics=economics)
        best = again.table.row(0, named=True)
        rows = dict(again.table["name", "e_profits"].rows())
        profit, spend = (f"€{best[key]:,.0f}" for key in ("e_profits", "spend"))
        is_ceiling = accept == 20
        earns = "earns at most" if is_ceiling else "earns"
        assert page.inner_text("h1").endswith(f"{again.winner} {earns} {profit}.")
        assert answers(page)[:3] == [
            f"The model picks {best['contacted']:,} customers",
            f"At most {profit}" if is_ceiling else profit,
            spend,
        ]
        shown = [float(re.sub("[€,]", "", e)) for e in page.locator(".amount").all_inner_texts()]
        expected = [rows["good"], rows["noisy"], shown[2], again.baselines["everyone"]]
        assert shown == pytest.approx(expected, abs=0.5)
    assert page.locator(".rate").all_inner_texts() == ["100%", "40%"]
    assert "36 months are counted" not in page.inner_text("#verdict")
    page.click("#control button")
    assert page.inner_text("#verdict") == before
    page.fill("#accept_rate", "8")
    gain = page.locator(".bar").first.bounding_box()
    loss = page.locator(".bar").last.bounding_box()  # of contacting everyone
    assert min(gain["width"], loss["width"]) > 0
    assert loss["x"] + loss["width"] == pytest.approx(gain["x"], abs=1)
    # The original list turns to a loss where the verdict says that it does.
    step = 20 * judged.table["break_even_accept_rate"][0]
    for place, loses in ((int(step), True), (int(step) + 1, False)):
        page.fill("#accept_rate", str(place))
        assert page.locator(".amount").nth(2).inner_text().startswith("-") == loses


def test_a_plan(visit, chosen, folder):
    page = visit(chosen)
    look_over(page)
    figures = chosen.to_dict()
    text = page.inner_text("main")
    assert answers(page)[1:3] == [
        f"€{figures[f'expected_{key}']:,.0f}" for key in ("profit", "spend")
    ]
    assert f"in month {figures['payback_month']}." in page.inner_text("#verdict")
    top = page.locator("#leaderboard table").first.locator("tbody th").all_inner_texts()
    assert top == chosen.contacts["customer_id"].head(10).to_list()
    assert "They are not on the list, but in list-control.csv." in text
    assert "The list is in list.csv." in text
    assert "100%" not in page.inner_text("#assumptions")
    assert "someone@" not in text
    chosen.save(folder / "sent.csv", control_out=folder / "held.csv")
    assert "not on the list, but in held.csv" in (folder / "sent.html").read_text("utf-8")


def test_an_empty_plan(visit, judged, scored):
    page = visit(plan(judged, scored, offers=Offer("car", cost=1e6, contact_cost=1e6)))
    look_over(page)
    assert answers(page)[:3] == ["Contact nobody", "€0", "€0"]


def test_an_audit_names_the_offer_that_failed(visit, chosen, outcomes, folder):
    pooled = audit(outcomes, ledger=folder / "ledger.db", as_of="2025-04-30")
    for audited in (audit(chosen, outcomes), pooled):
        page = visit(audited)
        look_over(page)
        failed, cash = page.locator(".caution").all_inner_texts()
        assert "not cash received" in cash
        assert failed.startswith("The offer 'call' fell short of its forecast")
        assert answers(page)[2:4] == [f"€{audited.to_dict()['spend']:,.0f}", "36 months"]
    assert page.locator("#figure-campaigns img").count() == 1


@pytest.mark.usefixtures("two_folds")
def test_an_experiment(visit, chosen, outcomes, scored):
    learning = learn(chosen, outcomes, features=scored.drop("churned"))
    page = visit(learning)
    look_over(page)
    assert answers(page)[1] == f"€{learning.policies.filter(name='learnt')['profit'].item():,.0f}"
    assert answers(page)[0].startswith("Give 'voucher' to")
    assert answers(page)[3] == "That of the plan"  # and not the run's perpetuity


def test_a_monitor(visit, judged, scored):
    page = visit(monitor(judged, scored))
    look_over(page)
    assert answers(page)[0] == "Keep the model"
    assert answers(page)[1].startswith("€")
    assert "assume that 10% of" in page.inner_text(".caution")


def test_the_control_advises_no_list_that_loses(visit, scored):
    page = visit(evaluate(scored, score="good", threshold=0.1))
    page.fill("#accept_rate", "1")
    assert answers(page)[0] == "Do not send this list"
    assert answers(page)[1].startswith("-")
