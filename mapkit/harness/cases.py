"""Reads case files, and refuses a malformed one with its cause. docs/cases.md has the format."""

import hashlib
import json
import re
from fnmatch import fnmatchcase
from pathlib import Path

from mapkit._base.limits import parse_json, read_regular_file
from mapkit._base.messages import readable
from mapkit.harness.tensors import Json, parse_integer
from mapkit.harness.validation import check_choice, check_object, check_steps, require

FORMAT_VERSION = 5  # each format only adds to the one before, so one reader serves them all
KINDS = ("example", "model", "violation", "dtype", "layout", "alias", "gradient", "shapes")
MARKS = ("core", "fix", "differs", "extension")
# The ways in which a backend can fail a case. A marked case states TensorFlow's.
OUTCOMES = ("accepts", "refuses", "other_error", "other_result", "aborts", "lacks", "undefined")

_LARGEST_FILE = 1 << 24
_OPTIONAL: dict[str, type] = {"why": str, "tensorflow": str, "steps": list, "shapes_of": str}


class CaseFileError(Exception):
    pass


def load_cases(directory: Path, pattern: str = "*") -> list[Json]:
    """The cases of the ops whose names match the shell-style pattern."""
    if not directory.is_dir():
        raise CaseFileError(f"{directory} is not a folder")
    cases: dict[str, Json] = {}
    for path in sorted(directory.glob("*.json")):
        place = ""
        try:
            document = parse_json(read_regular_file(path, _LARGEST_FILE), parse_integer)
            check_object(document, "the file", {"format": int, "cases": list}, {})
            if not 1 <= document["format"] <= FORMAT_VERSION:
                raise ValueError(f"its format is {document['format']!r}, not 1 to {FORMAT_VERSION}")
            for number, case in enumerate(document["cases"], 1):
                place = f"case {case.get('name', number) if isinstance(case, dict) else number}: "
                _check_case(case, cases)
                source = cases[case["shapes_of"]] if "shapes_of" in case else case
                cases[case["name"]] = {**case, "steps": source["steps"]}
        except (OSError, ValueError) as error:
            cause = readable(place) + readable(str(error))
            raise CaseFileError(f"{path} is not a case file: {cause}") from None
    return [case for case in cases.values() if is_of_op(case, pattern)]


def is_of_op(case: Json, pattern: str) -> bool:
    return fnmatchcase(op_of(case), pattern)


def op_of(case: Json) -> str:
    return str(case["name"].partition("/")[0])


def kind_of(case: Json) -> str:
    return str(case["name"].split("/")[1])


def dtype_tried_by(case: Json) -> str | None:
    """The dtype that a dtype case tries, or None for a case of another kind."""
    return str(case["name"].rpartition("=")[2]) if kind_of(case) == "dtype" else None


def dtypes_of(case: Json) -> set[str]:
    """The dtypes of the case's tensors and dtype attrs."""
    return set(re.findall(r'"dtype": "(\w+)"', json.dumps(case["steps"])))


def digest(case: Json) -> str:
    """A short hash of the steps, by which a recorded result is matched with its case."""
    return hashlib.sha256(json.dumps(case["steps"], sort_keys=True).encode()).hexdigest()[:8]


def _check_case(case: Json, earlier: dict[str, Json]) -> None:
    check_object(case, "the case", {"name": str, "mark": str}, _OPTIONAL)
    require(re.fullmatch("[^/]+/[^/]+/[^/]+", case["name"]), "name", "Op/KIND/NAME", case["name"])
    if case["name"] in earlier:
        raise ValueError("its name is taken")
    check_choice(case["mark"], "mark", MARKS)
    if case["mark"] != "core" and not {"why", "tensorflow"} <= case.keys():
        raise ValueError(f"the mark {case['mark']} needs the keys 'why' and 'tensorflow'")
    require(case.get("why") != "", "why", "a reason", "")
    if "tensorflow" in case:
        check_choice(case["tensorflow"], "tensorflow", OUTCOMES)
    if ("steps" in case) == ("shapes_of" in case):
        raise ValueError("it needs either steps or shapes_of")
    if "steps" in case:
        check_steps(case["steps"])
    elif case["shapes_of"] not in earlier:
        raise ValueError(f"no earlier case is called {case['shapes_of']!r}")
