"""Ways to run code beside a test, each of which fails on a deadlock."""

import contextlib
import itertools
import os
import signal
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor

DEADLOCK_SECONDS = 60


@contextlib.contextmanager
def repeating(*steps):
    """Call each step with 0, 1, 2... on a thread of its own, until the block ends."""
    done, failures = threading.Event(), []
    started = threading.Barrier(len(steps) + 1)

    def repeat(step):
        started.wait()
        try:
            for turn in itertools.count():
                step(turn)
                if done.is_set():
                    return
        except Exception as error:
            failures.append(error)

    threads = [threading.Thread(target=repeat, args=[step], daemon=True) for step in steps]
    for thread in threads:
        thread.start()
    started.wait()
    try:
        yield
    finally:
        done.set()
        for thread in threads:
            thread.join(DEADLOCK_SECONDS)
    assert not any(thread.is_alive() for thread in threads)
    if failures:
        raise failures[0]


def in_time(function):
    results = []
    with repeating(lambda turn: results.append(function()) if turn == 0 else None):
        pass
    return results[0]


def together(function, count=4):
    """The results of `function(n)` on `count` threads that start at once."""
    barrier = threading.Barrier(count)

    def run(n):
        barrier.wait()
        return function(n)

    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(run, range(count)))


def exit_code_in_child(function):
    pid = os.fork()
    if pid == 0:
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(DEADLOCK_SECONDS)
            function()
            os._exit(0)
        except BaseException:
            os.write(2, traceback.format_exc().encode())
        finally:
            os._exit(1)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
