"""What a plan needs of an experiment: who responds to each offer, and who was ever tried."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl
from scipy.special import logit

from eprofits._arrays import Bools, Floats, Indices
from eprofits._text import fold
from eprofits.economics._offer import Offer
from eprofits.economics._potential_outcomes import PotentialOutcomes
from eprofits.models import ResponseModel

RISK = "log odds of churn"  # by the run that made the list
WORTH = "value of the outcome"


def with_risk(frame: pl.DataFrame, probability: Floats) -> pl.DataFrame:
    return frame.with_columns(pl.Series(RISK, logit(probability.clip(1e-6, 1 - 1e-6))))


@dataclass(frozen=True)
class Worth:
    """A value that no valuation gives: a factor, times a column if one is named."""

    factor: float
    column: str | None = None

    def added(self, frame: pl.DataFrame, margin: Any = 1.0) -> pl.DataFrame:
        margin = pl.col(margin) if isinstance(margin, str) else pl.lit(margin, pl.Float64)
        each = pl.col(self.column) * self.factor if self.column else margin * self.factor
        return frame.with_columns(each.alias(WORTH))


@dataclass(frozen=True)
class UpliftModel:
    features: list[str]
    offers: list[Offer]
    outcome: str | None  # its column, unless it is churn
    worth: Worth | None = None
    horizon: float | None = None  # of the lists that it learnt from
    doubt: str | None = None
    # Of the outcome, and then of its being above zero, where that is another matter.
    models: Sequence[ResponseModel] = ()
    always: bool = False  # every outcome was above zero
    covered: Sequence[dict[str, Any]] = ()  # by offer: each column's range or levels

    def fitted(
        self,
        frame: pl.DataFrame,
        y: Floats,
        arm: Indices,
        chance: Floats,
        groups: Indices,
        seed: int,
    ) -> Self:
        """``y`` is churn, or else the outcome."""
        X, positive = self.inputs(frame), (y > 0) * 1.0
        targets = [y] + [positive] * bool(not positive.all() and (y != positive).any())
        models = [
            ResponseModel(random_state=seed).fit(X, each, arm, chance, groups) for each in targets
        ]
        tried = (frame.filter(each > 0) for each in chance[:, 1:].T)
        covered = [{name: _extent(rows[name]) for name in self.features} for rows in tried]
        return replace(self, models=models, always=bool(positive.all()), covered=covered)

    def inputs(self, frame: pl.DataFrame) -> Any:
        return frame[self.features] if self.features else np.zeros((len(frame), 1))

    def outcomes(self, frame: pl.DataFrame, varying: bool = True) -> PotentialOutcomes:
        """Unless ``varying``, each offer has one measured rate for everyone."""
        X = self.inputs(frame)
        found = [e.predict_outcomes(X) if varying else e._average_outcomes(X) for e in self.models]
        if self.outcome is None:
            return PotentialOutcomes(1 - found[0], 1 - found[0])
        return PotentialOutcomes(found[0], np.ones_like(found[0]) if self.always else found[-1])

    def untried(self, frame: pl.DataFrame, offer: int) -> Iterator[tuple[str, Bools]]:
        """For each column, the customers who are outside what the offer was tried on."""
        for name, extent in self.covered[offer].items():
            if "levels" in extent:
                values = frame[name].cast(pl.String)
                new = [e for e in values.drop_nulls().unique() if fold(e) not in extent["levels"]]
                outside = values.is_in(new)
            else:
                outside = ~frame[name].cast(pl.Float64).is_between(extent["low"], extent["high"])
            yield name, outside.fill_null(False).to_numpy()

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {
            "offers": [asdict(each) for each in self.offers],
            "worth": self.worth and asdict(self.worth),
            "models": [each._state() for each in self.models],
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        return replace(
            cls(**stored),
            offers=[Offer(**each) for each in stored["offers"]],
            worth=stored["worth"] and Worth(**stored["worth"]),
            models=[ResponseModel._restored(each) for each in stored["models"]],
        )


def _extent(values: pl.Series) -> dict[str, Any]:
    """A range leaves out the few furthest customers, who show nothing about their kind."""
    values = values.drop_nulls()
    if not values.dtype.is_numeric() or values.is_empty():
        return {"levels": sorted({*map(fold, values.unique())})}
    low, high = np.quantile(values.to_numpy(), [0.002, 0.998], method="nearest").tolist()
    return {"low": low, "high": high}
