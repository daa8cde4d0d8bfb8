import json

import pytest
from seuil._cli.main import main


@pytest.fixture
def run(tmp_path, capsys, monkeypatch):
    """Run the CLI in a directory containing `files`; return its output or its one error line."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, **files):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        try:
            status = main(arguments)
        except SystemExit as system_exit:
            status = system_exit.code
        out, run.err = capsys.readouterr()
        if status:
            assert (out, len(run.err.splitlines())) == ("", 1)
            return f"error: {run.err}"
        assert run.err == ""
        return json.loads(out) if "--json" in arguments else out

    return run
