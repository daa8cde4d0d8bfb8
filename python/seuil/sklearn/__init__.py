"""scikit-learn's ranking metrics on seuil's kernel, and a classifier with a chosen threshold.

For the metrics, change the import and nothing else. The few departures are listed in
`docs/migrating.md`. Only `ThresholdClassifier` needs scikit-learn to be installed.
"""

from typing import TYPE_CHECKING

from seuil._utils.extras import set_public_module
from seuil.sklearn._areas import average_precision_score, roc_auc_score
from seuil.sklearn._curves import (
    confusion_matrix_at_thresholds,
    det_curve,
    precision_recall_curve,
    roc_curve,
)

if TYPE_CHECKING:
    from seuil.sklearn._classifier import ThresholdClassifier as ThresholdClassifier

# Without the classifier, so that `import *` does not need scikit-learn.
__all__ = [
    "average_precision_score",
    "confusion_matrix_at_thresholds",
    "det_curve",
    "precision_recall_curve",
    "roc_auc_score",
    "roc_curve",
]
for _name in __all__:
    set_public_module(globals()[_name], __name__)


def __getattr__(name: str) -> object:
    if name != "ThresholdClassifier":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from seuil.sklearn._classifier import ThresholdClassifier

    return set_public_module(ThresholdClassifier, __name__)


def __dir__() -> list[str]:
    return ["ThresholdClassifier", *__all__]
