"""Backends that take whole programs; the options that choose cases; the reports."""

import copy
import json
import re
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from loaded import CASES, PATHS, SPEC

import mapkit as mk
from mapkit._cli import main
from mapkit.harness import Input, Output, Step, Unsupported
from mapkit.harness.backends.mapkit import MapkitBackend
from mapkit.harness.cases import CaseFileError, kind_of, load_cases
from mapkit.harness.causes import causes_of
from mapkit.harness.comparison import Strictness
from mapkit.harness.isolation import Result
from mapkit.harness.runner import CaseRunner, run_case, what_is_lacking
from mapkit.harness.verdicts import WithControls

RNN = "TensorListSetItem/model/recurrent_net"
BACKENDS = """
from mapkit.harness import Unsupported
from mapkit.harness.backends.mapkit import MapkitBackend

class Careless(MapkitBackend):
    version = "<i>1</i>"

    def call(self, op, arguments):
        kind = arguments["backprop_val_grad"].dtype.name
        if kind == "int8": raise Unsupported("<script>no int8</script>")
        if kind.startswith("uint"): raise RuntimeError(f"<b>'no' {kind}</b>")
        try:
            return super().call(op, arguments)
        except Exception:
            raise RuntimeError("bad") from None
"""


class Compiling:
    """mapkit, as a runtime that takes whole programs and has loops."""

    def __init__(self, call=None):
        self.programs, self.loops, self._call = [], [], call or MapkitBackend().call

    def supports(self, op):
        return True

    def run(self, program):
        self.programs.append(program)
        return program.trace(self._call, program.inputs, self._loop)

    def _loop(self, count, body, values):
        self.loops.append(count)
        for turn in range(count):
            values = body(np.array(turn, np.int32), values)
        return values


@pytest.fixture(autouse=True)
def read_once(monkeypatch, tmp_path):
    def load(folder):
        return list(CASES.values()) if folder == PATHS.cases else load_cases(folder)

    monkeypatch.setattr("mapkit.harness.cases.load_cases", load)
    monkeypatch.setattr("mapkit.harness.runner.load_spec", lambda *_, **__: SPEC)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "careless.py").write_text(BACKENDS)


def programs_of(name):
    backend = Compiling()
    assert run_case(CASES[name], backend) is None
    return backend.programs


def used(argument):
    if isinstance(argument, Output):
        return {argument.step}
    parts = getattr(argument, "handles", argument if isinstance(argument, list) else ())
    return {
        n for part in (parts if isinstance(parts, list | tuple) else [parts]) for n in used(part)
    }


def test_every_case_passes_as_programs_and_has_no_dead_step():
    backend = Compiling()
    runner = CaseRunner(backend, Strictness())
    cases = [case for case in CASES.values() if not what_is_lacking(case, backend)]
    assert {kind_of(case) for case in cases} == {
        *["example", "model", "violation", "dtype", "layout", "alias"]
    }
    for case in cases:
        assert runner.run(case) is None, case["name"]
    for program in (each for each in backend.programs if not each.loops):
        live = {output.step for output in program.outputs}
        for number, step in reversed(list(enumerate(program.steps))):
            sources = {n for argument in step.arguments.values() for n in used(argument)}
            changes_a_table = not SPEC.ops[step.op].outputs
            # A bad call may be given no table at all.
            assert number in live or changes_a_table, [each.op for each in program.steps]
            live |= sources


def test_payloads_are_inputs_and_sizes_are_constants():
    [program] = programs_of("TensorListPushBack/dtype/element_dtype=int8")
    made, pushed, stacked = program.steps
    assert (made.arguments["tensor"], pushed.arguments["tensor"]) == (Input(0), Input(1))
    assert [each.tolist() for each in program.inputs] == [[[31, 0]], [93, 124]]
    assert stacked.arguments["element_shape"].tolist() == [2]
    assert program.outputs == (Output(2, 0),)


def test_a_case_that_goes_on_after_an_error_is_several_programs():
    valid, failing = programs_of("LookupTableInsertV2/violation/key_dtype")
    assert [step.op for step in valid.steps][2:4] == ["LookupTableInsertV2", "LookupTableFindV2"]
    assert [step.op for step in failing.steps][2:] == [
        "LookupTableInsertV2",
        *["LookupTableSizeV2"] * 2,
    ]
    assert failing.outputs == (Output(3, 0), Output(4, 0))  # the sizes of its two tables


def test_a_loop_runs_as_one_or_unrolled():
    backend = Compiling()
    assert run_case(CASES[RNN], backend) is None
    [program] = backend.programs
    assert (backend.loops, len(program.inputs), len(program.outputs)) == ([24], 1, 1)
    [unrolled] = program.trace(MapkitBackend().call, program.inputs)
    np.testing.assert_array_equal(unrolled, program.inputs[0])
    backend._loop = lambda count, body, values: Compiling()._loop(count - 1, body, values)
    assert run_case(CASES[RNN], backend).cause == "TensorListStack gives other values"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda steps: steps[2]["loop"].update(count=25), "within the case"),
        (lambda steps: steps[2]["loop"].update(length=1), "the same calls"),
        (lambda steps: steps[2]["loop"].update(count="2"), "must be an integer"),
        (lambda steps: steps[4].update(loop=steps[2]["loop"]), "cannot hold another"),
        (lambda steps: steps[4]["arguments"]["index"]["tensor"].update(data=[0]), "only count"),
        (lambda steps: steps[-1]["arguments"].update(input_handle={"output": [3, 0]}), "hand on"),
    ],
)
def test_steps_that_are_no_loop_are_refused(tmp_path, change, cause):
    case = copy.deepcopy(CASES[RNN])
    change(case["steps"])
    (tmp_path / "mine.json").write_text(json.dumps({"format": 4, "cases": [case]}))
    with pytest.raises(CaseFileError, match=cause):
        load_cases(tmp_path)


def test_a_program_that_goes_wrong_fails():
    def spoiling(op, arguments):
        outputs = MapkitBackend().call(op, arguments)
        return [outputs[0] + 1] if op == "TensorListLength" else outputs

    def raising(op, arguments):
        raise KeyError("no")

    appends, bad = (
        CASES["TensorListPushBack/example/appends"],
        "SparseSliceGrad/violation/same_ndims",
    )
    assert run_case(appends, Compiling(spoiling)).text.startswith("step 4, TensorListLength:")
    assert run_case(appends, Compiling(raising)).outcome == "refuses"
    assert run_case(CASES[bad], Compiling(raising)).outcome == "other_error"
    assert run_case(CASES[bad], Compiling(lambda *_: [np.zeros(4)])).outcome == "accepts"
    short = Compiling()
    short.run = lambda program: []
    assert "0 outputs, not 2" in run_case(appends, short).text


@pytest.mark.parametrize("kind", ["example", "violation", "gradient", "shapes"])
def test_unsupported_is_never_taken_for_a_result(kind):
    class Lacking(MapkitBackend):
        def _apply(self, op, arguments):
            raise Unsupported("no")

    case = next(case for name, case in CASES.items() if name.startswith(f"SparseSlice/{kind}/"))
    for backend in [Lacking(), Compiling(Lacking().call)]:
        if not what_is_lacking(case, backend):
            with pytest.raises(Unsupported):
                CaseRunner(backend, Strictness("none", "any")).run(case)


def test_an_error_counts_only_if_the_op_compiles():
    class FrontEnd:
        def run(self, case):
            is_refused = any("error" in step for step in case["steps"])
            has_op = case["name"].startswith("SparseSlice/")
            return Result("passed") if is_refused or has_op else Result("skipped", "unsupported")

    runner = WithControls(FrontEnd(), list(CASES.values()))
    assert runner.run(CASES["SparseSlice/violation/same_rank"]).status == "passed"
    assert runner.run(CASES["SparseReorder/violation/same_rank"]).status == "skipped"


@pytest.mark.parametrize("outcome", ["refuses", "aborts", "hangs"])
@pytest.mark.parametrize(("bad", "status"), [(1, "passed"), (2, "passed"), (1000, "skipped")])
def test_an_error_counts_only_if_a_valid_call_runs(outcome, bad, status):
    tried = []

    class Refusing:
        def run(self, case):
            if any("error" in step for step in case["steps"]):
                return Result("passed")
            tried.append(case["name"])
            return Result("failed", outcome) if len(tried) <= bad else Result("passed")

    runner = WithControls(Refusing(), list(CASES.values()))
    for name in ("same_rank", "T_allowed"):
        assert runner.run(CASES[f"SparseSlice/violation/{name}"]).status == status
    assert len(set(tried)) == len(tried) == min(bad + 1, 3)


@pytest.mark.parametrize("lacking", ["bfloat16", "/example/", "/dtype/"])
def test_an_error_counts_where_only_some_valid_cases_compile(lacking):
    class Partial:
        def run(self, case):
            return Result("skipped", "unsupported") if lacking in case["name"] else Result("passed")

    runner = WithControls(Partial(), list(CASES.values()))
    assert runner.run(CASES["SparseSlice/violation/same_rank"]).status == "passed"


def test_a_broken_interface_is_one_cause():
    backend = Compiling()
    backend.run = lambda program: None
    cases = [CASES["SparseSliceGrad/example/shifted"], CASES["TensorListLength/example/two"]]
    [cause] = causes_of([(case, Result("failed", *run_case(case, backend))) for case in cases])
    assert cause.text.endswith("run gave a NoneType, not a list") and len(cause.failures) == 2


def test_a_loop_that_ends_a_case_is_not_dead_code():
    backend = Compiling()
    assert run_case({**CASES[RNN], "steps": CASES[RNN]["steps"][:-1]}, backend) is None
    [program] = backend.programs
    assert program.outputs == (Output(50, 0),)
    assert program.steps[50] == Step("TensorListLength", {"input_handle": Output(49, 0)})


def test_one_fault_fails_few_cases_and_is_one_cause():
    class Forgetting(MapkitBackend):
        def _apply(self, op, arguments):
            outputs = super()._apply(op, arguments)
            if op == "TensorListPushBack":
                return [mk.raw_ops.TensorListResize(outputs[0], len(outputs[0]) - 1)]
            return outputs

    derived = ("dtype", "layout", "alias", "violation")
    lists = [x for name, x in CASES.items() if "TensorList" in name and kind_of(x) in derived]
    failures = [(case, run_case(case, Forgetting())) for case in lists]
    results = [(case, Result("failed", *failure)) for case, failure in failures if failure]
    own = [each for each in results if each[0]["name"].startswith("TensorListPushBack/")]
    [cause] = causes_of(own)
    assert len(cause.failures) == 17  # each dtype, and the layout
    assert all(kind_of(case) == "violation" for case, _ in results if (case, _) not in own)
    assert len(results) - len(own) <= 3


def test_only_a_violation_among_the_derived_cases_has_an_error_and_it_has_one():
    for case in CASES.values():
        if kind_of(case) in ("dtype", "layout", "alias", "violation"):
            errors = sum("error" in step for step in case["steps"])
            assert errors == (kind_of(case) == "violation"), case["name"]


def report(*options):
    status = main(["conformance", *options, "--json", "out.json"])
    return status, {x["name"]: x for x in json.loads(Path("out.json").read_text())["cases"]}


def test_options_that_choose_cases(capsys):
    _, cases = report("--op", "SparseSlice", "--kind", "dtype,layout", "--dtype", "int8,string")
    assert sorted(cases) == ["SparseSlice/dtype/T=int8", "SparseSlice/dtype/T=string"]
    _, cases = report("--case", "*/model/dec*", "--case", RNN)
    assert sorted(cases) == ["TensorListPushBack/model/decoder", RNN]
    for wrong, cause in [
        ("--kind best", "no kind 'best': use example"),
        ("--dtype float", "no dtype 'float': use bool"),
        ("--case Nothing", "no case matches 'Nothing'"),
        ("--html a --json a", "different files"),
    ]:
        assert main(["conformance", *wrong.split()]) == 2
        assert cause in capsys.readouterr().err


@pytest.mark.parametrize(
    ("errors", "status"), [("class", "failed"), ("any", "passed"), ("skip", "skipped")]
)
def test_what_an_error_needs(errors, status):
    names = ["SparseSliceGrad/violation/same_ndims", "SparseSliceGrad/example/shifted"]
    options = [word for name in names for word in ("--case", name)]
    _, cases = report("--backend", "careless:Careless", "--errors", errors, *options)
    assert [cases[name]["status"] for name in names] == [status, "passed"]


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


def test_reports_group_by_cause_and_keep_a_backends_text_as_text(capsys):
    options = "--backend careless:Careless --op SparseSliceGrad --kind dtype --html out.html"
    status, cases = report(*options.split())
    text = capsys.readouterr().out
    assert (status, text.count("FAILED")) == (1, 1)
    assert "FAILED SparseSliceGrad/dtype/T=uint8" in text and "3 more fail alike" in text
    assert re.search(r"Skipped as unsupported\n +1  <script>no ", text)
    assert cases["SparseSliceGrad/dtype/T=int8"]["outcome"] == "unsupported"
    page = Page(Path("out.html").read_text("utf-8"))
    assert not {"script", "b", "i", "link", "img"} & {tag for tag, _ in page.tags}
    assert all(x in page.text for x in ("<script>no int8</script>", "<b>'no' uint8", "<i>1</i>"))
    cells = [each for tag, each in page.tags if tag == "a" and "class" in each]
    assert [each["class"] for each in cells[:9]] == [
        "skipped",
        *["passed"] * 3,
        *["refused"] * 4,
        "passed",
    ]
    panels = [f"#{each['id']}" for tag, each in page.tags if tag == "section"]
    assert [each["href"] for each in cells] == panels and len(panels) == len(cases)


def test_only_the_json_spells_out_a_large_tensor(tmp_path, capsys):
    (tmp_path / "mute.py").write_text("supports = lambda op: True\nrun = lambda program: []\n")
    (tmp_path / "holder.py").write_text("import mute\n")
    _, cases = report("--backend", "holder:mute", "--case", RNN, "--html", "out.html")
    assert "'3071.0']" in cases[RNN]["detail"]
    for text in (capsys.readouterr().out, Page(Path("out.html").read_text("utf-8")).text):
        assert "3071.0" not in text and "... (--json has it all)" in text


def test_the_page_has_the_kinds_in_their_order_and_then_the_dtypes():
    report("--op", "TensorListPushBack", "--html", "out.html")
    columns = re.findall(r"<th><span>(\w+)", Path("out.html").read_text("utf-8"))
    assert columns[:7] == ["example", "model", "violation", "layout", "gradient", "shapes", "bool"]


def test_leaving_out_every_case_is_not_blamed_on_the_backend(capsys):
    assert report("--case", "SparseSlice/violation/*", "--errors", "skip")[0] == 1
    assert "Nothing was tested: --errors skip leaves out every case" in capsys.readouterr().out


def test_the_dtype_sets_of_the_docs():
    page = (Path(__file__).parents[2] / "docs/spec.md").read_text("utf-8")
    part = page.partition("## Dtype sets")[2].partition("\n## ")[0]
    sets = {}
    for name, *members in (re.findall(r"`(\w+)`", x) for x in re.findall(r"(?m)^\| `.*", part)):
        sets[name] = {dtype for member in members for dtype in sets.get(member, [member])}
        assert sets[name] == {getattr(x, "name", x) for x in SPEC.dtype_sets[name]}
    assert len(sets) == 7


def test_the_compiling_backend_of_the_docs(tmp_path, capsys):
    page = (Path(__file__).parents[2] / "docs/backends.md").read_text("utf-8")
    part = page.partition("## Whole programs")[2]
    code = re.search(r"```python\n(.*?)```", part, re.S)[1]
    assert len(code.splitlines()) < 60
    (tmp_path / "buffers.py").write_text(code)
    assert main(re.search(r"mapkit (conformance [^#\n]*)", part)[1].replace("'", "").split()) == 1
    assert f"`{capsys.readouterr().out.splitlines()[-1]}`" in part


def test_a_model_reads_only_its_last_results():
    [program] = programs_of("SparseSegmentMean/model/feature_of_ids")
    assert program.outputs == (Output(1, 0),)


def test_an_output_that_a_runtime_lacks_is_no_pass_and_hides_no_fault():
    def lacking(shift):
        def call(op, arguments):
            outputs = MapkitBackend().call(op, arguments)
            return [outputs[0] + shift, None] if op == "TensorListConcat" else outputs

        return Compiling(call)

    case = CASES["TensorListConcat/dtype/element_dtype=float32"]
    with pytest.raises(Unsupported, match="lacks the second output of TensorListConcat"):
        run_case(case, lacking(0))
    assert run_case(case, lacking(1)).cause == "TensorListConcat gives other values"


def test_errors_that_share_their_first_line_have_their_own_causes():
    def refusing(op, arguments):
        reason = "no rule" if op == "SparseSlice" else "a rank is dynamic"
        raise RuntimeError(f"Exception from core.cpp:112:\n{'-' * 300}\n{reason} at {id(op):#x}")

    names = ["SparseSlice/dtype/T=int8", "SparseReorder/dtype/T=int8", "SparseSplit/dtype/T=int8"]
    results = [
        (CASES[x], Result("failed", *run_case(CASES[x], Compiling(refusing)))) for x in names
    ]
    found = [(cause.ops, cause.text.rpartition("- ")[2]) for cause in causes_of(results)]
    assert found == [
        (["SparseReorder", "SparseSplit"], "a rank is dynamic at *"),
        (["SparseSlice"], "no rule at *"),
    ]


def test_reports_tell_wrong_values_from_refusals_and_from_cases_not_run(tmp_path, capsys):
    (tmp_path / "mixed.py").write_text(
        "from careless import Careless\n"
        "class Mixed(Careless):\n"
        "    def call(self, op, arguments):\n"
        "        return [x + (x.dtype == 'int16') for x in super().call(op, arguments)]\n"
    )
    options = ["--backend", "mixed:Mixed", "--errors", "skip", "--html", "out.html"]
    options += ["--case", "SparseSliceGrad/dtype/*int*", "--case", "SparseSliceGrad/*/same_ndims"]
    report(*options, "--junit", "out.xml")
    counts = {"passed": 2, "wrong result": 1, "refusal": 4, "unsupported": 1, "not run": 1}
    summary = json.loads(Path("out.json").read_text())
    assert summary["categories"] == counts
    assert [(x["category"], len(x["cases"])) for x in summary["causes"]] == [
        ("wrong result", 1),
        ("refusal", 4),
    ]
    text = capsys.readouterr().out
    assert re.search(rf"Op +{' +'.join(counts)}\nSparseSliceGrad +2 +1 +4 +1 +1\n", text)
    assert re.search(r"Wrong result: .*\n +1  SparseSliceGrad gives other values\n", text)
    assert re.search(r"Refusal: .*\n +4  RuntimeError: <b>'no' \*</b> \(in SparseSliceGrad\)", text)
    page = Page(Path("out.html").read_text("utf-8"))
    styles = {each["class"] for tag, each in page.tags if tag == "a" and "class" in each}
    assert styles == {"passed", "wrong", "refused", "skipped", "unrun"}
    assert Path("out.xml").read_text().count('type="refusal"') == 4
