"""Reports in a real browser with no network, and what must hold for every page."""

import os
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import sync_playwright

# A portrait A4 sheet less its margins is 703 pixels wide, which on a screen would be a phone.
MEDIA = {
    "desktop": ("screen", 1200, 900),
    "phone": ("screen", 390, 844),
    "print": ("print", 703, 1016),
}
OVERFLOWING = """() => [...document.querySelectorAll('html, .scroll, .answers div, .result')]
    .filter(element => element.scrollWidth > element.clientWidth + 1)
    .map(element => element.innerText.slice(0, 60))"""
_UNSEEN = """() => [...document.querySelectorAll('main :is(h2, img, tbody tr, li, .bar)')]
    .filter(element => !element.checkVisibility() || element.naturalWidth === 0)
    .map(element => element.outerHTML)"""


@contextmanager
def browser():
    """Give a function that opens a result's report, or a file. Nothing may go wrong meanwhile."""
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None and not os.environ.get("CI"):
        pytest.skip("Chromium is not on the PATH")
    faults = []

    def note_error(message):
        if message.type == "error":
            faults.append(message.text)

    def note_request(request):
        if request.url.startswith("http"):
            faults.append(request.url)

    with sync_playwright() as playwright:
        context = playwright.chromium.launch(executable_path=path).new_context(offline=True)

        def visit(result):
            page = context.new_page()
            page.on("console", note_error)
            page.on("pageerror", lambda error: faults.append(error))
            page.on("dialog", lambda dialog: faults.append(dialog.message))
            page.on("request", note_request)
            if isinstance(result, Path):
                page.goto(result.as_uri())
                return page
            html = result.to_html()
            page.set_content(html)
            assert len(html.encode()) < 1_500_000
            return page

        yield visit
    assert faults == []


def look_over(page):
    """At each width and on paper, the answers come first, and nothing is hidden or cut off."""
    for name, (media, width, height) in MEDIA.items():
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": height})
        last = page.locator(".answers .short").last.bounding_box()
        assert page.locator(".answers dt").count() == 6
        assert last["y"] + last["height"] <= height, name
        assert page.evaluate(OVERFLOWING) == page.evaluate(_UNSEEN) == [], name
        if name != "phone":
            assert page.locator("thead").first.is_visible()
        if media == "screen":
            findings = Axe().run(page, options={"resultTypes": ["violations"], "preload": False})
            assert findings.violations_count == 0, findings.generate_report()
    page.emulate_media(media="screen")
    for width in (375, 768, 901):
        page.set_viewport_size({"width": width, "height": 900})
        assert page.evaluate(OVERFLOWING) == [], width
