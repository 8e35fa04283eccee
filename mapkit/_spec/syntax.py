"""Parses the Python in a spec, and limits its depth so that recursing over it is safe."""

import ast
import warnings
from typing import Any

from mapkit._base.limits import DEEPEST

_TOO_DEEP = f"it nests deeper than the limit of {DEEPEST} levels"
_MOST_BITS = 128


def parse_python(text: str, mode: str) -> Any:
    """The body of what `ast.parse` gives. It raises SyntaxError, whatever is wrong."""
    try:
        with warnings.catch_warnings(action="error"):  # such as for an unknown escape
            tree: Any = ast.parse(text, mode=mode)
    except (RecursionError, MemoryError):  # MemoryError means the parser's stack is full
        raise SyntaxError(_TOO_DEEP) from None
    except ValueError as error:
        raise SyntaxError(str(error)) from None
    level: list[ast.AST] = [tree]
    for _ in range(DEEPEST):
        level = [child for node in level for child in ast.iter_child_nodes(node)]
        for value in (node.value for node in level if isinstance(node, ast.Constant)):
            if isinstance(value, int) and value.bit_length() > _MOST_BITS:
                raise SyntaxError(f"an integer is over the limit of {_MOST_BITS} bits")
    if level:
        raise SyntaxError(_TOO_DEEP)
    return tree.body
