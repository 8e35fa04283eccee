"""Every Python block in the manual runs."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCKS = {page: re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.S) for page in PAGES}


def with_needs(page):
    extras = re.findall(r"^import mapkit\.(torch|ray)$", "".join(BLOCKS[page]), re.M)
    return pytest.param(page, id=page.name, marks=[pytest.mark.needs(each) for each in extras])


@pytest.mark.parametrize("page", [with_needs(page) for page in PAGES if BLOCKS[page]])
def test_python_blocks(page):
    names = {}
    for block in BLOCKS[page]:
        assert "assert " in block, "a block shows its result by asserting it"
        exec(compile(block, page.name, "exec"), names)
