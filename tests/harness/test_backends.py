"""`mapkit conformance` with other people's backends."""

import json
import os
import pty
import re
import signal
import subprocess
import sys
import termios
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from loaded import CASES, PATHS

from mapkit._cli import main
from mapkit.harness.backends.mapkit import MapkitBackend
from mapkit.harness.cases import load_cases
from mapkit.harness.runner import run_case
from mapkit.harness.snippet import snippet

UNRULY = """
import atexit, os, time
from mapkit.harness.backends.mapkit import MapkitBackend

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

class Lacking(MapkitBackend):
    supports = staticmethod(lambda op: False)

class Talking(MapkitBackend):
    def __init__(self):
        super().__init__()
        atexit.register(print, "cleaned up")

    def call(self, op, arguments):
        print("called", op)
        return super().call(op, arguments)

class Fatal(Talking):
    def __init__(self):
        super().__init__()
        open("lock", "x").close()

    def call(self, op, arguments):
        outputs = super().call(op, arguments)
        return os.abort() if op == "EmptyTensorMap" else outputs

class Hanging(MapkitBackend):
    def call(self, op, arguments):
        if op == "EmptyTensorMap":
            print("hanging", flush=True)
            time.sleep(60)
        return super().call(op, arguments)
"""
ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "unruly.py").write_text(UNRULY)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture(autouse=True)
def cases_read_once(monkeypatch):
    def load(folder):
        return list(CASES.values()) if folder == PATHS.cases else load_cases(folder)

    monkeypatch.setattr("mapkit.harness.cases.load_cases", load)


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
    assert details["T=int8"].startswith(
        "a known failure: step 1, SparseSliceGrad: the backend died"
    )
    assert details["T=int16"].startswith(
        "step 1, SparseSliceGrad: the backend gave no answer in 3 s"
    )
    assert details["T=int32"].startswith("step 1, SparseSliceGrad: the backend breaks the")
    assert details["same_ndims"] == details["T=uint8"] == ""
    assert report["failed"] == len(ElementTree.parse(folder / "out.xml").findall(".//failure")) == 3
    for suite in ElementTree.parse(folder / "out.xml").getroot():
        tags = dict(tests="testcase", failures="failure", errors="error", skipped="skipped")
        counts = {name: str(len(suite.findall(f".//{tag}"))) for name, tag in tags.items()}
        assert suite.attrib == {"name": "SparseSliceGrad", **counts}
    text = capsys.readouterr().out
    assert "\x1b" not in text
    assert "backend.call('SparseSliceGrad'" in text
    closing = "{passed} passed, 3 failed, {skipped} skipped\n".format(**report)
    assert text.endswith(f"\nKnown failures among the skipped: 1\n{closing}")


def test_the_backend_of_the_docs(folder, capsys):
    page = (ROOT / "docs/backends.md").read_text("utf-8")
    (folder / "tiny.py").write_text(re.search(r"```python\n(.*?)```", page, re.S)[1])
    main([*re.search(r"mapkit (conformance --[^#\n]*)", page)[1].split(), "--json", "out.json"])
    cases = json.loads((folder / "out.json").read_text())["cases"]
    statuses = {case["name"].partition("/")[2]: case["status"] for case in cases}
    assert statuses["example/distinct_keys"] == "passed"
    assert statuses["example/uninitialized"] == statuses["shapes/distinct_keys"] == "skipped"
    assert statuses["violation/handle_is_scalar"] == "failed"
    assert f"`{capsys.readouterr().out.splitlines()[-1]}`" in page


def test_an_entry_point_names_a_backend(folder, monkeypatch):
    (folder / "mine-1.dist-info").mkdir()
    (folder / "mine-1.dist-info/METADATA").write_text("Name: mine\nVersion: 1\n")
    points = "[mapkit.backends]\nmine = mapkit.harness.backends.mapkit:MapkitBackend\n"
    (folder / "mine-1.dist-info/entry_points.txt").write_text(points)
    monkeypatch.syspath_prepend(folder)
    assert main(["conformance", "--backend", "mine", "--op", "TensorMapSize"]) == 0


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (
            "--backend nothing",
            "no backend 'nothing': use litert, mapkit, reference, tensorflow, tensorflow-graph, "
            "xla, module:attr or exec:COMMAND",
        ),
        ("--backend absent:Backend", "No module named 'absent'"),
        ("--backend os:sep", "has no method 'supports'"),
        ("--backend unruly:exiting", "the backend died: exit 3"),
        ("--known-failures absent.txt", "absent.txt"),
        ("--json absent/out.json", "absent/out.json"),
        ("--mark core,best", "there is no mark 'best'"),
        ("--cases absent", "absent is not a folder"),
        ("--backend ./unruly.py:Backend", "write a module name, such as unruly"),
        ("--backend unruly.py:Backend", "write a module name, such as unruly"),
        ("--json a --junit ./a", "must name different files"),
        ("--op Nothing", "matches 'Nothing'"),
        ("--timeout nan", "--timeout"),
    ],
)
def test_a_wrong_call_names_its_cause(capsys, options, cause):
    assert main(["conformance", "--op", "TensorMapSize", *options.split()]) == 2
    assert cause in capsys.readouterr().err


@pytest.mark.slow
def test_the_reference_passes_without_any_kernel_or_generated_check():
    program = """
import sys
from mapkit._base.paths import ProjectPaths
from mapkit.harness.backends.discovery import load_backend
from mapkit.harness.cases import load_cases
from mapkit.harness.runner import run_case, what_is_lacking
backend = load_backend("reference")
cases = load_cases(ProjectPaths.of_this_package().cases)
cases = [case for case in cases if not what_is_lacking(case, backend)]
assert len(cases) > 1000 and not any(run_case(case, backend) for case in cases)
forbidden = ("mapkit._native", "mapkit._kernels", "mapkit.generated")
# The stand-in for a module that has moved has no __spec__, and loads nothing.
print([name for name, x in sys.modules.items() if name.startswith(forbidden) and x.__spec__])
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True, cwd=ROOT) == "[]\n"


def test_every_snippet_runs_and_repeats_its_errors(capsys):
    for case in CASES.values():
        if "/example/" in case["name"]:
            exec(snippet(case), {"np": np, "backend": MapkitBackend()})
            classes = [step["error"]["class"] for step in case["steps"] if "error" in step]
            assert re.findall(r"^\w+", capsys.readouterr().out, re.M) == classes, case["name"]


class Logging(MapkitBackend):
    """Logs every call, apart from what differs between two runs."""

    def __init__(self):
        super().__init__()
        self.log = []

    def describe(self, value):
        if isinstance(value, np.ndarray):
            items = [self.describe(item) for item in value.ravel().tolist()]
            return value.dtype, value.shape, value.size > 1 and value.strides, items
        if isinstance(value, str | bytes | int | float | complex | list | tuple):
            return re.sub(r"id[0-9a-f]{32}|[^']*/", "", repr(value))
        return type(value)

    def _apply(self, op, arguments):
        self.log.append((op, {name: self.describe(value) for name, value in arguments.items()}))
        return super()._apply(op, arguments)

    def gradient(self, program, sources, weights):
        gradients = super().gradient(program, sources, weights)
        self.log.append([self.describe(each) for each in (*sources, *weights, *gradients)])
        return gradients

    def infer(self, op, arguments):
        self.log.append({name: self.describe(value) for name, value in arguments.items()})
        return super().infer(op, arguments)


@pytest.mark.slow
def test_a_snippet_makes_the_calls_that_its_case_does():
    for case in CASES.values():
        if "=" not in case["name"]:  # another dtype adds nothing
            real, pasted = Logging(), Logging()
            assert run_case(case, real) is None
            exec(snippet(case), {"np": np, "backend": pasted})
            assert pasted.log == real.log, case["name"]


@pytest.fixture
def start(folder):
    """Starts the command with buffered output, and checks that it leaves no temporary files."""
    (folder / "temporary").mkdir()
    changes = {"PYTHONUNBUFFERED": "", "PYTHONPATH": str(ROOT), "TMPDIR": str(folder / "temporary")}

    def start(backend, stdout=subprocess.PIPE):
        options = f"conformance --op TensorListLength --json out.json --backend unruly:{backend}"
        return subprocess.Popen(
            [sys.executable, "-m", "mapkit", *options.split()],
            stdout=stdout,
            stderr=subprocess.PIPE,
            text=True,
            env=os.environ | changes,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )

    yield start
    assert not list((folder / "temporary").glob("mapkit-*"))


def outcomes():
    cases = json.loads(Path("out.json").read_text())["cases"]
    return [case["outcome"] or case["status"] for case in cases]


def test_a_backend_prints_and_cleans_up(start):
    text, _ = start("Talking").communicate()
    assert text.startswith("called TensorListFromTensor\n")
    assert re.search(r"\ncleaned up\nUsing the spec in .*\n\nOp ", text)


def test_a_reader_that_leaves_changes_nothing(start):
    reader, writer = os.pipe()
    os.close(reader)
    process = start("Talking", stdout=writer)
    os.close(writer)
    assert (process.communicate()[1], process.returncode) == ("", 0)
    assert set(outcomes()) == {"passed"}


def test_a_backend_that_cannot_load_again_keeps_its_results(start):
    process = start("Fatal")
    text, _ = process.communicate()
    assert process.returncode == 1
    assert "called EmptyTensorMap\n" in text
    assert "step 1, EmptyTensorMap: the backend died" in text
    assert "again after TensorListLength/violation/is_list: cannot load" in text
    assert {"passed", "aborts", "not_run"} == set(outcomes())


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_ends_a_hung_child_and_keeps_the_results(start, number):
    process = start("Hanging")
    assert process.stdout.readline() == "hanging\n"
    process.send_signal(number)
    text, noise = process.communicate(timeout=20)  # the child holds these pipes while it lives
    if number != signal.SIGKILL:
        assert (process.returncode, noise) == (128 + number, "")
        assert re.search(r"during TensorListLength/violation/is_list\n\d passed, 0 failed", text)
        assert {"passed", "not_run"} == set(outcomes())


def test_a_run_that_tests_nothing_fails(capsys):
    assert main(["conformance", "--backend", "unruly:Lacking", "--op", "TensorMapSize"]) == 1
    assert re.search(r"\nNothing was tested.*\n0 passed, 0 failed", capsys.readouterr().out)


def test_only_a_whole_run_names_a_stale_known_failure(folder, capsys):
    step = {"op": "EmptyTensorMap", "arguments": {}}
    cases = [
        {"name": f"{op}/example/a", "mark": "core", "steps": [{**step, "outputs": outputs}]}
        for op, outputs in (("Bad", []), ("Good", [{"handle": True}]))
    ]
    (folder / "mine.json").write_text(json.dumps({"format": 1, "cases": cases}))
    (folder / "known.txt").write_text("Bad/*\nGood/*\n")
    command = ["conformance", "--cases", ".", "--known-failures", "known.txt"]
    assert main(command) == 0
    assert capsys.readouterr().out.splitlines()[-3:] == [
        "Known failures among the skipped: 1",
        "The known failure Good/* matches no failing case",
        "1 passed, 0 failed, 1 skipped",
    ]
    assert main([*command, "--op", "Bad"]) == 0
    assert "matches no" not in capsys.readouterr().out


def test_repeated_filters_add_up(capsys):
    options = "--op TensorMapSize --op SparseSliceGrad --mark core --mark fix"
    assert main(["conformance", *options.split()]) == 0
    rows = set(re.findall(r"^\w+", capsys.readouterr().out, re.M))
    assert {"TensorMapSize", "SparseSliceGrad", "core", "fix"} <= rows


def test_a_terminal_gets_a_progress_bar():
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    command = [sys.executable, "-m", "mapkit", "conformance", "--op", "TensorMapSize"]
    subprocess.run(command, stderr=theirs, check=True, cwd=ROOT)
    shown = os.read(ours, 4096).decode()
    os.close(ours), os.close(theirs)
    assert re.fullmatch(r"(\r +\d+%\|.*\| \d/\d [^\r]*)+\r +\r", shown)
