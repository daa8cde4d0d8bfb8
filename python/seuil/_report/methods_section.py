"""What an evaluation's methods were: a line for the summary, and a paragraph for a paper."""

import re
from collections import defaultdict
from collections.abc import Iterable

from seuil import _core
from seuil._diagnostics.registry import DiagnosedEvaluation
from seuil._evaluation.terminology import get_metric_label
from seuil._intervals.methods import SEPARATOR
from seuil._report.citations import HOLM, VAN_CALSTER, ZOU_DONNER, Citation, get_description
from seuil._report.long_table import iter_long_rows
from seuil._report.narrative import describe_intervals, describe_overlap_check
from seuil._sweep.rule_queries import has_guarantee
from seuil._utils.formatting import format_count_with_noun, join_with_and
from seuil._utils.records import get_record
from seuil._utils.text_table import TextTable

#: How a figure of the long table is named in a sentence, by the start of its name.
_CONTEXTS = {
    "at_prevalence": "{} at other prevalences",
    "across_sites": "{} across sites",
    "review_band": "{} in the review band",
    "group_differences": "differences in {} between groups",
}
_QUALIFIER = re.compile(r", (points|per 100 cases)$| \(objective\)")
_LABELS = {
    "site_auc": "AUC of the site alone",
    "intercept": "calibration intercept",
    "slope": "calibration slope",
}


#: For each method, the names of the metrics that use it, by the template of their context.
type _Uses = dict[str, dict[str, list[str]]]


def list_methods(tables: Iterable[TextTable | None]) -> str:
    """Each method with the metrics of these tables that use it."""
    uses: _Uses = defaultdict(lambda: defaultdict(list))
    for table in filter(None, tables):
        for label, method in table.iter_methods():
            uses[method][table.context].append(_lowercase_label(_QUALIFIER.sub("", label)))
    parts = (f"{method} ({', '.join(_name_metrics(metrics))})" for method, metrics in uses.items())
    return f"Methods: {'; '.join(parts)}." if uses else ""


def describe_methods(
    result: DiagnosedEvaluation, *, has_plots: bool = False
) -> tuple[str, list[str]]:
    """A paragraph for a paper, and its references."""
    best, policy, cases = result.best, result.policy, result.cases
    scored = [model for model in result.models.values() if not model.is_decision]
    decisions = [str(model.name) for model in result.models.values() if model.is_decision]
    parts = []
    if scored:
        parts.append("A case was predicted positive when its score was at or above the threshold.")
        parts += _describe_selection(result, len(scored))
    if decisions:
        parts.append(
            f"The yes-or-no decisions of {join_with_and(decisions)} were analysed as given."
        )
    if not result.is_cross_validated:
        parts.append(
            "Performance was measured on a test set of "
            f"{result.settings.class_names.describe_size(cases)}, including {cases.positives:,} "
            f"{result.settings.class_names.positives}."
        )
    excluded = {"": cases} if result.is_cross_validated else {" test": cases}
    if policy is not None and not result.is_cross_validated:
        excluded = {" validation": policy.cases, **excluded}
    if counts := [
        format_count_with_noun(c.excluded, name + " row")
        for name, c in excluded.items()
        if c.excluded
    ]:
        rows = " ".join(join_with_and(counts).split())
        parts.append(f"Rows with a missing label or score were excluded for all models ({rows}).")
    if get_record(best).settings.shared_patients:
        parts.append(describe_overlap_check(result))
    descriptions, sources = _describe_intervals(result, has_plots)
    parts += descriptions
    if "shortcut" in result.diagnostics.checked and best.site_check:
        parts.append("The pooled AUC was compared with the AUC within sites.")
    parts.append(f"The analysis used seuil {_core.VERSION}.")
    return " ".join(parts), sorted(source.reference for source in sources)


def _describe_selection(result: DiagnosedEvaluation, models: int) -> list[str]:
    policy = result.policy
    subject = "The threshold was" if models == 1 else "Each model's threshold was"
    if policy is None:
        return [f"{subject} supplied by the user."]
    objective = result.settings.class_names.describe_objective(policy.rule)
    among = " among prespecified candidates" * get_record(policy).among_candidates
    size = result.settings.class_names.describe_size(policy.cases)
    parts = [f"{subject} chosen{among} on a validation set of {size}, for {objective}."]
    if folds := result.best.fold_thresholds:
        parts = [
            f"The {size}, including {policy.cases.positives:,} "
            f"{result.settings.class_names.positives}, lay in {len(folds)} folds. Each fold was "
            f"evaluated at the threshold chosen{among} on the other folds for {objective}, and the "
            "results were pooled. The estimates are those of this selection procedure, and their "
            "intervals take the thresholds as fixed. The threshold to deploy was chosen on all "
            "cases."
        ]
    candidate_count = len(policy.thresholds) - len(policy.decisions)
    if has_guarantee(policy.rule) and candidate_count > 1:
        parts.append(
            f"The risk of missing that target was divided among the {candidate_count} models."
        )
    if candidate_count > 1 and policy.best_model in result.models:
        caveat = ", which makes its result slightly optimistic" * result.is_cross_validated
        parts.append(f"The best model, {policy.best_model}, was chosen on the same cases{caveat}.")
    return parts


def _describe_intervals(
    result: DiagnosedEvaluation, has_plots: bool
) -> tuple[list[str], set[Citation]]:
    main: _Uses = defaultdict(lambda: defaultdict(list))
    widening: dict[str, None] = {}
    for row in iter_long_rows(result):
        if row.method and not row.status:
            first, *others = row.method.split(SEPARATOR)
            context, name = _name_figure(row.figure, result)
            main[first][context].append(name)
            widening |= dict.fromkeys(others)
    parts, sources = (
        [describe_intervals(result, is_past_tense=True)],
        set(),
    )

    def cite(phrase: str, cited: Iterable[Citation]) -> str:
        """Each source is cited where it is first needed."""
        new = [source for source in cited if source not in sources]
        sources.update(new)
        return phrase + f" ({'; '.join(source.label for source in new)})" * bool(new)

    for method, metrics in main.items():
        description = cite(*get_description(method))
        parts.append(f"Intervals for {join_with_and(_name_metrics(metrics))} used {description}.")
    if widening:
        phrases = " or ".join(cite(*get_description(method)) for method in widening)
        parts.append(f"Where it gave a wider bound, {phrases} was used as well.")
    if result.comparisons:
        parts.append("Two-sided p-values of differences came from inverting their intervals.")
    if len(result.comparisons) > 1:
        parts.append(cite("They were also adjusted for the number of pairs", [HOLM]) + ".")
    if any(model.calibration for model in result.models.values()):
        curve = ", and the calibration curve from a restricted cubic spline of it" * has_plots
        phrase = "The calibration intercept and slope came from logistic regression on the logit"
        parts.append(cite(f"{phrase} of the score{curve}", [VAN_CALSTER]) + ".")
    if has_plots and not result.best.is_decision:
        phrase = (
            "Bands are pointwise. That of the ROC curve came from a joint score region of the two "
            "rates, and that of the decision curve from MOVER"
        )
        parts.append(cite(phrase, [ZOU_DONNER]) + ".")
    return parts, sources


def _name_figure(figure: str, result: DiagnosedEvaluation) -> tuple[str, str]:
    """The context and the name, in a sentence, of a figure of the long table."""
    *prefixes, metric = figure.removesuffix(".difference").split(".")
    template = _CONTEXTS.get("".join(prefixes[:1]).partition("[")[0], "{}")
    if figure.endswith(".difference"):
        template = "paired differences in {}"
    return template, _LABELS.get(metric) or _lowercase_label(get_metric_label(metric, result.rule))


def _name_metrics(metrics: dict[str, list[str]]) -> list[str]:
    phrases = []
    for context, repeated in metrics.items():
        names = list(dict.fromkeys(repeated))
        phrases += names if context == "{}" else [context.format(join_with_and(names))]
    return phrases


def _lowercase_label(label: str) -> str:
    """A heading as it stands inside a sentence."""
    is_name = label.startswith(("Brier", "Youden")) or not label[1:2].islower()
    return label if is_name else label[0].lower() + label[1:]
