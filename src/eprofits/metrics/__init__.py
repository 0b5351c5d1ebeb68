"""Cost matrices, strategies and profit metrics on arrays."""

import lazy_loader

# __init__.pyi lists the names. Each is imported on first use, as most commands need few of them.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
