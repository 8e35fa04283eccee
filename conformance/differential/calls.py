"""A call as the naive reference sees it: which constraint it breaks, and what its handles hold."""

import ast
import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from mapkit._base.dtypes import BY_NAME
from mapkit._spec.model import Op
from mapkit.harness.reference.interpreter import Interpreter, Refusal
from mapkit.harness.reference.table import Table


@dataclass(frozen=True)
class Call:
    op: str
    arguments: dict[str, Any]  # a table among them is a copy, as it was before the call
    input_dtypes: dict[str, str]  # of the inputs whose dtype the op fixes
    table: Table | None  # the table itself
    broken: str | None  # the first constraint that the call breaks
    message: str  # of that constraint
    outputs: list[Any]
    earlier: tuple["Call", ...]  # the program's calls so far

    def __getitem__(self, name: str) -> Any:
        return self.arguments[name]

    @property
    def file_content(self) -> bytes:
        """Read the text file that the call names. The result is empty if there is none."""
        name = self.arguments.get("filename")
        if name is None or name.shape or name.dtype != object:
            return b""
        path = Path(os.fsdecode(name.item()))
        return path.read_bytes() if path.is_file() else b""


def rehearse(
    interpreter: Interpreter, op: Op, arguments: dict[str, Any], earlier: tuple[Call, ...]
) -> Call:
    """Runs the call on the reference, but changes no table: it may yet be left out."""
    handle = arguments.get("table_handle")
    table = handle if isinstance(handle, Table) else None
    try:
        broken, message, outputs = None, "", interpreter.call(op, _with_copied_table(arguments))
    except Refusal as refusal:
        broken, message, outputs = refusal.constraint.name, str(refusal), []
    before = _with_copied_table(arguments)
    return Call(op.name, before, _fixed_dtypes(op), table, broken, message, outputs, earlier)


def _fixed_dtypes(op: Op) -> dict[str, str]:
    unbound = [each for each in op.inputs if not each.binds]
    rules = {each.name: ast.unparse(each.convert_to) for each in unbound if each.convert_to}
    return {name: rule for name, rule in rules.items() if rule in BY_NAME}


def _with_copied_table(arguments: dict[str, Any]) -> dict[str, Any]:
    return {
        name: replace(value, entries=dict(value.entries)) if isinstance(value, Table) else value
        for name, value in arguments.items()
    }
