"""The sentences of an evaluation's summary. Each is true of the run that it describes."""

import math

from seuil._diagnostics.registry import DiagnosedEvaluation
from seuil._evaluation.policy_record import ThresholdSelection
from seuil._evaluation.score_precision import has_fine_scores
from seuil._evaluation.terminology import ClassNames, describe_decision
from seuil._report.cells import make_proportion_cell
from seuil._utils.formatting import format_exact_percent, join_with_and
from seuil._utils.records import get_record


def format_decision(result: DiagnosedEvaluation) -> str:
    model = result.best
    upper = None if model.review_band is None else model.review_band.upper_threshold
    return describe_decision(model.name, model.threshold, upper, is_decision=model.is_decision)


def describe_origin(result: DiagnosedEvaluation) -> str:
    """Where the threshold and the featured model come from."""
    policy, model = result.policy, result.best
    if policy is not None and policy.best_model == model.name:
        data = "all folds together" if result.is_cross_validated else "validation data"
        return " ".join(describe_selection(policy, result.settings.class_names, data))
    if model.is_decision:
        text = f"{model.name} is a decision already made, and is measured as it stands."
    elif policy is None:
        text = "This threshold was supplied by the user."
    else:
        objective = result.settings.class_names.describe_objective(policy.rule)
        size = result.settings.class_names.describe_size(policy.cases)
        text = f"This threshold was chosen on {size} of validation data, for {objective}."
    candidate_count = sum(
        other.is_decision == model.is_decision for other in result.models.values()
    )
    kind = "decisions" if model.is_decision else "models"
    first = f" Of the {candidate_count} {kind}, this one is shown first; that is no ranking."
    return text + first * (candidate_count > 1)


def describe_selection(
    policy: ThresholdSelection, class_names: ClassNames, data_name: str
) -> list[str]:
    """Returns the sentences on how the best model and its threshold were chosen."""
    best, data = policy.best_model, f"{class_names.describe_size(policy.cases)} of {data_name}"
    objective, among_candidates = (
        class_names.describe_objective(policy.rule),
        get_record(policy).among_candidates,
    )
    if best in policy.decisions:
        sentences = [f"{best} is a decision already made, so it has no threshold to choose."]
        if len(policy.decisions) > 1:
            sentences.append(f"The decisions were compared on {data}, for {objective}.")
    elif math.isinf(policy.thresholds[best]):
        option = "candidate" if among_candidates else "threshold"
        sentences = [f"On {data}, no other {option} did better for {objective}."]
    else:
        among = " among the candidates" * among_candidates
        sentences = [f"This threshold was chosen{among} on {data}, for {objective}."]
    counts = policy.validation[best]
    if math.isfinite(policy.thresholds[best]) and not (counts.tp or counts.fp):
        sentences.append("It predicts all negative there.")
    elif math.isfinite(policy.thresholds[best]) and not (counts.fn or counts.tn):
        sentences.append("It predicts all positive there.")
    candidate_count = len(policy.thresholds) - len(policy.decisions) or len(policy.decisions)
    if policy.tied_models:
        tied = join_with_and([str(name) for name in (best, *policy.tied_models)])
        sentences.append(f"{tied} tied there; ties go to the higher AUC, then to the first.")
    elif candidate_count > 1:
        sentences.append(f"Of the {candidate_count} models, {best} did best there.")
    return sentences


def format_leakage_warning(result: DiagnosedEvaluation) -> str:
    """A policy from a file holds only totals, which an independent table can match by chance."""
    if result.policy is None or get_record(result.policy).cache is not None:
        return ""
    chosen = [model for model in result.models.values() if model.validation is not None]
    if any(model.test != model.validation for model in chosen):
        return ""
    return (
        "Every count equals that on validation, so this may be the table that chose the policy. "
        "If it is, nothing below is a test: measure on other cases."
    )


def describe_measurement(result: DiagnosedEvaluation) -> str:
    """What happened on test."""
    model, class_names = result.best, result.settings.class_names
    test = model.test
    prevalence = make_proportion_cell(test, "prevalence")
    rate = f"{prevalence.text} ({prevalence.fraction}) {class_names.are_positive}"
    rate += ", once weighted" * result.is_weighted
    if model.fold_thresholds is None:
        size = class_names.describe_size(result.cases)
        return f"It was measured on {size} of test data, of which {rate}."
    how = "as it stands" if model.is_decision else "at the threshold chosen on the others"
    text = f"Each of the {len(model.fold_thresholds)} folds was evaluated {how}."
    text += f" Of all the cases, {rate}."
    caveat = " The intervals are for that selection procedure, not for the threshold to deploy."
    return text + caveat * (not model.is_decision)


def describe_checks(result: DiagnosedEvaluation) -> str:
    """What was looked for and not found."""
    reported = {finding.kind for finding in result.diagnostics.findings}
    checks_by_kind = result.checks
    passed = [
        checks_by_kind[kind].subject
        + (f" (but not for {join_with_and([*map(str, skipped)])})" if skipped else "")
        for kind, skipped in result.diagnostics.skipped.items()
        if kind not in reported and checks_by_kind[kind].subject
    ]
    if not passed:
        return ""
    opening = "Also checked, with no finding" if reported else "No findings. Checked for"
    return f"{opening}: {'; '.join(passed)}. Only what is large and beyond chance is a finding."


def describe_intervals(result: DiagnosedEvaluation, *, is_past_tense: bool = False) -> str:
    are, have = ("were", "had") if is_past_tense else ("are", "have")
    design = "treated as independent"
    if result.cases.patients is not None:
        design = f"clustered by {result.settings.class_names.cluster or 'patient'}"
    weights = f", and {have} sampling weights" * result.is_weighted
    confidence_level, scope = (
        format_exact_percent(result.settings.confidence_level),
        ", for these sites" * (result.settings.site is not None),
    )
    return f"Confidence intervals {are} at {confidence_level}{scope}; rows {are} {design}{weights}."


def describe_overlap_check(result: DiagnosedEvaluation) -> str:
    """Describes how far the test rows were checked for overlap."""
    settings, cluster = result.settings, result.settings.class_names.cluster or "patient"
    if (fingerprint := result.validation_fingerprint) is None:
        return "The cases that chose the threshold were not available, so overlap was not checked."
    parts = "folds" if result.is_cross_validated else "tables"
    if settings.shared_patients:
        return (
            f"Shared clusters were allowed: the {parts} have {settings.shared_patients:,} values "
            f"of {cluster} in common, so the result may not hold for new ones."
        )
    if result.are_patients_checked:
        return f"No {cluster} is in two {parts}."
    if any(map(has_fine_scores, fingerprint.scores.values())):
        return f"The {parts} were checked for copied rows, but not for shared clusters."
    return (
        f"The {parts} were not checked for shared clusters, and with scores this coarse the check "
        "for copied rows can miss them."
    )


def explain_no_calibration(result: DiagnosedEvaluation) -> str:
    scored = [model for model in result.models.values() if not model.is_decision]
    reasons = [model.why_no_calibration for model in scored if model.why_no_calibration]
    return " ".join(["No calibration:", *reasons]) if reasons else ""
