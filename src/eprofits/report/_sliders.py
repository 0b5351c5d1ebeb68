"""The sliders' numbers and words, worked out here so that the page needs no customer or formula."""

import math
from typing import Any

from eprofits._phrases import percent
from eprofits.evaluation._rate_grid import RateGrid
from eprofits.evaluation._results import Results
from eprofits.report._study_verdict import everyone_is, judged_on
from eprofits.report._value_assumptions import period

_TITLES = {"accept_rate": "Acceptance rate", "offer_rate": "Offer, as a share of lifetime value"}
_AT = "If {accept_rate} accept an offer that costs {offer_rate} of lifetime value"
# The headline and the advice, where the list earns, loses, or is empty.
_CASES = [
    (
        _AT + ", {model} earns {size}.",
        "The model picks {contacted} customers",
        "To see whether that clearly beats using no model, run again with these rates.",
    ),
    (
        _AT + ", {model} loses {size}.",
        "Do not send this list",
        "The {contacted} customers on it cost more than they bring.",
    ),
    (_AT + ", nobody is worth contacting.", "Contact nobody", "No contact is expected to pay."),
]


def _words(results: Results) -> dict[str, Any]:
    """The script fills in each name in braces."""
    everyone = everyone_is(results)
    earned, spent = (
        f" On {everyone}, it would be about {{whole_{each}}}." * bool(everyone)
        for each in ("profit", "spend")
    )
    pricing = results.trial.pricing
    caution, *texts = [
        "These are trial rates, and guesses like the original ones. The list is chosen again for "
        "them. "
        "The original list, unchanged, would make {kept}.",
        *("{profit}", f"This is the profit on {judged_on(results)}.{earned}"),
        *("{spend}", f"This pays for contacts and offers.{spent}"),
        *period(pricing.value, pricing.valuation.horizon.months)[1:],
        *("Not worked out", "For an interval, run the command again with these rates."),
        *("That {accept_rate} accept the offer", "Nothing has measured this."),
    ]
    names = ["model", "contacted", "size", "profit", "spend", "whole_profit", "whole_spend", "kept"]
    return {"cases": [[head, caution, *do, *texts] for head, *do in _CASES], "names": names}


def _cell(results: Results, grid: RateGrid, at: tuple[int, int], factor: float) -> list[Any]:
    money, profits = results.money, [each.profit[at] for each in grid.redrawn]
    bars = [*profits, grid.kept.profit[at], grid.everyone.profit[at]]
    if at == (grid.own["offer_rate"], grid.own["accept_rate"]):  # an engine's grid comes from bins
        bars = [row.e_profits for row in (*results.models, results.models[0])]
        bars.append(results.baselines["everyone"])
    # Scores from elsewhere are ranked by profit, so other rates may have another winner.
    best = 0 if results.trial.held_out else profits.index(max(profits))
    contacted, profit, spend = (float(each[at]) for each in grid.redrawn[best])
    amounts = abs(profit), profit, spend, factor * profit, factor * spend, bars[-2]
    return [
        [[float(f"{each:.3g}"), money(each)] for each in bars],
        int(profit < 0) if contacted else 2,
        [results.entries[best].title, f"{math.ceil(round(contacted, 6)):,}", *map(money, amounts)],
    ]


def control(results: Results) -> dict[str, Any] | None:
    if (grid := RateGrid.of(results)) is None:
        return None
    accepts, offers = (range(len(each)) for each in grid.rates.values())
    factor, own = results.whole_base.factor, "The original list, unchanged"
    return {
        "sliders": {
            name: {"title": _TITLES[name], "texts": [*map(percent, rates)], "start": grid.own[name]}
            for name, rates in grid.rates.items()
        },
        "titles": [*(entry.title for entry in results.entries), own, "Contact everyone"],
        "cells": [[_cell(results, grid, (o, a), factor) for a in accepts] for o in offers],
        "words": _words(results),
    }
