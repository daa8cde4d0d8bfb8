"""Whether a model's AUC comes from recognising the site."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from seuil._evaluation.dataset import Subgroup
from seuil._evaluation.model_metrics import Figures
from seuil._evaluation.policy_record import ThresholdSelection, normalize_site_name
from seuil._inputs.dtypes import FLOAT64
from seuil._inputs.factorization import Factorization
from seuil._inputs.samples import ValidatedSamples, make_cluster_index
from seuil._intervals import methods
from seuil._intervals.estimate import Estimate, compute_two_sided_p
from seuil._intervals.jackknife import MIN_SQUARES
from seuil._intervals.statistic import make_wald
from seuil._stats.auc import estimate_auc
from seuil._stats.operating_point import OperatingPoint
from seuil._stats.sample_statistics import SampleStatistics
from seuil._typing import BoolArray
from seuil._utils.extras import set_public_module
from seuil._utils.formatting import format_decimal
from seuil._utils.records import InternalRecord, Record, get_record

# A shortcut loses at least this much AUC within sites, which chance does at most this often.
_MIN_AUC_LOSS = 0.02
_SIGNIFICANCE_LEVEL = 0.025
_RATES_ACROSS_SITES = ("sensitivity", "specificity", "ppv", "npv")


@set_public_module
@dataclass(frozen=True)
class SiteCheck(Record):
    """A model's AUC with and without the help of differences between sites.

    Attributes
    ----------
    prevalence : dict
        The fraction of positives at each site, on test.
    site_auc : Estimate
        The AUC of scoring each test row with its site's prevalence on validation; NaN if
        validation had none of the sites.
    pooled_auc, within_site_auc : float
        The AUC of all rows; and the sites' own AUCs, weighted by positives times negatives.
    p_value : float
        The chance of losing this much within sites if the site gave no help; NaN if untested.
    shortcut : bool
        Whether the loss is at least 0.02 and beyond chance, or no site has both classes.
    statement : str
        The conclusion, with its figures.
    """

    prevalence: dict[Any, float]
    site_auc: Estimate
    pooled_auc: float
    within_site_auc: float
    p_value: float
    shortcut: bool
    statement: str


@dataclass(frozen=True, eq=False)
class SiteOnlyBaseline(InternalRecord, tag="site baseline"):
    """The site as a score, which is the same beside every model."""

    samples: ValidatedSamples
    sites: Factorization
    #: What gives each site's prevalence, if it was chosen on other rows.
    policy: ThresholdSelection | None
    confidence_level: float

    @cached_property
    def auc(self) -> Estimate:
        names, policy = [normalize_site_name(name) for name in self.sites.to_list()], self.policy
        if policy is None or not any(name in get_record(policy).sites for name in names):
            return Estimate(math.nan, math.nan, math.nan)
        # A site that validation lacks is given validation's overall prevalence.
        overall = policy.validation[policy.best_model].prevalence
        scores = [
            get_record(policy).sites[n].prevalence if n in get_record(policy).sites else overall
            for n in names
        ]
        rows = replace(
            self.samples, scores=np.array(scores, float)[self.sites.codes], dtype=FLOAT64
        )
        return estimate_auc(SampleStatistics(rows), self.confidence_level)


def check_sites(
    pooled_figures: Figures,
    sites: dict[Any, Figures],
    subgroups: dict[Hashable, Subgroup],
    site: SiteOnlyBaseline,
) -> SiteCheck:
    pooled, site_auc, policy = get_record(pooled_figures).statistics.auc, site.auc, site.policy
    pairs = {name: _compute_pair_fraction(group, pooled_figures) for name, group in sites.items()}
    total = sum(pairs.values())
    within = p_value = math.nan
    if total:
        within = (
            sum(n * get_record(sites[name]).statistics.auc for name, n in pairs.items() if n)
            / total
        )
    if total and len(sites) > 1:
        p_value = _test_auc_loss(
            pooled_figures, sites, subgroups, {n: p / total for n, p in pairs.items()}, within
        )
    is_large = pooled > 0.5 and pooled - within >= _MIN_AUC_LOSS
    shortcut = (
        is_large and p_value < _SIGNIFICANCE_LEVEL / get_record(pooled_figures).settings.model_count
    )
    summary = (
        f"The AUC is {format_decimal(pooled)} pooled and {format_decimal(within)} within sites"
    )
    if not math.isnan(site_auc.value):
        summary += f", and the site alone scores {format_decimal(site_auc.value)}"
    if math.isnan(pooled) or len(sites) < 2:
        statement = "The site check needs two sites and both classes in the test table."
    elif not total:
        shortcut = True
        statement = (
            "The site could explain the whole result: no site has both classes, so the model "
            "cannot be distinguished from one that recognises the site. Test it at a site with "
            "both."
        )
    elif shortcut:
        statement = (
            f"{summary}. The cause is either a shortcut, where the model recognises the site, or "
            "a case mix that differs between sites. Expect the within-site AUC at any one site."
        )
    elif is_large:
        statement = (
            f"{summary}. With so few cases, that gap could be chance, a shortcut or case mix."
        )
    elif pooled > 0.5 and p_value < _SIGNIFICANCE_LEVEL:
        statement = f"{summary}. That gap is beyond chance, but below {_MIN_AUC_LOSS}."
    else:
        statement = f"{summary}, so these data show no clear gain in AUC from recognising the site."
    if policy is not None and get_record(policy).sites and math.isnan(site_auc.value) and total:
        statement += " No test site is in validation, so the site alone cannot be scored."
    prevalence = {name: group.test.prevalence for name, group in sites.items()}
    return SiteCheck(prevalence, site_auc, pooled, within, p_value, bool(shortcut), statement)


def estimate_across_sites(pooled_figures: Figures, keys: Factorization) -> dict[str, Estimate]:
    """With the sites as clusters, and never narrower than the interval for these sites."""
    rows, confidence_level = (
        get_record(pooled_figures).samples,
        get_record(pooled_figures).settings.confidence_level,
    )
    statistics = SampleStatistics(
        replace(rows, clusters=make_cluster_index(keys.codes, len(keys.values)))
    )
    operating_point = OperatingPoint(
        statistics, get_record(pooled_figures).predicted, confidence_level
    )
    variances = {
        name: operating_point.make_proportion(name).variance for name in _RATES_ACROSS_SITES
    }
    pooled = get_record(pooled_figures).statistics
    is_defined = not math.isnan(pooled.auc)
    variances["auc"] = (
        statistics.compute_variances(pooled.influences).jackknife if is_defined else math.nan
    )
    site_counts = _count_contributing_sites(
        rows.positive, get_record(pooled_figures).predicted, keys
    )
    estimates = {}
    for name, variance in variances.items():
        within: Estimate = getattr(pooled_figures, name)
        if site_counts[name] < 2 and not math.isnan(within.value):
            # One site shows nothing of the variation between sites.
            estimates[name] = Estimate(within.value, 0.0, 1.0, method=f"logit {methods.JACKKNIFE}")
            continue
        statistic = make_wald(
            methods.JACKKNIFE,
            within.value,
            variance,
            max(site_counts[name] - 1, 1),
            "logit",
            (0, 1),
        )
        clustered = statistic.estimate(confidence_level)
        low, high = min(clustered.low, within.low), max(clustered.high, within.high)
        estimates[name] = Estimate(within.value, low, high, method=clustered.method)
    return estimates


def _count_contributing_sites(
    positive: BoolArray, predicted: BoolArray, keys: Factorization
) -> dict[str, int]:
    """For each metric, the sites that have a row in its denominator."""
    masks = {"sensitivity": positive, "specificity": ~positive, "ppv": predicted, "npv": ~predicted}
    counts = {
        name: int(np.count_nonzero(np.bincount(keys.codes[mask]))) for name, mask in masks.items()
    }
    return counts | {"auc": min(counts["sensitivity"], counts["specificity"])}


def _compute_pair_fraction(site: Figures, pooled_figures: Figures) -> float:
    """The fraction of all pairs of a positive and a negative that lie within this site."""
    if not (site.test.positives and site.test.negatives):
        return 0.0
    positives = site.test.positives / pooled_figures.test.positives
    return float(positives * site.test.negatives / pooled_figures.test.negatives)


def _test_auc_loss(
    pooled_figures: Figures,
    sites: dict[Any, Figures],
    subgroups: dict[Hashable, Subgroup],
    site_weights: dict[Any, float],
    within: float,
) -> float:
    """One-sided, from each row's influence on the pooled AUC less its influence within sites."""
    pooled = get_record(pooled_figures).statistics
    influences = pooled.influences.copy()
    for name, (rows, samples) in subgroups.items():
        if site_weight := site_weights[name]:
            counts, site = sites[name].test, get_record(sites[name]).statistics
            # A row also raises its site's weight, by its fraction of its class there.
            fractions = np.where(samples.positive, 1 / counts.positives, 1 / counts.negatives)
            fractions = fractions if samples.weights is None else fractions * samples.weights
            influences[rows] -= site_weight * (site.influences + (site.auc - within) * fractions)
    variance = pooled.compute_variances(influences).jackknife
    if pooled.sizes.effective < 2 or not variance > MIN_SQUARES:
        return math.nan
    z = (pooled.auc - within) / math.sqrt(variance)
    tail_probability = compute_two_sided_p(z, pooled.sizes.degrees_of_freedom) / 2
    return tail_probability if z > 0 else 1 - tail_probability
