"""Builds every generated file in memory, then compares them with the tree or writes them."""

import json
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from types import ModuleType

from mapkit._base.paths import ProjectError, ProjectPaths
from mapkit._spec.loader import COMPARISON, load_spec
from mapkit._spec.model import Op, Spec, SpecError
from mapkit.codegen.emit_cases import emit_cases
from mapkit.codegen.emit_differences import emit_differences
from mapkit.codegen.emit_docs import emit_docs
from mapkit.codegen.emit_python import emit_python
from mapkit.codegen.marks import Comparison
from mapkit.codegen.ownership import CASE_LIST, case_list, was_generated
from mapkit.codegen.scripts import default_arguments
from mapkit.harness.tensors import Json


def plan_changes(layout: ProjectPaths) -> dict[Path, bytes | None]:
    """The new content of each file that is out of date, or None for one that should go."""
    texts = _texts(layout)
    changes: dict[Path, bytes | None] = {
        path: text.encode()
        for path, text in texts.items()
        if not path.is_file() or path.read_bytes().replace(b"\r\n", b"\n") != text.encode()
    }
    if others := [str(x) for x in changes if os.path.lexists(x) and not was_generated(x)]:
        raise ProjectError(
            f"`mapkit generate` did not write {', '.join(others)}, and will not replace what it did"
            " not write. Move or delete that, or name another folder in [tool.mapkit]"
        )
    found = [*layout.generated.glob("*.py"), *layout.generated.glob("*.pyi")]
    found += layout.cases.glob("*.json")
    changes |= {path: None for path in found if path not in texts and was_generated(path)}
    return dict(sorted(changes.items()))


def _texts(layout: ProjectPaths) -> dict[Path, str]:
    modules = layout.modules
    spec = load_spec(layout.spec, modules)
    for op in spec.canonical_ops:
        _require_function(layout.folder_of(modules.kernels) / f"{op.family}.py", op)
        if op.differentiable:
            _require_function(layout.folder_of(modules.gradients) / f"{op.family}.py", op)
        if not modules.are_mapkits:  # mapkit's own reference is imported, and not found by path
            _require_function(layout.folder_of(modules.reference) / f"{op.family}.py", op)
    is_compared = modules.are_mapkits or (layout.spec / COMPARISON).exists()
    comparison = Comparison(layout.spec) if is_compared else None
    with nullcontext() if modules.are_mapkits else _bare_package(layout):
        cases = emit_cases(spec, comparison)
    examples = {op.name: _first_steps(op, spec, cases) for op in spec.canonical_ops}
    texts = {layout.cases / name: text for name, text in cases.items()}
    texts[layout.cases / CASE_LIST] = case_list(cases, layout)
    texts |= {layout.generated / name: text for name, text in emit_python(spec, examples).items()}
    if layout.docs is not None:
        texts[layout.docs / "ops.md"] = emit_docs(spec)
        if comparison:
            texts[layout.docs / "tensorflow.md"] = emit_differences(spec, comparison)
    return texts


@contextmanager
def _bare_package(layout: ProjectPaths) -> Iterator[None]:
    """Let the reference be imported without the package's __init__, which may need the wrappers."""
    name = layout.modules.package
    if name in sys.modules or name in sys.stdlib_module_names:
        raise ProjectError(f"the package cannot be called {name!r}, since another module is")
    sys.modules[name] = ModuleType(name)
    sys.modules[name].__path__ = [str(layout.folder_of(name))]
    try:
        yield
    finally:
        for module in [each for each in sys.modules if each.partition(".")[0] == name]:
            del sys.modules[module]


def _first_steps(op: Op, spec: Spec, case_files: dict[str, str]) -> list[Json]:
    """The op's first case as a user would write it, without the attrs that are at their default."""
    steps: list[Json] = json.loads(case_files[f"{op.name}.json"])["cases"][0]["steps"]
    for step in steps:
        for name, default in default_arguments(spec.ops[step["op"]]).items():
            if step["arguments"][name] == default:
                del step["arguments"][name]
    return steps


def _require_function(module: Path, op: Op) -> None:
    """Search the module's text for the function, since it cannot be imported before a build."""
    source = module.read_text("utf-8-sig", "replace") if module.is_file() else ""
    if not re.search(
        rf"^(def |from .* import (.*\W)?)?{op.kernel}(\(| = |,|$)", source, re.MULTILINE
    ):
        raise SpecError(op.where, f"{op.name} needs a function {op.kernel} in {module}")


def apply_changes(changes: dict[Path, bytes | None]) -> None:
    """Write every file aside before replacing any, so that a failed write changes nothing."""
    drafts: dict[Path, Path] = {}
    try:
        for path, content in changes.items():
            if content is not None:
                path.parent.mkdir(parents=True, exist_ok=True)
                drafts[path] = path.with_name(f".{path.name}.{os.getpid()}.draft")
                drafts[path].write_bytes(content)
        for path in changes:
            if path in drafts:
                drafts[path].replace(path)
            else:
                path.unlink()
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)
