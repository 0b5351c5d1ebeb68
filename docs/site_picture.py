"""Make docs/site.png from the demo's home page. It needs Chromium and the extra ``test``.

eprofits demo && python docs/site_picture.py eprofits-demo
"""

import shutil
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

home = Path(sys.argv[1], "site", "index.html").resolve()
with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": 1200, "height": 600})
    page.goto(home.as_uri())
    page.screenshot(path=Path(__file__).with_name("site.png"), full_page=True)
