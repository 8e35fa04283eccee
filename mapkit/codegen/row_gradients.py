"""Finds the gradients of embeddings' rows, by finite differences on the reference."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from mapkit._base.dtypes import Array
from mapkit._spec.model import Op
from mapkit.codegen.slopes import FINEST_SLOPE
from mapkit.harness.reference.interpreter import Interpreter
from mapkit.harness.reference.table import Row, array_of
from mapkit.harness.scope import Scope
from mapkit.harness.tensors import Json, decode_tensor, encode_tensor


def reads_rows(op: Op) -> bool:
    return "table_handle" in op.differentiable


def add_row_gradients(steps: list[Json], interpreter: Interpreter, scope: Scope) -> None:
    """Give `row_gradients` to each step that makes an embedding whose rows are read.

    A read whose slopes are rounded, such as one that divides by 5, is taken out of the loss.
    """
    sums: dict[int, dict[Row, Any]] = defaultdict(lambda: defaultdict(int))  # by step, then by key
    scope.outputs.clear()
    for step in steps:
        op = interpreter.spec.ops[step["op"]]
        arguments = scope.arguments(step)
        scope.outputs.append(interpreter.call(op, arguments))
        if not reads_rows(op) or step["weights"] == [None]:
            continue
        slopes = dict(_slopes(op, arguments, decode_tensor(*step["weights"]), interpreter))
        if any((slope % FINEST_SLOPE).any() for slope in slopes.values()):
            step["weights"] = [None]
            continue
        by_key = sums[step["arguments"]["table_handle"]["output"][0]]
        for key, slope in slopes.items():
            by_key[key] += slope
    for number, by_key in sums.items():
        [table] = scope.outputs[number]
        keys = [key for key, slope in by_key.items() if slope.any()]
        rows = [tuple(by_key[key]) for key in keys]
        values = array_of(rows, table.value_dtype, (len(keys), *table.value_shape))
        steps[number]["row_gradients"] = {
            "keys": encode_tensor(array_of(keys, table.key_dtype, (len(keys),))),
            "values": encode_tensor(values),
        }


def _slopes(
    op: Op, arguments: dict[str, Any], weight: Array, interpreter: Interpreter
) -> Iterator[tuple[Row, Array]]:
    """Repeat a read that has just run, with each number of each stored row moved by one."""
    entries = arguments["table_handle"].entries

    def loss() -> float:
        [output] = interpreter.call(op, {**arguments, "admit": False})
        return float((output.astype(np.float64) * weight).sum())

    before = loss()
    for place, (key, row) in list(entries.items()):
        slopes = []
        for nudge in np.eye(len(row)):
            entries[place] = key, tuple(row + nudge)
            slopes.append(loss() - before)
        entries[place] = key, row
        yield key, np.array(slopes)
