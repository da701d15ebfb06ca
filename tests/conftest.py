import io
import json
from typing import NamedTuple

import hypothesis
import pytest
from support.synthetic_citations import VOCABULARY, make_documents
from support.synthetic_notes import UNLABELLED, make_notes

from semindex import Indexer, NoteTagger
from semindex.cli import main

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session")
def indexer():
    return Indexer.train(make_documents(600), VOCABULARY)


@pytest.fixture(scope="session")
def model_directory(indexer, tmp_path_factory):
    directory = tmp_path_factory.mktemp("models") / "invented"
    indexer.save(directory)
    return directory


@pytest.fixture(scope="session")
def starter():
    return Indexer.load()


@pytest.fixture(scope="session")
def tagger():
    unlabelled = [{"text": text, "patient_id": f"u{i}"} for i, text in enumerate(UNLABELLED)]
    return NoteTagger.train(make_notes(120), unlabelled)


@pytest.fixture(scope="session")
def notes_model_directory(tagger, tmp_path_factory):
    directory = tmp_path_factory.mktemp("models") / "notes"
    tagger.save(directory)
    return directory


class CliResult(NamedTuple):
    exit_code: int
    stdout: str
    stderr: str

    @property
    def records(self):
        """The JSON Lines output of a command that must have succeeded."""
        assert self.exit_code == 0, self.stderr
        return [json.loads(line) for line in self.stdout.splitlines()]

    @property
    def error(self):
        """The one-line message of a command that must have failed."""
        assert self.exit_code == 1
        [line] = self.stderr.splitlines()
        return line


@pytest.fixture
def cli(capsys, monkeypatch):
    def run_command(*arguments, stdin=b""):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        with pytest.raises(SystemExit) as exit_info:
            main([str(argument) for argument in arguments])
        return CliResult(exit_info.value.code, *capsys.readouterr())

    return run_command
