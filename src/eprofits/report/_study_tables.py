"""The tables of a comparison."""

from itertools import groupby

from eprofits._money import Money
from eprofits._text import months_text, percent
from eprofits.evaluation._bootstrap import Lead
from eprofits.evaluation._churn_drivers import ChurnDrivers
from eprofits.evaluation._results import Backtest, Results
from eprofits.evaluation._segments import BY_TENURE, BY_VALUE, Segment
from eprofits.evaluation._sensitivity import SensitivityRow
from eprofits.evaluation._statistics import Statistics
from eprofits.report._study_verdict import (
    contacted_by,
    evaluated_customers,
    profit_heading,
    rule_in_words,
)
from eprofits.report._tables import COUNT, SHARE, THREE, TWO, WHOLE, Column, TextTable, tabulate
from eprofits.report._words import INTERVAL

_SCORES: list[Column] = [
    ("auc", "AUC", THREE),
    ("f1", "F1", THREE),
    ("accuracy", "Accuracy", THREE),
]
_SEGMENT_TITLES = {BY_VALUE: "lifetime value, in fifths", BY_TENURE: "tenure"}
_SETTING_TITLES = {
    "margin": "Margin",
    "offer_rate": "Offer rate",
    "accept_rate": "Acceptance rate",
    "retention_cap": "Retention cap",
}


def leaderboard_table(results: Results) -> TextTable:
    money = results.money
    columns: list[Column] = [
        *_profit_with_interval(results),
        ("e_profits_per_customer", "Per customer", money),
        ("contacted", "Contacted", COUNT),
        ("spend", "Total spend", money),
        ("return_on_spend", "Return on spend", SHARE),
        ("auc", "AUC", THREE),
    ]
    order = "how well they did in training" if results.setup.held_out else "profit"
    note = (
        f"The models are in order of {order}, and the totals cover {evaluated_customers(results)}. "
        "Return on spend is the profit divided by the cost of contacts and offers. AUC is the "
        "chance that a customer who left got a higher risk than one who stayed: 0.5 is guessing, "
        "and 1 is perfect."
    )
    return _table_of_models(results, "Leaderboard", columns, note)


def backtest_table(results: Results, backtest: Backtest) -> TextTable:
    columns: list[Column] = [
        ("customers", "Customers", COUNT),
        ("forecast_churners", "Forecast to leave", WHOLE),
        ("churners", "Really left", COUNT),
        ("contacted", "Contacted", COUNT),
        ("forecast_profit", "Forecast profit", results.money),
        ("profit", "Realised profit", results.money),
    ]
    note = (
        f"Each row is a campaign of {months_text(backtest.horizon)} that could have been run on "
        "that day. Realised profit counts who really left, and still assumes the acceptance rate "
        "and each customer's value."
    )
    rows = [(campaign.cutoff, campaign) for campaign in backtest.periods]
    title = f"{results.winner.title} in past campaigns (backtest)"
    return tabulate(title, "Campaign from", rows, columns, note)


def alternatives_table(results: Results) -> TextTable:
    money = results.money

    def cells(title: str, profit: float, lead: Lead) -> list[str]:
        interval = money.span(lead.low, lead.high)
        return [title, money(profit), money(lead.difference), interval, _standing(lead)]

    rows = []
    for rival, row in zip(results.candidates[1:], results.leaderboard[1:], strict=True):
        rows.append(cells(rival.title, row.e_profits, results.over_models[rival.name]))
    baseline_titles = {
        "nobody": "Contact nobody",
        "everyone": f"Contact {contacted_by(results, 'everyone')}",
        "simple_rule": f"Simple rule: {rule_in_words(results)}",
    }
    for name, title in baseline_titles.items():
        rows.append(cells(title, results.baselines[name], results.over_baselines[name]))
    rows.append(["Perfect foresight", money(results.baselines["perfect"]), "", "", ""])
    return TextTable(
        title=f"{results.winner.title} against the alternatives",
        header=["Alternative", profit_heading(results), "Winner's lead", INTERVAL, "Winner is"],
        rows=rows,
        note="Tied means that the lead could be chance, because its interval includes zero. The "
        "simple rule is the most profitable one that looks at a single column. Perfect foresight "
        "knows who will leave, so no model can earn more.",
    )


def _standing(lead: Lead) -> str:
    if lead.low > 0:
        return "ahead"
    return "behind" if lead.high < 0 else "tied"


def at_risk_table(results: Results, drivers: ChurnDrivers) -> TextTable:
    columns: list[Column] = [
        ("customers", "Customers", COUNT),
        ("value_at_risk", "Value at risk", results.money),
        ("share_of_value_at_risk", "Share of all at risk", SHARE),
    ]
    note = (
        "Value at risk is each customer's lifetime value times their churn probability, added up "
        f"over {evaluated_customers(results)}. No customer is in two segments."
    )
    rows = [(segment.segment, segment) for segment in drivers.at_risk]
    return tabulate("Where the most money is at risk", "Segment", rows, columns, note)


def detail_tables(results: Results) -> list[TextTable]:
    """The rest of the leaderboard's columns."""
    tables = [*_decision_rule_tables(results), _other_measures_table(results)]
    if results.winner_row.tuning:
        tables.append(_chosen_settings_table(results))
    return tables


def _decision_rule_tables(results: Results) -> list[TextTable]:
    threshold = results.evaluator.threshold
    rule = "at break-even" if threshold == "break-even" else f"at {threshold:g}"
    if "e_profits_trr" in results.winner_measures.profits:
        ranked_by = "revenue"
        valuations = {
            "_trr": ", with retention by tenure (TRR)",
            "_arr": ", with average retention (ARR)",
        }
    else:
        ranked_by = "value"
        valuations = {"": ""}
    note = (
        "At 0.5, a customer is contacted if their churn probability is above 0.5. The top 20% are "
        f"the customers with the highest {ranked_by}."
    )
    if results.setup.limits.scarce:
        note += " Each list keeps to the limits."

    money = results.money
    tables = []
    for infix, valuation in valuations.items():
        columns: list[Column] = [
            (f"e_profits{infix}", f"All, {rule}", money),
            (f"e_profits{infix}_at_half", "All, at 0.5", money),
            (f"e_profits{infix}_top", f"Top 20%, {rule}", money),
            (f"e_profits{infix}_top_at_half", "Top 20%, at 0.5", money),
        ]
        title = f"Total profit by decision rule{valuation}"
        tables.append(_table_of_models(results, title, columns, note))
    return tables


def _other_measures_table(results: Results) -> TextTable:
    columns: list[Column] = [
        *_SCORES,
        ("top_decile_lift", "Top-decile lift", TWO),
        ("lift_index", "Lift index", THREE),
        ("emp", "EMP", TWO),
        ("emp_top", "EMP, top 20%", TWO),
        ("auepc", "AUEPC", THREE),
    ]
    note = (
        "F1 and accuracy count a customer as a churner if their probability is above 0.5. "
        "Top-decile lift is how many times as often the riskiest tenth left as the average. EMP is "
        "the expected maximum profit per customer, with the fixed values of the research "
        "literature (a lifetime value of 200) and not yours, over all customers or the riskiest "
        "20%. AUEPC is the area under the profit curve, where a perfect ranking has 1."
    )
    return _table_of_models(results, "Other measures", columns, note)


def _chosen_settings_table(results: Results) -> TextTable:
    columns: list[Column] = [
        ("cv_score", "Score in training", "{:z.4f}".format),
        ("parameters", "Settings", str),
    ]
    objective = next(iter(results.setup.objective_titles.values()))
    note = f"The score is the {objective} in cross-validation on the training customers."
    return _table_of_models(results, "The settings that tuning chose", columns, note)


def tuning_tables(results: Results, statistics: Statistics) -> list[TextTable]:
    """Those for repeated splits and for several objectives, if the user asked for either."""
    tables = []
    if statistics.wins:
        tables.append(_wins_table(results, statistics))
    if statistics.by_objective:
        tables.append(_best_by_objective_table(results, statistics))
        tables.append(_objective_differences_table(results, statistics))
        tables += _tables_by_objective(results, statistics)
    return tables


def _wins_table(results: Results, statistics: Statistics) -> TextTable:
    titles = _model_titles(results)
    columns: list[Column] = [
        ("splits", "Splits", str),
        ("won", "Chosen", str),
        ("earned_most", "Earned the most", str),
        ("mean_e_profits_per_customer", "Mean profit per customer", results.money),
    ]
    note = (
        "The customers were split into training and test customers several times. The splits "
        "share customers, so they are not independent trials. All other figures come from the "
        "first split."
    )
    rows = [(titles.get(row.name, row.name), row) for row in statistics.wins]
    return tabulate("Over repeated splits", "Model", rows, columns, note)


def _best_by_objective_table(results: Results, statistics: Statistics) -> TextTable:
    titles = _model_titles(results)
    objectives = results.setup.objective_titles
    columns: list[Column] = [
        ("name", "Model", lambda name: titles[name]),
        *_profit_with_interval(results),
        *_SCORES,
    ]
    note = (
        "An objective is the measure that tuning tries to improve. Each model is picked on the "
        "training customers, and the verdict is about the first."
    )
    rows = [(objectives[row.objective], row) for row in statistics.best_by_objective]
    title = "The model that each objective picks"
    return tabulate(title, "Tuned on", rows, columns, note, prose=["Model"])


def _objective_differences_table(results: Results, statistics: Statistics) -> TextTable:
    objectives = results.setup.objective_titles
    columns: list[Column] = [
        ("difference", "Lead of the first one's model", results.money),
        ("low", INTERVAL, results.money),
        ("mean_family_difference", "Mean lead over all kinds of model", results.money),
        ("wilcoxon_p", "Wilcoxon p", THREE),
    ]
    note = (
        "The intervals are widened so that they all hold together. The Wilcoxon test compares the "
        "two objectives within each kind of model. Its p-value is not corrected for the number of "
        "tests, and with six kinds of model it cannot go below 0.03."
    )
    rows = [
        (f"{objectives[row.first]} against {objectives[row.second]}", row)
        for row in statistics.objective_differences
    ]
    return tabulate("Does the objective matter?", "Objectives", rows, columns, note)


def _tables_by_objective(results: Results, statistics: Statistics) -> list[TextTable]:
    titles = _model_titles(results)
    columns: list[Column] = [
        ("e_profits", "Total profit", results.money),
        ("e_profits_top", "Top 20%", results.money),
        ("e_profits_at_half", "At 0.5", results.money),
        *_SCORES,
        ("emp", "EMP", THREE),
    ]
    tables = []
    for objective, models in groupby(statistics.by_objective, lambda row: row.objective):
        rows = [(titles[model.name], model) for model in models]
        title = f"Tuned on {results.setup.objective_titles[objective]}"
        tables.append(tabulate(title, "Model", rows, columns))
    return tables


def rank_agreement_tables(statistics: Statistics) -> list[TextTable]:
    """One table, or none where there are too few models."""
    if not statistics.rank_agreement:
        return []
    columns: list[Column] = [
        ("models", "Models", str),
        ("spearman", "Spearman correlation", TWO),
        ("low", INTERVAL, TWO),
        ("mean_rank_shift", "Mean places moved", "{:.1f}".format),
    ]
    note = (
        "A correlation of 1 means the same order, and -1 the reverse. With few models the interval "
        "is wide."
    )
    rows = [
        ("All customers" if row.profit == "e_profits" else "The top 20%", row)
        for row in statistics.rank_agreement
    ]
    title = "Do AUC and profit rank the models alike?"
    return [tabulate(title, "Profit over", rows, columns, note)]


def segment_tables(results: Results, segments: dict[str, list[Segment]]) -> list[TextTable]:
    money = results.money
    columns: list[Column] = [
        ("customers", "Customers", COUNT),
        ("churners", "Churners", COUNT),
        ("contacted", "Contacted", COUNT),
        ("e_profits", "Total profit", money),
        ("e_profits_per_customer", "Per customer", money),
        ("everyone", _everyone_heading(results), money),
    ]
    tables = []
    for by, table in segments.items():
        rows = [
            (_with_currency(row.segment, money) if by == BY_VALUE else row.segment, row)
            for row in table
            if row.name == results.winner.name
        ]
        title = f"{results.winner.title} by {_SEGMENT_TITLES.get(by, by)}"
        if results.backtest:
            title += ", in an average past campaign"
        tables.append(tabulate(title, "Segment", rows, columns))
    return tables


def _with_currency(band: str, money: Money) -> str:
    """Turn "5 to 9" into "$5 to $9"."""
    return " to ".join(money.prefix + end for end in band.split(" to "))


def sensitivity_table(results: Results, table: list[SensitivityRow]) -> TextTable:
    titles = _model_titles(results)
    money = results.money
    rows = []
    for (setting, value), group in groupby(table, lambda row: (row.setting, row.value)):
        models = list(group)
        winner = models[0]
        leaders = [titles[model.name] for model in models if model.rank == 1]
        rows.append(
            [
                f"{_SETTING_TITLES[setting]} {percent(value)}",
                money(winner.e_profits),
                str(winner.rank),
                leaders[0] if len(leaders) == 1 else f"{len(leaders)} models equally",
                money(winner.everyone),
            ]
        )
    everyone = _everyone_heading(results)
    return TextTable(
        title=f"{results.winner.title} under other assumptions",
        header=["If only this changes", "Total profit", "Rank", "Earns the most", everyone],
        rows=rows,
        note="In each row, every model chooses its list again, but is not trained again. Models "
        "that earn about the same change places by chance.",
        prose=["Earns the most"],
    )


def _table_of_models(results: Results, title: str, columns: list[Column], note: str) -> TextTable:
    """Some columns of the leaderboard."""
    titles = [candidate.title for candidate in results.candidates]
    rows = zip(titles, results.leaderboard, strict=True)
    return tabulate(title, "Model", rows, columns, note, prose=["Settings"])


def _profit_with_interval(results: Results) -> list[Column]:
    money = results.money
    return [("e_profits", profit_heading(results), money), ("e_profits_low", INTERVAL, money)]


def _model_titles(results: Results) -> dict[str, str]:
    return {model.name: model.title for model in (*results.candidates, *results.setup.tuned)}


def _everyone_heading(results: Results) -> str:
    return "Most valuable first" if results.share_by_everyone < 1 else "Contact everyone"
