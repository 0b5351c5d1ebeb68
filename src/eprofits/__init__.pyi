# The public names. Type checkers read this file, and so does __init__.py when it is imported.

from .api._audit import Audit as Audit
from .api._audit import audit as audit
from .api._campaigns import Campaigns as Campaigns
from .api._campaigns import campaigns as campaigns
from .api._check import Check as Check
from .api._check import check as check
from .api._compare import compare as compare
from .api._evaluate import evaluate as evaluate
from .api._init import Project as Project
from .api._init import init as init
from .api._learn import Learning as Learning
from .api._learn import learn as learn
from .api._monitor import Monitoring as Monitoring
from .api._monitor import monitor as monitor
from .api._overview import Overview as Overview
from .api._overview import overview as overview
from .api._plan import Plan as Plan
from .api._plan import plan as plan
from .api._prepare import Prepared as Prepared
from .api._prepare import prepare as prepare
from .api._study import Study as Study
from .api._update import Update as Update
from .api._update import update as update
from .datasets._ibm_telco import fetch_ibm_telco as fetch_ibm_telco
from .datasets._simulated_customers import simulate_customers as simulate_customers
from .diagnostics import DataWarning as DataWarning
from .diagnostics import Diagnostic as Diagnostic
from .diagnostics import InputError as InputError
from .economics._economics import Economics as Economics
from .economics._offer import Offer as Offer
from .economics._retention import BetaGeometric as BetaGeometric
from .economics._retention import KaplanMeier as KaplanMeier
from .economics._retention import Weibull as Weibull
from .selection._cutoff_split import CutoffSplit as CutoffSplit
from .selection._families import Family as Family

__version__: str
