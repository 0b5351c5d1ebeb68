"""The report's tables on objectives, repeated splits, segments and other economics."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

import numpy as np

from eprofits.report._tables import TextTable
from eprofits.report._words import money, span
from eprofits.study.judging._results import Results
from eprofits.study.judging._statistics import Table

_SEGMENTS = {"value_quintile": "lifetime value, in fifths", "tenure_band": "tenure"}
_SETTINGS = {
    "margin": "Margin",
    "offer_rate": "Offer rate",
    "accept_rate": "Acceptance rate",
    "retention_cap": "Retention cap",
}


def _titles(results: Results) -> dict[str, str]:
    return {entry.name: entry.title for entry in (*results.entries, *results.trial.tuned)}


def _objectives(results: Results, statistics: dict[str, Table]) -> Iterator[TextTable]:
    titles, objectives = _titles(results), results.trial.objectives
    yield TextTable(
        "The model that each objective picks",
        ["Tuned on", "Model", "Total profit", "95% interval", "AUC", "F1", "Accuracy"],
        [
            [objectives[row["objective"]], titles[row["name"]], money(row["e_profits"])]
            + [span(row["e_profits_low"], row["e_profits_high"])]
            + [f"{row[key]:.3f}" for key in ("auc", "f1", "accuracy")]
            for row in statistics["best_by_objective"]
        ],
        "Each is picked by cross-validation. The verdict is about the first.",
    )
    yield TextTable(
        "Does the objective matter?",
        [
            "Objectives",
            "Lead of the first's pick",
            "95% interval",
            "Mean lead over families",
            "Wilcoxon p",
        ],
        [
            [
                f"{objectives[row['first']]} against {objectives[row['second']]}",
                money(row["difference"]),
                span(row["low"], row["high"]),
                money(row["mean_family_difference"] or 0),
                f"{row['wilcoxon_p']:.3f}",
            ]
            for row in statistics["objective_differences"]
        ],
        "The intervals hold jointly. The Wilcoxon test pairs the families and is not corrected; "
        "with six of them it cannot go below 0.03.",
    )
    profits = {
        "e_profits": "Total profit",
        "e_profits_top": "Top 20%",
        "e_profits_at_half": "At 0.5",
    }
    scores = {"auc": "AUC", "f1": "F1", "accuracy": "Accuracy", "emp": "EMP"}
    for objective, rows in groupby(statistics["by_objective"], lambda row: row["objective"]):
        yield TextTable(
            f"Tuned on {objectives[objective]}",
            ["Model", *profits.values(), *scores.values()],
            [
                [
                    titles[row["name"]],
                    *(money(row[key]) for key in profits),
                    *(f"{row[key]:.3f}" for key in scores),
                ]
                for row in rows
            ],
        )


def statistics_tables(results: Results, statistics: dict[str, Table]) -> Iterator[TextTable]:
    if "wins" in statistics:
        titles = _titles(results)
        yield TextTable(
            "Over repeated splits",
            ["Model", "Splits", "Chosen", "Earned the most", "Mean profit per customer"],
            [
                [
                    titles.get(row["name"], str(row["name"])),
                    *(str(row[key]) for key in ("splits", "won", "earned_most")),
                    money(row["mean_e_profits_per_customer"]),
                ]
                for row in statistics["wins"]
            ],
            "The splits share customers, so they are not independent trials. All other figures "
            "come from the first split.",
        )
    if "by_objective" in statistics:
        yield from _objectives(results, statistics)
    if "rank_agreement" in statistics:
        yield TextTable(
            "Do AUC and profit rank the models alike?",
            ["Profit over", "Models", "Spearman correlation", "95% interval", "Mean places moved"],
            [
                [
                    "All customers" if row["profit"] == "e_profits" else "The top 20%",
                    str(row["models"]),
                    f"{row['spearman']:.2f}",
                    f"{row['low']:.2f} to {row['high']:.2f}",
                    f"{row['mean_rank_shift']:.1f}",
                ]
                for row in statistics["rank_agreement"]
            ],
            "1 is the same order and -1 the reverse. With few models the interval is wide.",
        )


def segment_tables(results: Results, segments: dict[str, Table]) -> Iterator[TextTable]:
    for by, rows in segments.items():
        yield TextTable(
            f"{results.winner.title} by {_SEGMENTS.get(by, by)}",
            [
                "Segment",
                "Customers",
                "Churners",
                "Contacted",
                "Total profit",
                "Per customer",
                "Contact everyone",
            ],
            [
                [row["segment"]]
                + [f"{row[key]:,}" for key in ("customers", "churners", "contacted")]
                + [money(row[key]) for key in ("e_profits", "e_profits_per_customer", "everyone")]
                for row in rows
                if row["name"] == results.winner.name
            ],
        )


def sensitivity_table(results: Results, table: Table) -> TextTable:
    titles, rows = _titles(results), []
    for (setting, value), group in groupby(table, lambda row: (row["setting"], row["value"])):
        models = list(group)
        leaders = [titles[row["name"]] for row in models if row["rank"] == 1]
        rows.append(
            [
                f"{_SETTINGS[setting]} {100 * value:g}%",
                money(models[0]["e_profits"]),
                str(models[0]["rank"]),
                leaders[0] if len(leaders) == 1 else f"{len(leaders)} equally",
                money(models[0]["everyone"]),
            ]
        )
    return TextTable(
        f"{results.winner.title} under other assumptions",
        ["If only this changes", "Total profit", "Rank", "Earns the most", "Contact everyone"],
        rows,
        "The models are not refitted. Ranks among tied models change by chance.",
    )


def control(results: Results) -> dict[str, Any]:
    """Profits on a grid of the two rates, so that the page needs no customer and no formula."""
    sliders: dict[str, dict[str, Any]] = {}
    views, threshold = results.views, results.trial.threshold
    first = views[0]
    for name, usual in (("accept_rate", np.arange(21) / 20), ("offer_rate", np.arange(21) / 50)):
        rate = first.payoffs.rates[name]
        own = float(np.average(rate, weights=first.counts) if np.ndim(rate) else rate)
        values = sorted({*usual.tolist(), own})
        sliders[name] = {"title": _SETTINGS[name], "values": values, "start": values.index(own)}

    def totals(**rates: float) -> list[float]:
        everyone = first.total(first.payoffs.at(**rates).gain(first.y))
        return [*(view.profit(threshold, **rates) for view in views), everyone]

    profits = [
        [totals(accept_rate=accept, offer_rate=offer) for offer in sliders["offer_rate"]["values"]]
        for accept in sliders["accept_rate"]["values"]
    ]
    return {
        "sliders": sliders,
        "titles": [*(entry.title for entry in results.entries), "Contact everyone"],
        "profits": [
            [[[float(f"{each:.4g}"), money(each)] for each in cell] for cell in row]
            for row in profits
        ],
    }
