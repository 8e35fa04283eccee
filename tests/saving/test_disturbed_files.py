"""Saving and loading amid signals, a memory cap, and files that change meanwhile."""

import json
import os
import tracemalloc
from contextlib import closing

import numpy as np
import pytest
from common import entries, needs_a_memory_cap, run_python, whole_state

import mapkit as mk
from mapkit._loading import resharding
from mapkit._saving.file_format import SavedFile
from mapkit._saving.manifest import Checkpoint, file_names


def save_as_checkpoint(folder, *tables):
    files = {}
    for table, name in zip(tables, file_names("0", len(tables)), strict=True):
        table.save(folder / name)
        with closing(SavedFile(folder / name)) as file:
            files[name] = file.checksum
    Checkpoint(str(folder), files).commit()
    return folder / name


def numbers(count, value=1):
    table = mk.lookup.MutableHashTable(mk.int64, mk.int64, -1)
    table.insert(np.arange(count), np.full(count, value))
    return table


@pytest.mark.parametrize("change", ["cut", "overwritten"])
@pytest.mark.parametrize("route", ["file", "private", "folder", "joined", "inspect"])
@pytest.mark.slow
def test_a_file_that_changes_at_each_step_of_a_load(tmp_path, route, change):
    script = """
        import itertools, os, pathlib, sys, warnings
        import mapkit as mk
        from mapkit._loading.inspect import describe_file

        warnings.filterwarnings("ignore", ".*private memory")
        path, route, change = pathlib.Path(sys.argv[1]), *sys.argv[2:]
        old, new = path.read_bytes(), path.with_name("new").read_bytes()
        source = path.parent if route in ("folder", "joined") else path

        def read():
            if route == "inspect":
                return list(describe_file(str(path)))[-1]
            return [part.tolist() for part in mk.load(source, route == "private").export()]

        def disturb(frame, event, function):
            global steps
            if event == "return" and "_saving" in frame.f_code.co_filename:
                steps -= 1
                if steps == 0:
                    os.ftruncate(file, 0) if change == "cut" else os.pwrite(file, new, 0)

        right, file = [read()], os.open(path, os.O_WRONLY)
        if route in ("file", "private"):
            os.pwrite(file, new, 0)
            right.append(read())
        for steps in itertools.count(1):
            os.pwrite(file, old, 0)
            sys.setprofile(disturb)
            try:
                print("right" if read() in right else "wrong")
            except mk.errors.DataLossError:
                print("refused")
            sys.setprofile(None)
            if steps > 0:
                break
    """

    def table(letter):
        shape = (2,) if route == "private" else ()
        made = mk.lookup.MutableHashTable(str, str, letter, key_shape=shape)
        keys = np.array([f"{letter}{n}" for n in range(600)]).reshape(-1, *shape)
        made.insert(keys, [letter * 20] * len(keys))
        return made

    path = save_as_checkpoint(tmp_path, *map(table, "ca" if route == "joined" else "a"))
    table("b").save(tmp_path / "new")
    assert set(run_python(script, path, route, change).split()) == {"right", "refused"}


def test_the_bytes_that_are_checked_are_those_that_were_used(tmp_path):
    """The file is wrong while its entries are read, and sound before and after."""
    path = tmp_path / "table"
    numbers(400_000, 7).save(path)
    sound = path.read_bytes()
    damaged = sound.replace(np.full(2, 7).tobytes(), np.full(2, 8).tobytes())

    def rewrite(done, total):
        with path.open("r+b") as file:
            file.write(sound if done == total else damaged)

    with pytest.raises(mk.errors.DataLossError, match="'values' does not match"):
        mk.load(path, progress=rewrite)


@pytest.mark.parametrize("share", [0, 0.5, 1])
def test_damage_anywhere_in_a_large_index_is_found(tmp_path, share):
    path = tmp_path / "table"
    numbers(200_000).save(path)
    data = bytearray(path.read_bytes())
    start = 8 + int.from_bytes(data[:8], "little")
    data[start + int(share * (json.loads(data[8:start])["index"]["shape"][0] - 1))] ^= 1
    path.write_bytes(data)
    with pytest.raises(mk.errors.DataLossError, match="'index' does not match"):
        mk.load(path)


def test_a_child_forked_during_a_load_can_finish_it(tmp_path):
    script = """
        import os, sys, warnings
        import mapkit as mk

        warnings.filterwarnings("ignore", ".*use of fork")
        forks = []
        size = len(mk.load(sys.argv[1], progress=lambda *_: forks or forks.append(os.fork())))
        if forks[0]:
            os.wait()
        print(size)
    """
    numbers(400_000).save(tmp_path / "table")
    assert run_python(script, tmp_path / "table").split() == ["400000"] * 2


def test_a_shard_needs_no_room_for_the_keys_of_others(tmp_path, monkeypatch):
    path = save_as_checkpoint(tmp_path, numbers(400_000))
    checkpoint = Checkpoint.read(tmp_path)
    monkeypatch.setattr(resharding, "_PIECE_BYTES", 1 << 18)
    tracemalloc.start()
    try:
        shard = resharding.load_shard(checkpoint, 3, 100, None)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert 3000 < len(shard) < 5000 and peak < os.path.getsize(path) / 10


@pytest.mark.parametrize("kind", ["table", "embedding"])
def test_shards_do_not_depend_on_the_size_of_a_piece(tmp_path, monkeypatch, kind):
    def make(keys):
        if kind == "table":
            table = mk.lookup.MutableHashTable(str, str, ["", ""])
            table.insert(keys, [[key, key * 2] for key in keys])
        else:
            table = mk.Embedding(2, key_dtype=str, optimizer=mk.optimizers.Adam(), max_size=60)
            with mk.GradientTape():
                table(keys), table(keys[::-3])
        return table

    def contents():
        checkpoint, share = Checkpoint.read(tmp_path), None if kind == "table" else 60
        shards = [resharding.load_shard(checkpoint, n, 3, share) for n in range(3)]
        assert all(map(len, shards))
        return [*map(entries if kind == "table" else whole_state, shards)]

    save_as_checkpoint(tmp_path, *(make([f"{x}{n}" for n in range(50)]) for x in "ab"))
    expected = contents()
    monkeypatch.setattr(resharding, "_PIECE_BYTES", 500)
    assert contents() == expected


@pytest.mark.parametrize("action", ["table.save(path)", "mk.load(path)"], ids=["save", "load"])
def test_a_signal_handler_saves_at_each_step(tmp_path, action):
    script = f"""
        import faulthandler, os, signal, sys
        import mapkit as mk

        faulthandler.dump_traceback_later(60, exit=True)
        table, path, saves = mk.lookup.StaticHashTable({{1: 2}}, 0), sys.argv[1], []
        os.fsync = lambda descriptor: None  # only to be quick
        table.save(path)
        mk.load(path)
        signal.signal(signal.SIGUSR1, lambda *_: saves.append(table.save(path + "2")))
        seen = set()

        def interrupt(frame, event, function):
            if (place := (frame.f_code, frame.f_lasti, event)) not in seen:
                seen.add(place)
                signal.raise_signal(signal.SIGUSR1)

        sys.setprofile(interrupt)
        {action}
        sys.setprofile(None)
        print(len(saves) > 100, mk.load(path)[1], mk.load(path + "2")[1])
    """
    assert run_python(script, tmp_path / "table") == "True 2 2\n"


@needs_a_memory_cap
@pytest.mark.parametrize("action", ["table.save(path)", "mk.load(path)"], ids=["save", "load"])
def test_at_a_cap_on_address_space(tmp_path, action):
    script = f"""
        import faulthandler, os, resource, sys
        import numpy as np
        import mapkit as mk

        faulthandler.dump_traceback_later(60, exit=True)
        os.fsync = lambda descriptor: None  # only to be quick
        table, path = mk.lookup.Vocabulary(mk.int64), sys.argv[1]
        table.add(np.arange(70_000))
        table.save(path)
        mk.load(path)
        limits = resource.getrlimit(resource.RLIMIT_AS)
        for room in [*range(0, 1 << 18, 1 << 14), *range(1 << 18, 1 << 25, 1 << 21)]:
            with open("/proc/self/statm") as file:
                used = int(file.read().split()[0]) * resource.getpagesize()
            resource.setrlimit(resource.RLIMIT_AS, (used + room, limits[1]))
            try:
                {action}
                outcome = "done"
            except MemoryError:
                outcome = "refused"
            resource.setrlimit(resource.RLIMIT_AS, limits)
        print(outcome, len(mk.load(path)), os.listdir(os.path.dirname(path)))
    """
    assert run_python(script, tmp_path / "table") == "done 70000 ['table']\n"


def test_no_python_thread_starts_and_safetensors_is_not_needed(tmp_path):
    script = """
        import sys, threading

        sys.modules["safetensors"] = threading.Thread.start = None
        import mapkit as mk

        mk.lookup.StaticHashTable({1: 2}, 0).save(sys.argv[1])
        print(mk.load(sys.argv[1])[1], mk.load(sys.argv[1], mmap=True)[1])
    """
    assert run_python(script, tmp_path / "table") == "2 2\n"
