"""Why each customer is on a list, in words for the person who makes the call."""

import numpy as np
import polars as pl

from eprofits._arrays import Bools, Floats
from eprofits.campaign._forecast import Forecast
from eprofits.data.history._columns import DUE, HORIZON
from eprofits.risk._ensemble import spell_as_trained
from eprofits.risk._reason_contracts import (
    likely_renewal_fact,
    renewal_fact,
    state_fact,
    term_features,
)
from eprofits.risk._reason_facts import Vocabulary
from eprofits.risk._reasons import REASONS, ListedCustomers
from eprofits.risk._risk_model import RiskModel

_EXPLORER = "chosen at random, to learn what the offer does"
_HOPED_FOR = "listed to learn whether the offer works better than expected"
_LARGE = "much is at stake, as one of the largest accounts"
_VALUE_ALONE = "listed for their value, and not for a warning sign"
_LARGEST = 0.9  # the quantile of the revenue
_FAR_ABOVE = 2  # times the median, under which the largest accounts are not large


def reason_columns(
    forecast: Forecast, rows: pl.DataFrame, gain: Floats, explorer: Bools
) -> dict[str, pl.Series]:
    """``rows``, ``gain`` and ``explorer`` are those of the listed customers."""
    names = [f"reason_{number}" for number in range(1, REASONS + 1)]
    if rows.is_empty():
        return {name: pl.Series(dtype=pl.String) for name in names}
    request = forecast.request
    vocabulary = Vocabulary(
        schema=request.run.schema,
        money=request.money,
        day=forecast.day,
        horizon=request.horizon.months or HORIZON,
    )
    today = forecast.customers.sample
    listed = ListedCustomers(rows, today, request.settings.customers, vocabulary)

    candidates = [
        _where(explorer, _EXPLORER).fill_null(_where(gain <= 0, _HOPED_FOR)),
        state_fact(vocabulary).say(rows),
        *_risk_reasons(request.risk, listed),
        _where(_is_large(rows, today, vocabulary.schema.money_column), _LARGE),
    ]
    reasons = _first_distinct(candidates)
    reasons[0] = reasons[0].fill_null(_VALUE_ALONE)
    return {
        name: texts.str.head(1).str.to_uppercase() + texts.str.slice(1)
        for name, texts in zip(names, reasons, strict=True)
    }


def _risk_reasons(risk: RiskModel, listed: ListedCustomers) -> list[pl.Series]:
    """The model's reasons, and a renewal that is due even if the model makes nothing of it."""
    reasons = risk.reasons(listed)
    rows = spell_as_trained(listed.rows, term_features(risk.features))
    likely = likely_renewal_fact(listed.vocabulary, risk.features, rows)
    reasons.insert(REASONS - 1, likely.say(rows))
    # Only a model that has learnt from renewals knows how much a dated one matters.
    place = REASONS - 1 if DUE in risk.features.names else 0
    reasons.insert(place, renewal_fact(listed.vocabulary, rows.columns).say(rows))
    return reasons


def _where(holds: Bools, words: str) -> pl.Series:
    return pl.select(pl.when(pl.Series(holds)).then(pl.lit(words))).to_series()


def _is_large(rows: pl.DataFrame, today: pl.DataFrame, money: str | None) -> Bools:
    if money not in today.columns:
        return np.zeros(len(rows), np.bool_)
    median, largest = np.quantile(today[money].to_numpy(), [0.5, _LARGEST])
    return np.asarray(rows[money].to_numpy() > max(largest, _FAR_ABOVE * median))


def _first_distinct(candidates: list[pl.Series]) -> list[pl.Series]:
    """Each customer's first few texts that are neither null nor said already."""
    remaining = pl.DataFrame({str(place): texts for place, texts in enumerate(candidates)})
    reasons = []
    for _ in range(REASONS):
        first = remaining.select(pl.coalesce(pl.all())).to_series()
        reasons.append(first)
        remaining = remaining.with_columns(texts.set(texts == first, None) for texts in remaining)
    return reasons
