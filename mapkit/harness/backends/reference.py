"""The naive reference as a backend, with the spec of a project, by default the one it is run in."""

from pathlib import Path
from typing import Any

from mapkit import errors
from mapkit._base.paths import ProjectPaths
from mapkit._spec.loader import load_spec
from mapkit.harness.reference.interpreter import Interpreter, Refusal


class ReferenceBackend:
    def __init__(self, project: ProjectPaths | None = None) -> None:
        project = project or ProjectPaths.around(Path.cwd())
        project.make_importable()
        self._interpreter = Interpreter(load_spec(project.spec, project.modules))

    def supports(self, op: str) -> bool:
        return op in self._interpreter.spec.ops

    def call(self, op: str, arguments: dict[str, Any]) -> list[Any]:
        try:
            return self._interpreter.call(self._interpreter.spec.ops[op], arguments)
        except Refusal as refusal:
            raise getattr(errors, refusal.constraint.raises)(str(refusal)) from None
