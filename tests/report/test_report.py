import os
import shutil

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import sync_playwright

from eprofits import Economics, evaluate

FIGURES = ["profit", "retention", "roc", "lift", "calibration", "acceptance", "radar", "ranks"]
HOSTILE = ["<script>", "</script><img src=x onerror=alert(1)>", "<b>%{x}</b> &amp;"]


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None and not os.environ.get("CI"):
        pytest.skip("Chromium is not on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def visit(browser, tmp_path):
    """Open a study's report with no network; nothing may go wrong while it is open."""
    faults = []
    context = browser.new_context(offline=True)

    def open_report(study, width=1200):
        path = tmp_path / "report.html"
        path.write_text(study.to_html(), encoding="utf-8")
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 900})
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: faults.append(dialog.message))
        page.on("request", lambda sent: sent.url.startswith("http") and faults.append(sent.url))
        page.goto(path.as_uri())
        for name in study.figures:
            page.wait_for_selector(f"#plot-{name} .trace path", state="attached")
        return page

    yield open_report
    context.close()
    assert faults == []


@pytest.mark.parametrize("width", [1200, 390])
def test_every_figure_is_drawn(visit, study, width):
    page = visit(study, width)
    assert study.verdict.startswith(page.inner_text("h1"))
    assert set(FIGURES) <= study.figures.keys()
    for name, figure in study.figures.items():
        assert page.locator(f"#plot-{name} .trace").count() == len(figure.plot.data)
        assert page.get_by_text(figure.caption).is_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_the_control_shows_the_profit_at_other_rates(visit, scored):
    page = visit(evaluate(scored, score=["good", "noisy"]))
    for steps, rates in ((("20", "5"), {}), (("6", "2"), {"accept_rate": 0.3, "offer_rate": 0.04})):
        if rates:
            page.fill("#accept_rate", steps[0])
            page.fill("#offer_rate", steps[1])
        other = evaluate(scored, score=["good", "noisy"], economics=Economics(**rates))
        expected = [*other.table["e_profits"], other.baselines["everyone"]]
        assert page.locator(".result output").all_inner_texts() == [f"{x:,.0f}" for x in expected]
    assert page.locator("#control label output").all_inner_texts() == ["30%", "4%"]


def test_names_show_as_text(visit, scored):
    frame = scored.rename(dict(zip(["good", "noisy", "useless"], HOSTILE, strict=True)))
    frame = frame.rename({"cancel_reason": "<script>why"}).with_columns(plan="<b>" + pl.col("plan"))
    study = evaluate(frame, score=HOSTILE, segment="plan")
    page = visit(study)
    assert page.inner_text("h1").startswith("<script> earns")
    assert "<script>why" in page.inner_text("#assumptions")
    assert page.locator("#plot-roc .legendtext").all_text_contents()[:3] == HOSTILE
    assert page.locator("main img, main script, main b").count() == 0
    assert "<script>" not in study._repr_html_()


def test_figures_hold_the_leaderboard_numbers(study):
    best, size = study.table.to_dicts()[0], len(study.predictions)

    def curve(figure, series=study.winner):
        return study.figures[figure].data.filter(series=series).drop("series").to_numpy().T

    share, profit = curve("profit")
    assert np.interp(best["contacted"] / size, share, profit) == pytest.approx(best["e_profits"])
    assert profit[-1] == pytest.approx(study.baselines["everyone"])
    assert np.trapezoid(*curve("roc")[::-1]) == pytest.approx(best["auc"], abs=2e-3)
    assert curve("lift")[1, 1] == pytest.approx(best["top_decile_lift"])
    assert curve("calibration")[1].mean() == pytest.approx(study.predictions["churned"].mean())
    rate, profit = curve("acceptance", "Chosen list")
    assert np.interp(0, profit, rate) == pytest.approx(best["break_even_accept_rate"])
    months, retained = curve("retention", "estimate")
    assert retained == pytest.approx(study.economics.curve_.survival(months))


def test_ready_values_need_no_retention_curve(scored):
    frame = scored.drop("tenure_months", "monthly_revenue").with_columns(
        ltv=pl.col("usage_hours") * 50
    )
    study = evaluate(frame, score="good")
    assert "retention" not in study.figures
    assert "ready lifetime value" in study.to_html()
