"""The sliders' numbers and words, worked out here so that the page needs no customer or formula.

The script in ``templates/control.js`` shows them. It fills in each name in braces.
"""

from typing import Any, NamedTuple

from eprofits._text import percent
from eprofits.evaluation._results import Results
from eprofits.evaluation._segments import whole_customers
from eprofits.evaluation._sensitivity import RateGrid
from eprofits.report._brief import period
from eprofits.report._study_verdict import evaluated_customers, whole_base_in_words
from eprofits.report._words import INTERVAL

_TITLES = {"accept_rate": "Acceptance rate", "offer_rate": "Offer, as a share of lifetime value"}
_AT_THESE_RATES = "If {accept_rate} accept an offer that costs {offer_rate} of lifetime value"
_CAUTION = (
    "These are trial rates, and guesses like the original ones. The list is chosen again for them. "
    "The original list, unchanged, would make {kept}."
)


class _Case(NamedTuple):
    headline: str
    action: str
    note: str


class _Blanks(NamedTuple):
    """What one pair of rates puts in the braces."""

    model: str
    contacted: str
    size: str  # of the profit or the loss
    profit: str
    spend: str
    whole_profit: str
    whole_spend: str
    kept: str
    span: str


_EARNS = _Case(
    _AT_THESE_RATES + ", {model} earns {size}.",
    "The model picks {contacted} customers",
    "To see whether that clearly beats using no model, run again with these rates.",
)
_UNPROVEN = _Case(
    _AT_THESE_RATES + ", no list is shown to pay.",
    "Do not count on this list",
    "The model picks {contacted} customers, but what they earn could be chance.",
)
_LOSES = _Case(
    _AT_THESE_RATES + ", {model} loses {size}.",
    "Do not send this list",
    "The {contacted} customers on it cost more than they bring.",
)
_EMPTY = _Case(
    _AT_THESE_RATES + ", nobody is worth contacting.",
    "Contact nobody",
    "No contact is expected to pay.",
)
_CEILING = _EARNS._replace(headline=_AT_THESE_RATES + ", {model} earns at most {size}.")
_CASES = [_EARNS, _LOSES, _EMPTY, _CEILING, _UNPROVEN]


def sliders(results: Results) -> dict[str, Any] | None:
    grid = RateGrid.from_results(results)
    if grid is None:
        return None
    factor = results.whole_base.factor
    beats_chance = results.beats_chance
    cells = []
    for offer in range(len(grid.rates["offer_rate"])):
        accepts = range(len(grid.rates["accept_rate"]))
        cells.append(
            [_cell(results, grid, (offer, accept), factor, beats_chance) for accept in accepts]
        )
    model_titles = [candidate.title for candidate in results.candidates]
    return {
        "sliders": {
            name: {
                "title": _TITLES[name],
                "texts": [percent(rate) for rate in rates],
                "start": grid.run_positions[name],
            }
            for name, rates in grid.rates.items()
        },
        "titles": [*model_titles, "The original list, unchanged", "Contact everyone"],
        "cells": cells,
        "words": {"cases": _case_texts(results), "names": list(_Blanks._fields)},
    }


def _case_texts(results: Results) -> list[list[str]]:
    """For each case: the headline, the caution, and then each answer followed by its note."""
    profit_note = f"This is the profit on {evaluated_customers(results)}."
    cost_note = "This pays for contacts and offers."
    base = whole_base_in_words(results)
    if base is not None:
        profit_note += f" On {base}, it would be about {{whole_profit}}."
        cost_note += f" On {base}, it would be about {{whole_spend}}."
    pricing = results.setup.pricing
    period_answer = period(pricing.value, pricing.valuation.horizon.months)
    answers = [
        ("{profit}", profit_note),
        ("{spend}", cost_note),
        (period_answer.short, period_answer.note),
        (
            "{span}",
            f"This is roughly the {INTERVAL}. For the exact one, run again with these rates.",
        ),
        ("That {accept_rate} accept the offer", "Nothing has measured this."),
    ]
    shared_texts = [text for answer in answers for text in answer]
    return [[case.headline, _CAUTION, case.action, case.note, *shared_texts] for case in _CASES]


def _cell(
    results: Results, grid: RateGrid, at: tuple[int, int], factor: float, beats_chance: bool
) -> list[Any]:
    """The bars, the number of the case, and the blanks, for one pair of rates."""
    money = results.money
    profits = [totals.profit[at] for totals in grid.redrawn]
    if at == (grid.run_positions["offer_rate"], grid.run_positions["accept_rate"]):
        # An engine's grid comes from bins, so here the exact totals are shown.
        model_bars = [row.e_profits for row in results.leaderboard]
        kept = results.winner_row.e_profits
        everyone = results.baselines["everyone"]
    else:
        model_bars = profits
        kept = grid.kept.profit[at]
        everyone = grid.everyone.profit[at]
    bars = [[float(f"{amount:.3g}"), money(amount)] for amount in (*model_bars, kept, everyone)]

    # Scores from elsewhere are ranked by profit, so other rates may have another winner.
    winner = 0 if results.setup.held_out else profits.index(max(profits))
    totals = grid.redrawn[winner]
    contacted = float(totals.contacted[at])
    profit = float(totals.profit[at])
    spend = float(totals.spend[at])
    could_have_won = 1 if results.setup.held_out else len(profits)
    margin = totals.margin_of_error(at, lists=could_have_won)
    is_ceiling = grid.rates["accept_rate"][at[1]] == 1
    if not contacted:
        case = _EMPTY
    elif profit < 0:
        case = _LOSES
    elif profit <= margin or not beats_chance:
        case = _UNPROVEN
    elif is_ceiling:
        case = _CEILING
    else:
        case = _EARNS
    blanks = _Blanks(
        model=results.candidates[winner].title,
        contacted=f"{whole_customers(contacted):,}",
        size=money(abs(profit)),
        profit=f"At most {money(profit)}" if is_ceiling else money(profit),
        spend=money(spend),
        whole_profit=money(factor * profit),
        whole_spend=money(factor * spend),
        kept=money(kept),
        span=money.span(profit - margin, profit + margin) if contacted else "Nothing to measure",
    )
    return [bars, _CASES.index(case), list(blanks)]
