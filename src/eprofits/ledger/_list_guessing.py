"""What a contact list does not state, and so must be guessed: its id, its offers and its run.

A ledger records all three.
"""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import polars as pl

from eprofits._text import listing
from eprofits.data._headers import looks_like_account, role_candidates, same_header
from eprofits.diagnostics import InputError
from eprofits.economics._offer import Offer, OfferOnDefaultCosts, offer_payoffs, states_price
from eprofits.io._header_row import is_saved_index
from eprofits.ledger._contact_list import COLUMNS, ROUNDING, ContactList
from eprofits.metrics._payoffs import Payoffs
from eprofits.run._folder import RESULTS


def guess_ids(contacts: ContactList, named: str | None, outcome_columns: list[str]) -> pl.Series:
    """The list may have gained columns on its way through a spreadsheet or a CRM."""
    others = [name for name in contacts.rows.columns if name not in COLUMNS]
    others = [name for name in others if not is_saved_index(name)]
    also_in_outcomes = [name for name in others if same_header(name, outcome_columns)]
    guesses = [
        others,
        same_header(named, others),
        [name for name in others if name == contacts.written_id],
        role_candidates("id", also_in_outcomes),
        also_in_outcomes,
        [name for name in others if looks_like_account(name)],
    ]
    for names in guesses:
        if len(names) == 1:
            return contacts.rows[names[0]]
    among = f" among {listing(others)}" if others else ""
    raise InputError(
        f"Cannot tell which column of the contact list is the customer id{among}.",
        code="ambiguous-list-id",
        hint="Pass the list as plan wrote it.",
    )


def guess_offer(name: str, rows: pl.DataFrame, default: Payoffs, given: Offer) -> Offer:
    """Work an offer's terms back from its rows' rounded costs. ``default`` is for the same rows.

    If no terms explain them, the user must have ``given`` them all.
    """
    contact_costs = rows["contact_cost"].to_numpy()
    offer_costs = rows["cost"].to_numpy() - contact_costs
    fixed_cost = round(float(np.median(offer_costs)), 6)
    total_value = rows["clv"].to_numpy().sum()
    share_of_value = offer_costs.sum() / total_value if total_value else 0.0
    offer_rate = round(float(np.clip(share_of_value, 0, 1)), 6)
    fixed_contact_cost = round(float(np.median(contact_costs)), 6)
    for kind, contact_cost in ((Offer, fixed_contact_cost), (OfferOnDefaultCosts, None)):
        for offer in (
            kind(name, cost=fixed_cost, contact_cost=contact_cost),
            kind(name, offer_rate=offer_rate, contact_cost=contact_cost),
        ):
            if gives_listed_costs(offer_payoffs(offer, default, None), rows):
                return offer
    if states_price(given) and given.contact_cost is not None:
        return Offer(name)
    raise InputError(
        f"On the list, the costs of {name!r} are neither one fixed amount nor one share of each "
        "customer's value, so what it would cost for other customers is not known.",
        code="offer-costs-unknown",
        hint="Describe it in `offers=`, with its cost, offer_rate or discount and its "
        "contact_cost. Each may name a column of the features.",
    )


def gives_listed_costs(payoffs: Payoffs, rows: pl.DataFrame) -> bool:
    contact_costs = rows["contact_cost"].to_numpy()
    offer_costs = rows["cost"].to_numpy() - contact_costs
    return np.allclose(
        [payoffs.contact, payoffs.offer], [contact_costs, offer_costs], rtol=1e-3, atol=ROUNDING
    )


def find_run(key: str, folders: Sequence[Path]) -> Path | None:
    """The run that a list names, if it is one of these folders or lies directly in one."""
    for folder in folders:
        for results in (folder / RESULTS, *sorted(folder.glob(f"*/{RESULTS}"))):
            with suppress(OSError, ValueError, AttributeError, RecursionError):
                if json.loads(results.read_bytes()).get("run") == key:
                    return results.parent
    return None
