"""`mapkit conformance` with other people's backends."""

import json
import os
import pty
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from mapkit._cli import main
from mapkit._paths import Layout
from mapkit.harness.backend import MapkitBackend
from mapkit.harness.cases import load_cases
from mapkit.harness.snippet import snippet

UNRULY = """
import os, time
from mapkit.harness.backend import MapkitBackend

class Backend:
    supports = staticmethod(lambda op: True)

    def call(self, op, arguments):
        kind = arguments["backprop_val_grad"].dtype.name
        if kind == "int8": os.abort()
        if kind == "int16": time.sleep(600)
        if kind == "int32": return None
        if kind == "int64": raise ValueError("<&\\x00\\x1b[2J")
        try:
            return MapkitBackend().call(op, arguments)
        except Exception as error:
            raise type(error)("worded differently")

def exiting():
    os._exit(3)
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "unruly.py").write_text(UNRULY)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_aborts_hangs_and_nonsense_fail_their_own_cases(folder, capsys):
    (folder / "known.txt").write_text("\ufeff# aborts\r\n*/T=int8  # really\r\n\r\n")
    options = "--backend unruly:Backend --op SparseSliceGrad --timeout 3 --messages none"
    files = "--known-failures known.txt --json out.json --junit out.xml"
    assert main(["conformance", *options.split(), *files.split()]) == 1
    report = json.loads((folder / "out.json").read_text())
    details = {
        case["name"].rpartition("/")[2]: case["detail"]
        for case in report["cases"]
        if "/shapes/" not in case["name"]
    }
    assert details["T=int8"].startswith("a known failure: the backend died: Abort")
    assert details["T=int16"].startswith("the backend gave no answer in 3 s")
    assert "breaks the interface" in details["T=int32"]
    assert details["same_ndims"] == details["T=uint8"] == ""
    assert report["failed"] == len(ElementTree.parse(folder / "out.xml").findall(".//failure")) == 3
    text = capsys.readouterr().out
    assert "\x1b" not in text
    assert "backend.call('SparseSliceGrad'" in text
    assert text.endswith("{passed} passed, 3 failed, {skipped} skipped\n".format(**report))


def test_the_backend_of_the_docs(folder):
    page = (Path(__file__).parent.parent / "docs/backends.md").read_text("utf-8")
    (folder / "tiny.py").write_text(re.search(r"```python\n(.*?)```", page, re.S)[1])
    main([*re.search(r"mapkit (conformance --.*)", page)[1].split(), "--json", "out.json"])
    cases = json.loads((folder / "out.json").read_text())["cases"]
    statuses = {case["name"].partition("/")[2]: case["status"] for case in cases}
    assert statuses["example/distinct_keys"] == "passed"
    assert statuses["example/uninitialized"] == statuses["shapes/distinct_keys"] == "skipped"
    assert statuses["violation/handle_is_scalar"] == "failed"


def test_an_entry_point_names_a_backend(folder, monkeypatch):
    (folder / "mine-1.dist-info").mkdir()
    (folder / "mine-1.dist-info/METADATA").write_text("Name: mine\nVersion: 1\n")
    points = "[mapkit.backends]\nmine = mapkit.harness.backend:MapkitBackend\n"
    (folder / "mine-1.dist-info/entry_points.txt").write_text(points)
    monkeypatch.syspath_prepend(folder)
    assert main(["conformance", "--backend", "mine", "--op", "TensorMapSize"]) == 0


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (
            "--backend nothing",
            "no backend 'nothing': use mapkit, reference, tensorflow or module:attr",
        ),
        ("--backend absent:Backend", "No module named 'absent'"),
        ("--backend os:sep", "has no method 'supports'"),
        ("--backend unruly:exiting", "the backend died: exit 3"),
        ("--known-failures absent.txt", "absent.txt"),
        ("--json absent/out.json", "absent/out.json"),
        ("--mark core,best", "there is no mark 'best'"),
        ("--cases absent", "absent is not a folder"),
        ("--timeout nan", "--timeout"),
    ],
)
def test_a_wrong_call_names_its_cause(capsys, options, cause):
    assert main(["conformance", "--op", "TensorMapSize", *options.split()]) == 2
    assert cause in capsys.readouterr().err


def test_the_reference_passes_without_any_kernel_or_generated_check():
    program = """
import sys
from mapkit._paths import Layout
from mapkit.harness.discovery import load_backend
from mapkit.harness.cases import load_cases
from mapkit.harness.runner import is_supported, run_case
backend = load_backend("reference")
cases = [c for c in load_cases(Layout.of_this_package().cases) if is_supported(c, backend)]
assert len(cases) > 1000 and not any(run_case(case, backend) for case in cases)
forbidden = ("mapkit._native", "mapkit._kernels", "mapkit.generated")
print([name for name in sys.modules if name.startswith(forbidden)])
"""
    root = Path(__file__).parent.parent
    assert subprocess.check_output([sys.executable, "-c", program], text=True, cwd=root) == "[]\n"


def test_every_snippet_runs_and_repeats_its_errors(capsys):
    for case in load_cases(Layout.of_this_package().cases):
        if "/example/" in case["name"] and "$ID" not in json.dumps(case):
            exec(snippet(case), {"np": np, "backend": MapkitBackend()})
            classes = [step["error"]["class"] for step in case["steps"] if "error" in step]
            assert re.findall(r"^\w+", capsys.readouterr().out, re.M) == classes, case["name"]


def test_a_terminal_gets_a_progress_bar():
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "mapkit", "conformance", "--op", "TensorMapSize"]
    subprocess.run(command, stderr=theirs, check=True, cwd=Path(__file__).parent.parent)
    shown = os.read(ours, 4096).decode()
    os.close(ours), os.close(theirs)
    assert re.fullmatch(r"(\r\[#* +\] \d/\d)+\r\x1b\[K", shown)
