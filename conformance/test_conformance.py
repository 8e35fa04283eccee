"""The conformance suite under pytest: `pytest conformance/`."""

from pathlib import Path

import pytest

from mapkit.harness.backends.mapkit import MapkitBackend
from mapkit.harness.cases import load_cases
from mapkit.harness.runner import run_case

CASES = load_cases(Path(__file__).parent / "cases")


@pytest.mark.parametrize("case", CASES, ids=[case["name"] for case in CASES])
def test_case(case):
    failure = run_case(case, MapkitBackend())
    assert failure is None, failure.text
