"""The classes of ``eprofits.costs`` that are public here. A lazy name must be in this package."""

from eprofits.costs._costs import Costs
from eprofits.costs._matrix import CostMatrix, Parameter

__all__ = ["CostMatrix", "Costs", "Parameter"]
