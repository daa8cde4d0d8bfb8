"""--require and --fail-on, which decide a command's exit status."""

from seuil._cli.options import Options
from seuil._workflow.evaluation import Evaluation
from seuil._workflow.multilabel_evaluation import MultilabelEvaluation
from seuil._workflow.requirements import RequirementCheck


def check_exit_conditions(
    result: Evaluation | MultilabelEvaluation, options: Options
) -> tuple[RequirementCheck | None, str]:
    """Returns the check of the requirements, if there are any, and the failure's message or ""."""
    models = {
        name: value
        for name in ("model", "baseline")
        if (value := getattr(options, name)) is not None
    }
    if models and isinstance(result, MultilabelEvaluation):
        raise ValueError(
            "with several labels, each label's best model is checked. Leave out --model and "
            "--baseline."
        )
    if isinstance(result, Evaluation) and options.model not in (None, *result.models):
        raise ValueError(
            f"there is no model {options.model!r}. The models are {list(result.models)}."
        )
    check, problems = None, []
    if options.require:
        check = result.check_requirements(options.require, by=options.require_by, **models)
        unmet = (item for item in check.results if item.status != "met")
        problems += [
            f"{item.requirement} is {item.status}" + f" for {item.group}" * (item.group is not None)
            for item in unmet
        ]
    for finding in result.findings if options.fail_on else ():
        is_relevant = options.model is None or finding.model in (None, options.model)
        if is_relevant and {finding.kind, "any"} & {*options.fail_on}:
            problems.append(f"there is a finding of kind {finding.kind}")
    for evaluation in [result] if isinstance(result, Evaluation) else result.values():
        # With no excluded row there is nothing to check, and nothing to miss.
        skipped = sorted({*options.fail_on} - {*evaluation.checked, "any", "excluded"})
        problems += [f"{kind} could not be checked with these files and flags" for kind in skipped]
    return check, f"not passed: {'; '.join(dict.fromkeys(problems))}." if problems else ""
