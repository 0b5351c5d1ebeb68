"""The two smooth losses of a row's margin, given what targeting the row gains."""

import numpy as np
import scipy

from eprofits._arrays import Floats
from eprofits._docstrings import documented
from eprofits.costs._costs import Costs
from eprofits.metrics._glossary import METRIC_TERMS
from eprofits.metrics._strategy import Sample, Strategy

# Each row's loss, its gradient in the margin, and a positive curvature.
Slopes = tuple[Floats, Floats, Floats]


def sigmoid_loss(gain: Floats, margin: Floats, alpha: float = 1.0) -> Slopes:
    """Hoeppner et al. (2022). The curvature drops a factor 1 - 2p, which starts at zero."""
    acting = scipy.special.expit(alpha * margin)
    loss = -gain * acting
    gradient = loss * (alpha - alpha * acting)
    return loss, gradient, alpha * np.abs(gradient)


def logistic_loss(gain: Floats, margin: Floats) -> Slopes:
    """Cross-entropy, with label "targeting pays" and the size of the gain as weight."""
    right = scipy.special.expit(np.sign(gain) * margin)
    gradient = gain * (right - 1)
    return np.abs(gain) * -np.log(right + 1e-300), gradient, np.abs(gradient) * right


class Smooth(Strategy):
    """A strategy that gradient models train on through one of those losses."""

    @documented(METRIC_TERMS)
    def derivatives(self, costs: Costs, sample: Sample) -> tuple[Floats, Floats]:
        """Return each customer's gradient of the loss, and a positive second derivative.

        Both are with respect to the sample's scores, which here are margins (log-odds).
        """
        return self._slopes(self._counted(costs, sample.weights).gain(sample.y), sample.scores)[1:]

    def _slopes(self, gain: Floats, margin: Floats) -> Slopes:
        return sigmoid_loss(gain, margin)
