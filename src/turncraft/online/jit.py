"""Decorators that let the compiled episode loop call plain functions and `NamedTuple` methods.

Numba can cache a kernel that takes a named tuple, but not one that takes a function, a closure or
a jitclass. Outside the loop, decorated code remains plain Python, for tests and debuggers.
"""

import inspect
from collections.abc import Callable
from typing import Any

from numba import types
from numba.extending import overload_method, register_jitable

_signatures: dict[str, inspect.Signature] = {}


def compiled[Function: Callable[..., Any]](function: Function) -> Function:
    """Make `function` callable from compiled code, and return it."""
    register_jitable(function)
    return function


def register_methods[Class: type](cls: Class) -> Class:
    """Make the public methods of the `NamedTuple` `cls` callable from compiled code."""
    for name, method in vars(cls).items():
        if inspect.isfunction(method) and not name.startswith("_"):
            _register_method(name, inspect.signature(method))
    return cls


def _register_method(name: str, signature: inspect.Signature) -> None:
    # Numba keeps one overload per method name for all named tuples, so it dispatches on the class.
    if name in _signatures:
        expected = _signatures[name].parameters
        if len(expected) != len(signature.parameters):
            raise TypeError(f"a method named {name} must take ({', '.join(expected)}).")
        return

    def resolve_method(self: Any, *_: Any) -> Any:
        return getattr(self.instance_class, name, None)

    resolve_method.__signature__ = _signatures[name] = signature  # type: ignore[attr-defined]
    overload_method(types.BaseNamedTuple, name, strict=False)(resolve_method)
