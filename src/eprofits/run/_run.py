"""A finished run: everything that a plan needs, whichever command made it."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
from sklearn.base import clone

from eprofits._arrays import Bools
from eprofits._money import Money
from eprofits.data._export_pair import EarlierExport, exports_of_run
from eprofits.data._export_summary import ExportSummary
from eprofits.data._headers import same_header
from eprofits.data._schema import Schema
from eprofits.diagnostics import Diagnostic, InputError
from eprofits.economics._economics import Economics, check_settings, fit_retention, with_context
from eprofits.economics._horizon import Horizon
from eprofits.evaluation._result_warnings import MISCALIBRATED
from eprofits.response._offer_response import OfferResponse
from eprofits.response._uplift import UpliftModel
from eprofits.risk._risk_model import RiskModel, ScoreColumn, UnknownRisk


@dataclass(frozen=True)
class Provenance:
    """What the run found when it was made, which a plan must not forget."""

    key: str  # names the run on its lists, wherever its folder is
    winner: str
    profits: dict[str, float]  # of each model or policy
    beat_baselines: Sequence[str]  # the models that surely did, and a winner that plans may trust
    warnings: Sequence[Diagnostic]
    score_faults: Mapping[str, str] = field(default_factory=dict)  # by column of scores

    def refuse_faulty_scores(self, model: str, horizon: Horizon) -> None:
        """Refuse to plan on scores that the run found to be no probabilities of leaving."""
        faulty = same_header(model, self.score_faults)
        if not faulty:
            return
        if self.score_faults[faulty[0]] != MISCALIBRATED:
            fault = "is higher for customers who stayed, so a plan would list the wrong ones"
        elif horizon.window is None:  # the retention curve says how many will leave
            return
        else:
            fault = (
                "adds up to far more or fewer leavers than there were, so a plan would list too "
                "many or too few customers, and forecast the wrong profit"
            )
        raise InputError(
            f"The run found that {model!r} {fault}.",
            code="scores-need-calibration",
            hint="Run evaluate again with its calibrate option, which turns scores into "
            "probabilities, and plan from that run. A sample of the customers is enough.",
        )

    def doubt(self, model: str, money: Money) -> Diagnostic | None:
        """What the run found against the probabilities that a forecast takes at face value."""
        judged = same_header(model, self.profits)
        if not judged:
            return Diagnostic(
                "model-not-judged",
                f"The run never judged {model!r}, so nothing shows that its probabilities are "
                "right, and this forecast depends on them.",
                hint="Run evaluate on them first.",
            )
        if judged[0] in self.beat_baselines:
            return None
        message = (
            f"When {model!r} was tested, it did not clearly earn more than you could without a "
            "model, by contacting everyone, nobody, or those whom a simple rule picks."
        )
        if not self.beat_baselines:
            message += " Nor did any other model."
        profit = self.profits[judged[0]]
        if profit < 0:
            message += f" Contacting the customers that it chose lost {money(-profit)}."
        return Diagnostic("model-not-proven", message, hint="Do not count on this forecast.")


@dataclass(frozen=True)
class CustomerModel:
    """How customers are read, what they are worth, and their risk if left alone."""

    schema: Schema
    training: pl.DataFrame  # the rows that retention was learnt from
    economics: Economics  # fitted; the public face of the value model
    risk: RiskModel
    export: ExportSummary | None = field(default=None, kw_only=True)  # if it kept a summary
    # The columns that each joined table gave to that export.
    joined: Mapping[str, Sequence[str]] = field(default_factory=dict, kw_only=True)

    def earlier_exports(self) -> list[EarlierExport]:
        """The export that it learnt from, as far as anything shows it."""
        return exports_of_run(self.export or self.schema.summarise_training(self.training))

    def churned(self, rows: pl.DataFrame) -> Bools:
        """Who left, of some training rows. A run on an outcome in money knows of nobody who did."""
        if "label" not in self.schema.table_roles:
            return np.zeros(len(rows), np.bool_)
        return rows[self.schema.table_roles["label"]].to_numpy()

    def refit_economics(self, overrides: Mapping[str, Any], horizon: Horizon) -> Economics:
        """Learn retention again from the training rows, under other settings."""
        economics = with_context(clone(self.economics).set_params(**overrides), horizon=horizon)
        check_settings(economics)
        return fit_retention(economics, self.training, self.churned(self.training))


@dataclass(frozen=True)
class Run(CustomerModel):
    response: OfferResponse
    provenance: Provenance
    currency: str | None

    @property
    def key(self) -> str:
        return self.provenance.key


def run_key(*findings: Any) -> str:
    """A digest of what a run found, so that the same command on the same data gives it again."""
    # Another processor may give other last digits.
    rounded = json.loads(json.dumps(findings), parse_float=lambda text: f"{float(text):.6g}")
    digest = hashlib.sha256(json.dumps(rounded, sort_keys=True).encode())
    return f"run-{digest.hexdigest()[:12]}"


def learnt_key(customers: CustomerModel, policies: Any) -> str:
    """The run that made the lists counts too, as later plans take their values from it."""
    return run_key(policies, customers.key if isinstance(customers, Run) else None)


def learnt_run(
    customers: CustomerModel, uplift: UpliftModel, provenance: Provenance, currency: str | None
) -> Run:
    """The run of learn. ``customers`` may be the run that made the lists which it learnt from."""
    return Run(
        schema=customers.schema,
        training=customers.training,
        economics=customers.economics,
        risk=_without_unread_scores(customers.risk, uplift),
        response=uplift,
        provenance=provenance,
        currency=currency,
        export=customers.export,
        joined=customers.joined,
    )


def _without_unread_scores(risk: RiskModel, uplift: UpliftModel) -> RiskModel:
    """A plan must not ask for a column of scores that the uplift model does not read."""
    if isinstance(risk, ScoreColumn) and not uplift.reads_risk:
        return UnknownRisk()
    return risk
