"""Where no contact pays: what each offer would have to keep, or to cost, for some to pay."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from eprofits._arrays import Bools, Floats
from eprofits._records import Record
from eprofits.economics._offer import OfferTerms
from eprofits.metrics._payoffs import Payoffs

_USEFUL_LIST = 100  # contacts, or a tenth of the customers if that is fewer


class PayingTerms(Record):
    """Two changes to an offer, either of which makes at least so many contacts pay."""

    name: str
    """The offer's name."""
    contacts: int
    """[customers] How many contacts either change would make pay."""
    accept_rate: float | None
    """[share] The acceptance rate, or null if none is enough or an experiment measured it."""
    cost_share: float | None
    """[share] The part of each present cost, or null if not even a free offer pays."""
    cheaper_terms: OfferTerms | None
    """The offer's terms at that share, unless a cost comes from a column."""


def paying_terms(
    offers: list[OfferTerms],
    probability: Floats,
    batches: Iterable[tuple[slice, list[Payoffs]]],
    eligible: Bools,
) -> list[PayingTerms]:
    """For each offer, the terms for the first contact and for a list of some use."""
    if not eligible.any():
        return []
    useful = max(min(_USEFUL_LIST, int(eligible.sum()) // 10), 1)
    # By offer, those of the customers who come closest to paying, best first.
    rates = [np.empty(0) for _ in offers]
    shares = [np.empty(0) for _ in offers]
    for span, payoffs in batches:
        risk = probability[span]
        for place, offer in enumerate(payoffs):
            batch_rates = offer.break_even_accept_rate(risk)[eligible[span]]
            batch_shares = _affordable_share(offer, risk)[eligible[span]]
            rates[place] = np.sort(np.append(rates[place], batch_rates))[:useful]
            shares[place] = np.sort(np.append(shares[place], batch_shares))[::-1][:useful]
    return [
        _terms_for(offer, contacts, rates[place][contacts - 1], shares[place][contacts - 1])
        for place, offer in enumerate(offers)
        for contacts in sorted({1, useful})
    ]


def _affordable_share(offer: Payoffs, risk: Floats) -> Floats:
    """The share of its costs at which a contact breaks even."""
    spend = offer.spend(risk)
    value_kept = offer.expected_gain(risk) + spend
    helps = np.logical_not(offer.harms) & (spend > 0)
    return np.asarray(np.divide(value_kept, spend, out=np.zeros(len(spend)), where=helps))


def _terms_for(offer: OfferTerms, contacts: int, rate: float, share: float) -> PayingTerms:
    """Each figure is rounded away from the break-even point, so that it pays as it is shown."""
    is_rate_enough = offer.accept_rate is not None and rate < 1
    is_price_enough = share > 1e-6
    return PayingTerms(
        name=offer.name,
        contacts=contacts,
        accept_rate=min(math.floor(100 * rate + 1e-9) + 1, 100) / 100 if is_rate_enough else None,
        cost_share=_just_below(share) if is_price_enough else None,
        cheaper_terms=_cheaper(offer, share) if is_price_enough else None,
    )


def _cheaper(offer: OfferTerms, share: float) -> OfferTerms | None:
    """A contact rate stays as it is, because it is a share of the offer's cost."""
    costs: dict[str, Any] = {}
    for term in ("cost", "offer_rate", "discount", "contact_cost"):
        cost = getattr(offer, term)
        if isinstance(cost, str):
            return None
        if cost:
            costs[term] = _just_below(share * cost)
    return replace(offer, **costs)


def _just_below(amount: float) -> float:
    """The next lower number with two significant digits."""
    places = 1 - math.floor(math.log10(amount))
    return round((math.ceil(amount * 10.0**places - 1e-9) - 1) / 10.0**places, places)
