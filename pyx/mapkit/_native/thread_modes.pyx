"""Puts the calling thread in a mode, such as shape inference, for the length of one call."""

from cpython.pythread cimport PyThread_get_thread_ident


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
