"""What ``learn`` works on, and the steps towards it that campaigns and a user's table share."""

from dataclasses import dataclass
from typing import NamedTuple

import narwhals as nw
import polars as pl
from scipy.stats import chi2_contingency
from sklearn.base import clone

from eprofits import diagnostics
from eprofits._money import Money
from eprofits._text import counted
from eprofits.data._headers import looks_like_label
from eprofits.data._labelled_table import TableSchema
from eprofits.data.infer._roles import copy_economics, resolve_rate_columns
from eprofits.diagnostics import Diagnostic, Hints, InputError
from eprofits.economics._economics import Economics, fit_retention, with_context
from eprofits.economics._horizon import Horizon
from eprofits.economics._valuation import ValueScale
from eprofits.experiment._uplift_sample import UpliftSample
from eprofits.io._lazy_type_inference import with_numbers
from eprofits.response._uplift import LEARNT
from eprofits.risk._risk_model import UnknownRisk
from eprofits.run._run import CustomerModel
from eprofits.settings._experiments import LearnSettings

SMALLEST_ARM = 30  # customers
RARE = 1e-3  # how seldom each test may call a sound experiment into question
_FEW_MISSING = 0.1  # outcomes for each leaver or buyer, which cannot move an effect by much


@dataclass(frozen=True)
class Imbalance:
    """A sign that the arms differ in more than their offers, which a verdict must lead with."""

    code: str
    finding: str
    detail: str
    hint: Hints

    @property
    def warning(self) -> Diagnostic:
        return Diagnostic(self.code, f"{self.finding}: {self.detail}", self.hint)

    @property
    def explanation(self) -> str:
        """All that follows the finding."""
        return " ".join([self.detail, *self.warning.hints])


class PlanningBasis(NamedTuple):
    """What the run that is learnt takes over, so that a later plan can use it."""

    customers: CustomerModel  # how it will read, value and score its customers
    risk_model_name: str = LEARNT
    currency: str | None = None


@dataclass(frozen=True)
class LearningTask:
    sample: UpliftSample
    basis: PlanningBasis
    features: list[str]  # the columns that models may read
    excluded: dict[str, str]  # the others, each with its reason
    choices: list[str]  # how the data was read
    imbalances: list[Imbalance]
    values_are_listed: bool  # they are those on a list, and not by the basis's economics
    # A ledger recorded the draw and the columns, so its arms can differ only by chance.
    was_recorded: bool = False


def measurable_offers(arms: pl.Series) -> list[str]:
    """Those that enough customers got. ``arms`` is null for the control group."""
    controls = arms.null_count()
    if controls < SMALLEST_ARM:
        raise InputError(
            f"The control group has {counted(controls, 'customer')} with an outcome, and measuring "
            f"an offer needs at least {SMALLEST_ARM}.",
            code="small-control-group",
            hint="Hold back more customers in the next campaign.",
        )
    sizes = dict(arms.drop_nulls().alias("arm").value_counts().sort("arm").iter_rows())
    if not sizes:
        raise InputError(
            "Every customer is in the control group, so there is no offer to measure.",
            code="one-arm",
        )
    measurable = [name for name, size in sizes.items() if size >= SMALLEST_ARM]
    too_small = [f"{name!r} has {size}" for name, size in sizes.items() if size < SMALLEST_ARM]
    message = (
        f"An offer needs {SMALLEST_ARM} customers with an outcome to be measured, but "
        f"{', '.join(too_small[:6])}."
    )
    if not measurable:
        raise InputError(message, code="small-arm")
    if too_small:
        diagnostics.warn("small-arm", f"{message} Those customers are left out.")
    return measurable


def fill_amounts(amounts: pl.Series, missing: str | None) -> pl.Series:
    """A customer who has left spends nothing."""
    return amounts.fill_null(0) if missing == "churned" else amounts


def require_outcomes(outcome: pl.Series) -> None:
    """Refuse gaps that could hide many of the customers on whom an effect is measured.

    Those are the leavers, or the buyers, and a system may well keep no row of the one or the other.
    """
    unexplained = outcome.null_count()
    above_zero = int((outcome.cast(pl.Float64) > 0).sum())
    if unexplained > _FEW_MISSING * above_zero:
        raise InputError(
            f"The outcome is missing for {counted(unexplained, 'customer')} of {len(outcome):,}. "
            "Leaving them out would distort every effect, unless they were lost purely by chance.",
            code="missing-outcomes",
            hint=(
                "Fill in their outcomes, or say what became of them with `missing=`: churned, "
                "stayed, or random if it is chance.",
                "For an outcome in money, churned means that they spent nothing.",
            ),
        )


def find_uneven_attrition(arms: pl.Series, missing: pl.Series) -> list[Imbalance]:
    """Outcomes that go missing more often in one arm make the arms unlike."""
    by_arm = pl.DataFrame({"arm": arms, "missing": missing}).group_by("arm")
    counts = by_arm.agg(pl.col("missing").sum(), size=pl.len()).sort("arm")
    table = counts.select("missing", known=pl.col("size") - pl.col("missing")).to_numpy()
    if len(table) < 2 or not table.sum(axis=0).all() or chi2_contingency(table).pvalue > RARE:
        return []
    shares = []
    for arm, lost, size in counts.iter_rows():
        where = "in the control group" if arm is None else f"under {arm!r}"
        shares.append(f"{lost / size:.1%} {where}")
    imbalance = Imbalance(
        code="uneven-attrition",
        finding="The outcome is missing more often in some groups of the experiment than in others",
        detail=f"{', '.join(shares)}. Those customers are left out, so the groups are no longer "
        "alike and every figure may be wrong.",
        hint="Find the missing outcomes, and run learn again.",
    )
    return [imbalance]


def check_amounts(amounts: pl.Series, outcome_value: float | None) -> None:
    """Refuse an outcome other than churn on which no effect in money can be measured."""
    if amounts.drop_nulls().n_unique() < 2 or not (amounts > 0).any():
        raise InputError(
            f"The outcome {amounts.name!r} never varies or is never above zero, so no effect on it "
            "can be measured.",
            code="constant-outcome",
            hint="Check the column, or name another with `outcome=`.",
        )
    if outcome_value is None and amounts.drop_nulls().is_in([0.0, 1.0]).all():
        raise InputError(
            f"The outcome {amounts.name!r} is 0 or 1, so it is not an amount of money.",
            code="outcome-needs-value",
            hint=(
                "Say how much a 1 brings in with `outcome_value=`.",
                "If a 1 is churn, name the column with `label=` instead.",
            ),
        )
    if looks_like_label(amounts.name):
        raise InputError(
            f"{amounts.name!r} seems to be churn, but more of an outcome is taken to be good, so "
            "plans would go after the customers whom an offer drives away.",
            code="outcome-may-be-churn",
            hint=(
                "If it is churn, name it with `label=` instead.",
                "If more of it is good, give the column another name.",
            ),
        )


def scale_customers(
    roles: dict[str, str], economics: Economics, scale: ValueScale, rows: pl.DataFrame
) -> CustomerModel:
    """Customers whose value is a multiple of something, and of whose risk nothing else is known."""
    economics = clone(economics).set_params(clv=None, revenue=None, tenure=None)
    economics = with_context(economics, horizon=Horizon(), scale=scale)
    return CustomerModel(
        schema=TableSchema(roles=roles),
        training=rows,
        economics=fit_retention(economics, rows, None),
        risk=UnknownRisk(),
    )


def value_by_outcome(
    frame: pl.DataFrame, settings: LearnSettings, id: str | None
) -> tuple[CustomerModel, str]:
    """Value each customer by the margin on an outcome of 1, and say so."""
    economics = copy_economics(settings)
    scale = ValueScale(settings.outcome_value or 1.0)
    rates = resolve_rate_columns(economics.get_params(), frame.columns)
    economics.set_params(**rates)
    rate_of_column = {column: rate for rate, column in rates.items()}
    rows = with_numbers(nw.from_native(frame), rate_of_column).to_native()
    if isinstance(economics.margin, str):
        margin = f"each customer's {economics.margin!r}"
    else:
        margin = f"{100 * economics.margin:.4g}%"
    meaning = "which is an amount of revenue"
    if settings.outcome_value is not None:
        meaning = f"where each 1 brings a revenue of {Money(settings.currency).exact(scale.factor)}"
    choice = f"Outcome: {settings.outcome!r}, {meaning}. Of that, {margin} is taken to be profit."
    roles = {"id": id} if id else {}
    return scale_customers(roles, economics, scale, rows), choice
