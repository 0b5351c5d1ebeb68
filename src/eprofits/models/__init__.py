"""scikit-learn estimators that train on profit, decide by it, or repair their training rows.

Stored runs find every class of a fitted model here by name, including three that are not public.
"""

from eprofits.models._bias import (
    BiasRelabelingClassifier,
    BiasRelabler,
    BiasResampler,
    BiasResamplingClassifier,
    BiasReweighingClassifier,
)
from eprofits.models._boosting import B2BoostClassifier, CSBoostClassifier
from eprofits.models._calibration import Calibration as Calibration
from eprofits.models._encoding import Features as Features
from eprofits.models._ensembles import CSBaggingClassifier, CSForestClassifier
from eprofits.models._evolved_tree import ProfTreeClassifier
from eprofits.models._linear import CSLogitClassifier, ProfLogitClassifier
from eprofits.models._minimax import ProfMEMPMClassifier, ProfMPMClassifier
from eprofits.models._nodes import Nodes as Nodes
from eprofits.models._optimizers import Adam, GeneticAlgorithmOptimizer, LBFGSBOptimizer
from eprofits.models._robust import RobustCSClassifier
from eprofits.models._rules import CSRateClassifier, CSThresholdClassifier, ProfitClassifier
from eprofits.models._sampler import CostSensitiveSampler
from eprofits.models._symbolic import ProfSRClassifier
from eprofits.models._trees import CSTreeClassifier

__all__ = [
    "Adam",
    "B2BoostClassifier",
    "BiasRelabelingClassifier",
    "BiasRelabler",
    "BiasResampler",
    "BiasResamplingClassifier",
    "BiasReweighingClassifier",
    "CSBaggingClassifier",
    "CSBoostClassifier",
    "CSForestClassifier",
    "CSLogitClassifier",
    "CSRateClassifier",
    "CSThresholdClassifier",
    "CSTreeClassifier",
    "CostSensitiveSampler",
    "GeneticAlgorithmOptimizer",
    "LBFGSBOptimizer",
    "ProfLogitClassifier",
    "ProfMEMPMClassifier",
    "ProfMPMClassifier",
    "ProfSRClassifier",
    "ProfTreeClassifier",
    "ProfitClassifier",
    "RobustCSClassifier",
]
