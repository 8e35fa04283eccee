"""The records of the graph runtimes are current, and every failure in them is explained."""

import re
from pathlib import Path

import pytest

from conformance.runtimes import page, records
from conformance.runtimes.faults import FAULTS, RUNTIMES
from mapkit.harness.cases import digest

each_runtime = pytest.mark.parametrize("runtime", RUNTIMES)


@pytest.fixture(scope="module")
def current_digests():
    return {case["name"]: digest(case) for case in records.recorded_cases()}


@each_runtime
def test_a_record_has_every_case_as_it_is_now(runtime, current_digests):
    recorded = {each["name"]: each["digest"] for each in records.read(runtime)["cases"]}
    assert recorded == current_digests, "after changing a case, run `make record`"


@each_runtime
def test_each_failure_has_one_fault_and_each_skip_a_reason(runtime):
    for result in records.read(runtime)["cases"]:
        faults = [fault for fault in FAULTS if fault.explains(runtime, result)]
        assert len(faults) == (result["status"] == "failed"), result
        if result["status"] == "skipped":
            assert result["outcome"] == "unsupported" and result["detail"], result
        assert not re.search(r"/\w+/\w+/\w+\.py", result["detail"]), "it names a local file"


def test_the_control_runs_everything():
    assert records.read("tensorflow-graph")["skipped"] == 0


@pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: fault.text[:40])
def test_each_fault_shows_and_a_wrong_value_is_reproduced(fault):
    for runtime in fault.runtimes:
        assert any(fault.explains(runtime, each) for each in records.read(runtime)["cases"])
    assert (fault.reproduction is not None) == (fault.outcome == "other_result")


def test_the_page_is_current():
    assert (Path(__file__).parents[2] / "docs/runtimes.md").read_text("utf-8") == page.render()
