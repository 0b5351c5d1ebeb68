"""What must hold for any project's site in a browser."""

import re

from eprofits._money import Money

TITLES = ["Home", "Revenue", "This month", "Offers", "Campaigns", "Model and data"]
SHOWN_IDS = (
    "[...document.querySelectorAll('#list tbody th bdi:first-child')].map(id => id.innerText)"
)
_LINKS = "[...document.links].map(link => link.href)"


def follow_every_link(page, home):
    """Return the text of each page by its title, with all that is folded away."""
    texts = {}
    addresses = [home.as_uri()]
    for address in addresses:
        assert address.startswith(home.parent.as_uri())
        page.goto(address)
        _, _, anchor = address.partition("#")
        assert not anchor or page.locator(f"#{anchor}").count() == 1, address
        texts[page.inner_text("nav [aria-current]")] = " ".join(page.text_content("main").split())
        addresses += [
            link for link in dict.fromkeys(page.evaluate(_LINKS)) if link not in addresses
        ]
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
        "This month": [f"Contact {plan['contacted']:,} ", f"control group of {plan['control']:,} "],
        "Offers": [money(offer["incremental_profit"]["estimate"]) for offer in audit["offers"]],
        "Campaigns": [
            money(audit["follow_up"]["months"][-1]["margin"]["estimate"]),
            money(plan["expected_profit"]),  # which was planned after the audit
        ],
        "Model and data": [f"{len(figures['monitor']['outcomes'])} month"],
    }
    expected["Offers"] += [f"{abs(belief['rate']):.0%} " for belief in plan["accept_rates"]]
    for campaign in audit["campaigns"]:
        measured = campaign["measured"]["incremental_profit"]["estimate"]
        expected["Campaigns"] += [money(campaign["expected_profit"]), money(measured)]
    assert texts.keys() == expected.keys()
    for title, parts in expected.items():
        assert [part for part in parts if part not in texts[title]] == [], title
        assert not re.search(r"\b(None|nan|null|undefined)\b(?! in the file|:)", texts[title]), (
            title
        )
