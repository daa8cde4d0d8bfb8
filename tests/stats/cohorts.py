"""Synthetic cohorts, from baseline to hard, on which the intervals are evaluated."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, ndtr, ndtri

#: The correlation of the noise among one patient's images.
WITHIN_PATIENT_CORRELATION = 0.74


def _correlate_noise(noise, correlation):
    return np.array([noise[0], correlation * noise[0] + math.sqrt(1 - correlation**2) * noise[1]])


@dataclass(frozen=True)
class Cohort:
    """The labels, two models' probabilities, and any patients and weights."""

    label: np.ndarray
    a: np.ndarray
    b: np.ndarray
    patient: np.ndarray | None
    weight: np.ndarray | None


@dataclass(frozen=True)
class Setting:
    """A population, and how a cohort is drawn from it."""

    name: str
    #: The expected numbers of patients. With `fixed`, every cohort has exactly these.
    positives: int
    negatives: int
    #: The AUC with normal scores; other score distributions change it slightly.
    auc: float = 0.9
    fixed: bool = False
    scores: str = "normal"
    images: str = "one"
    weights: str = "none"
    #: The population's sensitivity at the threshold that is measured.
    sensitivity: float = 0.84
    #: The correlation of the two models' noise.
    model_correlation: float = 0.6
    #: The correlation of their patient effects, if it differs from `model_correlation`.
    patient_effect_correlation: float | None = None
    #: The ratio of model `b`'s class separation to model `a`'s.
    separation_ratio: float = 5 / 6
    #: With saturated scores, the fraction of the positives that score as negatives do.
    contamination: float = 0.02
    more_rules: bool = False

    @property
    def prevalence(self):
        return self.positives / (self.positives + self.negatives)

    @property
    def is_calibrated(self):
        """Whether model `a`'s probabilities are the true risks."""
        is_noninformative = self.images != "more if hard" and self.weights in (
            "none",
            "log-normal",
            "Pareto",
        )
        return self.scores == "normal" and is_noninformative

    def draw(self, rng, size_factor=1):
        """Draw a cohort that has both classes, with the size multiplied by `size_factor`."""
        while True:
            cohort = self._draw_cohort(rng, size_factor)
            if 0 < cohort.label.sum() < len(cohort.label):
                return cohort

    def _draw_cohort(self, rng, size_factor):
        count = (self.positives + self.negatives) * size_factor
        is_positive = (
            np.arange(count) < self.positives * size_factor
            if self.fixed
            else rng.random(count) < self.prevalence
        )
        patient_noise = rng.standard_normal((2, count))
        label, noise, patient = (
            is_positive,
            _correlate_noise(
                patient_noise, self.patient_effect_correlation or self.model_correlation
            ),
            None,
        )
        if self.images != "one":
            difficulty = np.where(is_positive, -patient_noise[0], patient_noise[0])
            patient = np.repeat(np.arange(count), self._draw_image_counts(rng, difficulty))
            label = is_positive[patient]
            if self.images == "both labels":
                redrawn = rng.random(len(label)) < self.prevalence
                label = np.where(rng.random(len(label)) < 0.5, label, redrawn)
            image_noise = _correlate_noise(
                rng.standard_normal((2, len(label))), self.model_correlation
            )
            noise = (
                math.sqrt(WITHIN_PATIENT_CORRELATION) * noise[:, patient]
                + math.sqrt(1 - WITHIN_PATIENT_CORRELATION) * image_noise
            )
        a = self._draw_probabilities(rng, label, noise[0], 1.0)
        b = self._draw_probabilities(rng, label, noise[1], self.separation_ratio)
        selection, weight = self._sample_rows(rng, label, noise[0], a, b)
        patient = None if patient is None else patient[selection]
        return Cohort(label[selection], a[selection], b[selection], patient, weight)

    def _draw_image_counts(self, rng, difficulty):
        if self.images == "log-normal":
            return np.ceil(rng.lognormal(1, 1, len(difficulty))).astype(int)
        if self.images == "more if hard":
            return np.ceil(rng.lognormal(1 + 0.8 * difficulty, 0.5)).astype(int)
        if self.images == "about 3":
            return 1 + rng.poisson(2, len(difficulty))
        if self.images == "20":
            return np.full(len(difficulty), 20)
        return rng.integers(1, 7, len(difficulty))

    def _draw_probabilities(self, rng, label, noise, separation_ratio):
        spread = {"wide ill": 2.0, "narrow ill": 0.5}.get(self.scores, 1.0)
        separation = separation_ratio * ndtri(self.auc) * math.hypot(1, spread)
        scores_as_positive = label
        if self.scores == "saturated":
            scores_as_positive = label & (rng.random(len(label)) > self.contamination)
        if self.scores == "mislabelled":
            scores_as_positive = label ^ (rng.random(len(label)) < 0.02)
        if self.scores == "heavy tails":
            noise = noise / np.sqrt(rng.chisquare(3, len(noise)))
        if self.scores == "skewed":
            noise = np.where(label, 1, -1) * (np.log(-np.log(ndtr(-noise))) + 0.37) / 1.28
        score = separation * scores_as_positive + np.where(scores_as_positive, spread, 1.0) * noise
        if self.scores == "ratings":
            score = np.clip(np.round(score - separation / 2), -2, 2) + separation / 2
        if self.scores == "yes or no":
            score = separation * (score > separation / 2)
        # Calibrated for normal scores, and miscalibrated to varying degrees for the others.
        logit = (
            math.log(self.positives / self.negatives)
            + separation * (score - separation / 2) / spread
        )
        return expit(np.clip(logit, -30, 30))

    def _sample_rows(self, rng, label, noise, a, b):
        """Return the index of the sampled rows, and their weights."""
        all_rows = slice(None)
        if self.weights == "none":
            return all_rows, None
        if self.weights == "log-normal":
            return all_rows, rng.lognormal(0, 1.5, len(label))
        if self.weights == "Pareto":
            return all_rows, 1 + rng.pareto(1.5, len(label))
        if self.weights == "heavy if hard":
            return all_rows, rng.lognormal(np.where(label, -0.7, 0.7) * noise, 0.7)
        if self.weights == "case-control":
            return all_rows, np.where(label, 1.0, 20.0)
        weight = {
            "a third of the low": np.where(b < self.prevalence / 2, 3.0, 1.0),
            "2% of the unflagged": np.where(a < self.prevalence, 50.0, 1.0),
        }[self.weights]
        selection = rng.random(len(label)) < 1 / weight
        return selection, weight[selection]


BASELINE = [
    Setting("600 patients, 30% ill", 180, 420, more_rules=True),
    Setting("600 patients, 1 to 6 images", 180, 420, images="1 to 6"),
    Setting("600 patients, some with both labels", 180, 420, images="both labels"),
]
LARGE = [
    Setting("5,000 / 5,000", 5000, 5000, fixed=True),
    Setting("AUC 0.995, 5,000 / 5,000", 5000, 5000, 0.995, fixed=True, sensitivity=0.97),
]
HARD = [
    Setting("AUC 0.99, the ill twice as spread, 50 / 500", 50, 500, 0.99, True, "wide ill"),
    Setting(
        "saturated, 2% of the ill look healthy, 100 / 500",
        100,
        500,
        0.9999,
        True,
        "saturated",
        sensitivity=0.97,
    ),
    Setting("10 / 200", 10, 200, fixed=True, more_rules=True),
    Setting("five-point ratings, 20 / 200", 20, 200, fixed=True, scores="ratings"),
    Setting(
        "AUC 0.98, 25 / 100, like models", 25, 100, 0.98, sensitivity=0.95, model_correlation=0.95
    ),
    Setting("388 / 136", 388, 136, fixed=True, sensitivity=0.98),
    Setting("74 / 26", 74, 26, fixed=True, more_rules=True),
    Setting("AUC 0.6, 10 / 10", 10, 10, 0.6, True, sensitivity=0.5),
    Setting("AUC 0.995, 30 / 30", 30, 30, 0.995, sensitivity=0.99),
    Setting("1% ill, 15 / 1,485", 15, 1485, 0.85),
    Setting("heavy tails, 60 / 240", 60, 240, 0.97, scores="heavy tails", more_rules=True),
    Setting("heavy tails, 1,000 / 2,000", 1000, 2000, 0.93, scores="heavy tails"),
    Setting("skewed scores, 40 / 160", 40, 160, 0.95, scores="skewed", sensitivity=0.9),
    Setting("AUC 0.985, skewed scores, 150 / 450", 150, 450, 0.985, scores="skewed"),
    Setting("2% mislabelled, 150 / 50", 150, 50, 0.97, scores="mislabelled", more_rules=True),
    Setting("yes or no, 30 / 90", 30, 90, 0.97, scores="yes or no"),
    Setting("AUC 0.75, the ill half as spread, 200 / 200", 200, 200, 0.75, scores="narrow ill"),
    Setting("10 patients, 1 to 6 images", 5, 5, images="1 to 6"),
    Setting("30 patients, log-normal images", 12, 18, images="log-normal", more_rules=True),
    Setting("300 patients, log-normal images", 60, 240, 0.95, images="log-normal"),
    Setting("20 patients, the hard have more images", 10, 10, images="more if hard"),
    Setting("150 patients, the hard have more images", 50, 100, 0.97, images="more if hard"),
    Setting("25 patients, some with both labels", 8, 17, images="both labels"),
    Setting("log-normal weights, 100 / 300", 100, 300, weights="log-normal"),
    Setting("Pareto weights, 200 / 400", 200, 400, weights="Pareto"),
    Setting(
        "the hard weigh more, 150 / 350", 150, 350, 0.97, weights="heavy if hard", more_rules=True
    ),
    Setting("case-control weights, 60 / 60", 60, 60, weights="case-control"),
    Setting(
        "100 patients, weights of 1 and 3", 30, 70, images="1 to 6", weights="a third of the low"
    ),
    Setting("2% of the unflagged verified, 200 / 1,800", 200, 1800, weights="2% of the unflagged"),
    Setting(
        "2% of the unflagged verified, 500 / 4,500", 500, 4500, 0.97, weights="2% of the unflagged"
    ),
]
#: Each tests a hypothesis for which a study of this size should have adequate power.
TRIALS = [
    Setting(
        "equal models, 150 / 450, about 3 images",
        150,
        450,
        0.9,
        True,
        images="about 3",
        separation_ratio=1,
        patient_effect_correlation=0.9,
    ),
    Setting(
        "equal models, 40 / 80, 20 images",
        40,
        80,
        0.9,
        True,
        images="20",
        separation_ratio=1,
        patient_effect_correlation=0.99,
    ),
    Setting(
        "AUC 0.88 and 0.85, 50 / 150, about 3 images",
        50,
        150,
        0.88,
        True,
        images="about 3",
        separation_ratio=0.882,
        patient_effect_correlation=0.9,
    ),
    Setting(
        "AUC 0.95 and 0.94, 100 / 400, like models",
        100,
        400,
        0.95,
        True,
        model_correlation=0.95,
        separation_ratio=0.945,
    ),
]
#: 50 to 300 positive patients, an AUC up to 0.95, and up to 20 rows a patient.
ORDINARY = [
    *BASELINE,
    *(setting for setting in TRIALS if setting.positives >= 50),
    Setting("AUC 0.75, 50 / 50", 50, 50, 0.75, sensitivity=0.7),
    Setting("AUC 0.95, 50 / 450", 50, 450, 0.95, sensitivity=0.9),
    Setting("AUC 0.85, 300 / 900", 300, 900, 0.85, sensitivity=0.8),
    Setting("AUC 0.95, 200 / 200", 200, 200, 0.95, sensitivity=0.95, model_correlation=0.8),
    Setting("60 / 120, 20 images", 60, 120, images="20", model_correlation=0.8),
    Setting("AUC 0.95, 80 / 160, 1 to 6 images", 80, 160, 0.95, images="1 to 6", sensitivity=0.9),
]
CONTAMINATED = Setting(
    "AUC 0.99, 4% of the ill look healthy, 60 / 200",
    60,
    200,
    0.99,
    scores="saturated",
    contamination=0.04,
    sensitivity=0.9,
)
SETTINGS = list(dict.fromkeys([*ORDINARY, *TRIALS, *LARGE, *HARD, CONTAMINATED]))
