"""docs/architecture.md names every module, and none that is gone."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/architecture.md").read_text("utf-8")
SECTIONS = dict(re.findall(r"^### `([\w/]+)/`\n(.*?)(?=^#)", PAGE, re.M | re.S))
WITHOUT_A_TABLE = {"generated", "lookup"}  # one mirrors the spec, and the other only re-exports


def modules_in(package):
    """A module goes by its stem, a C header by its whole name, and a subpackage by `name/`."""
    folder = ROOT / ("pyx/mapkit" if package.startswith("_native") else "mapkit") / package
    sources = [path for path in folder.iterdir() if path.suffix in (".py", ".pyx", ".pxd")]
    subpackages = {f"{path.parent.name}/" for path in folder.glob("*/__init__.p*")}
    described_apart = {f"{name.removeprefix(f'{package}/')}/" for name in SECTIONS if "/" in name}
    return (
        {path.stem for path in sources if path.stem != "__init__"}
        | {path.name for path in folder.glob("*.h")}
        | subpackages - described_apart - {"__pycache__/"}
    )


def test_every_package_has_a_section():
    packages = {path.parent.name for path in ROOT.glob("mapkit/*/__init__.py")}
    assert {name for name in SECTIONS if "/" not in name} == packages - WITHOUT_A_TABLE


@pytest.mark.parametrize("package", SECTIONS)
def test_a_section_lists_exactly_the_modules_of_its_package(package):
    first_column = " ".join(re.findall(r"^\|([^|]+)\|", SECTIONS[package], re.M))
    assert set(re.findall(r"`([^`]+)`", first_column)) == modules_in(package)
