"""Recognises a call that would show a difference listed in spec/tensorflow.yaml.

Such a call is left out of its program, so any disagreement that remains is new. A difference has a
predicate of its own name, in a `known_` module, or else is known by its violation cases.
"""

import inspect
import re
from collections.abc import Callable
from types import ModuleType

from conformance.differential import (
    known_errors,
    known_gradients,
    known_lists,
    known_sparse,
    known_tables,
    known_text_files,
)
from conformance.differential.calls import Call
from mapkit.codegen.marks import Comparison


class KnownDifferences:
    def __init__(self, comparison: Comparison) -> None:
        self._of_values = _predicates(
            known_errors, known_lists, known_sparse, known_tables, known_text_files
        )
        self._of_gradients = _predicates(known_gradients)
        named = self._of_values.keys() | self._of_gradients.keys()
        if unlisted := named - {difference.name for difference in comparison.differences}:
            raise LookupError(f"spec/tensorflow.yaml does not list {', '.join(sorted(unlisted))}")
        self._case_patterns = [
            (difference.name, re.compile(pattern.value(str)))
            for difference in comparison.differences
            if difference.name not in named
            for _, pattern in difference.outcomes
        ]

    def shown_by(self, call: Call, is_differentiated: bool) -> str | None:
        if call.broken:
            for name, pattern in self._case_patterns:
                if pattern.fullmatch(f"{call.op}/violation/{call.broken}"):
                    return name
        predicates = self._of_values | (self._of_gradients if is_differentiated else {})
        return next((name for name, shows in predicates.items() if shows(call)), None)


def _predicates(*modules: ModuleType) -> dict[str, Callable[[Call], bool]]:
    return {
        name: function
        for module in modules
        for name, function in inspect.getmembers(module, inspect.isfunction)
        if function.__module__ == module.__name__ and not name.startswith("_")
    }
