"""Turns a MemoryError into a ResourceExhaustedError, once, where it leaves a public call."""

import functools
from collections.abc import Callable
from types import FunctionType
from typing import Any, TypeVar, cast

from mapkit._base.messages import out_of_memory

_Public = TypeVar("_Public", bound=Callable[..., Any])
# These run often and allocate nothing, or are called by Python while a class is being made.
_LEFT_ALONE = {"__len__", "__hash__", "__bool__", "__getattr__", "__setattr__", "__init_subclass__"}


def translates_memory_errors(public: _Public) -> _Public:
    """Decorate a function, or the public methods (not properties) of a class and of its bases.

    A function whose code mentions MemoryError is not wrapped, and must translate every MemoryError
    itself. The hottest calls do that, since a `try` costs nothing and a wrapper about 150 ns.
    """
    if not isinstance(public, type):
        return cast("_Public", _translating(public))
    for owner in public.__mro__:
        members = dict(vars(owner)) if owner.__module__.startswith("mapkit") else {}
        for name, member in members.items():
            if _is_public(name) and (decorated := _decorated(member)) is not member:
                setattr(owner, name, decorated)
    return cast("_Public", public)


def _is_public(name: str) -> bool:
    return not name.startswith("_") or (name.endswith("__") and name not in _LEFT_ALONE)


def _decorated(member: Any) -> Any:
    if isinstance(member, classmethod | staticmethod):
        return type(member)(_decorated(member.__func__))
    return _translating(member) if isinstance(member, FunctionType) else member


def translates(function: Callable[..., Any]) -> bool:
    """Whether `function` translates MemoryError itself, judging by the names in its code."""
    return isinstance(function, FunctionType) and "MemoryError" in function.__code__.co_names


def _translating(function: Callable[..., Any]) -> Callable[..., Any]:
    if translates(function):
        return function

    @functools.wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        try:
            return function(*arguments, **keywords)
        except MemoryError as error:
            raise out_of_memory(f"running {function.__qualname__}", error) from None

    return call
