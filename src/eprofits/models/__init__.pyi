# Type checkers read these names, and so does __init__.py when it is imported.

from ._calibration import Calibration as Calibration
from ._encoding import Features as Features
from ._group_rates import GroupRates as GroupRates
from ._probability import ProbabilityModel as ProbabilityModel
from ._probability import Scaling as Scaling
from .boosting._boosters import B2BoostClassifier as B2BoostClassifier
from .boosting._boosters import CSBoostClassifier as CSBoostClassifier
from .evolved._symbolic import ProfSRClassifier as ProfSRClassifier
from .evolved._tree import ProfTreeClassifier as ProfTreeClassifier
from .linear._logit import CSLogitClassifier as CSLogitClassifier
from .linear._logit import ProfLogitClassifier as ProfLogitClassifier
from .linear._minimax import ProfMEMPMClassifier as ProfMEMPMClassifier
from .linear._minimax import ProfMPMClassifier as ProfMPMClassifier
from .linear._optimizers import Adam as Adam
from .linear._optimizers import GeneticAlgorithmOptimizer as GeneticAlgorithmOptimizer
from .linear._optimizers import LBFGSBOptimizer as LBFGSBOptimizer
from .response._model import ResponseModel as ResponseModel
from .rules._rules import CSRateClassifier as CSRateClassifier
from .rules._rules import CSThresholdClassifier as CSThresholdClassifier
from .rules._rules import ProfitClassifier as ProfitClassifier
from .sampling._bias import BiasRelabelingClassifier as BiasRelabelingClassifier
from .sampling._bias import BiasRelabler as BiasRelabler
from .sampling._bias import BiasResampler as BiasResampler
from .sampling._bias import BiasResamplingClassifier as BiasResamplingClassifier
from .sampling._bias import BiasReweighingClassifier as BiasReweighingClassifier
from .sampling._cost_proportionate import CostSensitiveSampler as CostSensitiveSampler
from .sampling._robust import RobustCSClassifier as RobustCSClassifier
from .survival._hazard import HazardClassifier as HazardClassifier
from .trees._ensembles import CSBaggingClassifier as CSBaggingClassifier
from .trees._ensembles import CSForestClassifier as CSForestClassifier
from .trees._nodes import Nodes as Nodes
from .trees._tree import CSTreeClassifier as CSTreeClassifier

__all__: list[str]
