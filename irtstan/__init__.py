"""Bayesian item response theory: the 3PNO and 4PNO by NUTS and by Gibbs samplers."""

import lazy_loader

__version__ = "0.3.0"

# The public names are listed in __init__.pyi, where type checkers see them. Each loads on first
# use, so that `import irtstan` and `irtstan --help` are instant.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
