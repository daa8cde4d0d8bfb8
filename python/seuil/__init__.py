"""Choose and judge a binary classifier's threshold, exactly and fast.

>>> import seuil
>>> curve = seuil.sweep([0, 1, 0, 1], [0.1, 0.4, 0.6, 0.9])
>>> curve.best(seuil.Cost(fn=10, fp=1)).threshold
0.4
"""

from seuil import _core, _migrations  # noqa: F401
from seuil._utils.lazy_exports import read_exports as _read_exports
from seuil._utils.records import _load_record as _load_record

__version__ = _core.VERSION

# `__init__.pyi` is the only list of the exported names. Each is imported on first access.
__all__, __getattr__, __dir__ = _read_exports(__name__, __file__)
