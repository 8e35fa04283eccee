"""A saved file is refused as damaged, or else gives a table that works, mapped or not."""

import re
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import mapkit as mk
from fuzz.saved_inputs import FILE, make
from mapkit._loading.inspect import describe_file
from mapkit._loading.resharding import count_entries, load_empty, load_shard
from mapkit._saving.manifest import Checkpoint
from mapkit.errors import (
    DataLossError,
    FailedPreconditionError,
    InvalidArgumentError,
    ResourceExhaustedError,
)

__all__ = ["check", "make"]


def check(folder: Path) -> str:
    try:
        return _check(folder)
    except ResourceExhaustedError:
        # Counters that are zero are not saved, so a small file may rightly ask for billions.
        if any(re.search(rb'"counters\\": \d{9}', each.read_bytes()) for each in folder.iterdir()):
            return "too many counters"
        raise


def _check(folder: Path) -> str:
    warnings.filterwarnings("ignore", ".* has no index that this mapkit can map")
    warnings.filterwarnings("ignore", "The counters behind min_count are nearly full")
    path, again = folder / FILE, folder / "again"
    if not path.exists():
        return _check_checkpoint(folder, again)
    lines = unless_damaged(lambda: list(describe_file(str(path))))
    assert all(line.isprintable() for line in lines or ()), "inspect prints control characters"
    table = unless_damaged(mk.load, path)
    if table is not None:
        use_table(table, again)
    mapped = unless_damaged(lambda: mk.load(path, mmap=True, verify=False))
    if mapped is not None:
        unless_damaged(_use_mapped, mapped, table, again)
    return "loaded" if table is not None else "refused" if mapped is None else "only mapped"


def _check_checkpoint(folder: Path, again: Path) -> str:
    table = unless_damaged(mk.load, folder)
    checkpoint = unless_damaged(Checkpoint.read, folder)
    if checkpoint is not None:
        unless_damaged(load_empty, checkpoint)
        for shard in range(2):
            unless_damaged(count_entries, checkpoint, shard, 2)
            unless_damaged(load_shard, checkpoint, shard, 2, None)
    if table is None:
        return "checkpoint refused"
    use_table(table, again)
    return "checkpoint loaded"


def unless_damaged(action: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return action(*arguments)
    except DataLossError:
        return None
    except FailedPreconditionError as error:
        assert "is a delta" in str(error)  # a mutation may change the class to a delta's
        return None


def use_table(table: Any, again: Path) -> None:
    """Exercise a table whose whole file was verified, so that nothing may fail."""
    repr(table)
    keys, values = table.export()
    assert len(keys) == len(table), "the size is wrong"
    assert table.contains(keys).all(), "a key is lost"
    assert _same(table.lookup(keys), values), "a key finds another's value"
    table.save(again)
    for other in (table.copy(), mk.load(again), mk.load(again, mmap=True)):
        assert _same(other.export()[0], keys), "a copy has other keys"
        assert _same(other.lookup(keys), values), "a copy has other values"
    if isinstance(table, mk.Embedding) and table._handle.store.is_for_serving:
        return
    if isinstance(table, mk.Embedding):
        with mk.GradientTape() as tape:
            rows = table(_some_keys(table, keys))
        table.optimizer = table.optimizer or mk.optimizers.SGD()
        table.apply_gradients(tape.gradient(rows, table))
    if hasattr(table, "remove"):
        table.remove(keys)
        assert not table.contains(keys).any(), "a removed key stays"


def _some_keys(table: Any, exported: Any) -> Any:
    if isinstance(table.key_dtype, tuple):
        return exported[:2]
    return [b"new"] * 2 if table.key_dtype is mk.string else np.ones(2, exported.dtype)


def _use_mapped(mapped: Any, table: Any, again: Path) -> None:
    """Exercise a mapped table. Its entries are not verified, so any answer is accepted."""
    if table is not None:
        mapped.lookup(table.export()[0])
    repr(mapped)
    keys = mapped.export()[0]
    try:
        mapped.lookup(keys)
    except InvalidArgumentError:  # damage may turn a key into a reserved one
        assert isinstance(mapped, mk.lookup.DenseHashTable)
    mapped.save(again)
    use_table(mapped.copy(), again)


def _same(one: Any, other: Any) -> bool:
    return bool(np.array_equal(one, other, equal_nan=one.dtype.kind in "fcmM"))
