"""What the reports call each way in which a case can end."""

from mapkit.harness.child import Result
from mapkit.harness.verdicts import is_known_failure

PASSED = "passed"
# The worst first: a wrong value misleads a user, while a refusal only stops one.
FAILURES = ("wrong result", "missed error", "crash or hang", "refusal", "wrong error", "broken")
SKIPS = ("unsupported", "known failure", "not run")
MEANINGS = {
    "wrong result": "gave other values, shapes, dtypes or gradients",
    "missed error": "accepted a call that should fail",
    "crash or hang": "died, or gave no answer in time",
    "refusal": "raised an error for a valid call",
    "wrong error": "raised another class of error, or another message",
    "broken": "broke the interface, or did not fail as its mark states",
    "unsupported": "lacks an op, a dtype or a method",
    "known failure": "failed as a mark or --known-failures states",
    "not run": "was not given the case",
}
_BY_OUTCOME = {
    "other_result": "wrong result",
    "accepts": "missed error",
    "aborts": "crash or hang",
    "hangs": "crash or hang",
    "refuses": "refusal",
    "other_error": "wrong error",
    "other_message": "wrong error",
}


def category_of(result: Result) -> str:
    """One of FAILURES or SKIPS, or PASSED."""
    if result.status == "failed":
        return _BY_OUTCOME.get(result.outcome, "broken")
    if result.status == "passed":
        return PASSED
    if result.outcome in ("not_run", "left_out", "undefined"):
        return "not run"
    is_lacking = result.outcome in ("lacks", "unsupported") and not is_known_failure(result)
    return "unsupported" if is_lacking else "known failure"
