"""Whether a call of a table op shows a difference. Each is named as in spec/tensorflow.yaml."""

from conformance.differential.calls import Call
from conformance.differential.known_text_files import CONTENT_RULES, TEXT_FILE
from mapkit.harness.reference.table import Row, by_value, rows_of
from mapkit.harness.tensors import dtype_of

_STATIC_FILLS = ("InitializeTableV2", "LookupTableImportV2", TEXT_FILE)
_SETTING_RULES = (
    *("value_shape_is_known", "value_is_vector", "value_rank", "load_factor", "bucket_count"),
    *("key_rank", "key_not_empty", "same_key_shape", "reserved_keys_differ"),
)


def _value_dtypes(int32: list[str], int64: list[str], string: list[str]) -> dict[str, list[str]]:
    shared = ["int32", "float32", "float64"]
    return {
        "int32": [*shared, *int32],
        "int64": [*shared, "int64", *int64],
        "string": [*shared, "int64", "bool", *string],
    }


# What TensorFlow has kernels for: by kind of table, then by key dtype.
VALUE_DTYPES = {
    "HashTable": _value_dtypes(["string"], ["string"], ["string"]),
    "MutableHashTable": _value_dtypes([], ["string", "variant"], []),
    "MutableHashTableOfTensors": _value_dtypes([], ["string"], []),
    "MutableDenseHashTable": _value_dtypes([], ["bool", "variant"], []),
}


def table_dtypes(call: Call) -> bool:
    kinds = VALUE_DTYPES.get(call.op.removeprefix("Anonymous").removesuffix("V2"))
    if kinds is None:
        return False
    return call["value_dtype"] not in kinds.get(_key_dtype(call), ())


def unnamed_tables(call: Call) -> bool:
    return call.arguments.get("shared_name") == "" and not call.broken


def unchecked_sharing(call: Call) -> bool:
    if "shared_name" not in call.arguments or call.broken not in _SETTING_RULES:
        return False
    made = [each for each in call.earlier if "shared_name" in each.arguments and not each.broken]
    return _identity(call) in map(_identity, made)


def array_of_tables(call: Call) -> bool:
    """This applies even if mapkit reports another fault of the call first."""
    handle = call.arguments.get("table_handle")
    return handle is not None and dtype_of(handle).name == "resource" and handle.shape != ()


def dense_export(call: Call) -> bool:
    return _is_on("dense", call, "LookupTableExportV2") and not call.broken


def dense_import(call: Call) -> bool:
    if not _is_on("dense", call, "LookupTableImportV2"):
        return False
    if call.broken != "value_shape":
        return not call.broken
    keys, row_shape = call["keys"], call["table_handle"].value_shape or (1,)
    return bool(keys.ndim < 2 or call["values"].shape == keys.shape[:-1] + row_shape)


def dense_batches(call: Call) -> bool:
    if not _is_on("dense", call) or "keys" not in call.arguments or call.broken:
        return False
    return bool(call["keys"].ndim != len(call["table_handle"].key_shape) + 1)


def dense_removal(call: Call) -> bool:
    """A removal leaves a marker. An insert may stop at one too soon, or they may fill the table."""
    if not _is_on("dense", call, "LookupTableInsertV2") or call.broken:
        return False
    removals = [each for each in _successes(call) if each.op == "LookupTableRemoveV2"]
    markers = sum(len(_stored_keys(each)) for each in removals)
    buckets = next(e["initial_num_buckets"] for e in call.earlier if _makes(e, call.table))
    may_fill = markers + len(call["table_handle"].entries) + len(call["keys"]) >= buckets
    return markers > 0 and (may_fill or bool(_stored_keys(call)))


def default_for_each_key(call: Call) -> bool:
    if call.op != "LookupTableFindV2" or call.broken:
        return False
    table, default = call["table_handle"], call["default_value"]
    if table.kind not in ("static", "dense") or default.shape == table.value_shape:
        return False
    keys = _keys(call)
    defaults = [repr(row) for row in rows_of(default, table.value_shape, len(keys))]
    pairs = zip(keys, defaults, strict=True)
    return any(key not in table.entries and row != defaults[0] for key, row in pairs)


def half_applied(call: Call) -> bool:
    """The failure itself is compared, but not the calls that could see what it left."""
    own_calls = [each for each in call.earlier if call.table and each.table is call.table]
    if _is_on("static", call, *_STATIC_FILLS):
        has_failed = any(each.broken in CONTENT_RULES for each in own_calls)
        return has_failed and not call["table_handle"].is_initialized
    return any(
        each.broken == "not_reserved"
        and each.op != "LookupTableFindV2"
        and _keys(each)[0] not in each["table_handle"].reserved.values()
        for each in own_calls
    )


def second_initialisation(call: Call) -> bool:
    if call.broken not in CONTENT_RULES or not call["table_handle"].is_initialized:
        return False
    return call.op == TEXT_FILE or call["keys"].size == len(call["table_handle"].entries)


def repeated_initialisation(call: Call) -> bool:
    if not _is_on("static", call, "InitializeTableV2", "LookupTableImportV2") or call.broken:
        return False
    table = call["table_handle"]
    return bool(table.is_initialized and call["keys"].size > len(table.entries))


def repeated_nan(call: Call) -> bool:
    if not _is_on("static", call, "InitializeTableV2", "LookupTableImportV2") or call.broken:
        return False
    keys = call["keys"][call["values"] != call["values"]].tolist()
    return len(set(keys)) < len(keys)


def empty_initializers(call: Call) -> bool:
    if not _is_on("static", call, *_STATIC_FILLS) or call.broken not in (None, *CONTENT_RULES):
        return False
    if call.op == TEXT_FILE:
        return call["vocab_size"] == 0 or not call.file_content
    return bool(call["keys"].size == 0)


def _key_dtype(creation: Call) -> str:
    return creation.arguments.get("key_dtype") or dtype_of(creation["empty_key"]).name


def _identity(creation: Call) -> tuple[str, ...]:
    name = creation["container"], creation["shared_name"]
    return *name, _key_dtype(creation), creation["value_dtype"]


def _is_on(kind: str, call: Call, *ops: str) -> bool:
    return call.table is not None and call.table.kind == kind and (not ops or call.op in ops)


def _makes(call: Call, table: object) -> bool:
    return any(output is table for output in call.outputs)


def _successes(call: Call) -> list[Call]:
    return [each for each in call.earlier if each.table is call.table and not each.broken]


def _keys(call: Call) -> list[Row]:
    return [by_value(row) for row in rows_of(call["keys"], call["table_handle"].key_shape)]


def _stored_keys(call: Call) -> set[Row]:
    return set(_keys(call)) & set(call["table_handle"].entries)
