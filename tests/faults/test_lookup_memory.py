"""Memory that runs out in NumPy, between the ops, is a ResourceExhaustedError too."""

import itertools
import sys

import numpy as np
import pytest

from mapkit.errors import ResourceExhaustedError
from mapkit.lookup import (
    KeyValueTensorInitializer,
    MutableHashTable,
    StaticHashTable,
    StaticVocabularyTable,
    Vocabulary,
)

HUGE = np.broadcast_to(np.int64(0), 2**56)  # beyond any address space
NO_ALLOCATION = {"reshape", "ravel", "putmask"}
WORDS = {"a": "x", "b": "y"}

CALLS = {
    "lookup with a null": lambda: StaticHashTable(WORDS, "?")[["a", None]],
    "contains with a null": lambda: StaticHashTable(WORDS, "?").contains(["a", None]),
    "remove with a null": lambda: MutableHashTable(str, int, 0).remove(["a", None]),
    "buckets with a null": lambda: StaticVocabularyTable({"a": 0}, 2)[["a", None]],
    "unfit integers": lambda: MutableHashTable(np.int8, int, 0)[[1, 300]],
    "a scalar for a default": lambda: StaticHashTable({1: [2, 3]}, 0),
    "keys": lambda: Vocabulary(str).keys(),
    "from_corpus": lambda: Vocabulary.from_corpus([["a", "b", "b"]], specials=["c"]),
}


def failing_numpy_call(number):
    """A profile function under which that call from mapkit into NumPy runs out of memory."""
    calls = itertools.count()

    def profile(frame, event, function):
        if event == "c_call":
            module = function.__module__ or type(function.__self__).__module__
            name = function.__name__
        elif event == "call":
            module, name = frame.f_globals["__name__"], frame.f_code.co_name
            frame = frame.f_back
        else:
            return
        is_ours = frame.f_globals["__name__"].startswith(("mapkit._lookup", "mapkit._inputs"))
        may_fail = is_ours and module.startswith("numpy") and name not in NO_ALLOCATION
        if may_fail and next(calls) == number:
            raise MemoryError

    return profile


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_each_call_into_numpy_may_fail(call):
    for number in itertools.count():
        sys.setprofile(failing_numpy_call(number))
        try:
            call()
            break
        except ResourceExhaustedError:
            pass
        finally:
            sys.setprofile(None)
    assert number > 0


@pytest.mark.parametrize(
    "call",
    [
        lambda: KeyValueTensorInitializer(HUGE, HUGE),
        lambda: MutableHashTable(int, int, HUGE),
        lambda: MutableHashTable(int, int, 0)[HUGE],
        lambda: MutableHashTable(np.int8, int, 0).contains(HUGE),
        lambda: Vocabulary(int).keys(HUGE),
    ],
)
def test_an_argument_too_large_to_copy(call):
    with pytest.raises(ResourceExhaustedError):
        call()
