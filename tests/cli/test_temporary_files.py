"""Temporary files of a killed process, which can contain the text of notes."""

import os
import subprocess
import sys
from contextlib import contextmanager

import pytest

from semindex import Document, write

# It writes note text, prints a line, and blocks until its standard input closes.
WRITER_PROGRAM = """
import sys
import semindex
from semindex.formats.tables import workbook

def yield_and_block(items):
    yield from items
    print(flush=True)
    sys.stdin.read()

notes = [semindex.Document(id=str(i), text="Zybrowski smokes. " * 20) for i in range(2000)]
output_type, directory = sys.argv[1:3]
if output_type == "named file":  # as on a file system without unnamed files
    semindex.utils.files.open_unnamed_file = lambda directory: None
if output_type == "brat":
    tagged = semindex.NoteTagger.load(sys.argv[3]).tag(notes[:3])
    semindex.write_notes(f"{directory}/out", notes[:3], yield_and_block(tagged), format="brat")
elif output_type == "xlsx":
    with open(f"{directory}/out", "wb") as stream:
        workbook.write_rows(["text"], yield_and_block([note.text] for note in notes), stream)
else:
    semindex.write(f"{directory}/out", yield_and_block(notes))
"""


@contextmanager
def start_writer(output_type, directory, notes_model_directory):
    command = [sys.executable, "-c", WRITER_PROGRAM, output_type, directory, notes_model_directory]
    environment = os.environ | {"TMPDIR": str(directory)}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=environment, **pipes) as process:
        assert process.stdout.readline() == b"\n"
        yield process


def find_files_with_note_text(directory):
    return [p for p in directory.rglob("*") if p.is_file() and b"Zybrowski" in p.read_bytes()]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can name an unnamed file")
def test_killed_process_leaves_no_partial_file(tmp_path, notes_model_directory):
    with start_writer("file", tmp_path, notes_model_directory) as process:
        process.kill()
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("output_type", ["named file", "brat", "xlsx"])
def test_next_write_removes_only_the_temporaries_of_a_killed_process(
    tmp_path, notes_model_directory, output_type
):
    with start_writer(output_type, tmp_path, notes_model_directory) as process:
        temporary_paths = find_files_with_note_text(tmp_path)
        assert temporary_paths
        write(tmp_path / "other.jsonl", [Document(text="x")])
        assert find_files_with_note_text(tmp_path) == temporary_paths
        process.kill()
    write(tmp_path / "other.jsonl", [Document(text="x")])
    assert find_files_with_note_text(tmp_path) == []
    assert not list(tmp_path.glob(".*"))


def test_any_command_removes_stale_spools_from_the_temporary_directory(
    tmp_path, notes_model_directory
):
    with start_writer("xlsx", tmp_path, notes_model_directory) as process:
        process.kill()
    command = [sys.executable, "-m", "semindex", "convert"]
    subprocess.run(command, input=b"x", env=os.environ | {"TMPDIR": str(tmp_path)}, check=True)
    assert find_files_with_note_text(tmp_path) == []


def test_temporaries_of_version_0_1_are_removed_and_user_files_are_kept(tmp_path):
    user_file_names = [".draft.part", "a.0a1b2c3d.part", ".notes.20240131.part", "linked/a.txt"]
    for name in *user_file_names, ".a.html.0a1b2c3d.part", ".brat.0a1b2c3d.part/1.txt":
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("Zybrowski")
    (tmp_path / ".link.0a1b2c3d.part").symlink_to("linked")
    write(tmp_path / "other.jsonl", [Document(text="x")])
    assert set(find_files_with_note_text(tmp_path)) == {tmp_path / name for name in user_file_names}
