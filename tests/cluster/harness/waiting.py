import inspect
import os
import time

# Every time-out is this many times as long, for slow machines such as emulated ones.
PATIENCE = int(os.environ.get("EBB_PATIENCE", 1))
SLOW_MACHINE = PATIENCE > 1


def wait_for(condition, what=None, timeout=30, interval=0.05):
    """Returns the first true value of `condition()`. An assertion failing inside it counts as "not yet"."""
    __tracebackhide__ = True
    timeout, interval = timeout * PATIENCE, interval * PATIENCE
    deadline = time.monotonic() + timeout
    while True:
        try:
            if last := condition():
                return last
        except AssertionError as failure:
            last = failure
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout} s for {what or _source_of(condition)}; last saw: {last}")
        time.sleep(interval)


def holds_for(seconds, condition, what=None, interval=0.05):
    """For showing that something does not happen."""
    __tracebackhide__ = True
    start = time.monotonic()
    while (elapsed := time.monotonic() - start) < seconds:
        assert condition(), f"no longer true after {elapsed:.2f} s: {what or _source_of(condition)}"
        time.sleep(interval)


def _source_of(condition):
    try:
        return f"`{' '.join(inspect.getsource(condition).split())}`"
    except (OSError, TypeError):
        return repr(condition)
