"""Commands without their extras, each in a new process because this one has imported them."""

import subprocess
import sys

import pytest
from support.synthetic_citations import make_documents, write_documents

PROGRAM_WITHOUT_EXTRAS = """
import sys
extras = "distributed fastapi matplotlib pycrfsuite sklearn torch transformers uvicorn"
sys.modules.update(dict.fromkeys(extras.split()))
from semindex.cli import main
main()
"""


@pytest.mark.parametrize(
    ("command", "package"),
    [
        ("compare a.jsonl --out c", "matplotlib"),
        ("evaluate a.jsonl --report a.html", "matplotlib"),
        ("serve --port 0 --data d", "fastapi"),
        ("train a.jsonl --out m --preset nb", "scikit-learn"),
        ("train a.jsonl --out m --preset best", "torch"),
        ("train a.jsonl --out m --encoder tiny", "transformers"),
        ("suggest a.jsonl --out o/ --cluster nothing://x", "dask"),
    ],
)
def test_missing_extra_error_has_the_install_command(tmp_path, command, package):
    write_documents(tmp_path / "a.jsonl", make_documents(200))
    arguments = [sys.executable, "-c", PROGRAM_WITHOUT_EXTRAS, *command.split()]
    [line] = subprocess.run(arguments, cwd=tmp_path, capture_output=True).stderr.splitlines()
    assert package in line.decode().partition("pip install")[2]
