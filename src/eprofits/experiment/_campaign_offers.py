"""The offers of our own campaigns, with the terms under which ``learn`` judges them.

A ledger recorded the terms. A list has only each customer's costs, from which they are guessed.
"""

from dataclasses import replace
from typing import Any

import polars as pl

from eprofits import diagnostics
from eprofits._arrays import Floats, Values
from eprofits._text import counted
from eprofits._validation import as_amounts
from eprofits.data._headers import resolve_column, same_header
from eprofits.economics._economics import unit_economics
from eprofits.economics._offer import (
    INCENTIVE,
    Offer,
    offer_columns,
    offer_payoffs,
    override_terms,
    rename_columns,
    states_price,
)
from eprofits.economics._unit_economics import UnitEconomics
from eprofits.experiment._experiment import CampaignFacts, Experiment
from eprofits.experiment._uplift_sample import take_payoffs
from eprofits.ledger._list_guessing import gives_listed_costs, guess_offer
from eprofits.metrics._payoffs import Payoffs
from eprofits.run._run import CustomerModel

_COST_TERMS = ("offer_rate", "min_contact_cost", "contact_rate")  # of the economics


def with_recorded_terms(
    customers: CustomerModel, experiment: Experiment, columns: list[str]
) -> CustomerModel:
    """Take over the default costs that the latest plan set, as its offers leave terms to them."""
    latest = list(experiment.campaigns.values())[-1]
    terms = {}
    for term in _COST_TERMS:
        stated = latest.economics.get(term)
        if isinstance(stated, str):
            stated = resolve_column(stated, columns) if same_header(stated, columns) else None
        if stated is not None:
            terms[term] = stated
    if not terms:
        return customers
    horizon = unit_economics(customers.economics).valuation.horizon
    return replace(customers, economics=customers.refit_economics(terms, horizon))


def default_payoffs(
    experiment: Experiment, frame: pl.DataFrame, pricing: UnitEconomics, value: Floats
) -> Payoffs:
    """Under the terms that an offer leaves unset.

    A term from a column counts as zero unless a ledger kept that column. An offer that needs it
    then fails to give the listed costs, and gets terms of its own.
    """
    is_recorded = any(facts.offers for facts in experiment.campaigns.values())
    rates: dict[str, Values] = {}
    for term, stated in vars(pricing.terms).items():
        if not isinstance(stated, str):
            rates[term] = stated
        elif is_recorded and term in _COST_TERMS and stated in frame.columns:
            rates[term] = as_amounts(f"`{term}=` column {stated!r}", frame[stated], lower=0)
        else:
            rates[term] = 0.0
    payoffs = Payoffs.of(value, value, **rates)
    of_revenue = {*pricing.value.columns, *pricing.value.billing_columns}
    revenue = pricing.value.monthly_revenue(frame) if of_revenue <= set(frame.columns) else None
    return payoffs if revenue is None else payoffs._replace(revenue=revenue, has_revenue=True)


def on_latest_terms(experiment: Experiment) -> pl.Series:
    """Mark the rows whose offer gave the customer what it gives in its latest campaign.

    A larger discount keeps more customers, so it is another offer under the same name.
    """
    rows = experiment.rows
    is_current = pl.repeat(True, len(rows), eager=True)
    for name in rows["offer"].unique().sort():
        numbers = rows.filter(offer=name)["campaign"].unique(maintain_order=True)
        latest = _incentive(name, experiment.campaigns[numbers[-1]])
        earlier = [
            number for number in numbers if _incentive(name, experiment.campaigns[number]) != latest
        ]
        if earlier:
            is_earlier = (rows["offer"] == name) & rows["campaign"].is_in(earlier)
            is_current &= ~is_earlier
            diagnostics.warn(
                "offer-terms-changed",
                f"Left out {counted(int(is_earlier.sum()), 'customer')} for whom {name!r} had "
                f"other terms than in campaign {numbers[-1]}, as the response depends on them.",
                hint="In a plan, give an offer a new name when its terms change.",
            )
    return is_current


def _incentive(name: str, campaign: CampaignFacts) -> tuple[object, ...]:
    """What a ledger recorded of the offer's own cost. That of the contact moves no customer."""
    for offer in campaign.offers:
        if offer.name == name and states_price(offer):
            return tuple(getattr(offer, term) for term in INCENTIVE)
    return tuple(
        campaign.economics.get(term) if term == "offer_rate" else None for term in INCENTIVE
    )


def campaign_offer(
    name: str, experiment: Experiment, frame: pl.DataFrame, default: Payoffs, given: Offer
) -> Offer:
    """The offer as it was last made. ``frame`` and ``default`` have the experiment's rows."""
    rows = experiment.rows
    is_offered = (rows["offer"] == name).to_numpy()
    latest = rows["campaign"].filter(is_offered)[-1]
    recorded = {offer.name: offer for offer in experiment.campaigns[latest].offers}
    if name not in recorded:
        return guess_offer(name, rows.filter(is_offered), take_payoffs(default, is_offered), given)

    # A plan's costs were shares of the values on its list.
    listed_value = rows["clv"].to_numpy()
    default = default._replace(clv=listed_value).at()
    is_latest = is_offered & (rows["campaign"] == latest).to_numpy()

    def explains_costs(offer: Offer, among: Any) -> bool:
        payoffs = offer_payoffs(offer, take_payoffs(default, among), frame.filter(among))
        return gives_listed_costs(payoffs, rows.filter(among))

    offer = _usable_terms(recorded[name], frame.columns)
    if not explains_costs(offer, is_latest):  # it leaves a term to economics that are not at hand
        guess = guess_offer(name, rows.filter(is_latest), take_payoffs(default, is_latest), given)
        offer = override_terms(guess, offer)
    return offer


def _usable_terms(offer: Offer, columns: list[str]) -> Offer:
    """Without its guess of the response, and any term whose column not every campaign has."""
    unset: dict[str, Any] = {"accept_rate": None}
    for term, column in offer_columns(offer).items():
        if not same_header(column, columns):
            unset[term] = None
    if "discount" in unset:
        unset["months"] = None
    return rename_columns(replace(offer, **unset), lambda column: resolve_column(column, columns))
