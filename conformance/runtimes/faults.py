"""Why each runtime fails the cases that it does. The tests hold this list to the records."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

from conformance.runtimes import reproductions
from mapkit.harness.tensors import Json

RUNTIMES = {"tensorflow-graph": "TensorFlow's graph mode", "xla": "XLA", "litert": "LiteRT"}


class Reproduction(NamedTuple):
    program: Callable[..., Any]
    right: Any
    wrong: Any


class Fault(NamedTuple):
    runtimes: tuple[str, ...]
    outcome: str
    cases: str  # a regular expression for whole names
    text: str
    reproduction: Reproduction | None = None  # every wrong value has one

    def explains(self, runtime: str, result: Json) -> bool:
        is_like = runtime in self.runtimes and result["outcome"] == self.outcome
        return is_like and re.fullmatch(self.cases, result["name"]) is not None


FAULTS = [
    Fault(
        tuple(RUNTIMES),
        "refuses",
        "LookupTableImportV2/example/static|LookupTableRemoveV2/example/scalar_key",
        "Tracing refuses an import of a matrix of keys and the removal of a scalar key, which both "
        "run eagerly.",
    ),
    Fault(
        ("xla",),
        "other_result",
        "TensorListPushBack/.*|TensorListStack/example/rows",
        "A list that was made from a tensor has no room to grow, so a push overwrites its last "
        "element.",
        Reproduction(reproductions.push_onto_a_tensor, [1, 2, 9], [1, 9]),
    ),
    Fault(
        ("xla",),
        "other_result",
        "EmptyTensorList/.*|TensorListPopBack/example/both_results",
        "Stacking gives the list's whole buffer, with the elements that were never pushed or have "
        "been popped.",
        Reproduction(reproductions.stack_a_short_list, [9], [9, 0, 0]),
    ),
    Fault(
        ("xla",),
        "other_result",
        "TensorListSetItem/example/grows",
        "Setting an element past the end, which should grow the list, overwrites its last one.",
        Reproduction(reproductions.set_past_the_end, [1, 2, 9], [1, 9]),
    ),
    Fault(
        ("xla",),
        "other_result",
        "TensorListElementShape/.*",
        "A list's element shape is that of its buffer, even where it was declared to be open.",
        Reproduction(reproductions.ask_for_an_open_shape, [-1], [2]),
    ),
    Fault(
        ("xla",),
        "other_result",
        "TensorListConcatV2/example/unset_follows_leading_dims",
        "Concatenating ignores `leading_dims`, and gives an unset element the others' length.",
        Reproduction(reproductions.concat_unset_elements, [0, 0, 9], [0, 9]),
    ),
    Fault(
        ("xla",),
        "accepts",
        "TensorList(Gather|GetItem|SetItem|Stack|Split)/.*|SparseToDense/.*",
        "Indices and lengths are not checked. A list's index that is out of range is clamped.",
    ),
    Fault(
        ("xla",),
        "refuses",
        "SparseToDense/example/scalar_index",
        "SparseToDense refuses a scalar index with a vector of one value.",
    ),
    Fault(
        ("xla",),
        "refuses",
        "TensorListPopBack/example/unset",
        "An unset element cannot be popped from a list whose element shape is open.",
    ),
    Fault(
        ("litert",),
        "other_result",
        "LookupTableSizeV2/example/imported_vocabulary",
        "A table's size is a vector of one, and not a scalar.",
        Reproduction(reproductions.size_of_a_table, 2, [2]),
    ),
    Fault(
        ("litert",),
        "other_result",
        "TensorListGetItem/example/unset_in_two_shapes",
        "An unset element of unknown rank reads as a scalar, whatever shape is asked for.",
        Reproduction(reproductions.read_an_unset_element, [0, 0], 0),
    ),
    Fault(
        ("litert",),
        "aborts",
        "(EmptyTensorList|TensorListReserve)/dtype/shape_type=int64",
        "A new list with an int64 element shape crashes the process.",
    ),
    Fault(
        ("litert",),
        "accepts",
        "TensorList(Reserve|Resize|SetItem)/violation/.*|SparseToDense/violation/.*",
        "A negative length, a bad index or dtype in a write, and unsorted indices all pass.",
    ),
]
