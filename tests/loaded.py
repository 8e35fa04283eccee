"""The spec and its cases, read once for all the test files. No test may change them."""

from mapkit._base.paths import ProjectPaths
from mapkit._spec.loader import load_spec
from mapkit.harness.cases import load_cases

PATHS = ProjectPaths.of_this_package()
SPEC = load_spec(PATHS.spec)
CASES = {case["name"]: case for case in load_cases(PATHS.cases)}
