"""Judge scores whose customers stay in an engine. Only aggregates come back.

Passes over all the customers take the time, so each answers several questions. One counts them
into bands, one for each score counts them into its bins, and one adds up every policy. Whatever
only chooses where to cut is read from a sample.
"""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations_with_replacement
from typing import Any, Self

import narwhals as nw
import numpy as np
import polars as pl

from eprofits._arrays import Floats
from eprofits.data._customers import LazyCustomers
from eprofits.data._headers import resolve
from eprofits.economics._lazy_payoffs import CHURNED, Tallied
from eprofits.economics._offer_set import OfferSet
from eprofits.economics._unit_economics import UnitEconomics
from eprofits.evaluation._bootstrap import Bootstrap, check_groups
from eprofits.evaluation._evaluator import TENURE_BANDS, Evaluated, Tally, valuations
from eprofits.evaluation._histograms import (
    band,
    binnable,
    histogram,
    quantiles,
    ranges,
    score_bin,
    value_bin,
)
from eprofits.evaluation._leaderboard import BinnedMeasures, Measures
from eprofits.evaluation._measures import HALF, View, measures, profit_columns, top_share
from eprofits.evaluation._predictions import Candidate
from eprofits.evaluation._simple_rule import EVERYONE, Rule
from eprofits.io._lazy_frames import OWN, floats, grouped, only, totals
from eprofits.metrics._payoffs import Payoffs
from eprofits.metrics._ranking import Ranking, segment_size
from eprofits.settings._checks import Threshold

SCORE_BINS, _EDGE_BINS = 16_384, 4096
_CELLS = 200  # bins of score, and of value, behind the figures
_BINS_IN_A_CELL = -(-SCORE_BINS // _CELLS)
_EDGE_DOUBT = 0.003  # five standard errors of the sample's share above any revenue
_ENDS = {"low": "min", "high": "max"}
_Y: Any = nw.col(CHURNED)


@dataclass(frozen=True)
class InEngine(Evaluated):
    customers: LazyCustomers
    tallied: Tallied
    entries: list[Candidate]
    expected: Sequence[UnitEconomics]  # variants whose totals will be asked for
    frame: Any  # with the payoffs' columns
    sample: Any  # with them too
    limits: dict[Any, tuple[float, float]]  # of each score, and by position of revenue and value
    _bins: dict[str | None, pl.DataFrame] = field(default_factory=dict)  # none for the bands
    _views: dict[str, View] = field(default_factory=dict)
    # By a variant's signature, and then by an entry's name, or none for everyone.
    _totals: dict[Hashable, dict[str | None, float]] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        customers: LazyCustomers,
        tallied: Tallied,
        entries: list[Candidate],
        threshold: Threshold,
        expected: Sequence[UnitEconomics],
    ) -> Self:
        variants = valuations(tallied.pricing)
        frame, payoffs = tallied.under([*variants.values()])
        sample, _ = replace(tallied, frame=customers.sample).under([tallied.pricing])
        columns: dict[Any, Any] = {0: payoffs[0].revenue, 1: payoffs[0].clv}
        limits = ranges(sample, columns | {each.name: each.probability for each in entries})
        menus = dict(zip(variants, map(OfferSet, payoffs), strict=True))
        shared = customers.size, _Y, threshold, menus, EVERYONE
        return cls(*shared, customers, tallied, entries, expected, frame, sample, limits)

    def view(self, entry: Candidate) -> View:
        """Cells of like score and value, each at its customers' means."""
        if (name := entry.name) not in self._views:
            cells, rates = self._cells(entry), self.payoffs.rates
            counts = cells["rows"].to_numpy()
            means = {key: cells[key].to_numpy() / counts for key in self._averaged(entry)}
            # One mean for both classes, or the order within a cell would give the label away.
            shared = pl.col("probability").sum() / pl.col("rows").sum()
            risk = cells.select(shared.over("contacted", "cell")).to_series().to_numpy()
            rates = {key: means.get(key, rate) for key, rate in rates.items()}
            menu = OfferSet(Payoffs.of(means["clv"], means["clv"], **rates))
            listed = menu.listed(risk, self.threshold)
            self._views[name] = View(cells["y"].to_numpy(), risk, menu, listed, counts)
        return self._views[name]

    def _averaged(self, entry: Candidate) -> dict[str, nw.Expr]:
        own = {k: rate for k, rate in self.payoffs.rates.items() if not isinstance(rate, float)}
        return {"probability": entry.probability, "clv": self.payoffs.clv} | own

    def _cells(self, entry: Candidate) -> pl.DataFrame:
        """Exact sums by score, each shared out among the bins of value as it is in the sample."""
        sums = {key: (each, "sum") for key, each in self._averaged(entry).items()}
        # Spark's floor gives whole numbers, which would not join with floats.
        cell = (self._score_bin(entry) / _BINS_IN_A_CELL).floor().cast(nw.Float64)
        keys = {"y": _Y, "contacted": self.listed(entry).contacted, "cell": cell}
        value = value_bin(self.payoffs.clv, *self.limits[1], _CELLS)
        seen = grouped(self.sample, keys | {"value": value}, **sums)
        exact = self.binned(entry).with_columns(cell=(pl.col("bin") / _BINS_IN_A_CELL).floor())
        exact = exact.group_by(*keys, maintain_order=True).agg(pl.col("rows", *sums).sum())
        both = exact.join(seen, [*keys], "left", suffix="_seen", maintain_order="left_right")

        def part(name: str) -> pl.Expr:
            share = pl.col(f"{name}_seen") / pl.col(f"{name}_seen").sum().over(*keys)
            return share.fill_nan(None).fill_null(1.0 if name == "rows" else part("rows"))

        return both.select(*keys, *(pl.col(name) * part(name) for name in ("rows", *sums)))

    def totals(self, entries: list[Candidate], variants: list[UnitEconomics]) -> list[list[float]]:
        self._add_up(variants, {}, {})
        names = [*(each.name for each in entries), None]
        known = (self._totals[self.tallied.signature(each)] for each in variants)
        return [[found[name] for name in names] for found in known]

    def _add_up(
        self,
        variants: Sequence[UnitEconomics],
        columns: dict[str, nw.Expr],
        asked: dict[Any, nw.Expr],
    ) -> dict[Any, Any]:
        """Remember the totals of new variants, and answer what is asked in the same pass."""
        new = {self.tallied.signature(each): each for each in variants}
        new = {key: each for key, each in new.items() if key not in self._totals}
        if not (new or asked):
            return {}
        frame, (_, *under) = self.tallied.under([self.tallied.pricing, *new.values()])
        names = [*(each.name for each in self.entries), None]
        for key, payoffs in zip(new, under, strict=True):
            terms = zip(names, self.policies(self.entries, payoffs), strict=True)
            asked = asked | {(key, name): each.sum() for name, each in terms}
        found = totals(frame.with_columns(**columns) if columns else frame, asked)
        self._totals.update({key: {n: float(found[key, n]) for n in names} for key in new})
        return found

    def tally(self, entries: list[Candidate], by: str) -> Tally:
        sums, limits = self._segment_sums(), None
        if by in ("value_quintile", "tenure_band"):
            ends = {end: getattr(pl.col(f"{by}_{how}"), how)() for end, how in _ENDS.items()}
            bands = self.banded().group_by(by, maintain_order=True)
            found = bands.agg(pl.col("rows", *sums).sum(), **ends).sort(by)
        else:
            values, numeric = binnable(self.frame, resolve(by, self.customers.columns))
            limits = ranges(self.customers.frame, {0: values})[0] if numeric else None
            found = histogram(self.frame, values, limits, {}, **sums)
        low, high = found["low"], found["high"]
        if by == "tenure_band":
            value = self.tallied.pricing.valuation
            low, high = (pl.Series(value.months(e.to_frame(value.tenure))) for e in (low, high))
        elif limits is not None and all((e == e.floor()).all() for e in (low, high)):
            low, high = low.cast(pl.Int64), high.cast(pl.Int64)
        places = [*map(self._place, entries)]
        rows, churners, gain = (found[key].to_numpy() for key in ("rows", "churners", "gain"))
        contacted, profit = (
            [found[f"{key}{place}"].to_numpy() for place in places]
            for key in ("contacted", "profit")
        )
        fifths = self._fifths if by == "value_quintile" else None
        return Tally(low, high, rows, churners, gain, contacted, profit, fifths)

    def _segment_sums(self) -> dict[str, nw.Expr]:
        sums = {"churners": _Y.cast(nw.Int64), "gain": self.payoffs.gain(_Y)}
        for place, entry in enumerate(self.entries):
            sums[f"contacted{place}"] = self.listed(entry).contacted.cast(nw.Int64)
            sums[f"profit{place}"] = self.profit(entry)
        return sums

    def _list_sums(self) -> dict[str, nw.Expr]:
        """Each list's spend, and its profit if no churner or every churner accepts."""
        terms = {"spend": self.payoffs.spend(_Y.cast(nw.Float64))}
        for key, rate in (("none", 0.0), ("every", 1.0)):
            terms[key] = self.payoffs.at(accept_rate=rate).gain(_Y)
        return {
            f"{key}{place}": self.listed(entry).among(each)
            for place, entry in enumerate(self.entries)
            for key, each in terms.items()
        }

    def _place(self, entry: Candidate) -> int:
        return [each.name for each in self.entries].index(entry.name)

    def banded(self) -> pl.DataFrame:
        """One pass for the usual segments, and for where the top segment ends."""
        if None not in self._bins:
            cut = {"value_quintile": (self.payoffs.clv, self._fifths)}
            if tenure := self.tallied.pricing.valuation.tenure:
                cut["tenure_band"] = floats(tenure), self._tenure_limits()
            keys = {by: band(*each) for by, each in cut.items()} | {
                "edge": self._edge_bin.cast(nw.Int16)
            }
            sums = self._segment_sums() | self._list_sums()
            asked = {key: (each, "sum") for key, each in sums.items()}
            asked |= {f"{by}_{how}": (cut[by][0], how) for by in cut for how in _ENDS.values()}
            self._bins[None] = grouped(self.frame, keys, **asked)
        return self._bins[None]

    @cached_property
    def _fifths(self) -> list[float]:
        found = histogram(self.sample, self.payoffs.clv, self.limits[1], {})
        return quantiles(found, [0.2, 0.4, 0.6, 0.8])["high"].to_list()

    def _tenure_limits(self) -> list[float]:
        """In the column's own unit: just below the shortest tenure of each band."""
        value, counted = self.tallied.pricing.valuation, self.tallied.customers
        tenures = counted[str(value.tenure)].to_numpy()
        places = np.searchsorted(TENURE_BANDS, value.months(counted))
        shortest = [tenures[places == place].min() for place in np.unique(places)[1:]]
        return [math.nextafter(each, 0) for each in shortest]

    @cached_property
    def _edge_bin(self) -> Any:
        """Fine bins of the revenues at which the top segment may end, and one on either side."""
        revenue, below = self.payoffs.revenue, 1 - top_share(self.size)
        found = histogram(self.sample, revenue, self.limits[0], {})
        near = quantiles(found, [below - _EDGE_DOUBT, below + _EDGE_DOUBT])
        low, high = near["low"][0], near["high"][1]
        width = (high - low or high or 1) / _EDGE_BINS
        return ((revenue - low) / width).clip(-1.0, _EDGE_BINS + 1.0).floor()

    def ruled(self, rule: Rule) -> Any:
        return only(rule.on(CHURNED), 1.0) > 0

    def known(self) -> Any:
        return only(_Y, 1.0)

    def valued(self) -> tuple[pl.DataFrame, Floats | None]:
        return self.tallied.stand_ins, self.tallied.counts["rows"].to_numpy()

    def predictions(self, entries: list[Candidate]) -> Any:
        id = {role: nw.col(name) for role, name in self.customers.roles.items() if role == "id"}
        return self.frame.select(**id, **self.predicted(entries)).to_native()

    def _score_bin(self, entry: Candidate) -> nw.Expr:
        return score_bin(entry.probability, *self.limits[entry.name], SCORE_BINS).cast(nw.Int16)

    @property
    def _top(self) -> int:
        return segment_size(top_share(self.size), self.size)

    def _edge(self) -> Any:
        """1 for the customers who are surely in the top segment, and 0 for those at its edge."""
        found = self.banded().sort("edge", descending=True)
        last = found.filter(pl.col("rows").cum_sum() >= self._top)
        return (self._edge_bin - float(last["edge"][0])).clip(-1.0, 1.0).cast(nw.Int8)

    @cached_property
    def _alike(self) -> dict[str, str]:
        """For each valuation, the first that has the same payoffs, and so the same sums."""
        first, variants = dict[Hashable, str](), valuations(self.tallied.pricing)
        return {k: first.setdefault(self.tallied.signature(v), k) for k, v in variants.items()}

    def binned(self, entry: Candidate) -> pl.DataFrame:
        """One pass for all that depends on a score. Customers in a row are on the same lists."""
        if entry.name not in self._bins:
            score = entry.probability
            keys = {"y": _Y, "bin": self._score_bin(entry), "flagged": score > HALF}
            sums: dict[str, Any] = self._averaged(entry)
            for infix in dict.fromkeys(self._alike.values()):
                keys[f"contacted{infix}"] = self.listed(entry, self.menus[infix]).contacted
                sums[f"gain{infix}"] = self.menus[infix].usual.gain(_Y)
            asked = {key: (each, "sum") for key, each in sums.items()}
            asked |= {"score": (score, "max"), "least": (score, "min")}
            self._bins[entry.name] = grouped(self.frame, keys | {"edge": self._edge()}, **asked)
        return self._bins[entry.name]

    def measure(self, entry: Candidate) -> Measures:
        found = self.binned(entry)
        alike = ["bin", "flagged"]
        found = found.with_columns(
            pl.col("score").max().over(alike), pl.col("least").min().over(alike)
        )
        y, scores, counts = (found[key].to_numpy() for key in ("y", "score", "rows"))

        by_value = Ranking.of(2 * found["edge"].to_numpy() + scores).counting(counts)
        profits = {}
        for key, (infix, top, cut) in profit_columns(self.menus, self.threshold).items():
            same = self._alike[infix]
            listed = found[f"contacted{same}" if cut == self.threshold else "flagged"]
            each = (found[f"gain{same}"] * listed).to_numpy() / counts
            profits[key] = float(by_value.totals_at(each, self._top if top else self.size))
        contacted, spend, none, every = (
            float(self.banded()[f"{key}{self._place(entry)}"].sum())
            for key in ("contacted", "spend", "none", "every")
        )
        view = View(y, scores, self.menu, self.listed(entry), counts)
        row = measures(profits, int(contacted), spend, (none, every - none), view)
        # Only a churner and a stayer who share a bin can be misordered, and they count half.
        mixed = found.filter(pl.col("least") < pl.col("score")).group_by(alike)
        sides = [pl.col("rows").filter(side).sum() for side in (pl.col("y"), ~pl.col("y"))]
        pairs = mixed.agg(pairs=sides[0] * sides[1])["pairs"].sum()
        error = float(pairs) / (2 * counts[y].sum() * counts[~y].sum())
        return BinnedMeasures(**vars(row), auc_error_bound=float(error))

    def compared(
        self, profits: list[nw.Expr], others: list[nw.Expr], seed: int
    ) -> tuple[Bootstrap, list[float]]:
        names = [f"{OWN}policy{n}" for n in range(len(profits))]
        columns = dict(zip(names, profits, strict=True))
        pairs = list(combinations_with_replacement(range(len(names)), 2))
        moments: dict[Any, nw.Expr] = {name: nw.col(name).sum() for name in names}
        moments |= {(a, b): (nw.col(names[a]) * nw.col(names[b])).sum() for a, b in pairs}
        moments["units"] = nw.len()
        asked = dict(enumerate(each.sum() for each in others))
        if group := self.customers.roles.get("group"):
            units = self.frame.select(group, **columns).group_by(group).agg(nw.col(*names).sum())
            found = totals(units, moments)
            check_groups(found["units"])
            found |= self._add_up(self.expected, {}, asked)
        else:
            found = self._add_up(self.expected, columns, moments | asked)
        products = np.empty((len(names),) * 2)
        for a, b in pairs:
            products[a, b] = products[b, a] = found[a, b]
        sums = np.array([found[name] for name in names], np.float64)
        drawn = Bootstrap.normal(sums, products, int(found["units"]), seed)
        return drawn, [float(found[place]) for place in asked]


def method(rows: list[Measures], sampled: bool) -> str:
    error = max(row.auc_error_bound for row in rows if isinstance(row, BinnedMeasures))
    sample = (
        " The columns were screened, and the simple rule was chosen, on a random sample of the "
        "customers. The rule's profit is that of all of them."
    )
    return (
        "The customers stayed in their engine, and were not loaded into memory. All total profits "
        f"are exact. AUC, lift and EMP come from scores that were rounded into {SCORE_BINS:,} "
        f"bins, which puts AUC off by at most {error:.1g}. The top 20%, the simple rule's limit, "
        "the figures and the sliders are approximate in the same way. The table was not checked "
        "for duplicate customers."
    ) + sample * sampled
