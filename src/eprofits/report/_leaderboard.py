"""The tables that set a comparison's models side by side."""

from eprofits._money import Money
from eprofits.evaluation._results import Results
from eprofits.report._study_verdict import judged_on, rule_in_words, whom
from eprofits.report._tables import COUNT, SHARE, THREE, TWO, Column, TextTable, tabulated
from eprofits.report._words import INTERVAL

SCORES: list[Column] = [("auc", "AUC", THREE), ("f1", "F1", THREE), ("accuracy", "Accuracy", THREE)]


def total(money: Money) -> list[Column]:
    return [("e_profits", "Total profit", money), ("e_profits_low", INTERVAL, money)]


def _columns(results: Results, title: str, columns: list[Column], note: str) -> TextTable:
    rows = zip((entry.title for entry in results.entries), results.models, strict=True)
    columns = [each for each in columns if each[0] in results.models[0].to_dict()]
    return tabulated(title, "Model", rows, columns, note, ["Settings"])


def leaderboard(results: Results) -> TextTable:
    order = "how well they did in training" if results.trial.held_out else "profit"
    columns: list[Column] = [
        *total(money := results.money),
        ("e_profits_per_customer", "Per customer", money),
        ("contacted", "Contacted", COUNT),
        ("spend", "Total spend", money),
        ("return_on_spend", "Return on spend", SHARE),
        ("auc", "AUC", THREE),
    ]
    note = (
        f"The models are in order of {order}, and the totals cover {judged_on(results)}. Return on "
        "spend is the profit divided by the cost of contacts and offers. AUC is the chance that a "
        "customer who left got a higher risk than one who stayed: 0.5 is guessing, and 1 is "
        "perfect."
    )
    return _columns(results, "Leaderboard", columns, note)


def comparisons(results: Results) -> TextTable:
    money = results.money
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
        interval = money.span(lead.low, lead.high)
        rows.append([title, money(profit), money(lead.difference), interval, side])
    rows.append(["Perfect foresight", money(results.baselines["perfect"]), "", "", ""])
    header = ["Alternative", "Total profit", "Winner's lead", INTERVAL, "Winner is"]
    note = (
        "Tied means that the lead could be chance, because its interval includes zero. The simple "
        "rule is the most profitable one that looks at a single column. Perfect foresight knows "
        "who will leave, so no model can earn more."
    )
    return TextTable(f"{results.winner.title} against the alternatives", header, rows, note)


def details(results: Results) -> list[TextTable]:
    threshold = results.evaluated.threshold
    rule = "at break-even" if threshold == "break-even" else f"at {threshold:g}"
    valued = "e_profits_trr" in results.best.profits
    rates = {"_trr": ", with retention by tenure (TRR)", "_arr": ", with average retention (ARR)"}
    note = (
        "At 0.5, a customer is contacted if their churn probability is above 0.5. The top 20% are "
        f"the customers with the highest {'revenue' if valued else 'value'}."
    )
    note += " Each list keeps to the limits." * results.trial.limits.scarce
    tables = []
    for infix, title in (rates if valued else {"": ""}).items():
        columns: list[Column] = [
            (f"e_profits{infix}{segment}{cut}", f"{who}, {how}", results.money)
            for segment, who in (("", "All"), ("_top", "Top 20%"))
            for cut, how in (("", rule), ("_at_half", "at 0.5"))
        ]
        tables.append(_columns(results, f"Total profit by decision rule{title}", columns, note))
    columns = [*SCORES, ("top_decile_lift", "Top-decile lift", TWO)]
    columns += [("lift_index", "Lift index", THREE), ("emp", "EMP", TWO)]
    columns += [("emp_top", "EMP, top 20%", TWO), ("auepc", "AUEPC", THREE)]
    note = (
        "F1 and accuracy count a customer as a churner if their probability is above 0.5. "
        "Top-decile lift is how many times as often the riskiest tenth left as the average. EMP is "
        "the expected maximum profit per customer, with the fixed values of the research "
        "literature (a lifetime value of 200) and not yours, over all customers or the riskiest "
        "20%. AUEPC is the area under the profit curve, where a perfect ranking has 1."
    )
    tables.append(_columns(results, "Other measures", columns, note))
    if results.models[0].tuning:
        columns = [("cv_score", "Score in training", "{:z.4f}".format)]
        goal = next(iter(results.trial.objectives.values()))
        note = f"The score is the {goal} in cross-validation on the training customers."
        columns.append(("parameters", "Settings", str))
        tables.append(_columns(results, "The settings that tuning chose", columns, note))
    return tables
