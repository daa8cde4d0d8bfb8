"""A synthetic three-hospital cohort, with two models, of which one is confounded by hospital."""

import numpy as np

HOSPITALS = {"North": 0.05, "Central": 0.2, "South": 0.6}


def make_cohort(patients, seed):
    """Columns for `seuil.evaluate`. Tables made with different seeds share no patient."""
    rng = np.random.default_rng(seed)
    site = rng.integers(len(HOSPITALS), size=patients)
    prevalence = np.array(list(HOSPITALS.values()))[site]
    is_positive = rng.random(patients) < prevalence
    patient = np.repeat(np.arange(patients), rng.integers(1, 4, patients))

    def draw_log_likelihood_ratio(separation):
        """Draw the log likelihood ratio of a normal signal with a per-patient noise term."""
        noise = 0.8 * rng.standard_normal(patients)[patient] + 0.6 * rng.standard_normal(
            len(patient)
        )
        return separation * (separation * (is_positive[patient] - 0.5) + noise)

    def compute_posterior(prior, log_ratio):
        return 1 / (1 + (1 - prior) / prior * np.exp(-log_ratio))

    return {
        "image": np.char.add(f"scan-{seed}-", np.arange(len(patient)).astype(str)),
        "patient": patient + seed * 10**8,
        "hospital": np.array(list(HOSPITALS))[site][patient],
        "sex": rng.choice(["F", "M"], patients)[patient],
        "label": is_positive[patient],
        "robust": compute_posterior(
            np.mean(list(HOSPITALS.values())), draw_log_likelihood_ratio(1.8)
        ),
        "shortcut": compute_posterior(prevalence[patient], draw_log_likelihood_ratio(0.8)),
    }
