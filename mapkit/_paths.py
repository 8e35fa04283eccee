"""Where the spec and the generated files are, in a checkout or in an installed package."""

from dataclasses import dataclass
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent


@dataclass(frozen=True)
class Layout:
    spec: Path
    cases: Path
    generated: Path
    docs: Path | None  # they are not installed

    @classmethod
    def of_checkout(cls, root: Path) -> "Layout":
        generated = root / "mapkit" / "generated"
        return cls(root / "spec", root / "conformance" / "cases", generated, root / "docs")

    @classmethod
    def of_this_package(cls) -> "Layout":
        data = _PACKAGE / "_data"
        if not data.is_dir():
            return cls.of_checkout(_PACKAGE.parent)
        return cls(data / "spec", data / "conformance" / "cases", _PACKAGE / "generated", None)

    @classmethod
    def around(cls, directory: Path) -> "Layout":
        """The checkout that `directory` is in, or else this package."""
        for root in (directory, *directory.parents):
            layout = cls.of_checkout(root)
            if layout.spec.is_dir() and (root / "mapkit" / "codegen").is_dir():
                return layout
        return cls.of_this_package()
