"""The commands and their flags."""

import argparse
import codecs
from typing import Any, NoReturn

import seuil
from seuil._cli.rule_flags import ArgumentGroup, add_rule_flags
from seuil._utils.formatting import escape_control_characters

_FORMATS_HELP = """\
A file's name gives its format: .parquet, .feather, .json, .jsonl, .npz, .xlsx, or else text whose
separator is found from the header. Text may be compressed: .gz, .bz2, .zst or .lz4. A
directory is read as the files in it. A case is flagged when score >= threshold.
"""


class _StoreOnce(argparse.Action):
    """Rejects a flag that is repeated, where argparse would keep only its last value."""

    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        values: object,
        flag: str | None = None,
    ) -> None:
        seen = vars(namespace).setdefault("seen_flags", set())
        if self.dest in seen:
            parser.error(f"{flag} takes one value, but was given more than once")
        seen.add(self.dest)
        setattr(namespace, self.dest, values)


class FlagParser(argparse.ArgumentParser):
    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.register("action", None, _StoreOnce)

    def error(self, message: str) -> NoReturn:
        self.exit(
            2, f"{self.prog}: {escape_control_characters(message)}. See {self.prog} --help.\n"
        )


def build_parser() -> argparse.ArgumentParser:
    main_parser = FlagParser(
        prog="seuil", description="Choose and judge a binary classifier's threshold."
    )
    main_parser.add_argument("--version", action="version", version=f"seuil {seuil.__version__}")
    commands = main_parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def add_command(name: str, summary: str, example: str) -> argparse.ArgumentParser:
        subparser = commands.add_parser(
            name,
            help=summary,
            description=f"{summary.capitalize()}.\n\n{_FORMATS_HELP}",
            epilog=f"example:\n  seuil {name} {example}",
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        subparser.set_defaults(parser=subparser)
        return subparser

    costs = "--fn-cost 10 --fp-cost 1"
    _add_sweep_flags(
        add_command("sweep", "find the best threshold in some predictions", f"scores.csv {costs}")
    )
    summary = "choose thresholds on validation data, and save them"
    _add_choose_flags(
        add_command("choose", summary, f"val.csv --score cnn {costs} --out policy.json")
    )
    summary = "measure a saved policy or a fixed threshold on test data"
    _add_measure_flags(
        add_command("measure", summary, "test.csv --policy policy.json --html report.html")
    )
    summary = "choose on validation data, and measure on test data"
    _add_evaluate_flags(
        add_command("evaluate", summary, f"val.csv test.csv --score cnn --score vit {costs}")
    )
    _add_sample_size_flags(
        commands.add_parser("sample-size", help="plan the size of a test set", allow_abbrev=False)
    )
    return main_parser


def _add_sample_size_flags(command: argparse.ArgumentParser) -> None:
    command.add_argument("metric", choices=["sensitivity", "specificity", "auc"])
    goals = command.add_mutually_exclusive_group(required=True)
    for flag, help_text in (
        ("--minimum", "that the lower bound must reach"),
        ("--width", "of the whole interval"),
    ):
        goals.add_argument(flag, type=float, metavar="P", help=help_text)
    for flag, help_text in (("--expected", "the true value"), ("--prevalence", "of positives")):
        command.add_argument(flag, type=float, metavar="P", required=True, help=help_text)
    for flag, help_text in (("--power", "default: 0.8"), ("--confidence-level", "default: 0.95")):
        command.add_argument(flag, type=float, metavar="P", help=help_text)
    _add_output_flags(command)


def _add_policy_flags(command: argparse.ArgumentParser) -> None:
    group = command.add_argument_group("other kinds of policy")
    group.add_argument(
        "--review-band",
        metavar="RULE",
        help="the upper threshold's rule, as in min-ppv=0.9,confidence=0.95",
    )
    group.add_argument(
        "--multilabel",
        action="append",
        type=_parse_label_pair,
        metavar="LABEL=SCORE",
        help="a label column and its score column; repeat for each label",
    )


def _add_requirement_flags(command: argparse.ArgumentParser) -> None:
    group = command.add_argument_group(
        "requirements (a failure writes every output, and exits with 3)"
    )
    group.add_argument(
        "--require",
        action="append",
        metavar="TEXT",
        help="as in 'sensitivity>=0.9'; may be repeated",
    )
    group.add_argument("--model", metavar="NAME", help="the model to check; default: the best")
    group.add_argument(
        "--baseline", metavar="NAME", help="requirements are on model minus this one"
    )
    group.add_argument("--require-by", metavar="NAME", help="every group must meet them")
    group.add_argument(
        "--fail-on",
        action="append",
        metavar="KIND",
        help="a kind of finding, or any; may be repeated",
    )


def _add_sweep_flags(command: argparse.ArgumentParser) -> None:
    command.add_argument("files", nargs="+", metavar="FILE", help="the rows of all are pooled")
    _add_column_flags(command, "default: score").add_argument(
        "--by", action="append", metavar="NAME", help="gives a row for each group; may be repeated"
    )
    _add_selection_flags(command)
    _add_file_flags(command)
    output = _add_output_flags(command)
    output.add_argument(
        "--out", metavar="FILE", help="write every cut, or group, to .parquet, .csv or .tsv"
    )


def _add_choose_flags(command: argparse.ArgumentParser) -> None:
    command.add_argument("validation", metavar="VALIDATION", help="the file that chooses")
    _add_study_flags(command)
    _add_selection_flags(command)
    _add_policy_flags(command)
    _add_file_flags(command)
    _add_output_flags(command).add_argument(
        "--out", metavar="FILE", help="write the policy to .json"
    )


def _add_measure_flags(command: argparse.ArgumentParser) -> None:
    command.add_argument("test", metavar="TEST", help="the file that measures")
    threshold_flags = command.add_argument_group("thresholds").add_mutually_exclusive_group(
        required=True
    )
    threshold_flags.add_argument(
        "--policy",
        metavar="FILE",
        help="from seuil choose. Its columns are the defaults: --site '' turns one off",
    )
    threshold_flags.add_argument(
        "--threshold", action="append", type=float, metavar="T", help="once, or once a --score"
    )
    command.add_argument("--review-band", metavar="T", help="with --threshold, the upper threshold")
    command.add_argument(
        "--validation",
        metavar="FILE",
        help="the validation file, to reject a TEST that overlaps it",
    )
    columns = _add_study_flags(command)
    add_rule_flags(command.add_argument_group("a cost to report or a limit to check (optional)"))
    _add_file_flags(command)
    _add_result_flags(columns, _add_output_flags(command))
    _add_requirement_flags(command)


def _add_evaluate_flags(command: argparse.ArgumentParser) -> None:
    command.add_argument("validation", metavar="VALIDATION", help="the file that chooses")
    test = command.add_argument("test", metavar="[TEST]", help="the file that measures")
    # With nargs="?", argparse would not look for it after a flag.
    test.required = False
    columns = _add_study_flags(command)
    columns.add_argument(
        "--fold", metavar="NAME", help="in place of TEST: the other folds choose for each fold"
    )
    _add_selection_flags(command)
    _add_policy_flags(command)
    _add_file_flags(command)
    _add_result_flags(columns, _add_output_flags(command))
    _add_requirement_flags(command)


def _add_column_flags(command: argparse.ArgumentParser, score_help: str) -> ArgumentGroup:
    columns = command.add_argument_group("columns")
    columns.add_argument("--label", metavar="NAME", help="default: label")
    columns.add_argument(
        "--pos-label", metavar="VALUE", help="the positive label, unless it is 1 or true"
    )
    columns.add_argument("--score", action="append", metavar="NAME", help=score_help)
    columns.add_argument("--weight", metavar="NAME", help="sample weights")
    columns.add_argument(
        "--id", action="append", metavar="NAME", help="names each row; repeat for a composite key"
    )
    columns.add_argument(
        "--where",
        action="append",
        type=_parse_condition,
        metavar="NAME=VALUE",
        help="reads only such rows; may be repeated",
    )
    columns.add_argument(
        "--labels", action="append", metavar="FILE", help="holds the labels, by --id"
    )
    columns.add_argument(
        "--missing",
        choices=["refuse", "exclude"],
        help="what to do with rows that lack a label or a score; default: refuse",
    )
    return columns


def _add_study_flags(command: argparse.ArgumentParser) -> ArgumentGroup:
    columns = _add_column_flags(command, "one for each model; default: score")
    columns.add_argument("--patient", metavar="NAME", help="for patients with several rows")
    columns.add_argument(
        "--site", metavar="NAME", help="checks that a model is not recognising the site"
    )
    columns.add_argument("--outcome", metavar="TEXT", help="the condition's name in sentences")
    return columns


def _add_selection_flags(command: argparse.ArgumentParser) -> None:
    add_rule_flags(command.add_argument_group("rule (one, with any limits; or one limit)"))
    group = command.add_argument_group("thresholds to choose from (default: all)")
    candidate_flags = group.add_mutually_exclusive_group()
    candidate_flags.add_argument(
        "--candidate", action="append", type=float, metavar="T", help="may be repeated"
    )
    candidate_flags.add_argument(
        "--grid", type=float, metavar="STEP", help="from 0 to 1 in these steps"
    )


def _add_file_flags(command: argparse.ArgumentParser) -> None:
    files = command.add_argument_group("files")
    files.add_argument("--no-header", action="store_true", help="columns go by number, from 1")
    files.add_argument(
        "--score-dtype",
        choices=["float16", "float32", "float64"],
        help="converts the scores, for files of different precisions",
    )
    files.add_argument("--sheet", metavar="NAME", help="of a workbook with several tables")
    files.add_argument(
        "--encoding",
        type=_parse_encoding,
        action="append",
        metavar="NAME",
        help="such as cp1252 or utf-16, for all files or once for each; default: utf-8",
    )
    files.add_argument(
        "--decimal", choices=[".", ","], metavar="MARK", help=". or , where 1,234 is ambiguous"
    )


def _add_output_flags(command: argparse.ArgumentParser) -> ArgumentGroup:
    output = command.add_argument_group("output")
    output.add_argument("--json", action="store_true", help="print strict JSON in place of tables")
    return output


def _add_result_flags(columns: ArgumentGroup, output: ArgumentGroup) -> None:
    columns.add_argument("--by", action="append", metavar="NAME", help="subgroups; may be repeated")
    output.add_argument(
        "--prevalence",
        action="append",
        type=float,
        metavar="P",
        help="give PPV and NPV at this prevalence; may be repeated",
    )
    output.add_argument("--confidence-level", type=float, metavar="P", help="default: 0.95")
    output.add_argument(
        "--proportion-method", choices=["wilson", "exact"], help="default: modified Wilson"
    )
    output.add_argument(
        "--auc-method", choices=["logit", "wald"], help="DeLong's textbook intervals"
    )
    columns.add_argument(
        "--allow-shared-patients",
        action="store_true",
        help="accepts patients who are also among the rows that chose",
    )
    output.add_argument(
        "--max-errors",
        type=int,
        metavar="N",
        help="the worst errors of each kind to list in --json and --html; default: 6",
    )
    output.add_argument("--html", metavar="FILE", help="write a one-file report")
    output.add_argument("--table", metavar="FILE", help="write every estimate to .csv or .parquet")


def _parse_condition(text: str) -> tuple[str, str]:
    name, sign, value = text.partition("=")
    if not sign or name.endswith(("!", "<", ">")) or value.startswith("="):
        raise argparse.ArgumentTypeError(f"{text!r} is not a column and a value, as in model=cnn")
    return name.strip(), value


def _parse_label_pair(text: str) -> tuple[str, str]:
    label, _, score = (part.strip() for part in text.partition("="))
    if not (label and score):
        raise argparse.ArgumentTypeError(
            f"{text!r} is not a label and a score, as in edema=p_edema"
        )
    return label, score


def _parse_encoding(name: str) -> str:
    """The codec. UTF-8's is the one that skips a byte order mark."""
    try:
        "".encode(name)
    except LookupError, UnicodeError:
        raise argparse.ArgumentTypeError(f"{name!r} is unknown. Try cp1252 or utf-16") from None
    return "utf-8-sig" if codecs.lookup(name).name == "utf-8" else name
