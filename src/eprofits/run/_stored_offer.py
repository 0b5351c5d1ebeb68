"""An offer as a run and a ledger store it."""

from typing import NotRequired, TypedDict

from eprofits.economics._offer import Offer, OfferOnDefaultCosts, spares_unstated_costs


class StoredOffer(TypedDict):
    name: str
    cost: float | str | None
    offer_rate: float | str | None
    contact_cost: float | str | None
    accept_rate: float | str | None
    capacity: int | None
    # These are stored only where they are set.
    discount: NotRequired[float | str]
    months: NotRequired[float]
    capacity_per: NotRequired[str]
    only: NotRequired[str]
    only_stated_costs: NotRequired[bool]  # if it leaves out a cost, and is spared the paper's


def write_offer(offer: Offer) -> StoredOffer:
    stored: StoredOffer = {
        "name": offer.name,
        "cost": offer.cost,
        "offer_rate": offer.offer_rate,
        "contact_cost": offer.contact_cost,
        "accept_rate": offer.accept_rate,
        "capacity": offer.capacity,
    }
    if offer.discount is not None and offer.months is not None:
        stored["discount"] = offer.discount
        stored["months"] = offer.months
    if offer.capacity_per is not None:
        stored["capacity_per"] = offer.capacity_per
    if offer.only is not None:
        stored["only"] = offer.only
    if spares_unstated_costs(offer):
        stored["only_stated_costs"] = True
    return stored


def read_offer(stored: StoredOffer) -> Offer:
    offer = Offer(
        stored["name"],
        cost=stored["cost"],
        offer_rate=stored["offer_rate"],
        contact_cost=stored["contact_cost"],
        accept_rate=stored["accept_rate"],
        capacity=stored["capacity"],
        discount=stored.get("discount"),
        months=stored.get("months"),
        capacity_per=stored.get("capacity_per"),
        only=stored.get("only"),
    )
    if spares_unstated_costs(offer) and not stored.get("only_stated_costs"):
        return OfferOnDefaultCosts(**vars(offer))
    return offer
