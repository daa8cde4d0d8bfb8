"""Run by `make test-wheel`, in a temporary directory, with the oldest `cli` and `plot` extras."""

import gzip
import json
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet

y, score = [1, 1, 1, 1, 1, 0, 0, 0], [0.90, 0.80, 0.65, 0.55, 0.35, 0.60, 0.40, 0.10]
rows = list(zip(y, score, strict=True))
text = "label,score\n" + "".join(f"{a},{b}\n" for a, b in rows)
records = [{"label": a, "score": b} for a, b in rows]


def run_cli(*arguments):
    command = [sys.executable, "-m", "seuil", *arguments, "--json"]
    return json.loads(subprocess.check_output(command))


def write_ods(path):
    """Write a minimal ODS workbook directly, since no ODS writer is installed."""
    cell = '<table:table-cell office:value-type="string" office:string-value="{}"/>'
    lines = ["".join(map(cell.format, row)) for row in [("label", "score"), *rows]]
    body = "".join(f"<table:table-row>{line}</table:table-row>" for line in lines)
    with zipfile.ZipFile(path, "w") as workbook:
        workbook.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        workbook.writestr("META-INF/manifest.xml", "<manifest/>")
        workbook.writestr("content.xml", f'<table:table table:name="a">{body}</table:table>')


table = pa.table({"label": y, "score": score})
Path("a.csv").write_text(text)
Path("a.tsv.gz").write_bytes(gzip.compress(("Title\n\n" + text.replace(",", "\t")).encode()))
Path("a.txt").write_text(text.replace(",", "   "))
Path("b.csv").write_text(text.replace(",", ";").replace(".", ",") + ";\n")
Path("a.json").write_text(json.dumps(records))
Path("a.jsonl").write_text("\n".join(map(json.dumps, records)))
np.savez("a.npz", label=np.array(y, bool), score=score)
with pa.ipc.new_file("a.feather", table.schema) as file:
    file.write_table(table)
narrow_columns = {"label": pa.Bool8Array.from_numpy(np.array(y, bool)), "score": np.float16(score)}
pyarrow.parquet.write_table(pa.table(narrow_columns), "a.parquet")
pyarrow.parquet.write_to_dataset(table, "a.folder", partition_cols=["label"])
write_ods("a.ods")
for path in Path().glob("[ab].*"):
    sweep_result = run_cli(
        "sweep", path, "--fn-cost", "10", "--fp-cost", "1", "--out", "cuts.parquet"
    )
    assert (sweep_result["roc_auc"], sweep_result["cost"]) == (0.8, 2), path

Path("scores.csv").write_text("id,score\n" + "".join(f"{i},{s}\n" for i, s in enumerate(score)))
Path("labels.csv").write_text("id,label\n" + "".join(f"{i},{a}\n" for i, a in enumerate(y)))
assert run_cli("sweep", "scores.csv", "--labels", "labels.csv", "--id", "id", "--youden")["tp"] == 3

Path("test.csv").write_text("label,score\n" + "".join(f"{a},{b - 0.02}\n" for a, b in rows))
run_cli("choose", "a.csv", "--youden", "--out", "policy.json")
output_options = "--html", "report.html", "--table", "figures.parquet"
result = run_cli("measure", "test.csv", "--policy", "policy.json", *output_options)
assert result["models"]["score"]["auc"]["value"] == 0.8
assert "auc" in pyarrow.parquet.read_table("figures.parquet")["figure"].to_pylist()
assert "image/" in Path("report.html").read_text("utf-8")
print(f"The command line and the report work with pyarrow {pa.__version__}")
