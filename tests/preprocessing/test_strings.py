"""mk.strings, in what the conformance cases cannot state."""

import numpy as np
import pyarrow as pa
import pytest

import mapkit as mk
from mapkit.errors import InvalidArgumentError
from mapkit.harness.reference.siphash import siphash


def test_siphash_at_every_length():
    texts, key = [bytes(n % 256 for n in range(length)) for length in range(300)], (-3, 2**62)
    found = mk.strings.to_hash_bucket_strong(texts, 2**63 - 1, key).numpy().tolist()
    assert found == [siphash(text, key) % (2**63 - 1) for text in texts]


@pytest.mark.parametrize("key", [[1, 2], (1, 2), np.array([1, 2], np.uint8), range(1, 3)])
def test_forms_of_a_key(key):
    assert (
        mk.strings.to_hash_bucket_strong("teal", 1000, key).item()
        == siphash(b"teal", (1, 2)) % 1000
    )


@pytest.mark.parametrize("key", [1, None, "12", b"12", {1, 2}, [1.0, 2], [2**63, 0], [[1, 2]]])
def test_a_key_is_a_list_of_integers(key):
    with pytest.raises(InvalidArgumentError, match="a list of 64-bit integers for argument 'key'"):
        mk.strings.to_hash_bucket_strong("teal", 1000, key)


def test_a_nan_keeps_its_sign():
    texts = mk.strings.as_string(np.array([-np.nan, np.nan]), width=5, fill="0")
    assert texts.numpy().tolist() == [b" -nan", b"  nan"]


def test_text_does_not_share_the_callers_memory():
    data = bytearray(b"ab")
    buffers = [None, pa.py_buffer(np.int32([0, 2])), pa.py_buffer(data)]
    texts = mk.strings.as_string(pa.Array.from_buffers(pa.string(), 1, buffers))
    data[0] = ord("x")
    assert texts.numpy().tolist() == [b"ab"]


def test_the_widest_text():
    text = mk.strings.as_string(0.5, precision=2**20, width=2**20).item()
    assert text == b"0.5".ljust(2**20 + 2, b"0")
