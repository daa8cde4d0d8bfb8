"""The commands, their flags and their outputs."""

import os
import subprocess
import sys
from contextlib import suppress

import pandas as pd
import pytest
import seuil
from samples import CLEAN, COSTS
from strategies import RADIOGRAPHS


@pytest.mark.parametrize(
    ("flags", "rule", "candidates"),
    [
        (
            "--fn-cost 10 --fp-cost 1 --cost-prevalence 0.01",
            seuil.Cost(fn=10, fp=1, prevalence=0.01),
            None,
        ),
        ("--youden --candidate 0.5 --candidate 0.3", seuil.Youden(), [0.5, 0.3]),
        ("--f-beta 2 --grid 0.1", seuil.FBeta(2), seuil.grid(0.1)),
        ("--min-sensitivity 0.8", seuil.MinSensitivity(0.8), None),
        ("--min-sensitivity 0.5 --confidence 0.9", seuil.MinSensitivity(0.5, confidence=0.9), None),
        ("--min-specificity 0.6", seuil.MinSpecificity(0.6), None),
        ("--min-ppv 0.9", seuil.MinPPV(0.9), None),
        ("--max-alarm-rate 0.25", seuil.MaxAlarmRate(0.25), None),
        ("--max-alarms 2", seuil.MaxAlarms(2), None),
        ("--min-npv 0.9", seuil.MinNPV(0.9), None),
        ("--equal-error-rate", seuil.EqualErrorRate(), None),
        (
            "--fn-cost 10 --fp-cost 1 --max-alarms 6 --min-ppv 0.8",
            seuil.Cost(fn=10, fp=1).within(seuil.MinPPV(0.8), seuil.MaxAlarms(6)),
            None,
        ),
    ],
)
def test_rule_flags_match_the_library_rule(run, flags, rule, candidates):
    result = run("sweep", "a.csv", "--json", *flags.split(), **{"a.csv": CLEAN})
    assert result["ties"] == seuil.sweep(*RADIOGRAPHS).best(rule, candidates).ties.tolist()


def test_fn_cost_flag_accepts_a_column_name(run):
    files = {
        "a.csv": "label,score,amount\n0,0.1,9\n1,0.4,2\n",
        "b.csv": "label,score,amount\n0,0.6,9\n1,0.9,9\n",
    }
    flags = "--fn-cost", "amount", "--fp-cost", "5", "--json"
    result = run("sweep", *files, *flags, "--out", "cuts.csv", **files)
    assert (result["threshold"], result["cost"], result["tp"], result["fn"]) == (0.9, 2, 1, 1)
    result = run("sweep", *files, *flags, "--min-sensitivity", "1")
    assert (result["threshold"], result["cost"]) == (0.4, 5)


def test_all_negative_threshold_is_json_null(run):
    result = run("sweep", "a.csv", "--max-alarm-rate", "0", "--json", **{"a.csv": CLEAN})
    assert (result["threshold"], result["ppv"], result["cost"]) == (None, None, None)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("a.csv", "exactly one rule"),
        ("a.csv --youden --f-beta 1", "exactly one rule"),
        ("a.csv --min-npv 0.5 --min-ppv 0.5", "give an objective"),
        ("a.csv --fn-cost amount --fp-cost 1", "no column 'amount'"),
        ("a.csv --fn-cost 10", "both"),
        ("a.csv --youden --score a --score b", "one --score"),
        ("a.csv --youden --confidence 0.9", "--confidence goes with"),
        ("a.csv --min-ppv 50", "Write 95% as 0.95"),
        ("a.csv --youden --encoding klingon", "unknown"),
        ("a.csv --youden --pos-label yes", "neither --pos-label 'yes'"),
        ("a.csv ./a.csv --youden", "the same file"),
        ("s3://bucket/a.csv --youden", "No such file"),
        ("/dev/null --youden", "not a regular file"),
        ("a.csv --youden --labels a.csv", "needs --id"),
        ("a.csv --youden --out ./a.csv", "would be overwritten"),
        ("a.csv --youden --out cuts.xlsx", "must end in"),
        ("a.csv --youden --out absent/cuts.csv", "directory does not exist"),
    ],
)
def test_invalid_arguments_fail_without_writing_files(run, tmp_path, arguments, message):
    assert message in run("sweep", *arguments.split(), **{"a.csv": CLEAN})
    assert (os.listdir(tmp_path), (tmp_path / "a.csv").read_text()) == (["a.csv"], CLEAN)


@pytest.mark.parametrize(
    ("name", "read"),
    [("cuts.parquet", pd.read_parquet), ("cuts.csv", pd.read_csv), ("cuts.tsv", pd.read_table)],
)
def test_out_flag_writes_thresholds_and_costs(run, name, read):
    assert "Threshold 0.35, chosen by" in run(
        "sweep", "a.csv", *COSTS, "--out", name, **{"a.csv": CLEAN}
    )
    curve, table = seuil.sweep(*RADIOGRAPHS), read(name)
    assert table.threshold.tolist() == curve.thresholds.tolist()
    assert table.cost.tolist() == curve.cost(fn=10, fp=1).tolist()


def test_sweep_warns_that_metrics_are_in_sample(run):
    assert "the rows that chose the threshold" in run("sweep", "a.csv", *COSTS, **{"a.csv": CLEAN})


@pytest.mark.parametrize(
    ("module", "code", "extra"),
    [
        ("pyarrow", "import seuil._cli.main as m; m.main(['sweep', 'a.csv', '--youden'])", "cli"),
        ("matplotlib", "import seuil; seuil.plot", "plot"),
        ("dask", "import seuil.dask", "dask"),
        ("pyspark", "import seuil.spark", "spark"),
    ],
)
def test_a_missing_extra_gives_the_install_command(module, code, extra):
    command = [sys.executable, "-c", f"import sys; sys.modules['{module}'] = None; {code}"]
    assert (
        f'pip install ".[{extra}]"'
        in subprocess.run(command, capture_output=True, text=True).stderr
    )


@pytest.mark.skipif(os.name != "posix", reason="uses a pseudo-terminal")
def test_a_terminal_gets_a_progress_bar(tmp_path):
    import termios

    (tmp_path / "a.csv").write_text(CLEAN)
    primary_fd, secondary_fd = os.openpty()
    termios.tcsetwinsize(secondary_fd, (24, 80))
    command = [sys.executable, "-m", "seuil", "sweep", tmp_path / "a.csv", *COSTS]
    assert b"Threshold 0.35" in subprocess.check_output(command, stderr=secondary_fd)
    os.close(secondary_fd)
    output = b""
    # A pseudo-terminal returns its output in chunks, and raises OSError at the end.
    with suppress(OSError):
        while chunk := os.read(primary_fd, 4096):
            output += chunk
    os.close(primary_fd)
    assert b"rows" in output


@pytest.mark.skipif(os.name != "posix", reason="uses a POSIX shell")
def test_closed_stdout_exits_silently_with_status_141(tmp_path):
    (tmp_path / "a.csv").write_text(CLEAN)
    command = [
        "sh",
        "-c",
        '"$0" -m seuil sweep "$1" --youden >&-',
        sys.executable,
        tmp_path / "a.csv",
    ]
    process = subprocess.run(command, capture_output=True)
    assert (process.returncode, process.stderr) == (141, b"")


@pytest.mark.parametrize("command", ["sweep bad.csv --out", "evaluate bad.csv worse.csv --html"])
def test_read_only_output_is_rejected_before_reading(run, tmp_path, monkeypatch, command):
    read_only_path = tmp_path / "kept.csv"
    read_only_path.write_text("kept")
    read_only_path.chmod(0o444)
    # The owner's permissions, even if the tests run as root, who may write to any file.
    monkeypatch.setattr(os, "access", lambda path, mode: bool(os.stat(path).st_mode & 0o200))
    files = {"bad.csv": "", "worse.csv": ""}
    assert "read-only" in run(*command.split(), "kept.csv", "--youden", **files)
    assert read_only_path.read_text() == "kept"
