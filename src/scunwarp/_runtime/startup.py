"""Start-up tuning for a process that scunwarp owns. The library itself never calls this."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def freeze_imported_objects() -> Iterator[None]:
    """Exempt the objects created by the block, which imports torch, from garbage collection.

    They live until exit. Traversing them, repeatedly during the import and again at exit, is a third of the time that
    a process needs to import torch and exit.
    """
    if "torch" in sys.modules or not gc.isenabled():
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
