"""Estimators that count, fail or die, in a module that worker processes can import."""

import os
from pathlib import Path

import numpy as np
from sklearn.tree import DecisionTreeClassifier


class Logged(DecisionTreeClassifier):
    """Adds a line to a file for each fit. The process dies at the fit numbered ``dies_at``."""

    def __init__(self, log=None, max_depth=3, fault=None, dies_at=None):
        super().__init__(max_depth=max_depth, random_state=0)
        self.log = log
        self.fault = fault
        self.dies_at = dies_at

    def fit(self, X, y):
        if self.log:
            with Path(self.log).open("a") as log:
                log.write("x")
                number = log.tell()
            if number == self.dies_at:
                os._exit(9)
        if self.fault == "raises":
            raise RuntimeError("out of luck")
        return super().fit(X, y)

    def predict_proba(self, X):
        return super().predict_proba(X) * (np.nan if self.fault == "nan" else 1)
