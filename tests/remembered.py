"""Slow functions whose result depends on their arguments alone, and which many tests repeat."""

import hashlib
import pickle

from eprofits.economics import _knapsack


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
