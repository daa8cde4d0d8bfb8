"""Exact `torchmetrics` metrics, for binary, multilabel and multiclass tasks.

Each keeps the counts at every distinct score, in the host's memory. None raises for an absent class
or a limit that no cut meets: the value is then NaN.
"""

from seuil._utils.extras import set_public_module
from seuil.torch._metrics import AUROC, AveragePrecision, BestThreshold

__all__ = ["AUROC", "AveragePrecision", "BestThreshold"]
for _name in __all__:
    set_public_module(globals()[_name], __name__)
