"""Finds a project's spec, code and generated files, from its `[tool.mapkit]` table."""

import itertools
import keyword
import sys
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from mapkit._base.limits import read_regular_file
from mapkit._base.suggestions import expected_one_of

_PACKAGE = Path(__file__).resolve().parents[1]
_FILE = "pyproject.toml"
_LARGEST = 1 << 20
_IN_PROJECT = {"spec": "spec", "cases": "conformance/cases", "docs": "docs"}
_IN_PACKAGE = ("generated", "kernels", "gradients", "reference")
_KEYS = ("package", *_IN_PROJECT, *_IN_PACKAGE)


class ProjectError(Exception):
    """A project or a spec was found, but mapkit cannot use it."""


class Modules(NamedTuple):
    """The import names of a project's package and its parts. The defaults are mapkit's own."""

    package: str = "mapkit"
    generated: str = "mapkit.generated"
    kernels: str = "mapkit._kernels"
    gradients: str = "mapkit._autodiff.op_rules"
    reference: str = "mapkit.harness.reference"

    @property
    def are_mapkits(self) -> bool:
        return self.package == "mapkit"


MAPKIT = Modules()


@dataclass(frozen=True)
class ProjectPaths:
    spec: Path
    cases: Path
    generated: Path
    docs: Path | None  # None in an installed package, which has no docs
    modules: Modules = MAPKIT

    @classmethod
    def of_checkout(cls, root: Path) -> "ProjectPaths":
        """The project whose pyproject.toml is in `root`."""
        try:
            folders = _folders(root.resolve(), _read_table(root / _FILE))
            names = {key: _module(key, folders) for key in Modules._fields}
        except (OSError, ValueError, RuntimeError) as error:  # RuntimeError: a loop of symlinks
            cause = error.strerror if isinstance(error, OSError) else error
            raise ProjectError(f"{root / _FILE}: {cause}") from None
        spec, cases, generated, docs = (folders[k] for k in ("spec", "cases", "generated", "docs"))
        return cls(spec, cases, generated, docs, Modules(**names))

    @classmethod
    def of_this_package(cls) -> "ProjectPaths":
        data = _PACKAGE / "_data"
        if not data.is_dir():
            return cls.of_checkout(_PACKAGE.parent)
        return cls(data / "spec", data / "conformance" / "cases", _PACKAGE / "generated", None)

    @classmethod
    def around(cls, directory: Path, *, refuses_others: bool = False) -> "ProjectPaths":
        """The project that `directory` is in, or else this package.

        With `refuses_others`, raise ProjectError if a spec/ folder of YAML files is found at or
        above `directory`, and belongs to neither a project nor this package.
        """
        roots = (directory, *directory.parents)
        for root in filter(_is_project, roots):
            return cls.of_checkout(root)
        package = cls.of_this_package()
        for spec in (root / "spec" for root in roots if refuses_others):
            if spec != package.spec and any(spec.glob("[!.]*.y*ml")):
                raise ProjectError(
                    f"{spec} is not in a checkout of mapkit or in a project, so it cannot be used."
                    f' For ops of your own, add a [tool.mapkit] table with package = "FOLDER" to'
                    f" {spec.with_name(_FILE)}, or name a project with --project. Run this outside"
                    f" {spec.parent} to use {package.spec}"
                )
        return package

    @property
    def import_root(self) -> Path:
        return self.generated.parents[self.modules.generated.count(".")]

    def folder_of(self, module: str) -> Path:
        return self.import_root.joinpath(*module.split("."))

    def make_importable(self) -> None:
        """Put the project's code before any installed copy. mapkit itself is imported already."""
        if not self.modules.are_mapkits and sys.path[:1] != [str(self.import_root)]:
            sys.path.insert(0, str(self.import_root))


def _read_text(path: Path) -> str:
    return read_regular_file(path, _LARGEST).decode("utf-8-sig")


def _is_project(root: Path) -> bool:
    """Whether `root` has a `[tool.mapkit]` table. A broken file counts if it mentions one."""
    text = ""
    try:
        text = _read_text(root / _FILE)
        tools = tomllib.loads(text).get("tool")
    except UnicodeDecodeError as error:
        return b"[tool.mapkit" in error.object.replace(b"\0", b"")
    except (OSError, ValueError, RecursionError):
        return "[tool.mapkit" in text
    return isinstance(tools, dict) and "mapkit" in tools


def _read_table(path: Path) -> dict[str, str]:
    try:
        tools = tomllib.loads(_read_text(path)).get("tool")
    except (tomllib.TOMLDecodeError, UnicodeError, RecursionError) as error:
        raise ValueError(f"not valid TOML in UTF-8: {error}") from None
    table = tools.get("mapkit") if isinstance(tools, dict) else None
    if not isinstance(table, dict):
        raise ValueError("there is no [tool.mapkit] table")
    for key, value in table.items():
        if key not in _KEYS:
            choices = expected_one_of(_KEYS, key)
            raise ValueError(f"unknown key {key!r:.60} in [tool.mapkit]; {choices}")
        if not isinstance(value, str) or not value or "\\" in value:
            raise ValueError(f"{key} must be a folder, as in 'a/b', not {value!r:.60}")
    if "package" not in table:
        raise ValueError('[tool.mapkit] needs the folder of your package, as package = "my_ops"')
    return table


def _folders(root: Path, table: dict[str, str]) -> dict[str, Path]:
    given = _IN_PROJECT | {key: f"{table['package']}/{key}" for key in _IN_PACKAGE} | table
    folders = {key: (root / given[key]).resolve() for key in _KEYS}
    for key, folder in folders.items():
        setting = f"{key} = {given[key]!r:.200}"
        if not folder.is_relative_to(root) or (key == "package" and folder == root):
            raise ValueError(f"{setting} must be a folder inside the project")
        # Outputs are made when they are written, and a project may have no gradient rules.
        may_be_absent = key in ("cases", "docs", "generated", "gradients")
        if not folder.is_dir() and (folder.exists() or not may_be_absent):
            raise ValueError(f"{setting}, but there is no folder {folder}")
    for first, second in itertools.combinations(Modules._fields, 2):
        if folders[first] == folders[second]:
            raise ValueError(f"{first} and {second} must be different folders")
    return folders


def _module(key: str, folders: dict[str, Path]) -> str:
    package, folder = folders["package"], folders[key]
    if not folder.is_relative_to(package):
        raise ValueError(f"{key} must be a folder inside the package, {package}")
    parts = folder.relative_to(package.parent).parts
    for part in parts:
        if not part.isidentifier() or keyword.iskeyword(part):
            raise ValueError(f"{key} cannot be imported, since {part!r} is not a module's name")
    return ".".join(parts)
