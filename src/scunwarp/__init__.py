"""Turn a slanted, small or blurry picture of a screen into a straight, sharp one.

The exports are listed in `__init__.pyi` and imported on first use, so `scunwarp --help` does not import torch.
"""

import lazy_loader

__version__ = "0.1.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
