"""Small lists, and a quicker ``learn``."""

from functools import partial

import numpy as np
import polars as pl

from eprofits.api._command import run_command
from eprofits.api._learn import learn_in_folds
from eprofits.settings._experiments import LearnSettings


def contacts(contacted, control):
    """A list of version 1, on which everyone is alike."""
    size = contacted + control
    terms = {"churn_probability": 0.8, "clv": 100.0, "cost": 12.0, "expected_gain": 5.0}
    terms |= {"contact_cost": 2.0, "accept_rate": 0.3, "offer": "gift"}
    ids = [f"{number:04d}" for number in range(size)]
    return pl.DataFrame({"id": ids, **terms, "control": np.arange(size) >= contacted})


def learn_in_two_folds(experiment=None, outcomes=None, **options):
    """It takes half the time, where the number of folds is not the point."""
    given = {"experiment": experiment, "outcomes": outcomes, **options}
    return run_command(partial(learn_in_folds, folds=2), LearnSettings, given)
