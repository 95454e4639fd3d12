"""Unwraps the typed values that MongoDB, Firestore, DynamoDB and Parse write as JSON objects."""

from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any


def unwrap_value(value: Any) -> Any:
    """Return the scalar in a wrapper, with a date as ISO 8601 text. Any other value is returned."""
    if type(value) is dict and (unwrap := _UNWRAPPERS.get(frozenset(value))):
        # A malformed wrapper stays an object, which the column's parser reports with its row.
        with suppress(TypeError, ValueError, OverflowError):
            return unwrap(value)
    return value


def _format_epoch(seconds: Any = 0, nanoseconds: Any = 0, milliseconds: Any = 0) -> str:
    elapsed = timedelta(0, int(seconds), int(nanoseconds) / 1000, milliseconds)
    return (datetime(1970, 1, 1, tzinfo=UTC) + elapsed).isoformat()


def _unwrap_date(wrapper: dict[str, Any]) -> str:
    date = unwrap_value(wrapper["$date"])
    return date if isinstance(date, str) else _format_epoch(milliseconds=date)


def _unwrap_number(wrapper: dict[str, Any]) -> int | float:
    [text] = map(str, wrapper.values())
    return int(text) if text.lstrip("-").isdecimal() else float(text)


def _get_only_value(wrapper: dict[str, Any]) -> Any:
    [value] = wrapper.values()
    return value


_PLAIN_KEYS = ("$oid", "$uuid", "S", "BOOL", "stringValue", "booleanValue", "timestampValue")
_NUMBER_KEYS = ("$numberInt", "$numberLong", "$numberDouble", "$numberDecimal")
_UNWRAPPERS: dict[frozenset[str], Callable[[dict[str, Any]], Any]] = {
    frozenset(keys.split()): unwrap
    for keys, unwrap in {
        **dict.fromkeys(_PLAIN_KEYS, _get_only_value),
        **dict.fromkeys((*_NUMBER_KEYS, "N", "integerValue", "doubleValue"), _unwrap_number),
        **dict.fromkeys(("NULL", "nullValue"), lambda _: None),
        "$date": _unwrap_date,
        "_seconds _nanoseconds": lambda time: _format_epoch(time["_seconds"], time["_nanoseconds"]),
        **dict.fromkeys(
            ("seconds nanoseconds", "seconds nanoseconds type"),
            lambda time: _format_epoch(time["seconds"], time["nanoseconds"]),
        ),
        # Protocol Buffers omit a field that is 0.
        **dict.fromkeys(
            ("seconds nanos", "seconds"),
            lambda time: _format_epoch(time["seconds"], time.get("nanos", 0)),
        ),
        "__datatype__ value": lambda wrapper: unwrap_value(wrapper["value"]),
        "__time__": _get_only_value,
        "__type iso": lambda wrapper: wrapper["iso"],
        "__type className objectId": lambda wrapper: wrapper["objectId"],
    }.items()
}
