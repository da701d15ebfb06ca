import os
import signal
import warnings

from semindex.utils.executors import ProcessExecutor


def test_crash_or_exception_affects_only_its_item():
    def invert_or_crash(number):
        return os.kill(os.getpid(), signal.SIGKILL) if number == 1 else 1 / number

    results = dict(ProcessExecutor(1).map_unordered(invert_or_crash, [1, 0, 2]))
    assert "killed" in str(results[1])
    assert type(results[0]) is ZeroDivisionError
    assert results[2] == 0.5


def test_process_executor_leaves_warning_filters_unchanged():
    expected = list(warnings.filters)
    assert list(ProcessExecutor(1).map_unordered(abs, [-1])) == [(-1, 1)]
    assert warnings.filters == expected
