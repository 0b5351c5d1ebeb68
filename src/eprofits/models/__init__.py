"""scikit-learn estimators that train on profit, decide by it, or repair their training rows.

Stored runs find every class of a fitted model here by name, including some that are not public.
"""

from eprofits.models._calibration import Calibration as Calibration
from eprofits.models._encoding import Features as Features
from eprofits.models._group_rates import GroupRates as GroupRates
from eprofits.models._probability import ProbabilityModel as ProbabilityModel
from eprofits.models._probability import Scaling as Scaling
from eprofits.models.boosting._boosters import B2BoostClassifier, CSBoostClassifier
from eprofits.models.evolved._symbolic import ProfSRClassifier
from eprofits.models.evolved._tree import ProfTreeClassifier
from eprofits.models.linear._logit import CSLogitClassifier, ProfLogitClassifier
from eprofits.models.linear._minimax import ProfMEMPMClassifier, ProfMPMClassifier
from eprofits.models.linear._optimizers import Adam, GeneticAlgorithmOptimizer, LBFGSBOptimizer
from eprofits.models.response._model import ResponseModel
from eprofits.models.rules._rules import CSRateClassifier, CSThresholdClassifier, ProfitClassifier
from eprofits.models.sampling._bias import (
    BiasRelabelingClassifier,
    BiasRelabler,
    BiasResampler,
    BiasResamplingClassifier,
    BiasReweighingClassifier,
)
from eprofits.models.sampling._cost_proportionate import CostSensitiveSampler
from eprofits.models.sampling._robust import RobustCSClassifier
from eprofits.models.survival._hazard import HazardClassifier
from eprofits.models.trees._ensembles import CSBaggingClassifier, CSForestClassifier
from eprofits.models.trees._nodes import Nodes as Nodes
from eprofits.models.trees._tree import CSTreeClassifier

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
    "HazardClassifier",
    "LBFGSBOptimizer",
    "ProfLogitClassifier",
    "ProfMEMPMClassifier",
    "ProfMPMClassifier",
    "ProfSRClassifier",
    "ProfTreeClassifier",
    "ProfitClassifier",
    "ResponseModel",
    "RobustCSClassifier",
]
