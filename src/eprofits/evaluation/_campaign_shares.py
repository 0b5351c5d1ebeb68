"""The share of a campaign's limits that falls to some of a table's rows."""

import numpy as np

from eprofits._arrays import Indices
from eprofits.data._customers import LabelledCustomers
from eprofits.data.history._panel import Panel
from eprofits.economics._limits import Limits
from eprofits.economics._offer_set import CampaignShare, OfferSet
from eprofits.economics._unit_economics import UnitEconomics


def menu_for(
    customers: LabelledCustomers, rows: Indices, pricing: UnitEconomics, limits: Limits
) -> OfferSet:
    """The limits are for one campaign over all customers. A history has one at each cut-off."""
    days = customers.months if isinstance(customers, Panel) else np.zeros(len(customers.y))
    parts = []
    for day in np.unique(days[rows]):
        own = np.flatnonzero(days[rows] == day)
        parts.append(CampaignShare(own, customers.sampled * len(own) / int((days == day).sum())))
    frame = customers.frame[rows]
    return OfferSet(pricing.payoffs(frame), limits, frame, parts)
