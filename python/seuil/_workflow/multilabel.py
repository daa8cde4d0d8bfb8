"""Choosing and measuring for each of several labels."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from seuil._errors import InputError, NoThresholdError
from seuil._evaluation.columns import ColumnKeys, MissingPolicy, to_column_tuple, validate_missing
from seuil._inputs.containers import raise_if_missing
from seuil._inputs.missing_values import find_missing_values
from seuil._inputs.tables import InputTable
from seuil._sweep.policy_rules import PolicyRule, ReviewBand
from seuil._sweep.rules import Rule
from seuil._utils.extras import set_public_module
from seuil._utils.messages import Message
from seuil._utils.parallel import map_on_threads
from seuil._workflow.evaluation import Evaluation
from seuil._workflow.multilabel_evaluation import MultilabelEvaluation
from seuil._workflow.multilabel_policy import MultilabelPolicy
from seuil._workflow.policy import Policy
from seuil._workflow.selection import choose


@set_public_module
def choose_multilabel(
    validation: object,
    *,
    labels: Mapping[Any, ColumnKeys],
    rule: PolicyRule | Mapping[Any, PolicyRule],
    **options: Any,
) -> MultilabelPolicy:
    """Chooses a policy for each of several labels. A row is left out for each label that it lacks.

    Parameters
    ----------
    validation
        A table with a column for each label, and the scores.
    labels
        For each label column, the score column of one model, or of several.
    rule
        One for all labels, or a dict with one for each.
    **options
        The other arguments of `choose`. `missing` applies to all but the labels.

    Returns
    -------
    MultilabelPolicy

    Examples
    --------
    >>> table = {"edema": [0, 1, None], "mass": [1, 0, 0], "p": [0.2, 0.6, 0.5], "q": [9, 3, 1]}
    >>> labels = {"edema": "p", "mass": "q"}
    >>> policies = seuil.choose_multilabel(table, labels=labels, rule=seuil.Youden())
    >>> policies["edema"].thresholds, policies.predict(table)["mass"].tolist()
    ({'p': 0.4}, [True, False, False])
    """
    if not (isinstance(labels, Mapping) and labels):
        raise TypeError(
            f"labels must map each label column to its score column, as in {{'edema': 'p_edema'}}, "
            f"not {labels!r}."
        )
    rules = rule if isinstance(rule, Mapping) else dict.fromkeys(labels, rule)
    if rules.keys() != labels.keys():
        raise ValueError(
            f"rule has the labels {list(rules)}, and labels has {list(labels)}. Give each label "
            "one rule."
        )
    table, missing = InputTable(validation, "validation"), options.pop("missing", "refuse")

    def choose_label(label: Hashable) -> Policy:
        scores = labels[label]
        with _add_label_context(label):
            others = *to_column_tuple(scores, "scores"), options.get("site")
            label_missing = _resolve_missing(table, label, others, missing)
            return choose(
                table,
                rule=rules[label],
                label=label,
                scores=scores,
                missing=label_missing,
                **options,
            )

    # A rule that is a function may not be thread-safe.
    is_built_in = all(isinstance(each, Rule | ReviewBand) for each in rules.values())
    policies = map_on_threads(choose_label, labels, _count_rows(table, labels) * is_built_in)
    return MultilabelPolicy(dict(zip(labels, policies, strict=True)))


def measure_labels(
    policies: MultilabelPolicy,
    test: object,
    options: dict[str, Any],
    measure: Callable[..., Evaluation],
) -> MultilabelEvaluation:
    """Calls `measure` for each label, with `options`."""
    table = InputTable(test, "test")
    if options["validation"] is not None:
        options["validation"] = InputTable(options["validation"], "validation")

    def measure_label(label: Hashable) -> Evaluation:
        columns = policies[label].columns
        with _add_label_context(label):
            # The default of `site` is no column's name.
            site = options["site"] if options["site"] in (None, *table.columns) else columns.site
            others = *columns.scores, site, *to_column_tuple(options["by"], "by")
            missing = _resolve_missing(table, columns.label, others, options["missing"])
            return measure(policies[label], table, **options | {"missing": missing})

    row_count = _count_rows(table, (policy.columns.label for policy in policies.values()))
    results = map_on_threads(measure_label, policies, row_count)
    return MultilabelEvaluation(dict(zip(policies, results, strict=True)))


def _count_rows(table: InputTable, label_columns: Iterable[Hashable]) -> int:
    return len(table[next(iter(label_columns))])


def _resolve_missing(
    table: InputTable, label: Hashable, others: Sequence[Hashable], missing: MissingPolicy
) -> MissingPolicy:
    """Returns "exclude" if `label` has missing values, after applying `missing` to `others`."""
    if validate_missing(missing) == "exclude":
        return missing
    is_unlabelled = find_missing_values(table[label], table.describe(label))
    if not is_unlabelled.any():
        return missing
    for key in (key for key in others if key in table.columns):
        raise_if_missing(
            find_missing_values(table[key], table.describe(key)) & ~is_unlabelled,
            table.describe(key),
        )
    return "exclude"


@contextmanager
def _add_label_context(label: Hashable) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        if isinstance(error, InputError):
            raise
        error_type = NoThresholdError if isinstance(error, NoThresholdError) else ValueError
        raise error_type(Message(t"for the label {label!r}, {error}")) from None
