"""The partition hash and the checkpoints of shards, without Ray.

saved/v1/shards holds `ShardedTable(2, str, mk.int64, -1)` with ENTRIES. Never write it again.
"""

import json
import shutil
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from common import run_python
from hypothesis import given
from hypothesis import strategies as st

import mapkit as mk
from mapkit._loading.resharding import shares_of
from mapkit._native.table.keyset import KeySet
from mapkit._native.table.partition import deal
from mapkit._saving.file_format import SavedFile
from mapkit._stores.key_codec import KeyCodec
from mapkit.errors import (
    DataLossError,
    FailedPreconditionError,
    InvalidArgumentError,
    NotFoundError,
)

SAVED = Path(__file__).parents[1] / "saved/v1/shards"
ENTRIES = {"": 0, "to": 1, "be": 2, "or": 3, "not": 4, "naïve": 5, "that is the question": 6}


def shards_of(keys, count, dtype=mk.int64, shape=()):
    codec = KeyCodec(dtype, shape)
    order, bounds = deal(KeySet(codec.key_bytes), codec.encode(mk.constant(keys, dtype)), count)
    return np.repeat(np.arange(count), np.diff(bounds))[np.argsort(order)].tolist()


def formula(h, count):
    h = (h ^ h >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    h = (h ^ h >> 27) * 0x94D049BB133111EB % 2**64
    return (h ^ h >> 31) * count >> 64


def fingerprint(data):
    """All 64 bits, from two remainders."""
    m, n = 2**62, 5
    a, b = (int(mk.raw_ops.StringToHashBucketFast(data, each).numpy()) for each in (m, n))
    return next(h for h in range(a, 2**64, m) if h % n == b)


def test_the_hash_never_changes():
    assert shards_of([0, 1, 2, -1, 2**63 - 1, -(2**63)], 4096) == [0, 1385, 3517, 2893, 1446, 604]
    assert shards_of(list(ENTRIES), 4096, mk.string) == [3929, 3583, 3371, 470, 846, 456, 1512]
    # SplitMix64's first output for the seed 0 is 0xE220A8397B1DCDAF.
    assert shards_of([0x9E3779B97F4A7C15 - 2**64], 4096) == [0xE22]


@pytest.mark.parametrize("count", [1, 3, 4096])
@pytest.mark.parametrize("shape", [(), (1,), (2,), (3,), (8,)])
@pytest.mark.parametrize("dtype", ["int8", "int16", "int32", "int64", "uint64"])
def test_numbers_follow_the_documented_formula(dtype, shape, count):
    span = np.iinfo(dtype)
    keys = np.random.default_rng(0).integers(span.min, span.max, (20, *shape), dtype)
    hashes = [
        int.from_bytes(data, "little") if len(data) in (1, 2, 4, 8) else fingerprint(data)
        for data in (key.tobytes() for key in keys)
    ]
    assert shards_of(keys, count, keys.dtype, shape) == [formula(h, count) for h in hashes]


def test_strings_follow_the_documented_formula():
    keys = [np.random.default_rng(n).bytes(n) for n in range(70)]
    assert shards_of(keys, 1000, mk.string) == [formula(fingerprint(key), 1000) for key in keys]


@pytest.mark.parametrize("count", [2, 4, 7])
@pytest.mark.parametrize("stride", [1, 4, 1 << 32])
def test_sequential_ids_are_balanced(stride, count):
    sizes = np.bincount(shards_of(np.arange(20_000) * stride, count), minlength=count)
    np.testing.assert_allclose(sizes, 20_000 / count, rtol=0.1)


@given(st.lists(st.integers(0, 9), min_size=1, max_size=5), st.integers(0, 50))
def test_shares_are_as_even_as_the_fewest_evictions_allow(sizes, spare):
    total = len(sizes) + spare
    shares, needs = np.array(shares_of(total, sizes)), np.maximum(sizes, 1)
    assert shares.sum() == total and shares.min() >= 1
    assert np.maximum(needs - shares, 0).sum() == max(needs.sum() - total, 0)
    all_fit = needs.sum() <= total
    givers = shares[shares > needs] if all_fit else shares
    takers = shares if all_fit else shares[shares < needs]
    assert givers.max(initial=0) <= takers.min(initial=total) + 1


def test_shares_of_the_largest_size():
    assert shares_of(2**63 - 1, [0, 5]) == [2**62 - 1, 2**62]


def test_the_saved_checkpoint_opens():
    table = mk.load(SAVED)
    assert type(table) is mk.lookup.MutableHashTable and len(table) == len(ENTRIES)
    assert table[[*ENTRIES, "other"]].tolist() == [*ENTRIES.values(), -1]
    table["other"] = 7
    for shard in range(2):
        keys, _ = mk.load(file_of(SAVED, shard)).export()
        assert set(shards_of(keys.tolist(), 2, mk.string)) == {shard}


def test_opening_it_needs_no_ray():
    code = "import sys; sys.modules['ray'] = None; import mapkit; mapkit.load(sys.argv[1])"
    run_python(code, SAVED)


def test_it_cannot_be_mapped():
    with pytest.raises(InvalidArgumentError, match="mapped"):
        mk.load(SAVED, mmap=True)


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(SAVED, tmp_path / "shards")


def file_of(folder, shard):
    return next(folder.glob(f"*.{shard}-of-2.safetensors"))


def refused(folder, match=None):
    with pytest.raises(DataLossError, match=match) as raised:
        mk.load(folder)
    assert str(folder) in str(raised.value)


def test_stray_files_do_no_harm(folder):
    (folder / "0.0-of-2.safetensors").write_bytes(b"half of a save")
    assert len(mk.load(folder)) == len(ENTRIES)


def test_no_manifest(folder):
    (folder / "manifest.json").unlink()
    with pytest.raises(FailedPreconditionError, match="manifest"):
        mk.load(folder)
    with pytest.raises(NotFoundError):
        mk.load(folder / "absent")


def test_a_truncated_manifest(folder):
    whole = (folder / "manifest.json").read_bytes()
    for length in range(len(whole.rstrip())):
        (folder / "manifest.json").write_bytes(whole[:length])
        refused(folder)


@pytest.mark.parametrize(
    "text", [b'{"name": "app"}', b"[1]", b"null", b"\xff", b"[" * 10**5], ids=len
)
def test_a_foreign_manifest(folder, text):
    (folder / "manifest.json").write_bytes(text)
    refused(folder)


EDITS = {
    "newer": (lambda _: {"format_version": 1000}, "upgrade"),
    "no version": (lambda _: {"format_version": None}, "damaged"),
    "no shards": (lambda _: {"shards": []}, "whole set"),
    "dropped": (lambda shards: {"shards": shards[:1]}, "whole set"),
    "repeated": (lambda shards: {"shards": shards[:1] * 2}, "whole set"),
    "reversed": (lambda shards: {"shards": shards[::-1]}, "whole set"),
    "outside": (lambda s: {"shards": [e | {"file": f"../shards/{e['file']}"} for e in s]}, "whole"),
    "numbered": (lambda s: {"shards": [e | {"file": n} for n, e in enumerate(s)]}, "damaged"),
    "checksum": (lambda s: {"shards": [e | {"header_checksum": "0"} for e in s]}, "not the file"),
}


@pytest.mark.parametrize("name", EDITS)
def test_an_edited_manifest(folder, name):
    (edit, match), path = EDITS[name], folder / "manifest.json"
    manifest = json.loads(path.read_bytes())
    path.write_text(json.dumps(manifest | edit(manifest["shards"])))
    refused(folder, match)


@pytest.mark.parametrize("shard", [0, 1])
def test_a_missing_shard(folder, shard):
    file_of(folder, shard).unlink()
    refused(folder, f"{shard}-of-2.*missing")


@pytest.mark.parametrize("dtypes", [(mk.string, mk.int64), (str, mk.int32)], ids=str)
def test_shards_of_different_tables(folder, dtypes):
    path, manifest = file_of(folder, 1), json.loads((folder / "manifest.json").read_bytes())
    mk.lookup.MutableHashTable(*dtypes, -1).save(path)
    with closing(SavedFile(path)) as file:
        manifest["shards"][1]["header_checksum"] = file.checksum
    (folder / "manifest.json").write_text(json.dumps(manifest))
    refused(folder, "not of one table")


def test_swapped_shards(folder):
    first, second = file_of(folder, 0), file_of(folder, 1)
    for path, data in [(first, second.read_bytes()), (second, first.read_bytes())]:
        path.write_bytes(data)
    refused(folder, "not the file")


def test_a_shard_that_was_changed_and_saved_again(folder):
    table = mk.load(file_of(folder, 1))
    table.accumulate(table.export()[0], 1)
    table.save(file_of(folder, 1))
    refused(folder, "1-of-2.*not the file")


@pytest.mark.parametrize("shard", [0, 1])
def test_an_altered_or_truncated_shard(folder, shard):
    path = file_of(folder, shard)
    whole = path.read_bytes()
    for at in range(0, len(whole), 5):
        for data in (whole[:at], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]):
            path.write_bytes(data)
            refused(folder, f"{shard}-of-2")
