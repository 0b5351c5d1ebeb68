"""The two smooth losses of a row's margin, given what targeting the row gains."""

import numpy as np
import scipy

from eprofits._arrays import Floats
from eprofits._docstrings import documented
from eprofits.costs._costs import Costs
from eprofits.metrics._parameter_docs import METRIC_TERMS
from eprofits.metrics._sample import Sample
from eprofits.metrics._strategy import Strategy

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
    chance_of_label = scipy.special.expit(np.sign(gain) * margin)
    loss = np.abs(gain) * -np.log(chance_of_label + 1e-300)
    gradient = gain * (chance_of_label - 1)
    return loss, gradient, np.abs(gradient) * chance_of_label


class SmoothStrategy(Strategy):
    """A strategy that gradient models train on through one of those losses."""

    @documented(METRIC_TERMS)
    def derivatives(self, costs: Costs, sample: Sample) -> tuple[Floats, Floats]:
        """Return each customer's gradient of the loss, and a positive second derivative.

        Both are with respect to the sample's scores, which here are margins (log-odds).
        """
        gain = self._effective_costs(costs, sample.weights).gain(sample.y)
        _, gradient, curvature = self._slopes(gain, sample.scores)
        return gradient, curvature

    def _slopes(self, gain: Floats, margin: Floats) -> Slopes:
        return sigmoid_loss(gain, margin)
