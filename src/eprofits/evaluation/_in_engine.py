"""Evaluate scores whose customers stay in an engine. Only aggregates come back.

Passes over all the customers take the time, so each answers several questions. One counts them
into bands, one for each score counts them into its bins, and one adds up every policy. Whatever
only chooses where to cut is read from a sample.
"""

import math
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import combinations_with_replacement
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl

from eprofits._arrays import Floats
from eprofits.data._customers import LazyCustomers
from eprofits.data._headers import resolve_column
from eprofits.economics._lazy_payoffs import CHURNED, CustomerGroups
from eprofits.economics._offer_set import OfferSet
from eprofits.economics._unit_economics import UnitEconomics
from eprofits.evaluation._bootstrap import Bootstrap, check_groups
from eprofits.evaluation._evaluator import Evaluator, VariantTotals, valuations
from eprofits.evaluation._histograms import (
    band,
    histogram,
    is_numeric,
    numbers_or_text,
    quantile_bins,
    score_bin,
    value_bin,
    value_ranges,
)
from eprofits.evaluation._leaderboard import (
    HALF,
    BinnedMeasures,
    ModelView,
    ProfitLine,
    measure_model,
    profit_columns,
    top_share,
)
from eprofits.evaluation._predictions import Candidate
from eprofits.evaluation._segments import (
    BY_TENURE,
    BY_VALUE,
    FIFTHS,
    TENURE_BAND_LIMITS,
    SumsByValue,
)
from eprofits.evaluation._simple_rule import EVERYONE, ContactRule
from eprofits.io._lazy_frames import WORKING_PREFIX, aggregate_by, floats, only, totals
from eprofits.metrics._payoffs import Payoffs
from eprofits.metrics._ranking import Ranking, segment_size
from eprofits.settings._checks import Threshold

SCORE_BINS = 16_384
_CELLS = 200  # bins of score, and of value, behind the figures
_BINS_IN_A_CELL = math.ceil(SCORE_BINS / _CELLS)
# The edge is the stretch of revenues in which the top segment may end.
_EDGE_BINS = 4096
_EDGE_DOUBT = 0.003  # five standard errors of the sample's share above any revenue
_SAME_SCORE = ["bin", "flagged"]  # the keys of the rows whose scores count as equal


class InEngine(Evaluator):
    """Its ``y``, payoffs and lists are expressions, which only a pass over ``frame`` evaluates.

    The totals under ``expected_variants`` are added up in a pass that is needed anyway.
    """

    def __init__(
        self,
        customers: LazyCustomers,
        customer_groups: CustomerGroups,
        candidates: list[Candidate],
        threshold: Threshold,
        expected_variants: Sequence[UnitEconomics],
    ) -> None:
        self.size = customers.size
        self.y = nw.col(CHURNED)
        self.threshold = threshold
        self.everyone_rule = EVERYONE
        self._customers = customers
        self._customer_groups = customer_groups
        self._candidates = candidates
        self._expected_variants = expected_variants

        # Both frames get the columns that the payoffs read.
        pricings = valuations(customer_groups.pricing)
        self.frame, payoffs = customer_groups.with_payoffs(list(pricings.values()))
        self.sample, _ = replace(customer_groups, frame=customers.sample).with_payoffs(
            [customer_groups.pricing]
        )
        self.offers_by_valuation = dict(zip(pricings, map(OfferSet, payoffs), strict=True))

        columns: dict[Any, nw.Expr] = {"revenue": self.payoffs.revenue, "clv": self.payoffs.clv}
        for candidate in candidates:
            columns["score", candidate.name] = candidate.probability
        self._ranges = value_ranges(self.sample, columns)

        # Columns of sums are named by a candidate's position, as its name may be any text.
        self._positions = {candidate.name: at for at, candidate in enumerate(candidates)}
        self._bands: pl.DataFrame | None = None
        self._score_bins: dict[str, pl.DataFrame] = {}
        self._views: dict[str, ModelView] = {}
        self._totals: dict[Hashable, VariantTotals] = {}  # by the signature of the variant

    # The pass for bands.

    def bands(self) -> pl.DataFrame:
        """Sums for the usual segments and for each list, and where the top segment ends."""
        if self._bands is None:
            cuts = {BY_VALUE: (self.payoffs.clv, self._value_fifths)}
            tenure = self._customer_groups.pricing.valuation.tenure
            if tenure:
                cuts[BY_TENURE] = floats(tenure), self._tenure_limits()
            keys = {}
            aggregates = _summed(self._segment_terms() | self._list_terms())
            for by, (values, limits) in cuts.items():
                keys[by] = band(values, limits)
                aggregates[f"{by}_min"] = values, "min"
                aggregates[f"{by}_max"] = values, "max"
            keys["edge"] = self._edge_bin.cast(nw.Int16)
            self._bands = aggregate_by(self.frame, keys, **aggregates)
        return self._bands

    def _segment_terms(self) -> dict[str, nw.Expr]:
        terms = {"churners": self.y.cast(nw.Int64), "gain": self.payoffs.gain(self.y)}
        for position, candidate in enumerate(self._candidates):
            terms[f"contacted{position}"] = self.contact_list(candidate).contacted.cast(nw.Int64)
            terms[f"profit{position}"] = self.profits(candidate)
        return terms

    def _list_terms(self) -> dict[str, nw.Expr]:
        """Each list's spend, and its profit if no churner or every churner accepts."""
        if_contacted = {
            "spend": self.payoffs.spend(self.y.cast(nw.Float64)),
            "if_none_accept": self.payoffs.at(accept_rate=0.0).gain(self.y),
            "if_all_accept": self.payoffs.at(accept_rate=1.0).gain(self.y),
        }
        terms = {}
        for position, candidate in enumerate(self._candidates):
            for name, amount in if_contacted.items():
                terms[f"{name}{position}"] = self.contact_list(candidate).among(amount)
        return terms

    def _list_total(self, name: str, candidate: Candidate) -> float:
        return float(self.bands()[f"{name}{self._positions[candidate.name]}"].sum())

    @cached_property
    def _value_fifths(self) -> list[float]:
        bins = histogram(self.sample, self.payoffs.clv, self._ranges["clv"])
        return quantile_bins(bins, FIFTHS)["high"].to_list()

    def _tenure_limits(self) -> list[float]:
        """In the column's own unit: just below the shortest tenure of each band."""
        value = self._customer_groups.pricing.valuation
        distinct = self._customer_groups.customers
        tenures = distinct[str(value.tenure)].to_numpy()
        bands = np.searchsorted(TENURE_BAND_LIMITS, value.months(distinct))
        return [math.nextafter(tenures[bands == later].min(), 0) for later in np.unique(bands)[1:]]

    @cached_property
    def _edge_bin(self) -> Any:
        """Fine bins of the revenues at which the top segment may end, and one on either side."""
        revenue = self.payoffs.revenue
        below = 1 - top_share(self.size)
        bins = histogram(self.sample, revenue, self._ranges["revenue"])
        edge = quantile_bins(bins, [below - _EDGE_DOUBT, below + _EDGE_DOUBT])
        low = edge["low"][0]
        high = edge["high"][1]
        width = (high - low or high or 1) / _EDGE_BINS
        return ((revenue - low) / width).clip(-1.0, _EDGE_BINS + 1.0).floor()

    def sums_by_value(self, candidates: list[Candidate], by: str) -> SumsByValue:
        sums = self._sums_by_band(by) if by in (BY_VALUE, BY_TENURE) else self._sums_by_column(by)
        low = sums["low"]
        high = sums["high"]
        if by == BY_TENURE:
            value = self._customer_groups.pricing.valuation
            low = pl.Series(value.months(low.to_frame(value.tenure)))
            high = pl.Series(value.months(high.to_frame(value.tenure)))
        positions = {candidate.name: self._positions[candidate.name] for candidate in candidates}
        return SumsByValue(
            low=low,
            high=high,
            customers=sums["rows"].to_numpy(),
            churners=sums["churners"].to_numpy(),
            everyone=sums["gain"].to_numpy(),
            contacted={name: sums[f"contacted{at}"].to_numpy() for name, at in positions.items()},
            profit={name: sums[f"profit{at}"].to_numpy() for name, at in positions.items()},
            limits=self._value_fifths if by == BY_VALUE else None,
        )

    def _sums_by_band(self, by: str) -> pl.DataFrame:
        bands = self.bands().group_by(by, maintain_order=True)
        return bands.agg(
            pl.col("rows", *self._segment_terms()).sum(),
            low=pl.col(f"{by}_min").min(),
            high=pl.col(f"{by}_max").max(),
        ).sort(by)

    def _sums_by_column(self, by: str) -> pl.DataFrame:
        """This takes passes of its own."""
        name = resolve_column(by, self._customers.columns)
        values = numbers_or_text(self.frame, name)
        if not is_numeric(self.frame, name):
            return histogram(self.frame, values, None, sums=self._segment_terms())
        span = value_ranges(self._customers.frame, {name: values})[name]
        sums = histogram(self.frame, values, span, sums=self._segment_terms())
        if all((sums[end] == sums[end].floor()).all() for end in ("low", "high")):
            return sums.with_columns(pl.col("low", "high").cast(pl.Int64))
        return sums

    # The pass for each score.

    def score_bins(self, candidate: Candidate) -> pl.DataFrame:
        """Sums for all that depends on a score. The customers in a row are on the same lists."""
        if candidate.name not in self._score_bins:
            score = candidate.probability
            keys = {"y": self.y, "bin": self._score_bin(candidate), "flagged": score > HALF}
            terms = self._averaged_terms(candidate)
            for infix in dict.fromkeys(self._same_valuation.values()):
                offers = self.offers_by_valuation[infix]
                keys[f"contacted{infix}"] = self.contact_list(candidate, offers).contacted
                terms[f"gain{infix}"] = offers.default_payoffs.gain(self.y)  # type: ignore[assignment]
            keys["edge"] = self._side_of_edge()
            self._score_bins[candidate.name] = aggregate_by(
                self.frame, keys, **_summed(terms), highest=(score, "max"), lowest=(score, "min")
            )
        return self._score_bins[candidate.name]

    def _score_bin(self, candidate: Candidate) -> nw.Expr:
        span = self._ranges["score", candidate.name]
        return score_bin(candidate.probability, span, SCORE_BINS).cast(nw.Int16)

    def _averaged_terms(self, candidate: Candidate) -> dict[str, nw.Expr]:
        """What a view needs the mean of: the score, the value, and any rate from a column."""
        terms = {"probability": candidate.probability, "clv": self.payoffs.clv}
        for name, rate in self.payoffs.rates.items():
            if not isinstance(rate, float):
                terms[name] = rate
        return terms

    @property
    def _top_size(self) -> int:
        return segment_size(top_share(self.size), self.size)

    def _side_of_edge(self) -> Any:
        """1 for the customers who are surely in the top segment, 0 at its edge, and else -1."""
        richest_first = self.bands().sort("edge", descending=True)
        last_bin = richest_first.filter(pl.col("rows").cum_sum() >= self._top_size)["edge"][0]
        return (self._edge_bin - float(last_bin)).clip(-1.0, 1.0).cast(nw.Int8)

    @cached_property
    def _same_valuation(self) -> dict[str, str]:
        """For each valuation, the first that has the same payoffs, and so the same sums."""
        first_by_signature: dict[Hashable, str] = {}
        return {
            infix: first_by_signature.setdefault(self._customer_groups.signature(pricing), infix)
            for infix, pricing in valuations(self._customer_groups.pricing).items()
        }

    def measure(self, candidate: Candidate) -> BinnedMeasures:
        bins = self.score_bins(candidate).with_columns(
            pl.col("highest").max().over(_SAME_SCORE), pl.col("lowest").min().over(_SAME_SCORE)
        )
        scores = bins["highest"].to_numpy()
        counts = bins["rows"].to_numpy()
        by_revenue = Ranking.from_scores(2 * bins["edge"].to_numpy() + scores).counting(counts)
        profits = {}
        for column in profit_columns(self.offers_by_valuation, self.threshold):
            infix = self._same_valuation[column.valuation]
            on_list = f"contacted{infix}" if column.threshold == self.threshold else "flagged"
            per_customer = (bins[f"gain{infix}"] * bins[on_list]).to_numpy() / counts
            size = self._top_size if column.top_only else self.size
            profits[column.key] = float(by_revenue.totals_at(per_customer, size))

        view = ModelView(
            y=bins["y"].to_numpy(),
            probability=scores,
            offers=self.offers,
            contact_list=self.contact_list(candidate),
            counts=counts,
        )
        measures = measure_model(
            view,
            profits=profits,
            contacted=int(self._list_total("contacted", candidate)),
            spend=self._list_total("spend", candidate),
            line=ProfitLine(
                if_none_accept=self._list_total("if_none_accept", candidate),
                if_all_accept=self._list_total("if_all_accept", candidate),
            ),
        )
        return BinnedMeasures(**vars(measures), auc_error_bound=_auc_error_bound(bins))

    def view(self, candidate: Candidate) -> ModelView:
        """Cells of like score and value, each at its customers' means."""
        if candidate.name not in self._views:
            cells = self._cells(candidate)
            counts = cells["rows"].to_numpy()
            means = {
                name: cells[name].to_numpy() / counts for name in self._averaged_terms(candidate)
            }
            # One mean for both classes, or the order within a cell would give the label away.
            mean_score = pl.col("probability").sum() / pl.col("rows").sum()
            probability = cells.select(mean_score.over("contacted", "cell")).to_series().to_numpy()
            rates = {name: means.get(name, rate) for name, rate in self.payoffs.rates.items()}
            offers = OfferSet(Payoffs.of(means["clv"], means["clv"], **rates))
            self._views[candidate.name] = ModelView(
                y=cells["y"].to_numpy(),
                probability=probability,
                offers=offers,
                contact_list=offers.best_list(probability, self.threshold),
                counts=counts,
            )
        return self._views[candidate.name]

    def _cells(self, candidate: Candidate) -> pl.DataFrame:
        """Exact sums by score, each shared out among the bins of value as it is in the sample."""
        terms = self._averaged_terms(candidate)
        sums = ["rows", *terms]
        keys = {
            "y": self.y,
            "contacted": self.contact_list(candidate).contacted,
            # Spark's floor gives whole numbers, which would not join with floats.
            "cell": (self._score_bin(candidate) / _BINS_IN_A_CELL).floor().cast(nw.Float64),
        }
        by_value = {"value": value_bin(self.payoffs.clv, self._ranges["clv"], _CELLS)}
        sampled = aggregate_by(self.sample, keys | by_value, **_summed(terms))
        exact = (
            self.score_bins(candidate)
            .with_columns(cell=(pl.col("bin") / _BINS_IN_A_CELL).floor())
            .group_by(list(keys), maintain_order=True)
            .agg(pl.col(sums).sum())
        )
        both = exact.join(
            sampled, list(keys), "left", suffix="_sampled", maintain_order="left_right"
        )

        def share(name: str) -> pl.Expr:
            in_sample = pl.col(f"{name}_sampled")
            fallback = 1.0 if name == "rows" else share("rows")
            return (in_sample / in_sample.sum().over(list(keys))).fill_nan(None).fill_null(fallback)

        return both.select(*keys, *(pl.col(name) * share(name) for name in sums))

    # The pass that adds up every policy.

    def bootstrap_and_sum(
        self, profits: list[nw.Expr], others: list[nw.Expr], seed: int
    ) -> tuple[Bootstrap, list[float]]:
        names = [f"{WORKING_PREFIX}policy{position}" for position in range(len(profits))]
        columns = dict(zip(names, profits, strict=True))
        pairs = list(combinations_with_replacement(range(len(names)), 2))
        moments: dict[Any, nw.Expr] = {name: nw.col(name).sum() for name in names}
        for first, second in pairs:
            moments[first, second] = (nw.col(names[first]) * nw.col(names[second])).sum()
        moments["units"] = nw.len()
        other_sums = {position: terms.sum() for position, terms in enumerate(others)}

        group = self._customers.roles.get("group")
        if group:
            units = self.frame.select(group, **columns).group_by(group).agg(nw.col(*names).sum())
            answers = totals(units, moments)
            check_groups(answers["units"])
            answers |= self._add_up(self._expected_variants, {}, other_sums)
        else:
            answers = self._add_up(self._expected_variants, columns, moments | other_sums)

        products = np.empty((len(names), len(names)))
        for first, second in pairs:
            products[first, second] = products[second, first] = answers[first, second]
        policy_totals = np.array([answers[name] for name in names], np.float64)
        bootstrap = Bootstrap.from_moments(policy_totals, products, int(answers["units"]), seed)
        return bootstrap, [float(answers[position]) for position in other_sums]

    def totals(
        self, candidates: list[Candidate], variants: list[UnitEconomics]
    ) -> list[VariantTotals]:
        self._add_up(variants, {}, {})
        return [self._totals[self._customer_groups.signature(pricing)] for pricing in variants]

    def _add_up(
        self,
        variants: Sequence[UnitEconomics],
        columns: dict[str, nw.Expr],
        aggregates: dict[Any, nw.Expr],
    ) -> dict[Any, Any]:
        """Remember the totals of new variants, and work out the aggregates in the same pass."""
        by_signature = {self._customer_groups.signature(pricing): pricing for pricing in variants}
        new = {key: pricing for key, pricing in by_signature.items() if key not in self._totals}
        if not new and not aggregates:
            return {}
        frame, (_, *new_payoffs) = self._customer_groups.with_payoffs(
            [self._customer_groups.pricing, *new.values()]
        )
        if columns:
            frame = frame.with_columns(**columns)

        aggregates = dict(aggregates)
        for signature, payoffs in zip(new, new_payoffs, strict=True):
            by_model, everyone = self._profits_under(payoffs, self._candidates)
            for name, profits in by_model.items():
                aggregates[signature, "model", name] = profits.sum()
            aggregates[signature, "everyone"] = everyone.sum()
        answers = totals(frame, aggregates)
        for signature in new:
            self._totals[signature] = VariantTotals(
                by_model={
                    name: float(answers[signature, "model", name]) for name in self._positions
                },
                everyone=float(answers[signature, "everyone"]),
            )
        return answers

    # These need no pass.

    def value_inputs(self) -> tuple[pl.DataFrame, Floats]:
        return self._customer_groups.stand_ins, self._customer_groups.counts["rows"].to_numpy()

    def prediction_table(self, candidates: list[Candidate]) -> Any:
        columns = self._prediction_columns(candidates)
        if "id" in self._customers.roles:
            columns = {"id": nw.col(self._customers.roles["id"])} | columns
        return self.frame.select(**columns).to_native()

    def _picked_by(self, rule: ContactRule) -> Any:
        return only(rule.expression(CHURNED), 1.0) > 0

    def _outcomes_as_probabilities(self) -> Any:
        return only(self.y, 1.0)


def _summed(terms: dict[str, nw.Expr]) -> dict[str, tuple[nw.Expr, str]]:
    return {name: (term, "sum") for name, term in terms.items()}


def _auc_error_bound(bins: pl.DataFrame) -> float:
    """Only a churner and a stayer who share a bin can be misordered, and they count half."""
    churners = pl.col("rows").filter(pl.col("y")).sum()
    stayers = pl.col("rows").filter(~pl.col("y")).sum()
    mixed = bins.filter(pl.col("lowest") < pl.col("highest")).group_by(_SAME_SCORE)
    pairs = mixed.agg(pairs=churners * stayers)["pairs"].sum()
    y = bins["y"].to_numpy()
    counts = bins["rows"].to_numpy()
    return float(float(pairs) / (2 * counts[y].sum() * counts[~y].sum()))
