"""Suggests the valid names when a user gives a wrong one."""

from collections.abc import Iterable
from difflib import SequenceMatcher


def expected_one_of(choices: Iterable[str], wrong: str) -> str:
    """List the choices, with the nearest first."""
    nearest = sorted(choices, key=lambda each: -SequenceMatcher(None, wrong[:80], each).ratio())
    return f"expected one of {', '.join(nearest)}"
