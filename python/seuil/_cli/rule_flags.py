"""The flags that give a rule."""

import argparse
from argparse import _ArgumentGroup
from collections.abc import Callable
from functools import partial
from typing import Any

import seuil

#: argparse returns this type, but gives it no public name.
type ArgumentGroup = _ArgumentGroup


def add_rule_flags(group: ArgumentGroup) -> None:
    for flag, parse, metavar, help_text in (
        (
            "--fn-cost",
            _parse_cost,
            "COST",
            "least cost: of a false negative, as a number or a column",
        ),
        ("--fp-cost", _parse_cost, "COST", "and the cost of a false positive"),
        ("--cost-prevalence", float, "P", "optionally, at this prevalence"),
        ("--f-beta", float, "BETA", "greatest F-score"),
    ):
        group.add_argument(flag, type=parse, metavar=metavar, help=help_text)
    for flag, help_text in (
        ("--youden", "greatest sensitivity + specificity"),
        ("--equal-error-rate", "sensitivity closest to specificity"),
    ):
        group.add_argument(flag, action="store_const", const=True, help=help_text)
    for flag, metavar, help_text in (
        ("--min-sensitivity", "P", "a limit; alone, best specificity with this sensitivity"),
        ("--min-specificity", "P", "a limit; alone, best sensitivity with this specificity"),
        (
            "--confidence",
            "P",
            "the probability that --min-sensitivity and --min-specificity hold for new cases; "
            "without those, --min-ppv and --min-npv",
        ),
        ("--min-ppv", "P", "a limit; alone, best sensitivity with this PPV"),
        ("--min-npv", "P", "a limit; alone, best specificity with this NPV"),
        ("--max-alarm-rate", "P", "a limit; alone, best sensitivity at this alarm rate"),
        ("--max-alarms", "N", "a limit; alone, best sensitivity with this many alarms"),
    ):
        group.add_argument(flag, type=float, metavar=metavar, help=help_text)


def build_rule(args: argparse.Namespace) -> seuil.Rule | None:
    """The rule that the flags give. Only `measure` can do without one."""
    if (args.fn_cost is None) != (args.fp_cost is None):
        raise ValueError("give both --fn-cost and --fp-cost")
    if args.cost_prevalence is not None and args.fn_cost is None:
        raise ValueError("--cost-prevalence goes with --fn-cost and --fp-cost")
    has_class_limit = args.min_sensitivity is not None or args.min_specificity is not None
    if args.confidence is not None and not has_class_limit and args.min_ppv is args.min_npv is None:
        raise ValueError(
            "--confidence goes with --min-sensitivity, --min-specificity, --min-ppv or --min-npv"
        )
    predictive_confidence = None if has_class_limit else args.confidence
    objectives = _build_rules(
        args,
        fn_cost=lambda fn: seuil.Cost(fn=fn, fp=args.fp_cost, prevalence=args.cost_prevalence),
        f_beta=seuil.FBeta,
        youden=lambda _: seuil.Youden(),
        equal_error_rate=lambda _: seuil.EqualErrorRate(),
    )
    limits = _build_rules(
        args,
        min_sensitivity=lambda target: seuil.MinSensitivity(target, confidence=args.confidence),
        min_specificity=lambda target: seuil.MinSpecificity(target, confidence=args.confidence),
        min_ppv=partial(seuil.MinPPV, confidence=predictive_confidence),
        min_npv=partial(seuil.MinNPV, confidence=predictive_confidence),
        max_alarm_rate=seuil.MaxAlarmRate,
        max_alarms=seuil.MaxAlarms,
    )
    if not objectives and not limits and args.command == "measure":
        return None
    if getattr(args, "policy", None) is not None:
        raise ValueError("a policy has its own rule. Leave this one out, or use --threshold")
    if not objectives and len(limits) > 1:
        raise ValueError("with several limits, give an objective, such as --youden")
    if len(objectives or limits) != 1:
        raise ValueError("choose exactly one rule, such as --fn-cost 10 --fp-cost 1")
    return objectives[0].within(*limits) if objectives and limits else (objectives or limits)[0]


def _build_rules(
    args: argparse.Namespace, **factories: Callable[[Any], seuil.Rule]
) -> list[seuil.Rule]:
    rules = []
    for name, factory in factories.items():
        try:
            if (value := getattr(args, name)) is not None:
                rules.append(factory(value))
        except ValueError as error:
            raise ValueError(f"with --{name.replace('_', '-')}, {error}") from None
    return rules


def _parse_cost(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text
