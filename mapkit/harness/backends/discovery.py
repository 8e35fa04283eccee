"""Finds a backend by its name."""

import os
import pkgutil
import sys
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from mapkit._base.paths import ProjectPaths
from mapkit.harness.backends import command
from mapkit.harness.backends.interface import Backend, BackendLost, compiles
from mapkit.harness.display import show_error, show_origin

_ENTRY_POINT_GROUP = "mapkit.backends"
_BUILT_IN = {
    "mapkit": "mapkit.harness.backends.mapkit:MapkitBackend",
    "reference": "mapkit.harness.backends.reference:ReferenceBackend",
    "tensorflow": "mapkit.harness.backends.tensorflow:TensorFlowBackend",
    "tensorflow-graph": "mapkit.harness.backends.graphs:GraphBackend",
    "xla": "mapkit.harness.backends.graphs:XlaBackend",
    "litert": "mapkit.harness.backends.graphs:LiteRtBackend",
}


class BackendError(Exception):
    pass


def load_backend(name: str, project: ProjectPaths | None = None) -> Backend:
    """A built-in backend, an installed one, or `module:attr`: a backend, or what makes one."""
    if name.startswith(command.PREFIX):
        return _start_command(name)
    known = {each.name: each.value for each in entry_points(group=_ENTRY_POINT_GROUP)} | _BUILT_IN
    if name not in known and ":" not in name:
        choices = ", ".join(sorted(known))
        raise BackendError(f"no backend {name!r}: use {choices}, module:attr or exec:COMMAND")
    if project:
        project.make_importable()
    if name not in known:
        sys.path.insert(0, os.getcwd())
    try:
        found: Any = pkgutil.resolve_name(known.get(name, name))
        is_factory = isinstance(found, type) or (callable(found) and not _runs_ops(found))
        arguments = [project] if name in ("mapkit", "reference") else []
        backend: Backend = found(*arguments) if is_factory else found
    except Exception as error:
        module = name.rpartition(":")[0]
        if module.endswith(".py") or os.path.dirname(module):
            cause = f"write a module name, such as {Path(module).stem}, and run from its folder"
        else:
            is_mapkits = name in _BUILT_IN and (not project or project.modules.are_mapkits)
            cause = show_error(error) + ("" if is_mapkits else show_origin(error))
        raise BackendError(f"cannot load backend {name}: {cause}") from None
    if not callable(getattr(backend, "supports", None)):
        raise BackendError(f"backend {name} has no method 'supports'")
    if not _runs_ops(backend):
        raise BackendError(f"backend {name} has no method 'call' or 'run'")
    return backend


def _start_command(name: str) -> Backend:
    try:
        return command.CommandBackend(name.removeprefix(command.PREFIX))
    except (OSError, ValueError, BackendLost) as error:
        cause = error.args[-1] if isinstance(error, BackendLost) else error
        raise BackendError(f"cannot start backend {name}: {cause}") from None


def _runs_ops(backend: Any) -> bool:
    return callable(getattr(backend, "run" if compiles(backend) else "call", None))
