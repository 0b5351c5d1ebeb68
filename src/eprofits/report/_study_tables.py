"""The report's tables on objectives, repeated splits, segments and other economics."""

from collections.abc import Iterator
from itertools import groupby

from eprofits._phrases import percent
from eprofits.evaluation._results import Results
from eprofits.evaluation._sensitivity import Segment, Variant
from eprofits.evaluation._statistics import Statistics
from eprofits.report._leaderboard import SCORES, total
from eprofits.report._tables import COUNT, THREE, TWO, Column, TextTable, tabulated
from eprofits.report._words import INTERVAL

_SEGMENTS = {"value_quintile": "lifetime value, in fifths", "tenure_band": "tenure"}
_SETTINGS = {
    "margin": "Margin",
    "offer_rate": "Offer rate",
    "accept_rate": "Acceptance rate",
    "retention_cap": "Retention cap",
}


def _titles(results: Results) -> dict[str, str]:
    return {entry.name: entry.title for entry in (*results.entries, *results.trial.tuned)}


def _everyone(results: Results) -> str:
    return "Contact at random" if results.share_by_everyone < 1 else "Contact everyone"


def _objectives(results: Results, statistics: Statistics) -> Iterator[TextTable]:
    titles, objectives = _titles(results), results.trial.objectives
    money = results.money
    yield tabulated(
        "The model that each objective picks",
        "Tuned on",
        ((objectives[row.objective], row) for row in statistics.best_by_objective),
        [("name", "Model", titles.__getitem__), *total(money), *SCORES],
        "An objective is the measure that tuning tries to improve. Each model is picked on the "
        "training customers, and the verdict is about the first.",
        ["Model"],
    )
    pairs = statistics.objective_differences
    yield tabulated(
        "Does the objective matter?",
        "Objectives",
        ((f"{objectives[row.first]} against {objectives[row.second]}", row) for row in pairs),
        [
            ("difference", "Lead of the first one's model", money),
            ("low", INTERVAL, money),
            ("mean_family_difference", "Mean lead over all kinds of model", money),
            ("wilcoxon_p", "Wilcoxon p", THREE),
        ],
        "The intervals are widened so that they all hold together. The Wilcoxon test compares the "
        "two objectives within each kind of model. Its p-value is not corrected for the number of "
        "tests, and with six kinds of model it cannot go below 0.03.",
    )
    columns: list[Column] = [total(money)[0], ("e_profits_top", "Top 20%", money)]
    columns += [("e_profits_at_half", "At 0.5", money), *SCORES, ("emp", "EMP", THREE)]
    for objective, rows in groupby(statistics.by_objective, lambda row: row.objective):
        named = ((titles[row.name], row) for row in rows)
        yield tabulated(f"Tuned on {objectives[objective]}", "Model", named, columns)


def statistics_tables(results: Results, statistics: Statistics) -> Iterator[TextTable]:
    if statistics.wins:
        yield tabulated(
            "Over repeated splits",
            "Model",
            ((_titles(results).get(row.name, row.name), row) for row in statistics.wins),
            [
                ("splits", "Splits", str),
                ("won", "Chosen", str),
                ("earned_most", "Earned the most", str),
                ("mean_e_profits_per_customer", "Mean profit per customer", results.money),
            ],
            "The customers were split into training and test customers several times. The splits "
            "share customers, so they are not independent trials. All other figures come from the "
            "first split.",
        )
    if statistics.by_objective:
        yield from _objectives(results, statistics)
    if rows := statistics.rank_agreement:
        yield tabulated(
            "Do AUC and profit rank the models alike?",
            "Profit over",
            (("All customers" if e.profit == "e_profits" else "The top 20%", e) for e in rows),
            [
                ("models", "Models", str),
                ("spearman", "Spearman correlation", TWO),
                ("low", INTERVAL, TWO),
                ("mean_rank_shift", "Mean places moved", "{:.1f}".format),
            ],
            "A correlation of 1 means the same order, and -1 the reverse."
            " With few models the interval is wide.",
        )


def segment_tables(results: Results, segments: dict[str, list[Segment]]) -> Iterator[TextTable]:
    columns: list[Column] = [
        (key, key.title(), COUNT) for key in ("customers", "churners", "contacted")
    ]
    money = results.money
    columns += [total(money)[0], ("e_profits_per_customer", "Per customer", money)]
    columns += [("everyone", _everyone(results), money)]
    for by, rows in segments.items():
        sign = money.prefix * (by == "value_quintile")
        own = (
            (" to ".join(sign + end for end in row.segment.split(" to ")), row)
            for row in rows
            if row.name == results.winner.name
        )
        yield tabulated(
            f"{results.winner.title} by {_SEGMENTS.get(by, by)}", "Segment", own, columns
        )


def sensitivity_table(results: Results, table: list[Variant]) -> TextTable:
    titles, money, rows = _titles(results), results.money, []
    for (setting, value), group in groupby(table, lambda row: (row.setting, row.value)):
        models = list(group)
        leaders = [titles[row.name] for row in models if row.rank == 1]
        leader = leaders[0] if len(leaders) == 1 else f"{len(leaders)} models equally"
        change, own = f"{_SETTINGS[setting]} {percent(value)}", models[0]
        rows.append([change, money(own.e_profits), str(own.rank), leader, money(own.everyone)])
    return TextTable(
        f"{results.winner.title} under other assumptions",
        ["If only this changes", "Total profit", "Rank", "Earns the most", _everyone(results)],
        rows,
        "In each row, every model chooses its list again, but is not trained again. Models that "
        "earn about the same change places by chance.",
        ["Earns the most"],
    )
