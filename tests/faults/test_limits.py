"""Past each limit of docs/limits.md, the refusal is clear and needs little memory.

Those of files are in test_parser_limits.py.
"""

import numpy as np
import pytest
from common import needs_a_memory_cap, run_python

import mapkit as mk

SETTING = """
import resource
import numpy as np
import mapkit as mk
from mapkit.list_ops import tensor_list_push_back, tensor_list_reserve
from mapkit.lookup import MutableHashTable

def nest(depth):
    value = 1
    for _ in range(depth):
        value = [value]
    return value

table, rows = (MutableHashTable(mk.int64, mk.int64, default) for default in (0, [0]))
table[1] = 2
endless = []
endless += [endless, endless]
many, sgd = np.broadcast_to(0, 2**32), mk.optimizers.SGD()
with open("/proc/self/statm") as sizes:
    used = int(sizes.read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2**27, used + 2**27))
"""
REFUSALS = {
    "table.reserve(2**32 - 1)": "fewer than 4294967295 entries",
    "table.reserve(2**32 - 2)": "Out of memory while running",
    "table.insert(many, many)": "Out of memory while running",
    "table[range(2**40)]": "Out of memory while running Table.lookup",
    "table[range(2**70)]": "too long",
    "table[nest(65)]": "64 dimensions",
    "table[nest(10_000)]": "64 dimensions",
    "mk.constant(endless)": "64 dimensions",
    "rows[nest(64)]": "64 dimensions",
    "MutableHashTable(mk.int64, mk.int64, nest(33))": "at most 32 dimensions",
    "MutableHashTable(mk.int64, mk.int64, 0, key_shape=[2**31])": "to 2147483647 elements",
    "mk.Embedding(2**24 + 1, optimizer=sgd)": "from 1 to 16777216",
    "tensor_list_reserve([1] * 64, 1, mk.float32)": "at most 63 dimensions",
    "tensor_list_push_back(tensor_list_reserve([], 2**31 - 1, mk.int32), 1)": "full list",
}


@needs_a_memory_cap
def test_refusals_under_a_memory_cap():
    attempts = f"""
for call in {list(REFUSALS)}:
    try:
        print("accepted", eval(call))
    except mk.errors.OpError as error:
        print(error)
assert [part.tolist() for part in table.export()] == [[1], [2]] and table.nbytes < 2**23
"""
    messages = run_python(SETTING + attempts).splitlines()
    for (call, expected), message in zip(REFUSALS.items(), messages, strict=True):
        assert expected in message, call


def test_at_the_limits():
    deepest = np.ones((1,) * 64, np.int64)
    table = mk.lookup.MutableHashTable(mk.int64, mk.int64, 0)
    table[deepest.tolist()] = deepest
    np.testing.assert_array_equal(table[deepest], deepest, strict=True)
    table = mk.lookup.MutableHashTable(mk.int64, mk.int64, np.zeros((1,) * 32, np.int64))
    assert table.copy()[[1, 2]].ndim == 33


@pytest.mark.parametrize("length", [2**24 - 2, 2**24 - 1, 2**24])
def test_a_key_of_any_length(length, tmp_path):
    """From 2^24 - 1 bytes on, a key's length is stored in another way."""
    keys, vocabulary = [b"a" * length, b"b", b"a" * (length + 1)], mk.lookup.Vocabulary(bytes)
    assert vocabulary.add(keys).tolist() == [0, 1, 2]
    vocabulary.save(tmp_path / "file")
    for each in (vocabulary, mk.load(tmp_path / "file", mmap=True)):
        assert each[[*keys, b"a" * (length - 1)]].tolist() == [0, 1, 2, -1]
