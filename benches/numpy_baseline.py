"""Workloads, and the tuned NumPy implementations that serve as baselines.

The baselines validate nothing and use one thread. Changes may make them faster, never slower.
"""

import numpy as np

SHAPES = (
    *("typical", "saturated", "rare", "rounded", "sorted", "narrow", "logits", "floor", "votes"),
    *("zipf", "saturated_ends", "half_precision"),
)
SIZES = (100, 1_000, 3_000, 10_000, 30_000, 100_000, 300_000, 1_000_000, 3_000_000, 10_000_000)
#: Distributions chosen to find where the kernel's strategies fail.
ADVERSARIAL_SHAPES = ("outliers", "clusters", "binades", "blocks", "flat", "stride", "drift")


def make_workload(
    shape: str, n: int, dtype: type, seed: int = 0, prevalence: float = 0.001
) -> tuple[np.ndarray, np.ndarray]:
    """Boolean labels and scores distributed like a real model's. `prevalence` is for "rare"."""
    if shape in ADVERSARIAL_SHAPES:
        return _make_adversarial_workload(shape, n, dtype, seed)
    rng = np.random.default_rng(seed)
    y = rng.random(n) < (prevalence if shape == "rare" else 0.2)
    noise = rng.standard_normal(n)
    logit = 8 * noise + 14 * y - 5 if shape == "saturated" else 1.5 * noise + 2 * y - 1.5
    if shape == "rare":
        logit -= 6
    score = logit if shape == "logits" else 1 / (1 + np.exp(-logit))
    if shape == "rounded":
        score = score.round(2)
    elif shape == "narrow":
        score = 0.5 + score * float(np.finfo(dtype).resolution) ** 0.5
    elif shape == "floor":
        score = np.where(score < 0.35, 0.0, score)
    elif shape == "votes":
        score = rng.binomial(200, score) / 200
    elif shape == "zipf":
        score = rng.random(50_000)[rng.zipf(1.15, n) % 50_000]
    elif shape == "saturated_ends":
        score = np.clip(2 * score - 0.4, 0, 1)
    elif shape == "half_precision":
        score = (score**4).astype(np.float16)
    elif shape == "sorted":
        order = np.argsort(-score)
        y, score = y[order], score[order]
    return y, score.astype(dtype)


def numpy_sweep(y: np.ndarray, score: np.ndarray) -> tuple[np.ndarray, ...]:
    """Thresholds, TP, FP and 10:1 cost. Needs scores >= 0, to put the label in the sign bit."""
    keys = score.view(f"u{score.itemsize}") << 1
    keys |= y
    keys.sort()
    keys = keys[::-1]
    bits = keys >> 1
    last = np.append(np.flatnonzero(bits[1:] != bits[:-1]), len(keys) - 1)
    tp = np.cumsum(keys & 1, dtype=np.int64)[last]
    fp = last + 1 - tp
    return bits[last].view(score.dtype), tp, fp, 10.0 * (tp[-1] - tp) + fp


def numpy_auc(y: np.ndarray, score: np.ndarray) -> float:
    positives, all_scores = np.sort(score[y]), np.sort(score)
    ranks = sum(np.searchsorted(all_scores, positives, side).sum() for side in ("left", "right"))
    count = len(positives)
    return float((ranks - count**2) / (2 * count * (len(all_scores) - count)))


def numpy_column_aucs(labels: np.ndarray, scores: np.ndarray) -> list[float]:
    """The AUC of each column of two row-major matrices."""
    return [numpy_auc(y, score) for y, score in zip(labels.T.copy(), scores.T.copy(), strict=True)]


def numpy_confusion(y: np.ndarray, score: np.ndarray, threshold: float) -> tuple[int, int, int]:
    """TP, alarms and positives at one threshold."""
    flagged = score >= threshold
    return np.count_nonzero(flagged & y), np.count_nonzero(flagged), np.count_nonzero(y)


def numpy_group_counts(
    y: np.ndarray, score: np.ndarray, group: np.ndarray, threshold: float
) -> np.ndarray:
    """TN, FP, FN and TP at one threshold, for groups numbered from 0."""
    cells = 4 * group + 2 * y + (score >= threshold)
    return np.bincount(cells, minlength=4 * (group.max() + 1)).reshape(-1, 4)


def numpy_average_precision(y: np.ndarray, score: np.ndarray) -> float:
    positives, all_scores = np.sort(score[y]), np.sort(score)
    tp = len(positives) - np.searchsorted(positives, positives)
    return float(np.mean(tp / (len(all_scores) - np.searchsorted(all_scores, positives))))


def _make_adversarial_workload(
    shape: str, n: int, dtype: type, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng([seed, 1])
    y, score = make_workload("typical", n, np.float64, seed)
    uniform = rng.random(n)
    if shape == "outliers":
        score = np.where(uniform < 1e-4, score * 1e12, (4 * score).round())
    elif shape == "clusters":
        score = np.where(uniform < 0.5, 0.001, 0.9) * (1 + 1e-4 * score)
    elif shape == "binades":
        score = 2.0 ** ((2 * score - 1) * 0.95 * np.finfo(dtype).maxexp)
    elif shape == "blocks":
        order = np.argsort(y, kind="stable")
        y, score = y[order], score[order]
    elif shape == "stride":
        # An arithmetic progression, which a weak hash sends to few slots.
        score = 1449.0 * (score * 5000).astype(int)
    elif shape == "drift":
        score = score * np.linspace(0.01, 1, n)
    else:
        # At 10:1, every cut costs nearly the same.
        y, score = rng.random(n) < 1 / 11, uniform
    return y, score.astype(dtype)
