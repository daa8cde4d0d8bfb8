"""Parsing the command line into `Options`."""

import argparse
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import fields
from typing import Any

import seuil
from seuil._cli.flags import FlagParser, build_parser
from seuil._cli.options import Options
from seuil._cli.rule_flags import add_rule_flags, build_rule
from seuil._inputs.scalars import read_threshold, validate_proportion
from seuil._sweep.policy_rules import PolicyRule, has_row_costs

_ESTIMATION_FLAGS = (
    "by",
    "prevalence",
    "confidence_level",
    "proportion_method",
    "auc_method",
    "allow_shared_patients",
)
_SAMPLE_SIZE_FLAGS = (
    "metric",
    "expected",
    "prevalence",
    "minimum",
    "width",
    "power",
    "confidence_level",
)


def parse_arguments(argv: Sequence[str] | None) -> Options:
    """Exits with status 2 if the flags are invalid."""
    args = build_parser().parse_args(argv)
    values = {name: value for name, value in vars(args).items() if value is not None}
    if args.command == "sample-size":
        estimation = {name: values[name] for name in _SAMPLE_SIZE_FLAGS if name in values}
        try:
            size = seuil.compute_sample_size(**estimation)
        except ValueError as error:
            args.parser.error(str(error).rstrip("."))
        return Options(
            command=args.command,
            rule=None,
            candidates=None,
            estimation={},
            sample_size=size,
            json=args.json,
        )
    if "policy" not in values:
        # An empty name only disables a policy's column.
        values = {
            n: v for n, v in values.items() if v != "" or n not in ("weight", "patient", "site")
        }
    try:
        _check_values(values)
        _check_combinations(values)
        if args.command == "evaluate" and ("test" in values) == ("fold" in values):
            raise ValueError("give either two files, or one file and --fold")
        rule, values["upper_threshold"] = _add_review_band(build_rule(args), values)
        candidates = seuil.grid(args.grid) if "grid" in values else values.get("candidate")
    except ValueError as error:
        args.parser.error(str(error).rstrip("."))
    names = {item.name for item in fields(Options)}
    return Options(
        rule=rule,
        candidates=candidates,
        estimation={name: values[name] for name in _ESTIMATION_FLAGS if name in values},
        **{name: value for name, value in values.items() if name in names},
    )


def _check_values(values: dict[str, Any]) -> None:
    for prevalence in values.get("prevalence", ()):
        validate_proportion(prevalence, "--prevalence", strict=True)
    validate_proportion(values.get("confidence_level", 0.5), "--confidence-level", strict=True)
    for threshold in values.get("threshold", ()):
        read_threshold(threshold, "--threshold")
    if values.get("max_errors", 0) < 0:
        raise ValueError(f"--max-errors must be 0 or more, not {values['max_errors']}")
    score_count = len(values.get("score", ["score"]))
    if len(values.get("threshold", ())) not in (0, 1, score_count):
        raise ValueError("give --threshold once, or once for each --score, in the same order")
    if values["command"] == "sweep" and score_count > 1:
        raise ValueError("sweep takes one --score. To compare models, use seuil evaluate")
    if len({*values.get("by", ())}) < len(values.get("by", ())):
        raise ValueError("--by names a column twice. Name each once")


def _check_combinations(values: dict[str, Any]) -> None:
    if "require" in values:
        from seuil._workflow.requirements import parse_requirements

        parse_requirements(values["require"])
    elif values.keys() & {"baseline", "require_by"} or (
        "model" in values and "fail_on" not in values
    ):
        raise ValueError("--model, --baseline and --require-by go with --require")
    if "fail_on" in values:
        from seuil._diagnostics.registry import KINDS

        if unknown := set(values["fail_on"]) - {*KINDS, "any"}:
            raise ValueError(
                f"--fail-on takes any, or one of {', '.join(KINDS)}; not {unknown.pop()}"
            )
    if "multilabel" in values and values.keys() & {"label", "score", "labels", "fold"}:
        raise ValueError("--multilabel does not go with --label, --score, --labels or --fold")
    if "require_by" in values and values["require_by"] != values.get("site"):
        values["by"] = [*dict.fromkeys([*values.get("by", ()), values["require_by"]])]


def _add_review_band(
    lower: seuil.Rule | None, values: dict[str, Any]
) -> tuple[PolicyRule | None, float | None]:
    """Returns the rule, and the upper threshold if the thresholds are fixed."""
    if (text := values.get("review_band")) is None:
        return lower, None
    if values["command"] == "measure":
        with suppress(ValueError):
            if "threshold" in values and float(text) >= max(values["threshold"]):
                return lower, float(text)
        raise ValueError(
            "in measure, --review-band is the upper threshold, and goes with a --threshold no "
            "higher"
        )
    if not text.strip().lstrip("-")[:1].isalpha():
        raise ValueError(f"--review-band takes a rule here, as in min-ppv=0.9, not {text!r}")
    parser = FlagParser(prog=f"seuil {values['command']}", add_help=False, allow_abbrev=False)
    add_rule_flags(parser.add_argument_group())
    flags = ["--" + part.strip().lstrip("-") for part in text.split(",")]
    upper = build_rule(parser.parse_args(flags, argparse.Namespace(command=values["command"])))
    assert lower is not None
    assert upper is not None
    if has_row_costs(upper):
        raise ValueError("the costs of --review-band must be numbers")
    return seuil.ReviewBand(lower=lower, upper=upper), None
