"""Checks of the number of cases that were analysed."""

from seuil._diagnostics.check import Check, CheckResult
from seuil._diagnostics.evidence import CLASS_RATES, get_class_size
from seuil._evaluation.cases import Cases
from seuil._evaluation.model_result import ModelResult
from seuil._evaluation.terminology import describe_exclusions
from seuil._utils.formatting import join_with_and
from seuil._utils.records import get_record

# With this many independent cases, a rate near 80% is known to about 17 points either way.
_FEW_CASES = 20


def _get_cases_by_table(model: ModelResult) -> dict[str, Cases]:
    if model.fold_thresholds is not None:
        return {"the table": get_record(model).dataset.cases}
    known = {} if (policy := get_record(model).policy) is None else {"validation": policy.cases}
    return {**known, "test": get_record(model).dataset.cases}


def _detect_few_cases(model: ModelResult) -> CheckResult:
    class_names, problems = get_record(model).settings.class_names, []
    for table, cases in _get_cases_by_table(model).items():
        for kind, rows, patient_count in (
            (class_names.positives, cases.positives, cases.positive_patients),
            (class_names.negatives, cases.negatives, cases.negative_patients),
        ):
            if patient_count <= _FEW_CASES:
                kind = kind.replace("cases", "case", 1) if rows == 1 else kind
                cluster_text = f" in {patient_count:,} cluster" + "s" * (patient_count != 1)
                amount = f"only {rows:,}" if rows else "no"
                problems.append(
                    f"{table} has {amount} {kind}{cluster_text * (patient_count < rows)}"
                )
    dominated = []
    for rate, kind in zip(CLASS_RATES, (class_names.positives, class_names.negatives), strict=True):
        size = get_class_size(model, rate)
        if (
            size.cluster_count > _FEW_CASES >= size.effective
            and size.effective < size.cluster_count / 10
        ):
            dominated.append(f"the {kind} count as about {size.effective:.0f}")
    if dominated:
        problems.append(f"a few cases so outweigh the rest that {join_with_and(dominated)}")
    if not problems:
        return []
    return [
        f"There are too few cases for precise estimates: {join_with_and(problems)}. Read the "
        "intervals rather than the estimates, and add cases."
    ]


def _detect_excluded_rows(model: ModelResult) -> CheckResult:
    parts = [
        f"{cases.excluded:,} of {cases.given:,} rows of {table} ({describe_exclusions(cases)})"
        for table, cases in _get_cases_by_table(model).items()
        if cases.excluded
    ]
    if not parts:
        return []
    return [
        f"A missing label or score excluded {join_with_and(parts)}. The estimates hold for the "
        "rest, so check that the excluded cases are not the hard ones."
    ]


FEW_CASES = Check("few_cases", "Few cases", "too few cases", _detect_few_cases, is_per_model=False)
EXCLUDED = Check(
    "excluded", "Excluded rows", "excluded rows", _detect_excluded_rows, is_per_model=False
)
