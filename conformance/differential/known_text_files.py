"""Whether reading a text file shows a difference. Each is named as in spec/tensorflow.yaml."""

import dataclasses
import itertools

from conformance.differential.calls import Call
from mapkit._base.violations import Violation
from mapkit.harness.reference.text_tables import initialize_table_from_text_file_v2

TEXT_FILE = "InitializeTableFromTextFileV2"
_LINE_RULES = ("no_blank_line", "enough_columns", "valid_number", "float_fits", "enough_lines")
CONTENT_RULES = (*_LINE_RULES, "one_value_per_key", "same_data")


def blank_lines(call: Call) -> bool:
    if call.op != TEXT_FILE or call.broken not in (None, "one_value_per_key", "same_data"):
        return False
    lines = call.file_content.removesuffix(b"\n").split(b"\n")
    read = lines if call["vocab_size"] == -1 else lines[: call["vocab_size"]]
    return b"" in read or b"\r" in read


def carriage_returns(call: Call) -> bool:
    if call.op != TEXT_FILE or call.broken not in (None, *CONTENT_RULES):
        return False
    return b"\r" in call.file_content and b"\n" not in call.file_content


def long_delimiters(call: Call) -> bool:
    return call.op == TEXT_FILE and len(call["delimiter"]) > 1


def offset_in_columns(call: Call) -> bool:
    if call.op != TEXT_FILE or call.broken or call["offset"] == 0:
        return False
    table = call["table_handle"]
    return "int32" in (table.key_dtype.name, table.value_dtype.name)


def nul_in_numbers(call: Call) -> bool:
    return call.broken == "valid_number" and "\\x00" in call.message


def file_fault_order(call: Call) -> bool:
    if call.broken == "value_column":  # TensorFlow finds this only once it has read a line
        return call["vocab_size"] == 0 or not call.file_content
    return call.broken in _LINE_RULES and _repeats_a_key_before_its_bad_line(call)


def _repeats_a_key_before_its_bad_line(call: Call) -> bool:
    indices = call["key_index"], call["value_index"]
    for count in itertools.count(1):
        table = dataclasses.replace(call["table_handle"], entries={}, is_initialized=False)
        try:
            initialize_table_from_text_file_v2(
                table, call["filename"], *indices, count, call["delimiter"].encode(), 0
            )
        except Violation as violation:
            # TensorFlow reads on past a float that overflows, so a later key may repeat.
            return violation.args[0] in ("one_value_per_key", "float_fits")
    return False
