"""Releases the GIL for long work only: getting it back from a busy thread takes milliseconds."""

from cpython.pystate cimport PyThreadState

ctypedef PyThreadState* Turn  # what takes the GIL back, or NULL if the call kept it


cdef extern from "Python.h" nogil:
    Turn PyEval_SaveThread()
    void PyEval_RestoreThread(Turn turn)


cdef enum:
    BRIEF_BYTES = 1 << 18  # work on less memory than this takes some tens of microseconds at most


cdef inline Turn release_gil(size_t work_bytes) noexcept:
    """Until `retake_gil`, touch no Python object."""
    return NULL if work_bytes < BRIEF_BYTES else PyEval_SaveThread()


cdef inline void retake_gil(Turn turn) noexcept:
    if turn != NULL:
        PyEval_RestoreThread(turn)
