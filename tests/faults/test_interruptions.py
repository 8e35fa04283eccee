"""Ctrl-C and the interpreter's exit may come at any moment."""

import pytest
from common import run_python


@pytest.mark.parametrize(
    "work",
    [
        "with mk.GradientTape(): pass",
        "mk.eval_shape(tuple)",
        "mk.custom_gradient(lambda: ((), print))()",
    ],
)
def test_ctrl_c_leaves_the_thread_in_no_mode(work):
    script = f"""
        import signal, numpy as np, mapkit as mk
        from mapkit._native.recorder import recording

        def work():
            {work}

        def interrupt(number, frame):
            if frame.f_code.co_name not in ("<module>", "interrupt"):  # perhaps outside the `try`
                raise KeyboardInterrupt

        work()
        signal.signal(signal.SIGALRM, interrupt)
        signal.setitimer(signal.ITIMER_REAL, 1e-4, 1e-4)
        interrupts = 0
        while interrupts < 3000:
            try:
                work()
            except KeyboardInterrupt:
                interrupts += 1
        signal.setitimer(signal.ITIMER_REAL, 0)
        assert not recording
        assert mk.lookup.StaticHashTable({{1: 2}}, 0)[1] == 2
        with mk.GradientTape() as tape:
            tape.watch(x := mk.constant(1.0))
            try:
                np.round(x)
            except TypeError:
                print("refused")
    """
    assert run_python(script) == "refused\n"


@pytest.mark.parametrize(
    ("table", "read"),
    [
        ("MutableHashTable(int, int, 0)", "table[keys]"),
        ("MutableHashTable(int, bytes, b'')", "table[keys]"),
        ("MutableHashTable(int, int, 0)", "table.export()"),
        ("MutableHashTable(int, bytes, b'')", "table.export()"),
        ("mk.Embedding(4, optimizer=mk.optimizers.SGD())", "table[keys]"),
    ],
)
def test_a_finalizer_can_write_at_exit_to_a_table_that_daemon_threads_read(table, read):
    script = f"""
        import functools, gc, os, threading, time, numpy as np, mapkit as mk
        from mapkit.lookup import MutableHashTable

        table, keys = {table}, np.arange(300_000)
        (getattr(table, "insert", None) or table.assign)(keys, table[keys])
        table.remove([0])

        class Finalizer:
            def __del__(self, table=table, write=os.write):
                table.remove([1])
                write(1, b"%d" % len(table))

        def repeat(work):
            while True:
                work()

        def write():
            table.remove([0])

        for work in (lambda: {read}, lambda: {read}, write):
            threading.Thread(target=repeat, args=[work], daemon=True).start()
        time.sleep(0.1)
        gc.disable()  # so that the collection at exit is the one to find it
        cycle = Finalizer()
        cycle.cycle = cycle
        del cycle
    """
    assert run_python(script) == "299998"
