"""`--backend exec:COMMAND`: the runtime in C of the examples, and programs that misbehave."""

import fcntl
import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from loaded import CASES, PATHS

from mapkit._cli import main
from mapkit.harness.cases import load_cases

ROOT = Path(__file__).parents[2]
FIND = "LookupTableFindV2/dtype/Tout=float64"
SIZE = "AnonymousMutableHashTable/dtype/value_dtype=int64"
# mapkit itself behind the protocol, written from the docs. `misbehave` sees each call first.
SERVER = """
import fcntl, json, os, signal, subprocess, sys, time
from pathlib import Path
import numpy as np
from mapkit.harness.backends.mapkit import MapkitBackend
from mapkit.harness.scope import Scope
from mapkit.harness.tensors import encode_tensor, is_data

def misbehave(request): {}

class Handles(Scope):
    def resolve(self, argument):
        return handles[argument["handle"]] if "handle" in argument else super().resolve(argument)

def encoded(output):
    if is_data(output):
        return {{"tensor": encode_tensor(output)}}
    handles.append(output)
    return {{"handle": len(handles) - 1}}

handles, scope = [], Handles(Path())
for request in map(json.loads, sys.stdin):
    if request["request"] == "hello":
        import mapkit.raw_ops
        answer = {{"ops": mapkit.raw_ops.__all__}}
    elif not (answer := misbehave(request)):
        try:
            outputs = MapkitBackend().call(request["op"], scope.arguments(request))
            answer = {{"outputs": list(map(encoded, outputs))}}
        except Exception as error:
            answer = {{"error": {{"class": type(error).__name__, "message": str(error)}}}}
    print(json.dumps({{"id": request["id"], **answer}}), flush=True)
"""


@pytest.fixture(autouse=True)
def read_once(monkeypatch, tmp_path):
    def load(folder):
        return list(CASES.values()) if folder == PATHS.cases else load_cases(folder)

    monkeypatch.setattr("mapkit.harness.cases.load_cases", load)
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(sys.path))
    monkeypatch.chdir(tmp_path)


def run(command, *options):
    status = main(["conformance", "--backend", f"exec:{command}", "--json", "out.json", *options])
    report = json.loads(Path("out.json").read_text())
    return status, report, {case["name"]: case for case in report["cases"]}


def server(misbehaviour="pass"):
    Path("my server.py").write_text(SERVER.format(misbehaviour))
    return shlex.join([sys.executable, "my server.py"])


def test_the_runtime_in_c():
    source = ROOT / "examples/c_runtime/runtime.c"
    plain = {name: x for name, x in os.environ.items() if name != "LD_PRELOAD"}
    flags = ["-std=c11", "-Wall", "-Wextra", "-Werror"]
    subprocess.run(["cc", *flags, source, "-o", "runtime"], check=True, env=plain)
    status, report, cases = run("./runtime", "--messages", "none")
    assert (status, report["version"], report["failed"]) == (0, "1.0", 0)
    assert cases[FIND]["status"] == cases[SIZE]["status"] == "passed"
    assert cases["LookupTableInsertV2/violation/value_dtype"]["status"] == "passed"
    assert cases["LookupTableFindV2/dtype/Tin=string"]["outcome"] == "unsupported"
    assert cases["SparseSlice/dtype/T=int64"]["detail"] == "the backend lacks the op SparseSlice"

    page = (ROOT / "docs/backends.md").read_text("utf-8")
    lines = page.partition("```text\n")[2].partition("```")[0].splitlines()
    requests = "".join(f"{line.removeprefix('> ')}\n" for line in lines[::2])
    answers = subprocess.check_output("./runtime", input=requests, text=True, env=plain)
    assert len(lines) == 6 and answers.splitlines()[1:] == lines[3::2]

    narrow = source.read_text().replace("strtoll(", "(int32_t)strtoll(").replace("%.17g", "%.9g")
    Path("narrow.c").write_text(narrow)
    subprocess.run(["cc", f"-I{source.parent}", "narrow.c", "-o", "narrow"], check=True, env=plain)
    _, _, cases = run("./narrow", "--case", FIND, "--case", SIZE)
    assert cases[FIND]["outcome"] == cases[SIZE]["outcome"] == "other_result"


def test_the_protocol_carries_every_kind_of_argument_and_output():
    status, report, _ = run(server(), "--kind", "example,violation,layout,model")
    assert (status, report["failed"]) == (0, 0)
    assert report["passed"] > 1000


@pytest.mark.parametrize(
    ("fault", "outcome", "detail"),
    [
        ("os.kill(os.getpid(), signal.SIGKILL)", "aborts", "the backend died: Killed"),
        ("subprocess.Popen(['sleep', '60']) and os._exit(4)", "aborts", "died: exit 4"),
        ("os.close(1) or time.sleep(60)", "aborts", "closed its standard output"),
        ("print(json.dumps({'id': 1, 'outputs': []}), flush=True)", "invalid", "id must be 2"),
        ("os._exit(3)", "aborts", "the backend died: exit 3"),
        ("print('debugging', flush=True)", "invalid", "must go to standard error"),
        ("print([1], flush=True)", "invalid", "an answer must be an object"),
        ("{'outputs': [], 'unsupported': ''}", "invalid", "an object with one of"),
        ("{'outputs': [{'handle': True}]}", "invalid", "with an integer or a string"),
        ("{'error': {'class': '', 'message': ''}}", "invalid", "error.class must be a name"),
        (
            "{'outputs': [{'tensor': {'dtype': 'int8', 'shape': [2], 'data': [1]}}]}",
            "invalid",
            "data has size 1, but the shape is [2]",
        ),
    ],
)
def test_a_fault_costs_one_case_and_is_never_an_expected_error(fault, outcome, detail):
    bad = "SparseSlice/violation/same_rank"
    command = server(f"return request['op'] == 'SparseSlice' and ({fault})")
    options = "--case", bad, "--case", "TensorListLength/example/two", "--errors", "any"
    status, _, cases = run(command, *options)
    assert [case["status"] for case in cases.values()] == ["failed", "passed"]
    assert (status, cases[bad]["outcome"]) == (1, outcome)
    assert cases[bad]["detail"].startswith("step 1, SparseSlice: ")
    assert detail in cases[bad]["detail"] and '{"op": "SparseSlice"' in cases[bad]["detail"]


def test_a_hang_costs_one_case_and_leaves_no_process():
    hang = "fcntl.flock(os.open('lock', os.O_CREAT), fcntl.LOCK_EX), time.sleep(3600)"
    command = server(f"return request['op'] == 'SparseSlice' and ({hang})")
    wrapped = shlex.join(["sh", "-c", f"{command}; true"])  # so the program is a grandchild
    names = "SparseSlice/dtype/T=int8", "TensorListLength/example/two"
    _, _, cases = run(wrapped, "--case", names[0], "--case", names[1], "--timeout", "5")
    assert [case["outcome"] for case in cases.values()] == ["hangs", ""]
    with open("lock") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # which waits for as long as the program lives


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("", "write a command after exec:"),
        ("./nothing", "No such file or directory"),
        ("echo 'open", "No closing quotation"),
        ("false", "the backend died: exit 1"),
        ("echo hello", "wrote 'hello', which is not one line of JSON"),
        ("cat", "the answer to hello has the unknown key 'request'"),
    ],
)
def test_a_command_that_does_not_start_is_a_wrong_call(command, cause, capsys):
    assert main(["conformance", "--backend", f"exec:{command}"]) == 2
    assert cause in capsys.readouterr().err


def test_a_program_that_does_not_flush_is_told_so(monkeypatch, capsys):
    monkeypatch.setattr("mapkit.harness.isolation._SECONDS_TO_GREET", 1)
    assert main(["conformance", "--backend", "exec:sleep 600", "--timeout", "1"]) == 2
    assert "must end in a newline, and be flushed" in capsys.readouterr().err
