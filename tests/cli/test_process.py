"""Behavior that requires a real process: terminals, pipes, signals and installation."""

import json
import os
import pty
import signal
import subprocess
import sys
import zipfile
from contextlib import suppress
from pathlib import Path

import pytest
from support.synthetic_citations import make_documents, write_documents

SEMINDEX_COMMAND = [sys.executable, "-m", "semindex"]
PROJECT_DIRECTORY = Path(__file__).parents[2]


def run_in_terminal(*arguments):
    """Run a command in a pseudoterminal, and return everything that it printed."""
    controller_fd, terminal_fd = pty.openpty()
    command = [*SEMINDEX_COMMAND, *arguments]
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(command, stdout=terminal_fd, stderr=terminal_fd, env=environment):
        os.close(terminal_fd)
        output = b""
        with suppress(OSError):  # Linux raises EIO when the terminal closes
            while chunk := os.read(controller_fd, 4096):
                output += chunk
    os.close(controller_fd)
    return output.decode()


def test_terminal_shows_a_table_and_a_progress_bar(model_directory, tmp_path):
    options = "--model", model_directory, "--limit", "1"
    assert "D01  *Asthma" in run_in_terminal("suggest", "--text", "wheeze inhaler", *options)
    data_path = write_documents(tmp_path / "data.jsonl", make_documents(200))
    assert "Reading" in run_in_terminal("train", data_path, "--out", tmp_path / "model")


@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGTERM])
def test_killed_suggest_keeps_the_previous_output(model_directory, tmp_path, signal_number):
    lines = write_documents(tmp_path / "data", make_documents(6000)).read_bytes()
    output_path = tmp_path / "out.jsonl"
    output_path.write_text("previous")
    options = "--model", model_directory, "--out", output_path, "--threads", "1"
    with subprocess.Popen(
        [*SEMINDEX_COMMAND, "suggest", *options], stdin=subprocess.PIPE
    ) as process:
        process.stdin.write(lines)  # exceeds the pipe's buffer, so it blocks until the run starts
        process.stdin.flush()
        process.send_signal(signal_number)
        process.wait()
    assert output_path.read_text() == "previous"
    assert sys.platform != "linux" or not list(tmp_path.glob(".*.part"))


def test_output_path_cannot_be_redirected_standard_input(tmp_path):
    data_path = write_documents(tmp_path / "data", make_documents(3))
    command = [*SEMINDEX_COMMAND, "suggest", "--out", data_path]
    with data_path.open() as stdin:
        result = subprocess.run(command, stdin=stdin, capture_output=True)
    assert b"one of the inputs" in result.stderr


def test_closed_pipe_prints_no_error(model_directory, tmp_path):
    data_path = write_documents(tmp_path / "data", make_documents(5000))
    command = [*SEMINDEX_COMMAND, "suggest", data_path, "--model", model_directory]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == b""


def test_cli_imports_no_slow_library_at_startup():
    program = "import sys, semindex.cli; print({'numpy', 'numba', 'lxml'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", program]).strip() == b"set()"


def test_installed_wheel_works_without_a_writable_cache(tmp_path):
    pip_options = "--quiet", "--no-deps", "--wheel-dir", tmp_path
    subprocess.run(
        [sys.executable, "-m", "pip", "wheel", *pip_options, PROJECT_DIRECTORY], check=True
    )
    site_directory = tmp_path / "site"
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(site_directory)
    # Files take the names of the cache directories, because permissions do not restrict root.
    home_path = tmp_path / "home"
    home_path.touch()
    for path in list(site_directory.rglob("__init__.py")):
        path.with_name("__pycache__").touch()
    environment = {"PYTHONPATH": str(site_directory), "HOME": str(home_path)}
    program = "import sys, semindex.cli as cli; print(cli.__file__, file=sys.stderr); cli.main()"
    command = [sys.executable, "-c", program, "suggest", "--text", "Asthma in children"]
    result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert result.stderr.splitlines() == [str(site_directory / "semindex" / "cli" / "__init__.py")]
    assert "Asthma" in [heading["name"] for heading in json.loads(result.stdout)["headings"]]
    assert (site_directory / "semindex" / "py.typed").exists()
