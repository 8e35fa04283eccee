"""Damaged, foreign and newer files give a clear error, and never a crash."""

import contextlib
import json
import pickle
import zlib

import numpy as np
import pytest
import safetensors.numpy
from common import both_modes

import mapkit as mk
from mapkit._cli import main
from mapkit.errors import DataLossError

KEYS, VALUES = ["a", "a longer key", "é"], ["x", "", "a longer value"]
CODES = {"uint8": "U8", "int32": "I32", "int64": "I64", "float64": "F64"}
CODES |= {"uint16": "U16", "uint32": "U32", "float32": "F32"}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "table.safetensors"


def make(kind):
    if kind == "strings":
        return mk.lookup.StaticHashTable(dict(zip(KEYS, VALUES, strict=True)), "?")
    if kind == "buckets":
        return mk.lookup.StaticVocabularyTable({key: n for n, key in enumerate(KEYS)}, 5)
    if kind == "vocabulary":
        return mk.lookup.Vocabulary.from_corpus([KEYS])
    table = mk.lookup.DenseHashTable(mk.int64, mk.float64, [0, 0], -1, -2)
    table.insert([10, 20, 30], [[1, 2], [3, 4], [5, 6]])
    return table


def contents(table):
    keys, values = table.export()
    return keys.tolist(), values.tolist(), table[keys].tolist()


def split(data):
    """The header, and where the arrays start."""
    start = 8 + int.from_bytes(data[:8], "little")
    return json.loads(data[8:start]), start


def rewrite(path, settings=(), arrays=(), metadata=()):
    """Change a file and mend its checksums, as docs/saving.md defines them. None removes."""

    def merged(old, changes):
        return {name: each for name, each in (old | dict(changes)).items() if each is not None}

    old = split(path.read_bytes())[0]["__metadata__"]
    arrays = merged(safetensors.numpy.load(path.read_bytes()), arrays)
    arrays = {name: np.asarray(array) for name, array in arrays.items()}
    checksums = {name: f"{zlib.crc32(array.tobytes()):08x}" for name, array in arrays.items()}
    old["settings"] = json.dumps(merged(json.loads(old["settings"]), settings))
    old["checksums"], old["header_checksum"] = json.dumps(checksums), None
    header = {name: {"dtype": CODES[a.dtype.name], "shape": a.shape} for name, a in arrays.items()}
    header["__metadata__"] = merged(old, metadata)
    covered = json.dumps(header, sort_keys=True, separators=(",", ":")).encode()
    header["__metadata__"]["header_checksum"] = f"{zlib.crc32(covered):08x}"
    body = b""
    for name in sorted(arrays, key=lambda name: (name != "index", -arrays[name].itemsize)):
        header[name]["data_offsets"] = [len(body), len(body) + arrays[name].nbytes]
        body += arrays[name].tobytes()
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    path.write_bytes(len(text).to_bytes(8, "little") + text + body)


def copy_of(table):
    with contextlib.suppress(Exception):  # which error it raises has a test of its own
        table.copy()


def use_in_every_way(table, queries):
    """Each may give a wrong answer or say that the file is damaged, and nothing else."""
    uses = [
        lambda: table[queries],
        lambda: table.contains(queries),
        lambda: (len(table), table.size(), table.nbytes, repr(table)),
        table.export,
        lambda: copy_of(table),
        lambda: pickle.loads(pickle.dumps(table)),
        getattr(table, "keys", list),
    ]
    for use in uses:
        with contextlib.suppress(DataLossError):
            use()


@both_modes
def test_every_truncation_and_an_extension(path, mmap):
    make("strings").save(path)
    whole = path.read_bytes()
    with path.open("r+b") as file:
        for length in [len(whole) + 1, *reversed(range(len(whole)))]:
            file.truncate(length)
            with pytest.raises(DataLossError, match=path.name):
                mk.load(path, mmap)


@both_modes
@pytest.mark.parametrize("kind", ["strings", "dense"])
def test_a_change_to_each_byte(path, mmap, kind):
    table, random = make(kind), np.random.default_rng(0)
    table.save(path)
    whole, expected = path.read_bytes(), contents(table)
    header, start = split(whole)
    unchecked = {
        start + position
        for name, entry in header.items()
        if mmap and name.partition(".")[0] in ("keys", "values", "index")
        for position in range(*entry["data_offsets"])
    }
    with path.open("r+b", buffering=0) as file:
        for position, byte in enumerate(whole):
            changed = byte ^ 1 << int(random.integers(8))
            file.seek(position)
            file.write(bytes([changed]))
            if position in unchecked:
                with contextlib.suppress(DataLossError):
                    loaded = mk.load(path, mmap)
                    loaded[expected[0]], loaded.export()
            else:
                with pytest.raises(DataLossError, match=path.name):
                    mk.load(path, mmap)
            file.seek(position)
            file.write(bytes([byte]))


def framed(text):
    return len(text).to_bytes(8, "little") + text


FOREIGN = {
    "text": b"red\ngreen\nblue\n",
    "zeros": bytes(4096),
    "pickle": pickle.dumps({"a": 1}),
    "json": b'{"a": 1, "b": {"c": 2}}',
    "weights": safetensors.numpy.save({"keys": np.arange(3)}),
    "other format": safetensors.numpy.save({"keys": np.arange(3)}, {"format": "pt"}),
    "format alone": safetensors.numpy.save({"keys": np.arange(3)}, {"format": "mapkit"}),
    "endless header": b"\xff" * 8 + b"{}",
    "deep header": framed(b'{"a":' + b"[" * 100_000),
    "not utf-8": framed(b'{"\xff": 1}'),
    "metadata a list": framed(b'{"__metadata__": []}'),
    "endless version": framed(b'{"__metadata__": {"format": "mapkit", "format_version": 1e999}}'),
}


@pytest.mark.parametrize("name", FOREIGN)
def test_foreign_files(path, name):
    path.write_bytes(FOREIGN[name])
    for mmap in (False, True):
        with pytest.raises(DataLossError, match=path.name):
            mk.load(path, mmap)
    assert main(["inspect", str(path)]) == 1


@both_modes
@pytest.mark.parametrize(
    "change",
    [{"format_version": "5", "checksums": None, "settings": "new"}, {"class": "BloomFilter"}],
    ids=["version", "class"],
)
def test_a_newer_file_asks_for_an_upgrade(path, mmap, change):
    make("dense").save(path)
    rewrite(path, metadata=change)
    with pytest.raises(DataLossError, match="upgrade mapkit"):
        mk.load(path, mmap)


@both_modes
@pytest.mark.parametrize("kind", ["strings", "buckets", "vocabulary", "dense"])
def test_the_documented_format_is_enough_to_write_a_file(path, mmap, kind):
    make(kind).save(path)
    rewrite(path, metadata={"note": "café"})
    assert contents(mk.load(path, mmap)) == contents(make(kind))


MISFITS = [
    *[("dense", {"size": size}, {}) for size in (None, -1, 2, 4, 2**62, 2**64, 3.0, "3", [3])],
    *[
        ("dense", {name: dtype}, {})
        for name in ("key_dtype", "value_dtype")
        for dtype in (None, "int32", "complex128", "str", "variant", "resource", "?!", 7, [], {})
    ],
    *[
        (kind, {name: shape}, {})
        for kind in ("dense", "strings")
        for name in ("key_shape", "value_shape")
        for shape in (None, [0], [3], [-1], [2**62], [2**40, 2**40, 0], [1] * 99, [2.0], 2, "2")
    ],
    *[("buckets", {"num_oov_buckets": count}, {}) for count in (None, 0, -1, 2**63, 1.5, "5")],
    ("buckets", {"value_dtype": "float64"}, {"values": [0.0, 1, 2], "default_value": -1.0}),
    ("vocabulary", {"value_dtype": "float64"}, {"values": [0.0, 1, 2], "default_value": -1.0}),
    ("vocabulary", {"key_shape": [1]}, {}),
    *[("dense", {}, {name: None}) for name in ("keys", "values", "default_value", "empty_key")],
    ("dense", {}, {"keys": [10, 20]}),
    ("dense", {}, {"keys": np.int32([10, 20, 30])}),
    ("dense", {}, {"values": np.zeros((3, 3))}),
    ("dense", {}, {"default_value": [0.0]}),
    ("dense", {}, {"deleted_key": -1}),
    ("strings", {"value_shape": [0, 2**31, 2**31]}, {"default_value.offsets": [0]}),
    ("strings", {}, {"keys.bytes": None}),
    ("strings", {}, {"keys.offsets": [0, 1, 13]}),
    ("strings", {}, {"keys.offsets": np.int32([0, 1, 13, 15])}),
    ("strings", {}, {"default_value.offsets": [0, 2]}),
    ("strings", {}, {"default_value.bytes": np.uint8([255])}),
]


@pytest.mark.parametrize(("kind", "settings", "arrays"), MISFITS, ids=str)
def test_settings_and_arrays_that_do_not_fit(path, kind, settings, arrays):
    make(kind).save(path)
    rewrite(path, settings, arrays)
    for mmap in (False, True):
        with pytest.raises(DataLossError, match=path.name):
            mk.load(path, mmap)


@both_modes
def test_a_null_setting_of_an_optimizer(path, mmap):
    mk.Embedding(2, optimizer=mk.optimizers.Adam()).save(path)
    metadata = split(path.read_bytes())[0]["__metadata__"]
    optimizer = json.loads(metadata["settings"])["optimizer"] | {"weight_decay": None}
    rewrite(path, {"optimizer": optimizer})
    with pytest.raises(DataLossError, match="a setting of its optimizer is null"):
        mk.load(path, mmap)


@pytest.mark.parametrize("name", ["keys", "values"])
@pytest.mark.parametrize(
    "offsets",
    [[0, 13, 1, 15], [0, 1, 13, 16], [-1, 1, 13, 15], [0, 2**63 - 1, -(2**63), 15], [9, 9, 9, 0]],
    ids=str,
)
def test_offsets_out_of_bounds(path, name, offsets):
    make("strings").save(path)
    rewrite(path, arrays={f"{name}.offsets": offsets})
    with pytest.raises(DataLossError, match=path.name):
        mk.load(path)
    with pytest.raises(DataLossError, match=path.name):
        mk.load(path, mmap=True).export()
    use_in_every_way(mk.load(path, mmap=True), KEYS)


WRONG_ENTRIES = {
    "duplicate": ("dense", {"keys": [10, 20, 10]}),
    "reserved": ("dense", {"keys": [10, 20, -2]}),
    "duplicate string": ("strings", {"keys.offsets": [0, 0, 0, 15]}),
    "split character": ("strings", {"keys.offsets": [0, 1, 14, 15]}),
    "value not utf-8": ("strings", {"values.bytes": np.full(15, 255, np.uint8)}),
    "ids out of order": ("vocabulary", {"values": [0, 2, 1]}),
    "duplicate word": ("vocabulary", {"keys.offsets": [0, 0, 0, 15]}),
}


@pytest.mark.parametrize("name", WRONG_ENTRIES)
def test_entries_that_no_table_holds(path, name):
    kind, arrays = WRONG_ENTRIES[name]
    make(kind).save(path)
    rewrite(path, arrays=arrays)
    with pytest.raises(DataLossError, match=path.name):
        mk.load(path)
    use_in_every_way(mk.load(path, mmap=True), contents(make(kind))[0])


@pytest.mark.parametrize("name", ["duplicate", "reserved", "split character", "duplicate word"])
def test_copying_a_damaged_mapped_table_says_that_it_is_damaged(path, name):
    kind, arrays = WRONG_ENTRIES[name]
    make(kind).save(path)
    rewrite(path, arrays=arrays)
    with pytest.raises(DataLossError, match=path.name):
        mk.load(path, mmap=True).copy()


@pytest.mark.parametrize("kind", ["strings", "dense"])
@pytest.mark.parametrize("fill", [0, 1, 255])
@pytest.mark.parametrize("length", [0, 64, 100, 128, 6400])
@pytest.mark.filterwarnings("ignore:.*private memory")
def test_a_wrong_index_matters_only_when_mapped(path, probe, kind, fill, length):
    make(kind).save(path)
    rewrite(path, arrays={"index": np.full(length, fill, np.uint8)})
    assert contents(mk.load(path)) == contents(make(kind))
    with contextlib.suppress(DataLossError):
        use_in_every_way(mk.load(path, mmap=True), contents(make(kind))[0])


@pytest.mark.parametrize("kind", ["strings", "buckets", "vocabulary", "dense"])
@pytest.mark.parametrize(
    ("layout", "index"), [(999, np.arange(7)), (None, None)], ids=["another", "none"]
)
def test_an_index_of_another_layout_is_rebuilt(path, kind, layout, index):
    make(kind).save(path)
    rewrite(path, {"index_layout": layout}, {"index": index})
    assert contents(mk.load(path)) == contents(make(kind))
    with pytest.warns(UserWarning, match="private memory") as caught:
        rebuilt = mk.load(path, mmap=True)
    assert [warning.filename for warning in caught] == [__file__]
    assert contents(rebuilt) == contents(make(kind))
    rebuilt.save(path)
    assert contents(mk.load(path, mmap=True)) == contents(make(kind))


def test_damage_in_a_mapped_file_does_not_get_new_checksums(path):
    make("strings").save(path)
    path.write_bytes(path.read_bytes().replace(b"longer value", b"linger value"))
    with pytest.raises(DataLossError, match=r"'values\.bytes' does not match its checksum"):
        mk.load(path, mmap=True)
    mapped, again = mk.load(path, mmap=True, verify=False), path.with_name("again")
    with pytest.raises(DataLossError):
        mapped.save(again)
        mk.load(again)


@pytest.mark.parametrize(
    ("key_dtype", "key_shape", "value_dtype"),
    [
        (mk.int64, (), mk.float32),
        (mk.int16, (), str),
        (mk.uint8, (3,), mk.bool),
        (mk.float32, (5,), mk.complex64),
        (str, (), mk.string),
        (mk.string, (), "vocabulary"),
        (str, (), "buckets"),
    ],
    ids=str,
)
def test_random_damage_to_a_mapped_file(path, probe, key_dtype, key_shape, value_dtype):
    def column(dtype, shape):
        numbers = random.integers(0, 30_000, shape)
        if dtype in (str, mk.string):
            return np.strings.multiply(numbers.astype(str), numbers % 5)
        return numbers.astype(dtype)

    random = np.random.default_rng(0)
    queries = column(key_dtype, (1200, *key_shape))
    if value_dtype in ("vocabulary", "buckets"):
        table = mk.lookup.Vocabulary.from_corpus([queries[:200]], key_dtype=key_dtype)
        if value_dtype == "buckets":
            table = mk.lookup.StaticVocabularyTable(dict(zip(*table.export(), strict=True)), 3)
    else:
        default = column(value_dtype, 2)
        table = mk.lookup.MutableHashTable(key_dtype, value_dtype, default, key_shape=key_shape)
        table.insert(queries[:200], column(value_dtype, (200, 2)))
    table.save(path)
    whole = path.read_bytes()
    header, start = split(whole)
    names = sorted(name for name in header if name.startswith(("keys", "values", "index")))
    for turn in range(40):
        data = np.frombuffer(whole, np.uint8).copy()
        array = data[start:][slice(*header[names[turn % len(names)]]["data_offsets"])]
        count = random.choice([1, 8, len(array) // 4])
        places = random.integers(len(array), size=count)
        if random.random() < 0.5:
            places = (places[0] + np.arange(count)) % len(array)
        array[places] = random.choice([[0], [255], [1, 128], range(256)][random.integers(4)], count)
        path.unlink()
        path.write_bytes(data)
        use_in_every_way(mk.load(path, mmap=True, verify=False), queries)
        for mmap in (False, True) if data.tobytes() != whole else ():
            with pytest.raises(DataLossError):
                mk.load(path, mmap)


def change_array(name, **fields):
    return lambda header: header[name].update(fields)


def shift_keys(header):
    header["keys"]["data_offsets"] = [n + 8 for n in header["keys"]["data_offsets"]]


WRONG_LAYOUTS = {
    **{
        f"shape {shape}": change_array("keys", shape=shape)
        for shape in ([4], [], [3.0], [3, True], [-3, -1], 3, "3", None, [[3]], {})
    },
    **{
        f"offsets {span}": change_array("none", data_offsets=span)
        for span in (
            [0],
            [0, 0, 0],
            [0.0, 0.0],
            [False, False],
            [-8, -8],
            [1, 1],
            [2**63] * 2,
            "00",
        )
    },
    **{f"dtype {dtype}": change_array("keys", dtype=dtype) for dtype in ("I32", "i64", None, [])},
    "too long an axis": change_array("none", shape=[0, 2**64]),
    "too many elements": change_array("none", shape=[2**40, 2**40, 0]),
    "shifted": shift_keys,
    "twice": lambda header: header["none"].update(header["keys"]),
    "a number in the metadata": lambda header: header["__metadata__"].update(note=1),
    "half a character": lambda header: header["__metadata__"].update(note="\ud800"),
    "not a number": change_array("keys", note=float("nan")),
    "minus zero": (b"[0, ", b"[-0,"),
    "a repeated field": (b'{"dtype"', b'{"dtype": "U8", "dtype"'),
}


@pytest.mark.parametrize("name", [None, *WRONG_LAYOUTS])
def test_the_layout_is_checked_as_strictly_as_safetensors_checks_it(path, name):
    make("dense").save(path)
    rewrite(path, arrays={"none": np.zeros(0, np.uint8)})
    whole, change = path.read_bytes(), WRONG_LAYOUTS.get(name)
    header, start = split(whole)
    if callable(change):
        change(header)
    del header["__metadata__"]["header_checksum"]
    covered = {n: {k: v for k, v in e.items() if k != "data_offsets"} for n, e in header.items()}
    checksum = zlib.crc32(json.dumps(covered, sort_keys=True, separators=(",", ":")).encode())
    header["__metadata__"]["header_checksum"] = f"{checksum:08x}"
    text = json.dumps(header).encode()
    text = text.replace(*change, 1) if isinstance(change, tuple) else text
    path.write_bytes(framed(text) + whole[start:])
    if name is None:
        assert mk.load(path)[10].tolist() == safetensors.numpy.load_file(path)["values"][0].tolist()
        return
    with pytest.raises(safetensors.SafetensorError):
        safetensors.safe_open(path, "numpy")
    for mmap in (False, True):
        with pytest.raises(DataLossError, match=path.name):
            mk.load(path, mmap)


@pytest.mark.parametrize("is_embedding", [False, True])
def test_a_saved_key_that_is_nat_is_refused(is_embedding, path):
    days = np.array([1, 2], "datetime64[D]")
    if is_embedding:
        table = mk.Embedding(1, days.dtype, optimizer=mk.optimizers.SGD(), max_size=9, counters=8)
        table(days)
    else:
        table = mk.lookup.StaticHashTable(dict(zip(days, [5, 6], strict=True)), -1)
    table.save(path)
    rewrite(path, arrays={"keys": np.array([1, "NaT"], days.dtype).view(np.int64)})
    with pytest.raises(DataLossError, match="is damaged: keys holds NaT"):
        mk.load(path)
