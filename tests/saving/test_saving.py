"""`save`, `mk.load` and `mapkit inspect`, on sound files."""

import errno
import gc
import itertools
import json
import os
import resource
import stat
import sys
import threading

import numpy as np
import pytest
import safetensors.numpy
from common import both_modes, run_python

import mapkit as mk
from mapkit import raw_ops as ops
from mapkit._cli import main
from mapkit._native.support.memory import allocated_bytes, fail_allocation
from mapkit._native.table.keyset import keep_hash_bits
from mapkit.lookup import (
    DenseHashTable,
    KeyValueTensorInitializer,
    MutableHashTable,
    StaticHashTable,
    StaticVocabularyTable,
    Vocabulary,
)

INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
KEY_DTYPES = [*INTEGERS, "bool", "float16", "float32", "float64", "str", "string"]
VALUE_DTYPES = [*KEY_DTYPES, "complex64", "complex128"]
CLASSES = [StaticHashTable, StaticVocabularyTable, MutableHashTable, DenseHashTable, Vocabulary]

every_class = pytest.mark.parametrize("cls", CLASSES)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "table.safetensors"


def samples(dtype, shape):
    """The dtype's awkward values, over and over."""
    if dtype == "str":
        pool = np.array(["", "é", "a\0", "seven b", "eight by", "\U0001f600" * 9], object)
    elif dtype == "string":
        pool = np.array([b"", b"\xff", b"\0", b"\0\0", b"\x80" * 8, b"long" * 9], object)
    elif dtype == "bool":
        pool = np.array([True, False])
    elif dtype in INTEGERS:
        pool = np.array([np.iinfo(dtype).max, np.iinfo(dtype).min, 1, 2, 3, 100], dtype)
    else:
        pool = np.array([np.nan, -0.0, np.inf, -np.inf, 0.1, np.finfo(dtype).tiny], dtype)
        if pool.dtype.kind == "c":
            pool.imag = pool.real[::-1]
    return np.resize(pool, shape)


def build(cls, keys, key_dtype=str):
    """A table of that class in which key `i` gives `i`."""
    ids = np.arange(len(keys))
    if cls in (StaticHashTable, StaticVocabularyTable):
        return cls(KeyValueTensorInitializer(keys, ids, key_dtype, mk.int64), 1000)
    if cls is Vocabulary:
        table = cls(key_dtype)
        table.add(keys)
        return table
    reserved = ("<empty>", "<deleted>") if key_dtype is str else (-1, -2)
    table = cls(key_dtype, mk.int64, -7, *(reserved if cls is DenseHashTable else ()))
    table.insert(keys, ids)
    return table


def words(count):
    return [f"word {n}" * (1 + n % 3) for n in range(count)]


def exactly(array):
    return array.dtype, array.shape, array.tolist() if array.dtype == object else array.tobytes()


def assert_same(loaded, table, queries):
    assert type(loaded) is type(table)
    assert (loaded.key_dtype, loaded.value_dtype) == (table.key_dtype, table.value_dtype)
    assert (len(loaded), loaded.size()) == (len(table), table.size())
    assert list(map(exactly, loaded.export())) == list(map(exactly, table.export()))
    assert exactly(loaded[queries]) == exactly(table[queries])
    assert exactly(loaded.contains(queries)) == exactly(table.contains(queries))


def assert_round_trip(table, path, mmap, queries):
    table.save(path)
    loaded = mk.load(path, mmap=mmap)
    assert_same(loaded, table, queries)
    return loaded


@both_modes
@every_class
@pytest.mark.parametrize("count", [0, 1, 3000])
def test_every_class(path, mmap, cls, count):
    assert_round_trip(build(cls, words(count)), path, mmap, [*words(count + 50), None, ""])
    numbers = np.arange(count + 50) * 2**40
    assert_round_trip(build(cls, numbers[:count], mk.int64), path, mmap, numbers)


@both_modes
@pytest.mark.parametrize("dtype", KEY_DTYPES)
def test_every_key_dtype_and_shape(path, mmap, dtype):
    for shape in [(), (1,), (2,), (3,), (5,)]:
        keys = samples(dtype, (6, *shape))
        table = MutableHashTable(dtype, mk.int8, -1, key_shape=shape)
        table.insert(keys[:5], range(5))
        if mmap and keys.dtype == object and shape > (1,):
            with pytest.warns(UserWarning, match="private memory"):
                assert_round_trip(table, path, mmap, keys)
        else:
            assert_round_trip(table, path, mmap, keys)


@both_modes
@pytest.mark.parametrize("dtype", VALUE_DTYPES)
def test_every_value_dtype_and_shape(path, mmap, dtype):
    for shape, count in itertools.product([(), (1,), (3, 2), (0,), (2, 0)], [0, 5]):
        values = samples(dtype, (6, *shape))
        table = MutableHashTable(mk.int16, dtype, values[5, ...])
        table.insert(range(count), values[:count])
        loaded = assert_round_trip(table, path, mmap, np.arange(6).reshape(2, 3))
        for keys, default in [(9, None), ([], None), ([9, None, 0], values[:3])]:
            assert exactly(loaded.lookup(keys, default)) == exactly(table.lookup(keys, default))


@both_modes
@pytest.mark.parametrize("hash_bits", [64, 3])
@pytest.mark.parametrize("keys", [np.arange(900) * 7, np.array(words(900))], ids=["int", "str"])
def test_after_removals(path, mmap, probe, hash_bits, keys):
    keep_hash_bits(hash_bits)
    table = build(MutableHashTable, keys, str if keys.dtype.kind == "U" else mk.int64)
    table.remove(np.random.default_rng(0).permutation(keys)[:600])
    table.insert(keys[:50], range(50))
    keep_hash_bits(64)
    assert_round_trip(table, path, mmap, keys)
    table.remove(keys)
    assert_round_trip(table, path, mmap, keys)


@pytest.mark.parametrize("key", [b"secret", 0x1122334455667788], ids=["string", "int64"])
def test_a_removed_key_is_not_in_the_file(path, key):
    table = MutableHashTable(type(key), mk.int64, 0)
    table[key] = 1
    table.remove(key)
    table.save(path)
    assert (key if type(key) is bytes else key.to_bytes(8, "little")) not in path.read_bytes()


def test_unused_room_is_not_saved(path):
    table = build(MutableHashTable, np.arange(200_000), mk.int64)
    table.remove(np.arange(10, 200_000))
    table.save(path)
    assert path.stat().st_size < 100_000


@both_modes
def test_a_key_and_a_value_over_16_mib(path, mmap):
    long = b"x" * (2**24 + 1)
    table = StaticHashTable({b"before": b"a", long: b"b", b"after it": long}, b"")
    assert_round_trip(table, path, mmap, [long, long[:-1], b"after it", b"before"])


@both_modes
def test_a_table_of_many_megabytes(path, mmap):
    keys = np.arange(300_000)
    table = StaticHashTable(KeyValueTensorInitializer(keys.astype(str), keys * (1 + 2j)), 0)
    assert_round_trip(table, path, mmap, keys[::-7].astype(str))


@both_modes
def test_a_loaded_table_keeps_its_rules(path, mmap):
    DenseHashTable(str, mk.int64, 0, "", "-").save(path)
    with pytest.raises(mk.errors.InvalidArgumentError, match="deleted_key"):
        mk.load(path, mmap).lookup("-")
    with pytest.raises(mk.errors.InvalidArgumentError, match="UTF-8"):
        mk.load(path, mmap).copy().insert(b"\xff", 1)
    build(Vocabulary, ["a", "b"]).save(path)
    assert mk.load(path, mmap).keys([1, 0]).tolist() == ["b", "a"]
    assert mk.load(path, mmap).copy().add(["c", "a"]).tolist() == [2, 0]
    spec = mk.eval_shape(mk.load(path, mmap).lookup, mk.TensorSpec((None, 3), mk.string))
    assert spec == mk.TensorSpec((None, 3), mk.int64)


def test_variant_values_are_refused(path):
    table = MutableHashTable(mk.int64, mk.variant, mk.map_ops.empty_tensor_map())
    with pytest.raises(mk.errors.InvalidArgumentError, match="pickled"):
        table.save(path)
    assert not list(path.parent.iterdir())


@pytest.mark.parametrize("mmap", [False, True])
def test_load_checks_the_class_that_is_asked_for(path, mmap):
    mk.lookup.Vocabulary.from_keys(["a"]).save(path)
    assert mk.load(path, mmap, cls=mk.lookup.Table).to_dict() == {"a": 0}
    with pytest.raises(ValueError, match="loads as Vocabulary, but cls is Embedding"):
        mk.load(path, mmap, cls=mk.Embedding)
    for mistake in (dict, "Vocabulary"):
        with pytest.raises(ValueError, match="cls must be the class of a table"):
            mk.load(path, mmap, cls=mistake)


def test_save_never_replaces_a_file_with_one_that_load_refuses(path):
    table = build(MutableHashTable, ["a"])
    table.save(path)
    try:
        ops.LookupTableInsertV2(table.resource_handle, b"\xff", 1)
        table.save(path)
    except mk.errors.OpError:
        pass
    assert mk.load(path)["a"] == 0


def test_each_save_is_of_one_moment(path):
    table, stop = MutableHashTable(mk.int64, mk.int64, 0), threading.Event()

    def change():
        for turn in itertools.takewhile(lambda _: not stop.is_set(), itertools.count()):
            table.insert(np.arange(2000) + turn % 7 * 2000, np.full(2000, turn))
            table.remove(np.arange(2000) + (turn + 3) % 7 * 2000)

    thread = threading.Thread(target=change)
    thread.start()
    try:
        for _ in range(10):
            table.save(path)
            assert len(mk.load(path)) % 2000 == 0
            assert_same(mk.load(path, mmap=True), mk.load(path), np.arange(14_000))
    finally:
        stop.set()
        thread.join()


def test_safetensors_reads_the_documented_format(path):
    table = DenseHashTable(str, mk.complex64, [0, 1j], ["", ""], ["-", "-"])
    table.insert([["a", "é"], ["", "bc"]], [[1 + 2j, 3], [4j, 5]])
    table.save(path)
    arrays = safetensors.numpy.load_file(path)

    def strings(name):
        data, offsets = arrays[f"{name}.bytes"].tobytes(), arrays[f"{name}.offsets"]
        assert offsets.dtype == np.int64
        return [data[start:stop].decode() for start, stop in itertools.pairwise(offsets)]

    assert strings("keys") == ["a", "é", "", "bc"]
    assert (strings("empty_key"), strings("deleted_key")) == (["", ""], ["-", "-"])
    assert arrays["values"].tolist() == [[[1, 2], [3, 0]], [[0, 4], [5, 0]]]
    assert arrays["default_value"].tolist() == [[0, 0], [0, 1]]
    with safetensors.safe_open(path, "numpy") as file:
        metadata = file.metadata()
    assert (metadata["format"], metadata["format_version"]) == ("mapkit", "4")
    assert metadata["class"] == "DenseHashTable"
    assert json.loads(metadata["settings"]) == {
        "size": 2,
        "key_dtype": "str",
        "key_shape": [2],
        "value_dtype": "complex64",
        "value_shape": [2],
    }


@pytest.mark.parametrize("dtype", KEY_DTYPES[:-2])
def test_safetensors_reads_numbers_as_export_gives_them(path, dtype):
    table = MutableHashTable(dtype, dtype, samples(dtype, 3))
    table.insert(samples(dtype, 5), samples(dtype, (5, 3)))
    table.save(path)
    arrays = safetensors.numpy.load_file(path)
    assert [exactly(arrays["keys"]), exactly(arrays["values"])] == [*map(exactly, table.export())]


def test_a_kill_at_each_step_leaves_a_whole_file(path):
    script = """
        import io, itertools, os, signal, sys, warnings
        import mapkit as mk

        warnings.filterwarnings("ignore", ".*use of fork")
        path = sys.argv[1]
        old, new = (mk.lookup.StaticHashTable({"key": age}, "") for age in ("old", "new"))

        def kill_at_the_last_step(frame, event, function):
            global steps
            if event in ("c_call", "c_return") and (
                function.__module__ in ("posix", "io", "_io")
                or isinstance(function.__self__, io.IOBase)
            ) and function.__name__ not in ("fspath", "lstat"):
                steps -= 1
                if steps < 0:
                    os.kill(os.getpid(), signal.SIGKILL)

        for steps in itertools.count():
            old.save(path)
            if (child := os.fork()) == 0:
                sys.setprofile(kill_at_the_last_step)
                new.save(path)
                os._exit(0)
            status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
            print(mk.load(path)["key"])
            if status != -signal.SIGKILL:
                sys.exit(status)
    """
    ages = run_python(script, path)
    assert [age for age, _ in itertools.groupby(ages.split())] == ["old", "new"]
    assert ages.count("old") > 10
    strays = set(path.parent.iterdir()) - {path}
    assert strays and strays == set(path.parent.glob(".mapkit-*.tmp"))


@pytest.mark.parametrize("count", [3, 5000])
def test_a_full_disk_at_each_step_leaves_the_old_file(path, count):
    table, limits = build(MutableHashTable, words(count)), resource.getrlimit(resource.RLIMIT_FSIZE)
    table.save(path)
    size = path.stat().st_size
    path.write_bytes(b"old")
    for room in np.linspace(0, size - 1, 40, dtype=int).tolist():
        with pytest.raises(OSError) as caught:
            resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
            try:
                table.save(path)
            finally:
                resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert (caught.value.errno, caught.value.filename) == (errno.EFBIG, str(path))
        assert list(path.parent.iterdir()) == [path] and path.read_bytes() == b"old"


@pytest.mark.parametrize("step", ["fsync", "replace"])
@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "full"), KeyboardInterrupt()], ids=repr)
def test_a_failure_after_writing_leaves_the_old_file(path, monkeypatch, step, error):
    def fail(*arguments):
        raise error

    path.write_bytes(b"old")
    monkeypatch.setattr(os, step, fail)
    with pytest.raises(type(error)):
        build(Vocabulary, ["a"]).save(path)
    assert list(path.parent.iterdir()) == [path] and path.read_bytes() == b"old"


def test_the_order_is_write_sync_rename_sync(path, monkeypatch):
    syncs, fsync = [], os.fsync

    def record(descriptor):
        drafts = [draft.read_bytes() for draft in path.parent.glob(".mapkit-*.tmp")]
        syncs.append((os.fstat(descriptor).st_ino, drafts, path.read_bytes()))
        fsync(descriptor)

    path.write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", record)
    build(Vocabulary, words(100)).save(path)
    new = path.read_bytes()
    assert syncs == [(path.stat().st_ino, [new], b"old"), (path.parent.stat().st_ino, [], new)]


@pytest.mark.parametrize("action", ["table.save(path)", "mk.load(path)"], ids=["save", "load"])
@pytest.mark.parametrize(
    "later",
    [
        "atexit.register(work)",
        "threading.Thread(target=lambda: (threading.main_thread().join(), work())).start()",
    ],
    ids=["atexit", "thread"],
)
def test_after_the_main_thread_has_ended(path, action, later):
    script = f"""
        import atexit, sys, threading
        import mapkit as mk

        table, path = mk.lookup.Vocabulary(str), sys.argv[1]
        table.save(path)
        work = lambda: ({action}, print("done"))
        {later}
    """
    assert run_python(script, path) == "done\n"


@pytest.mark.parametrize("is_dangling", [False, True])
def test_a_symbolic_link_stays_a_link(tmp_path, path, is_dangling):
    (tmp_path / "links").mkdir()
    link = tmp_path / "links" / "latest"
    link.symlink_to(f"../{path.name}")
    if not is_dangling:
        path.write_bytes(b"old")
    build(Vocabulary, ["a"]).save(link)
    assert link.is_symlink() and mk.load(path)["a"] == mk.load(link, mmap=True)["a"] == 0


def test_another_hard_link_keeps_the_old_file(tmp_path, path):
    path.write_bytes(b"old")
    os.link(path, tmp_path / "backup")
    build(Vocabulary, ["a"]).save(path)
    assert (tmp_path / "backup").read_bytes() == b"old"


@pytest.mark.parametrize("mode", [None, 0o600, 0o664, 0o444])
def test_permissions_are_the_old_file_s_or_follow_the_umask(path, mode):
    if mode:
        path.touch()
        path.chmod(mode)
    umask = os.umask(0o027)
    try:
        build(Vocabulary, ["a"]).save(path)
    finally:
        os.umask(umask)
    assert stat.S_IMODE(path.stat().st_mode) == (mode or 0o640)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_the_owner_can_still_read_a_private_file(path):
    path.touch(0o600)
    os.chown(path, 1234, 5678)
    build(Vocabulary, ["a"]).save(path)
    assert (path.stat().st_uid, path.stat().st_gid) == (1234, 5678)


@both_modes
@pytest.mark.parametrize(
    "name",
    ["-", "a b\n*", "表", b"bytes", "n" * 255, b"latin-1 \xe9"],
    ids=["dash", "spaces", "chinese", "bytes", "longest", "not-utf8"],
)
def test_odd_relative_paths(tmp_path, monkeypatch, mmap, name):
    if name == b"latin-1 \xe9" and sys.platform == "darwin":
        pytest.skip("file names are UTF-8 here")
    monkeypatch.chdir(tmp_path)
    assert_round_trip(build(Vocabulary, ["a"]), name, mmap, ["a", "b"])
    assert os.listdir() == [os.fsdecode(name)]


@pytest.mark.parametrize("use", [Vocabulary(str).save, mk.load], ids=["save", "load"])
def test_what_is_no_file(tmp_path, use):
    os.mkfifo(tmp_path / "pipe")
    for wrong in [None, 1, "", "a\0b", ["a"]]:
        with pytest.raises(mk.errors.InvalidArgumentError, match="path"):
            use(wrong)
    for wrong in [tmp_path, tmp_path / "pipe"]:
        with pytest.raises(mk.errors.FailedPreconditionError, match="not a regular file"):
            use(wrong)
    with pytest.raises(FileNotFoundError, match="absent/table"):
        use(tmp_path / "absent" / "table")
    assert os.listdir(tmp_path) == ["pipe"]


def test_a_folder_s_name_does_not_become_a_file(tmp_path):
    with pytest.raises((OSError, mk.errors.OpError)):
        Vocabulary(str).save(f"{tmp_path}/checkpoints/")


@both_modes
def test_running_out_of_descriptors_is_not_called_damage(path, mmap):
    script = f"""
        import os, resource, sys
        import mapkit as mk

        mk.load(sys.argv[1], {mmap})
        free = os.dup(1)
        os.close(free)
        for limit in range(free, free + 5):
            resource.setrlimit(resource.RLIMIT_NOFILE, (limit, 100))
            try:
                print(len(mk.load(sys.argv[1], {mmap})))
            except (OSError, mk.errors.OpError) as error:
                print(repr(error))
    """
    build(Vocabulary, ["a"]).save(path)
    output = run_python(script, path)
    assert output.endswith("\n1\n") and "DataLossError" not in output


CHANGES = {
    "insert": lambda table: table.insert("new", 1),
    "overwrite": lambda table: table.__setitem__("a", 9),
    "accumulate": lambda table: table.accumulate("a", 1),
    "remove": lambda table: table.remove(["a", None]),
    "reserve": lambda table: table.reserve(1000),
    "clear": lambda table: table.clear(),
    "add": lambda table: table.add("new"),
    "Insert": lambda table: ops.LookupTableInsertV2(table.resource_handle, "a", 9),
    "Remove": lambda table: ops.LookupTableRemoveV2(table.resource_handle, "a"),
    "Import": lambda table: ops.LookupTableImportV2(table.resource_handle, ["a"], [9]),
    "Initialize": lambda table: ops.InitializeTableV2(table.resource_handle, ["a"], [9]),
    "Accumulate": lambda table: ops.LookupTableAccumulate(table.resource_handle, "a", 1, 0),
    "Reserve": lambda table: ops.LookupTableReserve(table.resource_handle, 1000),
    "Add": lambda table: ops.VocabularyAdd(table.resource_handle, "new"),
    "FromFile": lambda table: ops.InitializeTableFromTextFileV2(
        table.resource_handle, "words.txt", -2, -1
    ),
}


@every_class
def test_a_mapped_table_is_read_only_by_every_route(path, monkeypatch, cls):
    monkeypatch.chdir(path.parent)
    path.with_name("words.txt").write_text("new\n")
    table = build(cls, ["a", "b"])
    mapped = assert_round_trip(table, path, True, ["a", "new"])
    for change in CHANGES.values():
        try:
            change(mapped.copy())
        except (AttributeError, mk.errors.OpError) as error:
            refusal, message = type(error), None
        else:
            refusal, message = mk.errors.FailedPreconditionError, "mmap=True, which is read-only"
        with pytest.raises(refusal, match=message):
            change(mapped)
        assert_same(mapped, table, ["a", "new"])
    for result in [mapped[["a"]], *mapped.export()]:
        result[0] = result[-1]
    assert_same(mapped, table, ["a", "new"])
    assert_same(mk.load(path), table, ["a", "new"])


@pytest.mark.parametrize("key", ["a", ["a", "b"]], ids=["indexed", "rebuilt"])
@pytest.mark.filterwarnings("ignore:.*private memory")
def test_mapped_string_values_are_read_only(path, key):
    table = MutableHashTable(str, str, "", key_shape=np.shape(key))
    table[key] = "value"
    mapped = assert_round_trip(table, path, True, key)
    for change in [lambda: mapped.insert(key, "x"), lambda: mapped.remove(key), mapped.clear]:
        with pytest.raises(mk.errors.FailedPreconditionError, match="read-only"):
            change()


@every_class
def test_a_mapped_table_outlives_its_file_and_can_replace_it(path, cls):
    table = build(cls, words(500))
    mapped = assert_round_trip(table, path, True, words(600))
    assert_round_trip(mapped, path, True, words(600))
    build(cls, ["other"]).save(path)
    path.unlink()
    assert_same(mapped, table, words(600))
    handle = mapped.resource_handle
    del mapped
    assert int(ops.LookupTableFindV2(handle, "word 3", -1)) == 3


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    path = tmp_path_factory.mktemp("large") / "table"
    build(Vocabulary, np.arange(1_000_000), mk.int64).save(path)
    return path


def test_progress_counts_entries(large, capsys):
    calls = []
    mk.load(large, progress=lambda *call: calls.append(call))
    assert len(calls) > 2 and calls == sorted(set(calls)) and calls[-1] == (10**6, 10**6)
    assert capsys.readouterr() == ("", "")
    mk.load(large, progress=True)
    output = capsys.readouterr()
    assert output.out == "" and "100%" in output.err.split("\r")[-1]


@pytest.mark.parametrize("error", [ValueError, KeyError, KeyboardInterrupt])
def test_an_exception_from_progress_stops_the_load(large, error):
    def stop(done, total):
        raise error("enough")

    threads = threading.active_count()
    with pytest.raises(error, match="enough"):
        mk.load(large, progress=stop)
    assert threading.active_count() == threads


def test_progress_hears_only_of_its_own_work():
    other, calls = build(Vocabulary, words(50)), []
    batches = (other.copy().keys() for _ in range(2))
    Vocabulary.from_corpus(batches, progress=lambda *call: calls.append(call))
    assert {total for _, total in calls} == {None}


def test_ctrl_c_stops_a_load(large):
    script = """
        import os, signal, sys, threading
        import mapkit as mk

        signal.signal(signal.SIGINT, signal.default_int_handler)
        shares = []

        def progress(done, total):
            shares.append(done / total)
            if len(shares) == 2:
                os.kill(os.getpid(), signal.SIGINT)

        try:
            mk.load(sys.argv[1], progress=progress)
        except KeyboardInterrupt:
            print(shares[-1] < 1, threading.active_count(), len(mk.load(sys.argv[1])))
    """
    assert run_python(script, large) == "True 1 1000000\n"


@every_class
def test_inspect_describes_a_file(path, capsys, cls):
    build(cls, words(12)).save(path)
    assert main(["inspect", str(path)]) == 0
    output = capsys.readouterr()
    facts = {f"class: {cls.__name__}", "size: 12", "key_dtype: str", "checksums: all match"}
    assert facts <= set(output.out.splitlines()) and output.err == ""
    assert "keys.offsets (13 int64)" in output.out


@pytest.mark.parametrize(
    ("change", "status", "message"),
    [
        (lambda path: path.write_bytes(path.read_bytes().replace(b"word", b"ward")), 1, "checksum"),
        (lambda path: path.write_bytes(path.read_bytes()[:-1]), 1, "cut short"),
        (lambda path: path.write_text("some words\n"), 1, "not a file that mapkit saved"),
        (lambda path: path.unlink(), 2, "No such file"),
        (lambda path: (path.unlink(), path.mkdir()), 2, "no manifest.json"),
        (lambda path: (path.unlink(), os.mkfifo(path)), 2, "not a regular file"),
    ],
    ids=["changed", "short", "foreign", "absent", "folder", "pipe"],
)
def test_inspect_fails_with_one_line(path, capsys, change, status, message):
    build(Vocabulary, words(12)).save(path)
    change(path)
    assert main(["inspect", str(path)]) == status
    [line] = capsys.readouterr().err.splitlines()
    assert message in line and str(path) in line


@every_class
@pytest.mark.parametrize("lasting", [False, True], ids=["once", "lasting"])
@pytest.mark.parametrize("action", ["load", "map", "copy", "copy mapped", "save"])
def test_each_allocation_fails_in_turn(path, cls, lasting, action):
    table = build(cls, words(1500))
    mapped = assert_round_trip(table, path, True, [])
    saved = path.read_bytes()
    call = {
        "load": lambda: mk.load(path),
        "map": lambda: mk.load(path, mmap=True),
        "copy": table.copy,
        "copy mapped": mapped.copy,
        "save": lambda: table.save(path),
    }[action]
    before = allocated_bytes()
    for after in itertools.count():
        fail_allocation(after, lasting)
        try:
            result = call()
            break
        except mk.errors.ResourceExhaustedError:
            pass
        finally:
            fail_allocation(None)
        if allocated_bytes() > before:
            gc.collect()
        assert allocated_bytes() <= before
        assert list(path.parent.iterdir()) == [path] and path.read_bytes() == saved
    assert after > 0
    assert_same(mk.load(path) if result is None else result, table, words(1600))
