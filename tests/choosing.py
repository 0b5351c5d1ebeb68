"""A list from arrays, as a plan makes it of one batch."""

from eprofits.campaign._allocation import Listing
from eprofits.metrics._payoffs import Payoffs


def choose(probability, payoffs, allowed, limits, seed):
    listing = Listing.of(probability, [(slice(None), payoffs)], allowed, limits, seed)
    rows = listing.rows
    listed = [Payoffs.of(each.revenue[rows], each.clv[rows], **each.rates) for each in payoffs]
    return listing.described(probability[rows], listed, limits)
