"""Text files whose keys repeat, of which a load keeps only the lines that matter."""

import random
import tracemalloc

import pytest
from common import entries

import mapkit as mk
from mapkit._native.support import memory
from mapkit._text import repeats, source

POLICIES = ["error", "keep_ids", "first", "last"]


def outcome(path, *columns, **options):
    try:
        lines = mk.lookup.TextFileInitializer(path, *columns, maxsplit=2, **options)
        return repr(entries(mk.lookup.StaticHashTable(lines, "" if columns[2] is str else 0)))
    except mk.errors.OpError as error:
        return repr(error)


@pytest.mark.parametrize("on_duplicate", POLICIES)
@pytest.mark.parametrize(
    "columns",
    [(str, 0, mk.int64, 1), (str, -2, mk.int64, -1), (mk.int64, 1, mk.int64, 0)],
    ids=["columns", "numbered", "unparsable"],
)
def test_memory_does_not_follow_the_lines(tmp_path, monkeypatch, columns, on_duplicate):
    monkeypatch.setattr(source, "_BLOCK", 1 << 13)
    monkeypatch.setattr(repeats, "_FIRST_CHECK", 1 << 16)

    def peak(count):
        path, held = tmp_path / f"{count}.txt", []
        path.write_text("".join(f"word{n}\t{n}\n" for n in range(100)) * (count // 100))
        options = dict(progress=lambda *_: held.append(memory.allocated_bytes()))
        before = memory.allocated_bytes()
        tracemalloc.start()
        try:
            outcome(path, *columns, on_duplicate=on_duplicate, **options)
            return tracemalloc.get_traced_memory()[1] + max(held) - before
        finally:
            tracemalloc.stop()

    peak(20_000)  # the first load also imports modules
    assert peak(200_000) < 2 * peak(20_000)


@pytest.mark.parametrize("on_duplicate", POLICIES)
def test_dropping_repeats_changes_no_result_or_error(tmp_path, monkeypatch, on_duplicate):
    monkeypatch.setattr(source, "_BLOCK", 256)
    odd_lines = ["", "x\t1", "1\tx", "1\t1e99", "1e99\t1", "1", "1\t2", "2\tnan", "0\t-0", "01\t1"]
    odd_lines += ['"1\n"\t1', '"2"\t2']
    for seed in range(150):
        chance, path = random.Random(seed), tmp_path / f"{seed}.txt"
        lines = [f"{n}\t{n}" for n in chance.choices(range(chance.choice([3, 40])), k=400)]
        for line in chance.choices(odd_lines, k=chance.randrange(4)):
            lines.insert(chance.randrange(400), line)
        path.write_text("\n".join(lines))
        keys = chance.choice([(str, 0), (str, -2), (mk.int32, 0), (mk.float32, 0), (mk.int64, -1)])
        values = chance.choice([(str, 1), (mk.int8, 1), (mk.float32, 1), (mk.int64, -1)])
        options = dict(
            vocab_size=chance.choice([None, None, 300, 500]),
            skip_lines=chance.choice([0, 3]),
            value_index_offset=5,
            quotechar=chance.choice([None, '"']),
            on_duplicate=on_duplicate,
        )
        monkeypatch.setattr(repeats, "_FIRST_CHECK", 1 << 30)
        with_every_line = outcome(path, *keys, *values, **options)
        monkeypatch.setattr(repeats, "_FIRST_CHECK", 1)
        assert outcome(path, *keys, *values, **options) == with_every_line, seed
