"""A backtest's campaigns: what was forecast for each, beside what happened."""

from eprofits._arrays import Indices
from eprofits._records import Record
from eprofits.data.history._columns import CUTOFF
from eprofits.evaluation._evaluator import Evaluated
from eprofits.evaluation._predictions import Candidate, EvaluationSetup, HeldOutPredictions


class BacktestPeriod(Record):
    cutoff: str
    customers: int
    forecast_churners: float
    churners: int
    contacted: int
    forecast_profit: float
    profit: float
    everyone: float
    profit_by_model: dict[str, float]


class Backtest(Record):
    horizon: int
    as_of: str
    periods: list[BacktestPeriod]


def backtest(trial: EvaluationSetup, rows: Evaluated, entries: list[Candidate]) -> Backtest | None:
    """The figures are those of the first entry."""
    if not isinstance(trial, HeldOutPredictions) or trial.campaigns is None:
        return None
    probability, listed = entries[0].probability, rows.listed(entries[0])
    forecast, days = listed.among(listed.payoffs.expected_gain(probability)), trial.frame[CUTOFF]
    terms = {each.name: rows.profit(each) for each in entries}
    everyone = rows.everyone().profits(rows.y)

    def campaign(own: Indices) -> BacktestPeriod:
        profits = {name: float(each[own].sum()) + 0.0 for name, each in terms.items()}
        return BacktestPeriod(
            cutoff=str(days[int(own[0])]),
            customers=len(own),
            forecast_churners=float(probability[own].sum()),
            churners=int(rows.y[own].sum()),
            contacted=int(listed.contacted[own].sum()),
            forecast_profit=float(forecast[own].sum()) + 0.0,
            profit=profits[entries[0].name],
            everyone=float(everyone[own].sum()),
            profit_by_model=profits,
        )

    periods = [campaign(own) for own in trial.parts]
    return Backtest(
        round(trial.pricing.valuation.window or 0), str(trial.customers.schema.as_of), periods
    )
