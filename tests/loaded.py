"""The spec and its cases, read once for all the test files. No test may change them."""

from mapkit._paths import Layout
from mapkit.codegen.loader import load_spec
from mapkit.harness.cases import load_cases

LAYOUT = Layout.of_this_package()
SPEC = load_spec(LAYOUT.spec)
CASES = {case["name"]: case for case in load_cases(LAYOUT.cases)}
