"""The share of a campaign's limits that falls to some of a table's rows."""

import numpy as np

from eprofits._arrays import Indices
from eprofits.history._panel import Panel
from eprofits.tables._customers import Customers
from eprofits.value._limits import Limits
from eprofits.value._menu import Menu, Part
from eprofits.value._pricing import Pricing


def menu_for(customers: Customers, rows: Indices, pricing: Pricing, limits: Limits) -> Menu:
    """The limits are for one campaign over all customers. A history has one at each cut-off."""
    days = customers.months if isinstance(customers, Panel) else np.zeros(len(customers.y))
    parts = []
    for day in np.unique(days[rows]):
        own = np.flatnonzero(days[rows] == day)
        parts.append(Part(own, customers.sampled * len(own) / int((days == day).sum())))
    frame = customers.frame[rows]
    return Menu(pricing.payoffs(frame), limits, frame, parts)
