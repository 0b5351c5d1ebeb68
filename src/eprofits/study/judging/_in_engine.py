"""Judge scores whose customers stay in an engine. Only aggregates come back."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations_with_replacement
from typing import Any, Self

import narwhals as nw
import numpy as np
import polars as pl

from eprofits._inputs import Floats
from eprofits.io._engines import OWN, grouped, only, totals
from eprofits.metrics._payoffs import Payoffs
from eprofits.metrics._ranking import Ranking, segment_size
from eprofits.settings._checks import Threshold
from eprofits.study.judging._binning import binnable, histogram, ranges, score_bin, value_bin
from eprofits.study.judging._bootstrap import Bootstrap, check_groups
from eprofits.study.judging._evaluated import Evaluated, Tally, valuations
from eprofits.study.judging._measures import HALF, View, measures, profit_columns, top_share
from eprofits.study.judging._rows import BinnedMeasures, Measures
from eprofits.study.judging._simple_rule import EVERYONE, Rule
from eprofits.study.judging._trial import Entry
from eprofits.tables._customers import Stream
from eprofits.tables._roles import resolve
from eprofits.value._in_engine import CHURNED, Tallied
from eprofits.value._menu import Menu
from eprofits.value._pricing import Pricing

SCORE_BINS, _EDGE_BINS = 16_384, 65_536
_CELLS = 200  # bins of score, and of value, behind the figures
_Y: Any = nw.col(CHURNED)


@dataclass(frozen=True)
class InEngine(Evaluated):
    customers: Stream
    tallied: Tallied
    frame: Any  # with the payoffs' columns
    limits: dict[Any, tuple[float, float]]  # of each score, and by position of revenue and value
    views: dict[str, View] = field(default_factory=dict)

    @classmethod
    def of(
        cls, customers: Stream, tallied: Tallied, entries: list[Entry], threshold: Threshold
    ) -> Self:
        variants = valuations(tallied.pricing)
        frame, payoffs = tallied.under(list(variants.values()))
        columns: dict[Any, Any] = {0: payoffs[0].revenue, 1: payoffs[0].clv}
        limits = ranges(frame, columns | {each.name: each.probability for each in entries})
        menus = dict(zip(variants, map(Menu, payoffs), strict=True))
        return cls(
            customers.size, _Y, threshold, menus, EVERYONE, customers, tallied, frame, limits
        )

    def view(self, entry: Entry) -> View:
        """Cells of like score and value, each at its customers' means."""
        if (name := entry.name) not in self.views:
            payoffs, score = self.payoffs, entry.probability
            keys = {
                "y": _Y,
                "contacted": self.listed(entry).contacted,
                "score": score_bin(score, *self.limits[name], _CELLS),
                "value": value_bin(payoffs.clv, *self.limits[1], _CELLS),
            }
            own = {k: rate for k, rate in payoffs.rates.items() if not isinstance(rate, float)}
            sums = {"probability": score, "clv": payoffs.clv} | own
            cells = grouped(self.frame, keys, **{k: (each, "sum") for k, each in sums.items()})
            counts = cells["rows"].to_numpy()
            means = {key: cells[key].to_numpy() / counts for key in sums}
            # One mean for both classes, or the order within a cell would give the label away.
            shared = pl.col("probability").sum() / pl.col("rows").sum()
            risk = cells.select(shared.over("contacted", "score")).to_series().to_numpy()
            rates = payoffs.rates | {key: means[key] for key in own}
            menu = Menu(Payoffs.of(means["clv"], means["clv"], **rates))
            listed = menu.listed(risk, self.threshold)
            self.views[name] = View(cells["y"].to_numpy(), risk, menu, listed, counts)
        return self.views[name]

    def sums(self, terms: list[Any], frame: Any = None) -> list[float]:
        asked = dict(enumerate(each.sum() for each in terms))
        return [*map(float, totals(self.frame if frame is None else frame, asked).values())]

    def totals(self, entries: list[Entry], variants: list[Pricing]) -> list[list[float]]:
        frame, under = self.tallied.under(variants)
        found = self.sums([term for each in under for term in self.policies(entries, each)], frame)
        return list(np.reshape(found, (len(variants), -1)).tolist())

    def tally(self, entries: list[Entry], by: str) -> Tally:
        value, limits = self.tallied.pricing.valuation, None
        if by == "value_quintile":
            values, limits = self.payoffs.clv, self.limits[1]
        else:
            name = str(value.tenure) if by == "tenure_band" else resolve(by, self.customers.columns)
            values, numeric = binnable(self.frame, name)
            limits = ranges(self.frame, {0: values})[0] if numeric else None
        sums = {"churners": _Y.cast(nw.Int64), "gain": self.payoffs.gain(_Y)}
        for place, entry in enumerate(entries):
            sums[f"contacted{place}"] = self.listed(entry).contacted.cast(nw.Int64)
            sums[f"profit{place}"] = self.profit(entry)
        found = histogram(self.frame, values, limits, {}, **sums)
        low, high = found["low"], found["high"]
        if by == "tenure_band":
            low, high = (pl.Series(value.months(e.to_frame(name))) for e in (low, high))
        elif limits is not None and all((e == e.floor()).all() for e in (low, high)):
            low, high = low.cast(pl.Int64), high.cast(pl.Int64)
        rows, churners, gain, *each = (found[key].to_numpy() for key in ("rows", *sums))
        return Tally(low, high, rows, churners, gain, each[::2], each[1::2])

    def ruled(self, rule: Rule) -> Any:
        return only(rule.on(CHURNED), 1.0) > 0

    def known(self) -> Any:
        return only(_Y, 1.0)

    def valued(self) -> tuple[pl.DataFrame, Floats | None]:
        return self.tallied.stand_ins, self.tallied.counts["rows"].to_numpy()

    def predictions(self, entries: list[Entry]) -> Any:
        id = {role: nw.col(name) for role, name in self.customers.roles.items() if role == "id"}
        return self.frame.select(**id, **self.predicted(entries)).to_native()

    @cached_property
    def edge(self) -> nw.Expr:
        """1 for the customers who are surely in the top segment, and 0 for those at its edge."""
        bins = value_bin(self.payoffs.revenue, *self.limits[0], _EDGE_BINS)
        found = grouped(self.frame, {"bin": bins}).reverse()
        last = found.filter(pl.col("rows").cum_sum() >= top_share(self.size) * self.size - 1)
        return (bins - float(last["bin"][0])).clip(-1.0, 1.0)

    def measure(self, entry: Entry) -> Measures:
        """From one pass over the customers."""
        payoffs, score, listed = self.payoffs, entry.probability, self.listed(entry)
        contacted = listed.contacted
        wanted = profit_columns(self.menus, self.threshold)
        sums = {
            key: self.menus[infix].listed(score, cut).profits(_Y)
            for key, (infix, top, cut) in wanted.items()
            if not top
        }
        sums |= {"contacted": contacted.cast(nw.Int64)}
        sums |= {"spend": only(contacted, payoffs.spend(_Y.cast(nw.Float64)))}
        for key, rate in (("none", 0.0), ("every", 1.0)):
            sums[key] = only(contacted, payoffs.at(accept_rate=rate).gain(_Y))
        bins = score_bin(score, *self.limits[entry.name], SCORE_BINS)
        keys = {"y": _Y, "bin": bins, "flagged": score > HALF, "edge": self.edge}
        columns = {key: (each, "sum") for key, each in sums.items()}
        found = grouped(self.frame, keys, score=(score, "max"), least=(score, "min"), **columns)
        alike = ["bin", "flagged"]
        found = found.with_columns(
            pl.col("score").max().over(alike), pl.col("least").min().over(alike)
        )
        y, scores, counts = (found[key].to_numpy() for key in ("y", "score", "rows"))

        by_value = Ranking.of(2 * found["edge"].to_numpy() + scores).counting(counts)
        profits, segment = {}, segment_size(top_share(self.size), self.size)
        for key, (_, top, _) in wanted.items():
            each = found[key.replace("_top", "")].to_numpy() / counts
            profits[key] = float(by_value.totals_at(each, segment if top else self.size))
        total = found.select(*sums).sum().row(0, named=True)
        line = (total["none"], total["every"] - total["none"])
        view = View(y, scores, self.menu, listed, counts)
        row = measures(profits, int(total["contacted"]), total["spend"], line, view)
        # Only a churner and a stayer who share a bin can be misordered, and they count half.
        mixed = found.filter(pl.col("least") < pl.col("score")).group_by(alike)
        sides = [pl.col("rows").filter(side).sum() for side in (pl.col("y"), ~pl.col("y"))]
        pairs = mixed.agg(pairs=sides[0] * sides[1])["pairs"].sum()
        error = float(pairs) / (2 * counts[y].sum() * counts[~y].sum())
        return BinnedMeasures(**vars(row), auc_error_bound=float(error))

    def bootstrap(self, profits: list[nw.Expr], seed: int) -> Bootstrap:
        names = [f"{OWN}policy{n}" for n in range(len(profits))]
        group = self.customers.roles.get("group")
        frame = self.frame.select(*filter(None, [group]), **dict(zip(names, profits, strict=True)))
        if group:
            frame = frame.group_by(group).agg(nw.col(*names).sum())
        pairs = list(combinations_with_replacement(range(len(names)), 2))
        asked: dict[Any, nw.Expr] = {name: nw.col(name).sum() for name in names}
        asked |= {(a, b): (nw.col(names[a]) * nw.col(names[b])).sum() for a, b in pairs}
        found, products = totals(frame, asked | {"units": nw.len()}), np.empty((len(names),) * 2)
        for a, b in pairs:
            products[a, b] = products[b, a] = found[a, b]
        if group:
            check_groups(found["units"])
        sums = np.array([found[name] for name in names], np.float64)
        return Bootstrap.normal(sums, products, int(found["units"]), seed)


def method(rows: list[Measures]) -> str:
    error = max(row.auc_error_bound for row in rows if isinstance(row, BinnedMeasures))
    return (
        "The customers stayed in their engine, and were not loaded into memory. All total profits "
        f"are exact. AUC, lift and EMP come from scores that were rounded into {SCORE_BINS:,} "
        f"bins, which puts AUC off by at most {error:.1g}. The top 20%, the simple rule's limit, "
        "the figures and the sliders are approximate in the same way. The table was not checked "
        "for duplicate customers."
    )
