"""Releases the GIL for long work only: getting it back from a busy thread takes milliseconds."""

from cpython.pystate cimport PyThreadState

ctypedef PyThreadState* GilToken  # needed to retake the GIL; NULL if it was not released


cdef extern from "Python.h" nogil:
    GilToken PyEval_SaveThread()
    void PyEval_RestoreThread(GilToken token)


cdef enum:
    BRIEF_BYTES = 1 << 18  # work on less memory than this takes some tens of microseconds at most


cdef inline GilToken release_gil(size_t work_bytes) noexcept:
    """Release the GIL unless the work is brief. Until `retake_gil`, touch no Python object."""
    return NULL if work_bytes < BRIEF_BYTES else PyEval_SaveThread()


cdef inline void retake_gil(GilToken token) noexcept:
    if token != NULL:
        PyEval_RestoreThread(token)
