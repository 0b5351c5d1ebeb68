"""What a run that learnt from an experiment expects of today's customers."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from eprofits._text import listing, months_text
from eprofits.campaign._allocation import Choice
from eprofits.data._ids import ID
from eprofits.diagnostics import InputError
from eprofits.economics._offer import Offer
from eprofits.economics._potential_outcomes import PotentialOutcomes
from eprofits.io._partitioned_frame import PartitionedFrame
from eprofits.ledger._contact_list import BEST
from eprofits.response._uplift import RISK, UpliftModel
from eprofits.run._run import Run
from eprofits.settings._campaigns import PlanSettings

_MANY = 0.05  # of the contacted


def over_its_period(run: Run, settings: PlanSettings) -> PlanSettings:
    """An effect was measured over one period, and cannot be stretched to another."""
    if run.responder is None:
        return settings
    window = run.economics._pricing.valuation.window
    months = run.responder.horizon or window
    if settings.horizon not in (None, months) or settings.window not in (None, window):
        period = months_text(months) if months else "the period of its outcomes"
        raise InputError(
            f"This run measured its offers over {period}, so it cannot forecast their effect over "
            f"another period. Leave out `{'window' if settings.window else 'horizon'}=`."
        )
    return replace(settings, horizon=months if run.economics.tenure or window else None)


def outcomes_of(
    responder: UpliftModel, rows: PartitionedFrame, offers: Sequence[Offer]
) -> PotentialOutcomes:
    arms = [0, *(1 + at for at in _places(responder, offers))]
    amount, kept = np.empty((2, len(rows), len(arms)))
    for span, found in rows.map_batches(
        lambda frame, span: (span, responder.outcomes(frame)), [ID, *responder.features]
    ):
        amount[span], kept[span] = found.amount[:, arms], found.kept[:, arms]
    return PotentialOutcomes(amount, kept)


def _places(responder: UpliftModel, offers: Sequence[Offer]) -> list[int]:
    names = [each.name for each in responder.offers]
    return [names.index(each.name) for each in offers]


def untried(
    responder: UpliftModel, frame: pl.DataFrame, offers: Sequence[Offer], choice: Choice
) -> Iterator[str]:
    """Where the list leans on kinds of customer that the experiment never covered.

    ``frame`` has the list's rows.
    """
    best = (choice.columns["stratum"] == BEST).to_numpy() & ~choice.columns["control"]
    for at, place in enumerate(_places(responder, offers)):
        listed = frame.filter(best & (choice.offers == at))
        # Every column has a few customers past its ends.
        outside = {
            n: rows
            for n, rows in responder.untried(listed, place)
            if len(rows) and rows.mean() > _MANY
        }
        if outside:
            share = np.any([*outside.values()], axis=0).mean()
            names = ["churn risk" if name == RISK else name for name in outside]
            yield (
                f"{share:.0%} of the customers who get {offers[at].name!r} have values of "
                f"{listing(names, 4)} outside the range on which the experiment tested that offer, "
                "so their response is a guess. To measure it, set `explore=`, which gives a share "
                "of the offers at random."
            )
