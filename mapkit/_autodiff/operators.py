"""Gives tensors, maps and lists their operators."""

from mapkit._autodiff import containers, refusal
from mapkit._autodiff.numpy_rules import dispatch, elementwise, shaping
from mapkit._base.operators import operators

operators.register(
    apply=elementwise.apply,
    call_function=dispatch.call_function,
    call_ufunc=dispatch.call_ufunc,
    cast=shaping.cast,
    rows=shaping.rows,
    take=shaping.take,
    check_conversion=refusal.check_conversion,
    check_number=refusal.check_number,
    pandas_priority=refusal.pandas_priority,
    describe_list=containers.describe_list,
    describe_map=containers.describe_map,
    list_item=containers.list_item,
    map_contains=containers.map_contains,
    map_keys=containers.map_keys,
    map_item=containers.map_item,
)
