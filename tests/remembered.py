"""Slow functions whose result depends on their arguments alone, and which many tests repeat."""

import copy
import hashlib
import pickle

from eprofits.economics import _knapsack
from eprofits.io import _distinct_values
from eprofits.report import _svg

FEW_CELLS = 2000  # whose reading costs less than compiling its regular expressions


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
    patch.setattr(_distinct_values, "_read_group", remembered_cells(_distinct_values._read_group))


def remembered_pictures(draw):
    draw_once = remembered(draw)

    def svg(chart, legend):
        # A figure's own file has a legend. It is always drawn, as a test compares two drawings.
        return draw(chart, legend) if legend else draw_once(chart, legend)

    return svg


def remembered_cells(read):
    results = {}

    def read_group(columns):
        if sum(map(len, columns)) > FEW_CELLS:
            return read(columns)
        key = tuple((column.dtype, *column.to_list()) for column in columns)
        if key not in results:
            results[key] = read(columns)
        return copy.deepcopy(results[key])

    return read_group
