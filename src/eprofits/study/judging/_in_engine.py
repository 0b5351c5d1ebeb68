"""Judge scores whose customers stay in an engine. Only aggregates come back."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations_with_replacement
from typing import Any, Self

import narwhals as nw
import numpy as np
import polars as pl

from eprofits._inputs import Floats
from eprofits.io._engines import count, grouped, numbers, totals
from eprofits.metrics._payoffs import Payoffs, Threshold
from eprofits.metrics._ranking import Ranking, segment_size
from eprofits.study.judging._binning import (
    VALUE_BINS,
    as_read,
    histogram,
    ranges,
    score_bin,
    value_bin,
)
from eprofits.study.judging._bootstrap import Bootstrap, check_groups
from eprofits.study.judging._measures import HALF, View, campaign, classic, top_share
from eprofits.study.judging._results import (
    Entry,
    Results,
    Scored,
    Setup,
    Tally,
    conclude,
    ranked,
    valuations,
)
from eprofits.tables._roles import resolve
from eprofits.tables._streaming import Stream
from eprofits.value._economics import Economics
from eprofits.value._in_engine import CHURNED, OWN, Priced

SCORE_BINS = 16_384
_CELLS = 200  # bins of score, and of value, behind the figures
_Y: Any = nw.col(CHURNED)


def _only(rows: Any, values: Any) -> nw.Expr:
    return nw.when(rows).then(values).otherwise(0.0)


@dataclass(frozen=True)
class InEngine:
    customers: Stream
    priced: Priced
    threshold: Threshold
    frame: Any  # with the payoffs' columns
    valuations: dict[str, Any]
    limits: dict[Any, tuple[float, float]]  # of each score, and by position of revenue and value
    views: dict[str, View] = field(default_factory=dict)

    @classmethod
    def of(
        cls, customers: Stream, priced: Priced, scores: Sequence[str], threshold: Threshold
    ) -> Self:
        variants = valuations(priced.economics)
        frame, payoffs = priced.under(list(variants.values()))
        columns: dict[Any, Any] = {0: payoffs[0].revenue, 1: payoffs[0].clv}
        limits = ranges(frame, columns | {name: numbers(frame, name) for name in scores})
        return cls(
            customers, priced, threshold, frame, dict(zip(variants, payoffs, strict=True)), limits
        )

    @property
    def size(self) -> int:
        return self.customers.size

    @property
    def payoffs(self) -> Any:
        return self.valuations[""]

    def score(self, name: str) -> nw.Expr:
        return numbers(self.customers.frame, name)

    def contacted(self, name: str) -> Any:
        return self.payoffs.contacted(self.score(name), self.threshold)

    def profit(self, name: str, payoffs: Any = None, threshold: Threshold | None = None) -> nw.Expr:
        payoffs, cut = payoffs or self.payoffs, self.threshold if threshold is None else threshold
        return _only(payoffs.contacted(self.score(name), cut), payoffs.gain(_Y))

    def view(self, entry: Entry) -> View:
        """Cells of like score and value, each at its customers' means."""
        if (name := entry.name) not in self.views:
            payoffs, score = self.payoffs, self.score(name)
            keys = {
                "y": _Y,
                "contacted": self.contacted(name),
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
            alike = Payoffs.of(means["clv"], means["clv"], **rates)
            self.views[name] = View(cells["y"].to_numpy(), risk, alike, counts)
        return self.views[name]

    def totals(self, entries: list[Entry], variants: list[Economics]) -> list[list[float]]:
        frame, under = self.priced.under(variants)
        sums = [[*(self.profit(e.name, each) for e in entries), each.gain(_Y)] for each in under]
        asked = dict(enumerate(each.sum() for row in sums for each in row))
        found = np.array(list(totals(frame, asked).values()), np.float64)
        return list(found.reshape(len(variants), -1).tolist())

    def tally(self, entries: list[Entry], by: str) -> Tally:
        economics, limits = self.priced.economics, None
        if by == "value_quintile":
            values, limits = self.payoffs.clv, self.limits[1]
        else:
            name = (
                str(economics.tenure)
                if by == "tenure_band"
                else resolve(by, self.customers.columns)
            )
            values, numeric = as_read(self.frame, name)
            limits = ranges(self.frame, {0: values})[0] if numeric else None
        sums = {"churners": _Y.cast(nw.Int64), "gain": self.payoffs.gain(_Y)}
        for place, entry in enumerate(entries):
            sums[f"contacted{place}"] = self.contacted(entry.name).cast(nw.Int64)
            sums[f"profit{place}"] = self.profit(entry.name)
        found = histogram(self.frame, values, limits, {}, **sums)
        low, high = found["low"], found["high"]
        if by == "tenure_band":
            low, high = (pl.Series(economics._tenure(e.to_frame(name))) for e in (low, high))
        elif limits is not None and all((e == e.floor()).all() for e in (low, high)):
            low, high = low.cast(pl.Int64), high.cast(pl.Int64)
        rows, churners, gain, *each = (found[key].to_numpy() for key in ("rows", *sums))
        return Tally(low, high, rows, churners, gain, each[::2], each[1::2])

    def valued(self) -> tuple[pl.DataFrame, Floats | None]:
        return self.priced.customers, self.priced.counts["rows"].to_numpy()

    def predictions(self, entries: list[Entry]) -> Any:
        id = self.customers.roles.get("id")
        columns = ({"id": nw.col(id)} if id else {}) | {"churned": _Y, "clv": self.payoffs.clv}
        columns["break_even"] = self.payoffs.break_even()
        columns |= {f"probability_{each.name}": self.score(each.name) for each in entries}
        return self.frame.select(**columns).to_native()

    def edge(self) -> nw.Expr:
        """1 for the customers who are surely in the top segment, and 0 for those at its edge."""
        bins = value_bin(self.payoffs.revenue, *self.limits[0], 16 * VALUE_BINS)
        found = grouped(self.frame, {"bin": bins}).reverse()
        last = found.filter(pl.col("rows").cum_sum() >= top_share(self.size) * self.size - 1)
        return (bins - float(last["bin"][0])).clip(-1.0, 1.0)

    def measure(self, name: str, edge: nw.Expr) -> Scored:
        """The leaderboard's row, from one pass over the customers."""
        payoffs, score, contacted = self.payoffs, self.score(name), self.contacted(name)
        profits = {
            (infix, rule): self.profit(name, each, cut)
            for infix, each in self.valuations.items()
            for rule, cut in (("", self.threshold), ("_at_half", HALF))
        }
        sums = {f"profit{infix}{rule}": each for (infix, rule), each in profits.items()}
        sums |= {"contacted": contacted.cast(nw.Int64)}
        sums |= {"spend": _only(contacted, payoffs.spend(_Y.cast(nw.Float64)))}
        for key, rate in (("none", 0.0), ("every", 1.0)):
            sums[key] = _only(contacted, payoffs.at(accept_rate=rate).gain(_Y))
        bins = score_bin(score, *self.limits[name], SCORE_BINS)
        keys = {"y": _Y, "bin": bins, "flagged": score > HALF, "edge": edge}
        columns = {key: (each, "sum") for key, each in sums.items()}
        found = grouped(self.frame, keys, score=(score, "max"), least=(score, "min"), **columns)
        alike = ["bin", "flagged"]
        found = found.with_columns(
            pl.col("score").max().over(alike), pl.col("least").min().over(alike)
        )
        y, scores, counts = (found[key].to_numpy() for key in ("y", "score", "rows"))

        by_value = Ranking.of(2 * found["edge"].to_numpy() + scores).counting(counts)
        size, row = segment_size(top_share(self.size), self.size), dict[str, Any]()
        for infix in self.valuations:
            for segment, sizes in (("", self.size), ("_top", size)):
                for rule in ("", "_at_half"):
                    each = found[f"profit{infix}{rule}"].to_numpy() / counts
                    row[f"e_profits{infix}{segment}{rule}"] = float(by_value.totals_at(each, sizes))
        total = found.select(*sums).sum().row(0, named=True)
        line = total["none"], total["every"] - total["none"]
        row |= campaign(row["e_profits"], self.size, int(total["contacted"]), total["spend"], *line)
        row |= classic(y, scores, Ranking.of(scores).counting(counts), counts)
        # Only a churner and a stayer who share a bin can be misordered, and they count half.
        mixed = found.filter(pl.col("least") < pl.col("score")).group_by(alike)
        sides = [pl.col("rows").filter(side).sum() for side in (pl.col("y"), ~pl.col("y"))]
        pairs = mixed.agg(pairs=sides[0] * sides[1])["pairs"].sum()
        error = float(pairs) / (2 * counts[y].sum() * counts[~y].sum())
        return Entry(name, name, np.empty(0), {}), row | {
            "auepc": None,
            "auc_error_bound": float(error),
        }

    def bootstrap(self, profits: list[nw.Expr], seed: int) -> Bootstrap:
        names, group = (
            [f"{OWN}policy{n}" for n in range(len(profits))],
            self.customers.roles.get("group"),
        )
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


def _method(results: list[Scored]) -> str:
    return (
        "The customers stayed in their engine. Profits, baselines and segments' totals are exact. "
        f"AUC, lift and EMP use scores in {SCORE_BINS:,} bins, which puts AUC off by at most "
        f"{max(row['auc_error_bound'] for _, row in results):.1g}. The top 20%, the simple rule's "
        "limit, the figures and the sliders use bins too. Duplicates were not looked for."
    )


def judge(trial: Setup, rows: InEngine, scores: Sequence[str]) -> Results:
    edge = rows.edge()
    scored = ranked(trial, [rows.measure(name, edge) for name in scores])
    trial = replace(trial, method=[*trial.method, _method(scored)])
    gain, ruled = rows.payoffs.gain(_Y), trial.rule.on(CHURNED)
    profits = [*(rows.profit(entry.name) for entry, _ in scored), gain * 0.0, gain]
    found = totals(rows.frame, {"perfect": gain.clip(0.0).sum(), "ruled": count(ruled)})
    alike, counts = rows.valued()
    capped = trial.economics._at_cap(alike)
    return conclude(
        trial,
        rows,
        scored,
        rows.bootstrap([*profits, _only(ruled, gain)], trial.seed),
        perfect=float(found["perfect"]),
        share_at_cap=None if capped is None else float(np.average(capped, weights=counts)),
        share_by_rule=int(found["ruled"]) / rows.size,
    )
