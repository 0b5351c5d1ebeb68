"""Train the models on one split of the customers."""

import polars as pl
from sklearn.base import clone

from eprofits._text import counted, listing
from eprofits.data._customers import LabelledCustomers
from eprofits.data.infer._feature_screening import Screening
from eprofits.diagnostics import InputError
from eprofits.economics._limits import Limits
from eprofits.evaluation._campaign_shares import menu_for
from eprofits.evaluation._predictions import HeldOutPredictions
from eprofits.evaluation._simple_rule import simple_policies
from eprofits.models._encoding import Features
from eprofits.models._wrapping import share_economics
from eprofits.risk._ensemble import Ensemble, library_of, own_columns
from eprofits.selection._families import Family
from eprofits.selection._fit_runner import FitRunner
from eprofits.selection._fitting import TrainingData
from eprofits.selection._objectives import Criterion, Fold
from eprofits.selection._search import Search
from eprofits.selection._splits import Split
from eprofits.settings._commands import CompareSettings


def train(
    customers: LabelledCustomers,
    split: Split,
    screening: Screening,
    settings: CompareSettings,
    families: dict[str, Family],
    criteria: list[Criterion],
    limits: Limits,
    engine: FitRunner,
) -> tuple[HeldOutPredictions, Ensemble]:
    if not screening.features:
        raise InputError(
            f"No column is left to learn from: {listing(screening.excluded)} are left out. "
            "Add columns that describe the customers, or bring one back with `keep=`."
        )
    frame, y = customers.frame, customers.y
    economics = clone(customers.economics).fit(frame[split.train], y[split.train])
    pricing, source = economics._pricing, settings.customers
    menu = menu_for(customers, split.train, pricing, limits)
    if not menu.usual.clv.any():
        raise InputError("Every training customer is worth zero. Check `margin=` and the revenue.")

    inputs = pl.DataFrame([frame[name] for name in screening.features])
    features = Features.of(inputs[split.train])
    encoded = all(family.encode for family in families.values())
    named = None if encoded else own_columns(source, customers.positions, inputs)
    data = TrainingData.of(features, inputs, named, y, pricing, frame, customers.roles)
    for family in families.values():
        share_economics(family.estimator, economics)
    policies = simple_policies(inputs[split.train], y[split.train], menu)
    del menu  # it holds a copy of the training rows, and the fits need the room
    folds = [
        Fold(y[rows], pricing, settings.threshold, menu_for(customers, rows, pricing, limits))
        for _, rows in split.folds
    ]
    judges = [[criterion.on(fold) for fold in folds] for criterion in criteria]
    entries, members = Search(
        families, criteria, judges, data, split, settings.calibrate, settings.seed, engine
    ).run()

    method = [
        (
            f"{counted(len(split.test), 'customer')} of {len(y):,} were held out {split.how}, to "
            "test the models on. The models, the retention curve and the simple rule were learnt "
            f"on {len(split.train):,} others."
        ),
        (
            f"Each model was tuned{' and calibrated' * settings.calibrate} by cross-validation on "
            f"{counted(len(split.folds), 'split')} of the training customers. The winner is the "
            f"model with the best {criteria[0].title} in that cross-validation, so the held-out "
            "customers played no part in choosing it."
        ),
    ]
    if split.sample < len(split.train):
        method.append(
            f"The cross-validation used a random sample of {split.sample:,} training customers "
            "(`tune_rows=`). The chosen settings were then fitted on all of them."
        )
    own = not all(member.encode for member in members)
    trial = HeldOutPredictions(
        customers=customers,
        economics=economics,
        rows=split.test,
        features=screening.features,
        entries=[each for each in entries if each.objective == criteria[0].name],
        held_out=True,
        rule=policies["rule"],
        everyone=policies["everyone"],
        limits=limits,
        settings=settings,
        excluded=screening.excluded,
        method=method,
        learnt=customers.labelled[split.train],
        tuned=entries,
        objectives={each.name: each.title for each in criteria},
    )
    return trial, Ensemble(features, members, library_of(source) if own else None)
