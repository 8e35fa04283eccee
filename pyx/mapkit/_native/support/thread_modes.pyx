"""The modes that a thread can be in, such as recording on a tape or inferring shapes.

Each mode has a list, which is empty unless some thread is in that mode. So an op can rule a mode
out with one cheap test. To search a list, copy it: another thread's removal moves its items.
"""

from cpython.pythread cimport PyThread_get_thread_ident

recording = []  # the tapes that are running, in all threads
inferring = []  # the ids of the threads that are inside eval_shape


def call_in_mode(list threads not None, function, tuple arguments, dict options):
    """Call `function` with this thread's id in `threads`.

    This is compiled because Ctrl-C can land on either side of a Python `try`, and would then leave
    the thread in the mode for good.
    """
    thread = <unsigned long>PyThread_get_thread_ident()
    threads.append(thread)
    try:
        return function(*arguments, **options)
    finally:
        threads.remove(thread)
