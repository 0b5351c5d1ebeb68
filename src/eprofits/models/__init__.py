"""scikit-learn estimators that train on profit, decide by it, or repair their training rows."""

import lazy_loader

# __init__.pyi lists the names. Each is imported on first use, so that a job loads only its models.
__getattr__, __dir__, _names = lazy_loader.attach_stub(__name__, __file__)

# Stored runs find every class of a fitted model here by name, including these that are not public.
_NOT_PUBLIC = ("Calibration", "Features", "GroupRates", "Nodes", "ProbabilityModel", "Scaling")
__all__ = [name for name in _names if name not in _NOT_PUBLIC]
