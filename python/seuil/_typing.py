"""Type aliases that several packages share."""

import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
type BoolArray = NDArray[np.bool_]
type FloatArray = NDArray[np.float64]
type IndexArray = NDArray[np.intp]
type Dtype = np.dtype[Any]
type FilePath = str | os.PathLike[str]
#: The numbers of positives and of negatives, or their weights.
type ClassTotals = tuple[float, float]
