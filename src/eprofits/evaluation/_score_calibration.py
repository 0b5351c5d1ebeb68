"""Probabilities from columns of scores that were made elsewhere."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from eprofits._validation import as_amounts, as_numbers
from eprofits.data._customers import LabelledCustomers
from eprofits.diagnostics import InputError
from eprofits.evaluation._predictions import Candidate
from eprofits.models._score_scale import FOLDS, ScoreScale, dealt, out_of_fold, skill

TO_CALIBRATE = "Pass `calibrate=` to learn probabilities from scores on any scale."


class Scored(NamedTuple):
    entries: list[Candidate]
    scales: dict[str, ScoreScale]  # learnt on all rows, for plans
    method: list[str]
    warnings: list[str]


def at_face_value(customers: LabelledCustomers, names: Sequence[str]) -> Scored:
    remedy = f"Probabilities are needed, so divide percentages by 100. {TO_CALIBRATE}"
    read = (as_numbers(f"Score {n!r}", customers.frame[n], None, 0, 1, remedy) for n in names)
    return Scored([*map(Candidate, names, names, read)], {}, [], [])


def calibrated(customers: LabelledCustomers, names: Sequence[str], seed: int) -> Scored:
    y, group = customers.y, customers.roles.get("group")
    folds = dealt(y, customers.groups, seed)
    if min(len(np.unique(folds[rows])) for rows in (y, ~y)) < FOLDS:
        raise InputError(
            f"`calibrate=` needs churners and stayers in each of {FOLDS} folds, and there are too "
            f"few {'accounts with them' if group else 'of them'}. Use more customers."
        )
    whole = f" that keep each {group!r} whole" * bool(group)
    method = (
        f"Each score was calibrated on {FOLDS} folds{whole}, so no customer is judged by a "
        "calibration that saw them. A plan uses one that was learnt on all of them."
    )
    found = Scored([], {}, [method], [])
    for name in names:
        scores = as_amounts(f"Score {name!r}", customers.frame[name])
        found.entries.append(Candidate(name, name, out_of_fold(scores, y, folds)))
        found.scales[name] = scale = ScoreScale.fit(scores, y)
        if scale.falling:
            found.warnings.append(
                f"Customers with a higher {name!r} churn less, so its calibration turns it round. "
                "If a high score is meant to be a high risk, check which label marks a churner."
            )
        elif skill(scores, y) <= 2:
            found.warnings.append(
                f"{name!r} tells churners from stayers no better than chance, so calibrated it "
                f"gives everyone about the average churn rate of {y.mean():.1%}."
            )
    return found
