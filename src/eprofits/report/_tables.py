"""Tables of formatted text, shared by the page, the notebook and the terminal."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from eprofits._records import Record, plain
from eprofits.report._words import money, rule_in_words, sentence, span, whom
from eprofits.study.judging._results import Results
from eprofits.study.judging._what_if import Lifetime

Form = Callable[[Any], str]
Column = tuple[str, str, Form]  # a JSON key, its heading and its format
THREE, COUNT = "{:.3f}".format, "{:,}".format
TOTAL: list[Column] = [("e_profits", "Total profit", money)]
TOTAL += [("e_profits_low", "95% interval", money)]
SCORES: list[Column] = [("auc", "AUC", THREE), ("f1", "F1", THREE), ("accuracy", "Accuracy", THREE)]


@dataclass(frozen=True)
class TextTable:
    title: str
    header: list[str]
    rows: list[list[str]]
    note: str = ""


def tabulated(
    title: str,
    first: str,
    rows: Iterable[tuple[str, Record | dict[str, Any]]],
    columns: list[Column],
    note: str = "",
) -> TextTable:
    """``rows`` are names with their values. A key that ends in low stands for its interval."""

    def cell(row: dict[str, Any], key: str, form: Form) -> str:
        if key.endswith("low"):
            return f"{form(row[key])} to {form(row[key.removesuffix('low') + 'high'])}"
        return "-" if row[key] is None else form(row[key])

    cells = [
        [name, *(cell(plain(row), key, form) for key, _, form in columns)] for name, row in rows
    ]
    return TextTable(title, [first, *(heading for _, heading, _ in columns)], cells, note)


def _columns(results: Results, title: str, columns: list[Column], note: str) -> TextTable:
    rows = zip((entry.title for entry in results.entries), results.models, strict=True)
    columns = [each for each in columns if each[0] in results.models[0].to_dict()]
    return tabulated(title, "Model", rows, columns, note)


def lifetimes(table: list[Lifetime]) -> list[TextTable]:
    curves: dict[str, dict[str, float]] = {}
    for row in table:
        months, rate = row.lifetime_months, row.discount_rate
        heading = f"{months} months" if months else "Perpetuity"
        heading += f", {100 * rate:g}% a year" if rate else ""
        curves.setdefault(sentence(row.retention), {})[heading] = row.mean_clv
    note = (
        "The first figure is the one in use. The paper's is the Kaplan-Meier perpetuity, which "
        "holds today's retention for ever; the months sum each customer's remaining curve. "
        "Profits move nearly in step with lifetime value."
    )
    title = "Mean lifetime value by retention model"
    # Customers' own curves are summed only in the way that is in use.
    blank = dict.fromkeys(heading for means in curves.values() for heading in means)
    rows = [(name, blank | means) for name, means in curves.items()]
    return (
        [tabulated(title, "Retention", rows, [(key, key, money) for key in blank], note)]
        if rows
        else []
    )


def leaderboard(results: Results) -> TextTable:
    order = "cross-validation" if results.trial.held_out else "profit"
    columns: list[Column] = [
        *TOTAL,
        ("e_profits_per_customer", "Per customer", money),
        ("contacted", "Contacted", COUNT),
        ("spend", "Total spend", money),
        ("return_on_spend", "Return on spend", "{:.0%}".format),
        ("auc", "AUC", THREE),
    ]
    note = f"In order of {order}. Return on spend is profit over the cost of contacts and offers."
    return _columns(results, "Leaderboard", columns, note)


def comparisons(results: Results) -> TextTable:
    titles = {
        "nobody": "Contact nobody",
        "everyone": f"Contact {whom(results, 'everyone')}",
        "simple_rule": f"Simple rule: {rule_in_words(results)}",
    }
    others = [
        (entry.title, row.e_profits, results.over_models[entry.name])
        for entry, row in zip(results.entries[1:], results.models[1:], strict=True)
    ]
    others += [(titles[key], results.baselines[key], results.over_baselines[key]) for key in titles]
    rows = []
    for title, profit, lead in others:
        side = "ahead" if lead.low > 0 else "behind" if lead.high < 0 else "tied"
        rows.append([title, money(profit), money(lead.difference), span(lead.low, lead.high), side])
    rows.append(["Perfect foresight", money(results.baselines["perfect"]), "", "", ""])
    header = ["Alternative", "Total profit", "Winner's lead", "95% interval", "Winner is"]
    note = "Tied means that the interval of the lead includes zero."
    return TextTable(f"{results.winner.title} against the alternatives", header, rows, note)


def details(results: Results) -> list[TextTable]:
    threshold = results.evaluated.threshold
    rule = "break-even" if threshold == "break-even" else f"at {threshold:g}"
    valued = "e_profits_trr" in results.best.profits
    rates = {"_trr": ", retention by tenure (TRR)", "_arr": ", average retention (ARR)"}
    note = f"The top 20% are the customers with the highest {'revenue' if valued else 'value'}."
    note += " Each list keeps to the limits." * results.trial.limits.scarce
    profits = []
    for infix, title in (rates if valued else {"": ""}).items():
        columns: list[Column] = [
            (f"e_profits{infix}{segment}{cut}", f"{who}, {how}", money)
            for segment, who in (("", "All"), ("_top", "Top 20%"))
            for cut, how in (("", rule), ("_at_half", "at 0.5"))
        ]
        profits.append(_columns(results, f"Total profit by decision rule{title}", columns, note))
    classic = _columns(
        results,
        "Other measures",
        [
            *SCORES,
            ("top_decile_lift", "Top-decile lift", "{:.2f}".format),
            ("lift_index", "Lift index", THREE),
            ("emp", "EMP", "{:.2f}".format),
            ("emp_top", "EMP, top 20%", "{:.2f}".format),
            ("auepc", "AUEPC", THREE),
            ("cv_score", "Cross-validation", "{:.4f}".format),
            ("parameters", "Settings", str),
        ],
        "F1 and accuracy flag a customer above 0.5. EMP is the expected maximum profit per "
        "customer with the literature's fixed values (lifetime value 200), over all customers or "
        "the riskiest 20%. AUEPC is the area under the profit curve; a perfect ranking has 1.",
    )
    return [*profits, classic]
