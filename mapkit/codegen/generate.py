"""Builds every generated file in memory, then compares them with the tree or writes them."""

import json
import os
import re
from pathlib import Path

from mapkit._base.paths import ProjectPaths
from mapkit._spec.loader import load_spec
from mapkit._spec.model import Op, SpecError
from mapkit.codegen.emit_cases import emit_cases
from mapkit.codegen.emit_differences import emit_differences
from mapkit.codegen.emit_docs import emit_docs
from mapkit.codegen.emit_python import emit_python
from mapkit.codegen.marks import Comparison
from mapkit.harness.tensors import Json


def plan_changes(layout: ProjectPaths) -> dict[Path, bytes | None]:
    """The new content of each file that is out of date, or None for one that should go."""
    spec = load_spec(layout.spec)
    for op in spec.canonical_ops:
        for folder in ("_kernels", "_autodiff/op_rules") if op.differentiable else ("_kernels",):
            _require_function(layout.generated.parent / folder / f"{op.family}.py", op)
    comparison = Comparison(layout.spec)
    cases = emit_cases(spec, comparison)
    examples = {op.name: _first_steps(op, cases) for op in spec.canonical_ops}
    texts = {layout.cases / name: text for name, text in cases.items()}
    texts |= {layout.generated / name: text for name, text in emit_python(spec, examples).items()}
    if layout.docs is not None:
        texts[layout.docs / "ops.md"] = emit_docs(spec)
        texts[layout.docs / "tensorflow.md"] = emit_differences(spec, comparison)
    changes: dict[Path, bytes | None] = {
        path: text.encode()
        for path, text in texts.items()
        if not path.is_file() or path.read_bytes().replace(b"\r\n", b"\n") != text.encode()
    }
    for pattern in ("*.py", "*.pyi"):
        changes |= {path: None for path in layout.generated.glob(pattern) if path not in texts}
    changes |= {path: None for path in layout.cases.glob("*.json") if path not in texts}
    return dict(sorted(changes.items()))


def _first_steps(op: Op, case_files: dict[str, str]) -> list[Json]:
    text = next(text for name, text in case_files.items() if name.startswith(f"{op.name}."))
    steps: list[Json] = json.loads(text)["cases"][0]["steps"]
    return steps


def _require_function(module: Path, op: Op) -> None:
    """Search the module's text for the function, since it cannot be imported before a build."""
    source = module.read_text("utf-8") if module.is_file() else ""
    if not re.search(rf"^(def {op.kernel}\(|{op.kernel} = )", source, re.MULTILINE):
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
