"""The docs, the extras and .ci/platforms agree with the one table of oldest releases."""

import re
import subprocess
import tomllib
from pathlib import Path

from mapkit._base.releases import OLDEST

ROOT = Path(__file__).parents[2]


def read(name):
    return (ROOT / name).read_text("utf-8")


def test_the_manual_states_them():
    rows = re.findall(r"^\| `([\w-]+)` \| ([\d.]+) \|", read("docs/installing.md"), re.M)
    assert dict(rows) == OLDEST


def test_the_extras_ask_for_them():
    extras = tomllib.loads(read("pyproject.toml"))["project"]["optional-dependencies"]
    bounds = {
        match.groups()
        for requirements in extras.values()
        for requirement in requirements
        if (match := re.fullmatch(r"([\w-]+)(?:\[.*\])?>=(.+)", requirement)) and match[1] in OLDEST
    }
    assert bounds == set(OLDEST.items())
    needs = {"bfloat16": "ml_dtypes", "ray": "ray", "sklearn": "scikit-learn", "torch": "torch"}
    for extra, library in needs.items():
        assert f"{library}>={OLDEST[library]}" in extras[extra]


def test_the_platforms_script_installs_them(tmp_path):
    function = re.search(r"^pin_libraries\(\) \{.*?^\}", read(".ci/platforms"), re.M | re.S)[0]
    (tmp_path / "source").symlink_to(ROOT)
    pins = subprocess.check_output(["bash", "-c", f"{function}; pin_libraries"], cwd=tmp_path)
    assert pins.decode().split() == [f"{name}=={release}" for name, release in OLDEST.items()]


def test_the_manual_names_every_step_of_the_platforms_script():
    steps = re.search(r"^STEPS=\(([^)]*)\)", read(".ci/platforms"), re.M)[1].split()
    assert [step for step in steps if f"`{step}`" not in read("docs/installing.md")] == []
