"""Where the spec and the generated files are, in a checkout or in an installed package."""

from dataclasses import dataclass
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]


class StraySpecError(Exception):
    """There is a spec that mapkit cannot use, and must not pass over in silence."""


@dataclass(frozen=True)
class ProjectPaths:
    spec: Path
    cases: Path
    generated: Path
    docs: Path | None  # they are not installed

    @classmethod
    def of_checkout(cls, root: Path) -> "ProjectPaths":
        generated = root / "mapkit" / "generated"
        return cls(root / "spec", root / "conformance" / "cases", generated, root / "docs")

    @classmethod
    def of_this_package(cls) -> "ProjectPaths":
        data = _PACKAGE / "_data"
        if not data.is_dir():
            return cls.of_checkout(_PACKAGE.parent)
        return cls(data / "spec", data / "conformance" / "cases", _PACKAGE / "generated", None)

    @classmethod
    def around(cls, directory: Path, *, refuses_others: bool = False) -> "ProjectPaths":
        """The checkout that `directory` is in, or else this package.

        With `refuses_others`, it is an error if the nearest spec/ with YAML belongs to neither.
        """
        package = cls.of_this_package()
        for root in (directory, *directory.parents):
            layout = cls.of_checkout(root)
            if layout.spec.is_dir() and (root / "mapkit" / "codegen").is_dir():
                return layout
            is_other = layout.spec != package.spec and any(layout.spec.glob("[!.]*.y*ml"))
            if is_other and refuses_others:
                raise StraySpecError(
                    f"{layout.spec} is not in a checkout of mapkit, so it cannot be used. Move its"
                    f" files to a checkout's spec/ and run this there, or run this outside {root}"
                    f" to use {package.spec}"
                )
        return package
