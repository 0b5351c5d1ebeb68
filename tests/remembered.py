"""Slow functions whose result depends on their arguments alone, and which many tests repeat."""

import hashlib
import pickle

from eprofits.economics import _knapsack
from eprofits.report import _svg


def remembered(function):
    """Run the function once for the same arguments. An error is never remembered."""
    results = {}

    def call(*arguments, **keywords):
        key = hashlib.sha256(pickle.dumps((arguments, keywords))).digest()
        if key not in results:
            results[key] = pickle.dumps(function(*arguments, **keywords))
        return pickle.loads(results[key])

    return call


def remember_repeated_work(patch):
    """Whatever has new arguments is still worked out by the package itself."""
    patch.setattr(_knapsack, "linprog", remembered(_knapsack.linprog))
    patch.setattr(_svg, "svg", remembered_pictures(_svg.svg))


def remembered_pictures(draw):
    draw_once = remembered(draw)

    def svg(chart, legend):
        # A figure's own file has a legend. It is always drawn, as a test compares two drawings.
        return draw(chart, legend) if legend else draw_once(chart, legend)

    return svg
