"""Measure the wall-clock time and peak memory of a command.

A child process inherits the peak RSS of its parent, so this file also runs as a small
intermediate process that launches the command.
"""

import resource
import subprocess
import sys
from typing import NamedTuple

from common import time_call

SEMINDEX_COMMAND = [sys.executable, "-m", "semindex"]
LOG_TAIL_LENGTH = 2000


class ProcessResult(NamedTuple):
    stdout: bytes
    seconds: float
    peak_memory_gb: float  # of the largest process, not the sum over processes


def measure_command(command, log_path, **subprocess_options):
    """Run `command` with stderr appended to `log_path`. Exit if its status is nonzero."""
    command = [str(argument) for argument in command]
    with log_path.open("a") as log_file:
        process = subprocess.run(
            [sys.executable, __file__, *command],
            stdout=subprocess.PIPE,
            stderr=log_file,
            **subprocess_options,
        )
    if process.returncode:
        log_tail = log_path.read_text()[-LOG_TAIL_LENGTH:]
        sys.exit(f"{' '.join(command)} exited with status {process.returncode}:\n{log_tail}")
    stdout, _, measurements = process.stdout.rpartition(b"\n")
    return ProcessResult(stdout, *map(float, measurements.split()))


def main():
    exit_status, seconds = time_call(subprocess.call, sys.argv[1:])
    peak_memory_gb = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e9
    print(f"\n{seconds} {peak_memory_gb}", end="")
    sys.exit(exit_status)


if __name__ == "__main__":
    main()
