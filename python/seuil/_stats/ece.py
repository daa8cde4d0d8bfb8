"""The interval of the expected calibration error."""

import math

import numpy as np

from seuil._core import stats
from seuil._intervals import methods
from seuil._intervals.estimate import compute_critical_value
from seuil._intervals.proportion import compute_t_factor, compute_zero_count_bounds
from seuil._intervals.statistic import Bounds, Statistic, make_unbounded
from seuil._stats.calibration_statistics import CalibrationStatistics
from seuil._sweep.count_table import get_scores
from seuil._typing import Array


def make_ece(source: CalibrationStatistics, ece: float, counts: Array, gaps: Array) -> Statistic:
    """`counts` are the ascending bins' weights, and `gaps` their observed less predicted rates.

    By the triangle inequality, the ECE exceeds the truth by at most the sum of the bins' absolute
    errors, whose distribution is matched by a gamma. The upper bound is Wald's.
    """
    from scipy.special import gammainccinv

    if math.isnan(ece):
        return make_unbounded()
    statistics, curve = source.statistics, source.curve
    rows, sizes = statistics.samples, statistics.sizes
    cuts = (curve.tp + curve.fp).searchsorted(np.cumsum(counts[:0:-1]) * (1 - 1e-12))
    edges = get_scores(curve)[cuts[::-1]].astype(np.float64)
    errors = stats.compute_bin_residuals(
        rows, source.scores, edges, np.ascontiguousarray(gaps), source.total
    )
    signed = statistics.compute_variances(errors.signed)
    clusters = None if rows.clusters is None else rows.clusters.codes
    variances, correlated = _estimate_bin_variances(errors, clusters)
    mean, noise_variance = (
        float(np.sqrt(2 / math.pi * variances).sum()),
        (1 - 2 / math.pi) * correlated,
    )
    variance = max(signed.jackknife, float(variances.sum()))
    degrees_of_freedom = sizes.limit_degrees_of_freedom(signed.degrees_of_freedom)
    missing = max(size.heavy_weight for size in sizes[:2]) / source.total

    def compute_bounds(tail_probability: float) -> Bounds:
        # One-sided, since the bound is reached only where the truth is 0.
        noise = (
            float(gammainccinv(mean**2 / noise_variance, 2 * tail_probability))
            * noise_variance
            / mean
            if noise_variance
            else 0.0
        )
        noise /= (
            1
            if sizes.is_iid
            else math.sqrt(compute_t_factor(tail_probability, sizes.degrees_of_freedom))
        )
        margin = compute_critical_value(tail_probability, degrees_of_freedom) * math.sqrt(variance)
        return max(ece - noise, 0.0), min(ece + margin, 1.0)

    statistic = Statistic(ece, variance, degrees_of_freedom, {methods.NOISE_BOUND: compute_bounds})
    return statistic.widen(
        methods.ZERO_COUNT,
        lambda tail_probability: compute_zero_count_bounds(ece, missing, missing, tail_probability),
    )


def _estimate_bin_variances(
    errors: stats.BinResiduals, clusters: Array | None
) -> tuple[Array, float]:
    """Each bin's variance, and the sum over pairs of bins of their standard deviations times
    their squared correlation."""
    observed, expected, covariance = np.array(errors.squares), np.array(errors.expected), None
    if clusters is not None:
        from scipy import sparse

        shape = len(clusters), len(expected)
        by_cluster = sparse.csr_array((errors.residuals, (clusters, errors.bins)), shape)
        covariance = by_cluster.T @ by_cluster
        observed = covariance.diagonal()
    # A bin with no positives shows no variance, so take that of true risks, times the dispersion.
    variances = (
        expected * max(observed.sum() / expected.sum(), 1) if expected.sum() > 1e-200 else observed
    )
    if covariance is None:
        return variances, float(variances.sum())
    scales = np.sqrt(variances) / np.where(observed > 1e-100, observed, np.inf)
    return variances, max(float(scales @ (covariance**2 @ scales)), float(variances.sum()))
