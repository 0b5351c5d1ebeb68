"""A project's init and monthly update, on defaults, in simulated businesses that react to offers.

python benchmarks/programme.py run FOLDER [--kinds uniform groups] [--planners eprofits informed]
    [--seeds 0 1 2 3 4] [--customers 20000] [--months 18]
python benchmarks/programme.py report FOLDER

Each business, seed and planner is a job, whose result is a JSON file in the folder. `run` skips the
jobs that are done, so it can be stopped, and several can share a folder. After a change to the
package, delete the files that end in eprofits.json; after one to its risk or value, start afresh.

The planners vowpal-wabbit and lints need `pip install vowpalwabbit mabwiser`. The kinds held-out-1
and held-out-2 are played only if they are named: report on them, and tune nothing on them.
"""

import argparse
import hashlib
import itertools
import json
import os
import time
import warnings
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

import eprofits
from eprofits.datasets._reacting_business import (
    CALL,
    HORIZON,
    KINDS,
    MARGIN,
    VOUCHER,
    ReactingBusiness,
    TrueOffer,
)
from eprofits.datasets._simulated_business import World
from programme_held_out import HELD_OUT
from programme_planners import (
    Guess,
    Informed,
    LinTS,
    LinTSWithControl,
    VowpalWabbit,
    score_customers,
)

BUSINESSES = {kind: (World(), offers) for kind, offers in KINDS.items()}
BUSINESSES["skewed"] = (World(price_spread=1.5), KINDS["uniform"])
_FATIGUE = 0.7 ** pl.col("times_contacted")
# Seasons, many yearly contracts and uneven prices. The response goes by amounts, not groups.
BUSINESSES["seasons"] = (
    World(season=0.35, yearly=0.4, price_spread=0.6, drift=0.3),
    (
        replace(VOUCHER, keeps=(22 / pl.col("monthly_revenue")).clip(0.05, 0.5)),
        replace(CALL, keeps=(0.45 - 0.015 * pl.col("tenure_months")).clip(-0.15, 0.45)),
    ),
)
# Growth and a rise in prices. There are three offers, and each customer tires of contact.
BUSINESSES["fatigue"] = (
    World(growth=0.02, rise=0.12, rise_month=25, signal=0.8, ageing=-0.35, interaction=1.0),
    (
        TrueOffer("email", cost=0, contact_cost=1.5, keeps=0.04 * _FATIGUE),
        TrueOffer(
            "upgrade",
            cost=30,
            contact_cost=2,
            keeps=pl.when(pl.col("plan") == "Plus").then(0.45).otherwise(0.1) * _FATIGUE,
        ),
        TrueOffer("visit", cost=0, contact_cost=35, keeps=0.5 * _FATIGUE),
    ),
)
OTHER_PLANNERS = {
    "informed": Informed,
    "guess": Guess,
    "lints": LinTS,
    "lints-with-control": LinTSWithControl,
    "vowpal-wabbit": VowpalWabbit,
}
PLANNERS = ["eprofits", *OTHER_PLANNERS]
LAST_MONTHS = 6
SETUP = ["customers", "months", "budget", "models"]


@dataclass(frozen=True, kw_only=True)
class Job:
    kind: str
    planner: str
    seed: int = 0
    customers: int = 20_000
    months: int = 18
    budget: float = 2.0  # a month, for each customer at the start
    models: str = "default"

    @property
    def name(self):
        parts = [getattr(self, key) for key in (*SETUP, "kind", "seed", "planner")]
        return "_".join(map(str, parts))

    @property
    def training(self):
        """The number of processes changes no result."""
        if self.models == "default":
            return {"jobs": 1}
        return {"jobs": 1, "models": self.models}


class Project:
    """What a user does: put the new export in place, run update, and send the list."""

    def __init__(self, folder, budget, options):
        self.subscriptions = folder / "subscriptions.parquet"
        self.usage = folder / "usage.parquet"
        self.folder = folder / "retention"
        self.options = {"margin": MARGIN, "budget": budget, **options}
        self.offers = []

    def campaign(self, business):
        business.subscriptions().write_parquet(self.subscriptions)
        business.usage().write_parquet(self.usage)
        offers = [
            eprofits.Offer(offer.name, cost=offer.cost, contact_cost=offer.contact_cost)
            for offer in business.offers
        ]
        if offers != self.offers:
            eprofits.init(
                self.subscriptions,
                events=self.usage,
                as_of=business.today,
                offers=offers,
                out=self.folder,
                force=True,
                **self.options,
            )
            self.offers = offers
        updated = eprofits.update(self.folder, as_of=business.today)
        figures = updated.to_dict()
        plan = figures["plan"]
        return pl.read_csv(updated.list, schema_overrides={"clv": pl.Float64}), {
            "campaign": plan["campaign"],
            "forecast": plan["expected_profit"],
            "interval": plan["expected_profit_interval"],
            "control": plan["control"],
            "expected_leavers": plan["expected_churners"],
            "true_leavers": business.risk()["risk"].sum(),
            "retrained": figures["retrained"],
            "warnings": sorted({warning.code for warning in updated.diagnostics}),
        }

    def final_audit(self, business):
        """The audit of the programme once its last campaign has ended."""
        for _ in range(HORIZON - 1):
            business.step()
        ledger = self.folder / "campaigns.db"
        audited = eprofits.audit(business.subscriptions(), ledger=ledger, as_of=business.today)
        figures = audited.to_dict()
        campaigns = [entry["campaign"] for entry in figures["campaigns"]]
        return {"campaigns": campaigns, "total": figures["incremental_profit"]}


def play(job, folder):
    """Return the result of one job. The folder keeps the scores that other jobs can use again."""
    started = time.process_time()
    world, offers = (BUSINESSES | HELD_OUT)[job.kind]
    business = ReactingBusiness(
        job.customers, offers, seed=job.seed, months=job.months + HORIZON - 1, world=world
    )
    budget = job.budget * job.customers
    if job.planner == "eprofits":
        with TemporaryDirectory() as scratch:
            project = Project(Path(scratch), budget, job.training)
            result = {"by_month": _campaigns(project, business, job.months)}
            result["audit"] = project.final_audit(business)
    else:
        scores = _scores(job, business, world, folder)
        planner = OTHER_PLANNERS[job.planner](scores, budget, job.seed)
        result = {"by_month": _campaigns(planner, business, job.months)}
    return asdict(job) | result | {"cpu_seconds": round(time.process_time() - started, 1)}


def _campaigns(planner, business, months):
    results = []
    for _ in range(months):
        contacts, reported = planner.campaign(business)
        truth = business.send(contacts)
        results.append(
            {
                "contacts": dict(truth["offer"].value_counts().sort("offer").rows()),
                "spend": truth["spend"].sum(),
                "profit": truth["profit"].sum(),
                # As if each saved customer were worth what the list says.
                "profit_at_listed_values": (
                    truth["saved"] * contacts["clv"] - truth["spend"]
                ).sum(),
                **reported,
            }
        )
        business.step()
    return results


def _scores(job, business, world, folder):
    key = repr((world, job.customers, job.months, job.models, job.seed))
    file = folder / f"scores-{hashlib.sha256(key.encode()).hexdigest()[:12]}.parquet"
    if not file.exists():
        _write_whole(file, score_customers(business, job.months, **job.training).write_parquet)
    return pl.read_parquet(file)


def _write_whole(file, write):
    unfinished = file.with_suffix(f".{os.getpid()}.part")
    write(unfinished)
    unfinished.replace(file)


def run(jobs, folder):
    folder.mkdir(parents=True, exist_ok=True)
    for job in jobs:
        file = folder / f"{job.name}.json"
        if file.exists():
            continue
        result = play(job, folder)
        _write_whole(file, lambda path, result=result: path.write_text(json.dumps(result)))
        earned = total([result], "profit")
        print(f"{job.name}: {earned:,.0f} in {result['cpu_seconds']} CPU seconds", flush=True)


def total(results, figure, last=0):
    """A monthly figure, summed over results and over all their months or only the last ones."""
    return sum(month[figure] for result in results for month in result["by_month"][-last:])


def _grouped(results, *keys):
    groups = {}
    for result in results:
        groups.setdefault(tuple(result[key] for key in keys), []).append(result)
    return groups


def _table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def _ratio(results, others, figure="profit", other_figure="profit", last=0):
    """The ratio of the totals, with the range of the seeds' own ratios."""
    pairs = np.array(
        [
            (total([result], figure, last), total([other], other_figure, last))
            for result, other in zip(results, others, strict=True)
        ]
    )
    if not len(pairs) or (pairs[:, 1] <= 0).any():
        return ""
    by_seed = pairs[:, 0] / pairs[:, 1]
    overall = pairs[:, 0].sum() / pairs[:, 1].sum()
    return f"{overall:.2f} ({by_seed.min():.2f} to {by_seed.max():.2f})"


def _profits(results):
    """Where offers do nothing, the yardstick is the informed profit of the uniform business."""
    informed = _grouped([r for r in results if r["planner"] == "informed"], "kind", "seed")
    rows = []
    for (kind, planner), played in _grouped(results, "kind", "planner").items():
        yardstick = "uniform" if kind == "useless" else kind
        paired = [result for result in played if (yardstick, result["seed"]) in informed]
        others = [informed[yardstick, result["seed"]][0] for result in paired]
        shares = [_ratio(paired, others, last=last) for last in (0, LAST_MONTHS)]
        profit = total(played, "profit") / len(played)
        seconds = np.median([result["cpu_seconds"] for result in played])
        rows.append([kind, planner, len(played), f"{profit:,.0f}", *shares, f"{seconds:.0f}"])
    header = ["Business", "Planner", "Seeds", "True profit", "Share of informed", "Last 6 months"]
    return _table([*header, "CPU seconds"], rows)


def _forecasts(projects):
    rows = []
    for (kind,), played in _grouped(projects, "kind").items():
        figures = ("forecast", "profit")
        means = [f"{total(played, name, LAST_MONTHS) / len(played):,.0f}" for name in figures]
        ratios = [
            _ratio(played, played, "forecast", truth, LAST_MONTHS)
            for truth in ("profit", "profit_at_listed_values")
        ]
        months = [month for result in played for month in result["by_month"]]
        leavers = np.array([month["expected_leavers"] / month["true_leavers"] for month in months])
        within = f"{(abs(leavers - 1) <= 0.1).sum()} of {len(leavers)}"
        low, high = np.array([month["interval"] for month in months]).T
        truth = np.array([month["profit"] for month in months])
        held = f"{((low <= truth) & (truth <= high)).sum()} of {len(months)}"
        span = f"{leavers.min():.2f} to {leavers.max():.2f}"
        rows.append([kind, *means, *ratios, held, span, within])
    header = ["Business", "Forecast, last 6 months", "True profit", "Forecast over true"]
    header += ["The same, at the list's values", "Months whose interval holds the truth"]
    header += ["Expected over true leavers", "Months within 10%"]
    return _table(header, rows)


def audited_truth(result, figure="profit"):
    """The true profit of the campaigns that the final audit covers."""
    audited = result["audit"]["campaigns"]
    return sum(month[figure] for month in result["by_month"] if month["campaign"] in audited)


def _audits(projects):
    measured = [result for result in projects if result["audit"]["total"] is not None]
    rows = []
    for (kind,), played in (_grouped(measured, "kind") | {("all",): measured}).items():
        totals = pl.DataFrame([result["audit"]["total"] for result in played])
        row = [kind]
        for figure in ("profit", "profit_at_listed_values"):
            truth = pl.Series([audited_truth(result, figure) for result in played], dtype=float)
            holds = (totals["low"] <= truth) & (truth <= totals["high"])
            errors = totals["estimate"] - truth
            error = f"{errors.mean():,.0f}"
            if len(errors) > 1:
                error += f" ({errors.std() / len(errors) ** 0.5:,.0f})"
            row += [f"{holds.sum()} of {len(holds)}", error]
        rows.append(row)
    header = ["Business", "Interval holds the truth", "Mean error (standard error)"]
    table = _table([*header, "Holds it at the lists' values", "Mean error at those values"], rows)
    return f"{table}\n\nProgrammes whose audit gave no total: {len(projects) - len(measured)}."


def report(folder):
    """Tables of whatever results are there. Brackets hold the range over the seeds."""
    results = [json.loads(file.read_text()) for file in sorted(folder.glob("*.json"))]
    parts = []
    for (customers, months, budget, models), played in _grouped(results, *SETUP).items():
        parts.append(
            f"## {customers:,} customers, {months} months, a budget of {budget * customers:,.0f} "
            f"a month, {models} models"
        )
        parts.append(_profits(played))
        projects = [result for result in played if result["planner"] == "eprofits"]
        if projects:
            parts += [_forecasts(projects), _audits(projects)]
    return "\n\n".join(parts)


if __name__ == "__main__":
    warnings.simplefilter("ignore", eprofits.DataWarning)
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("what", choices=["run", "report"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--kinds", nargs="+", choices=[*BUSINESSES, *HELD_OUT], default=BUSINESSES)
    parser.add_argument("--planners", nargs="+", choices=PLANNERS, default=PLANNERS)
    parser.add_argument("--seeds", nargs="+", type=int, default=range(5))
    parser.add_argument("--customers", type=int, default=Job.customers)
    parser.add_argument("--months", type=int, default=Job.months)
    parser.add_argument("--budget", type=float, default=Job.budget, help="for each customer")
    parser.add_argument("--models", default=Job.models, help="such as logit, which is quicker")
    given = parser.parse_args()
    if given.what == "run":
        setup = {key: getattr(given, key) for key in SETUP}
        choices = itertools.product(given.seeds, given.kinds, given.planners)
        jobs = [Job(seed=seed, kind=kind, planner=name, **setup) for seed, kind, name in choices]
        run(jobs, given.folder)
    print(report(given.folder))
