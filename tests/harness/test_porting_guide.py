"""The check of the porting guide's table, on stand-ins. CI runs it on TensorFlow."""

from pathlib import Path
from types import ModuleType

from conformance.porting_guide import gaps, listed_gaps, table_faults

GUIDE = Path(__file__).parents[2] / "docs/tensorflow.md"


def module(**members):
    made = ModuleType("stand_in")
    vars(made).update(members)
    return made


def test_missing_members_and_parameters_are_found():
    class Theirs:
        def __init__(self, size, name=None, **options): ...
        def find(self, keys, default): ...
        def erase(self, keys): ...
        def _private(self): ...

    class Ours:
        def __init__(self, size): ...
        def find(self, keys, extra): ...

    assert set(gaps("tf", module(Table=Theirs, eye=len), module(Table=Ours, own=len))) == {
        ("tf", "eye"),
        ("tf.Table", "name="),
        ("tf.Table", "erase"),
        ("tf.Table.find", "default="),
    }


def test_the_table_must_be_exact_in_both_directions():
    listed = listed_gaps(GUIDE.read_text("utf-8"))
    assert {("tf.sparse", "eye"), ("tf.sparse.slice", "name=")} <= listed
    assert table_faults(listed, listed) == []
    assert table_faults(listed, listed - {("tf.sparse", "eye")} | {("tf.lookup", "New")}) == [
        "The table omits New of tf.lookup",
        "The table wrongly lists eye of tf.sparse",
    ]
