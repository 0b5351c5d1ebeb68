"""What must hold for any project's site in a browser."""

import re
import shutil
from contextlib import contextmanager

import pytest
from axe_playwright_python.sync_playwright import Axe

from browsing import MEDIA, OVERFLOWING
from eprofits._money import Money

TITLES = ["Home", "Revenue", "This month", "Offers", "Campaigns", "Model and data"]
SHOWN_IDS = (
    "[...document.querySelectorAll('#list tbody th bdi:first-child')].map(id => id.innerText)"
)
_IDS = "[...document.querySelectorAll('[id]')].map(element => element.id)"
_LINKS = "[...document.links].map(link => link.href)"


def first_ids(rows):
    return rows["customer_id"].head(50).to_list()


def check_layout(page):
    """Nothing is cut off on a desktop, a phone or paper, and axe finds no fault."""
    page.evaluate("document.querySelectorAll('details').forEach(part => part.open = true)")
    for name, (media, width, height) in MEDIA.items():
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": height})
        assert page.evaluate(OVERFLOWING) == [], name
        assert page.locator("nav").is_visible() == (media == "screen")
        if name == "desktop":
            findings = Axe().run(page, options={"resultTypes": ["violations"], "preload": False})
            assert findings.violations_count == 0, findings.generate_report()
    page.emulate_media(media="screen")
    for width in (320, 768, 1010):
        page.set_viewport_size({"width": width, "height": 900})
        assert page.evaluate(OVERFLOWING) == [], width
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")


def follow_every_link(page, home):
    """Return the text of each page by its title, with all that is folded away."""
    texts = {}
    ids = {}
    addresses = [home.as_uri()]
    for address in addresses:
        assert address.startswith(home.parent.as_uri())
        file, _, anchor = address.partition("#")
        if file not in ids:
            page.goto(file)
            ids[file] = page.evaluate(_IDS)
            title = page.inner_text("nav [aria-current]")
            texts[title] = " ".join(page.text_content("main").split())
            addresses += page.evaluate(_LINKS)
        assert not anchor or ids[file].count(anchor) == 1, address
    return texts


def check_figures(texts, figures):
    """The pages have the figures of the update's JSON."""
    plan = figures["plan"]
    audit = figures["audit"]
    money = Money(plan["currency"])
    profit = audit["incremental_profit"]
    verb = "earned" if profit["estimate"] > 0 else "lost"
    expected = {
        "Home": [
            f"Contact {plan['contacted']:,} customers",
            f"to cost {money(plan['expected_spend'])},",
            money(abs(plan["expected_profit"])),
            f"{verb} about {money(abs(profit['estimate']))}",
            money.span(profit["low"], profit["high"]),
        ],
        "Revenue": [
            f"{figures['overview']['active_customers']:,} active customers",
            money(figures["overview"]["mrr"]),
            f"{money(plan['mrr_at_risk'])} of MRR",
        ],
        "This month": [f"has {plan['contacted']:,} ", f"control group of {plan['control']:,} "],
        "Offers": [money(offer["incremental_profit"]["estimate"]) for offer in audit["offers"]],
        "Campaigns": [
            money(audit["follow_up"]["months"][-1]["margin"]["estimate"]),
            money(plan["expected_profit"]),  # which was planned after the audit
        ],
        "Model and data": [month["as_of"] for month in figures["monitor"]["outcomes"]],
    }
    expected["Offers"] += [f"{belief['rate']:z.0%} of those" for belief in plan["accept_rates"]]
    for campaign in audit["campaigns"]:
        measured = campaign["measured"]
        expected["Campaigns"].append(money(measured["forecast_profit"]))
        expected["Campaigns"].append(money(measured["incremental_profit"]["estimate"]))
    assert texts.keys() == expected.keys()
    for title, parts in expected.items():
        assert [part for part in parts if part not in texts[title]] == [], title
        assert not re.search(r"\b(None|nan|null|undefined)\b(?! in the file|:)", texts[title]), (
            title
        )


@contextmanager
def _firefox():
    """Playwright drives only its own build of Firefox, and so this one is Selenium's."""
    webdriver = pytest.importorskip("selenium.webdriver")
    program = shutil.which("firefox") or shutil.which("firefox-esr")
    driver_program = shutil.which("geckodriver")
    if not program or not driver_program:
        pytest.skip("Firefox and geckodriver are not both on the PATH")
    options = webdriver.FirefoxOptions()
    options.binary_location = program
    options.add_argument("-headless")
    with webdriver.Firefox(options, webdriver.FirefoxService(driver_program)) as firefox:
        firefox.set_script_timeout(120)
        yield firefox


def check_in_firefox(updated, rows):
    """Open each page by the menu, filter and search the list, and return the pages' texts."""
    run_axe = f"{Axe().axe_script}; return axe.run({{preload: false}}).then(run => run.violations)"
    texts = {}
    with _firefox() as firefox:
        firefox.get(updated.site.as_uri())
        for title in reversed(TITLES):
            firefox.find_element("link text", title).click()
            main = firefox.find_element("tag name", "main")
            texts[title] = " ".join(main.get_attribute("textContent").split())
            assert firefox.execute_script(f"return ({OVERFLOWING})()") == []
            assert firefox.execute_script(run_axe) == []
        check_figures(texts, updated.to_dict())

        firefox.find_element("link text", "Open the list").click()
        owner = rows["owner"].max()
        firefox.find_element("xpath", f"//option[.='{owner}']").click()
        owned = rows.filter(owner=owner)
        assert firefox.execute_script(f"return {SHOWN_IDS}") == first_ids(owned)
        firefox.find_element("id", "search").send_keys(owned["customer_id"][-1])
        assert firefox.execute_script(f"return {SHOWN_IDS}") == [owned["customer_id"][-1]]
    return texts
