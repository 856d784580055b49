"""Records as plain JSON values and back, by their annotations. Each type's converter is built once."""

import dataclasses
import math
import sys
from collections.abc import Callable
from functools import cache
from itertools import cycle
from types import NoneType
from typing import Any, Literal, NoReturn, TypeVar, get_args, get_origin

from causalmerge.records import Field, bare, fields_of

T = TypeVar("T")
Convert = Callable[[Any], Any]


def fields_in(record: Any) -> tuple[Field, ...]:
    return fields_of(record.__class__)


def plain(record: Any) -> dict[str, Any]:
    """A field that is None is left out, unless it has no default of None."""
    document = {}
    for name, key, write, optional in _writers(record.__class__):
        value = getattr(record, name)
        if value is not None:
            document[key] = value if write is None else write(value)
        elif not optional:
            document[key] = None
    return document


@cache
def _writers(record: type) -> tuple[tuple[str, str, Convert | None, bool], ...]:
    return tuple((field.name, field.key, _writer(field.type), field.default is None) for field in fields_of(record))


def _writer(kind: Any) -> Convert | None:
    kind = bare(kind)
    if dataclasses.is_dataclass(kind):
        return plain
    if get_origin(kind) is tuple:
        writers = [_writer(item) for item in get_args(kind) if item is not ...]
        if not any(writers):
            return list
        return lambda items: [
            write(item) if write and item is not None else item for item, write in zip(items, cycle(writers))
        ]
    return _finite if kind is float else kind if kind in (int, bool) else None


def _finite(value: float) -> float | None:
    """JSON has no infinity and no NaN."""
    if math.isfinite(value):
        return float(value)
    return None if math.isnan(value) else math.copysign(sys.float_info.max, value)


def restored(record: type[T], document: Any) -> T:
    """The inverse of `plain`. Unknown keys are skipped; a value of the wrong form raises TypeError or ValueError."""
    return _strict_reader(record)(document)


@cache
def _reader(kind: Any) -> Convert:
    read = _strict_reader(bare(kind))
    return (lambda value: None if value is None else read(value)) if NoneType in get_args(kind) else read


def _strict_reader(kind: Any) -> Convert:
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        fields = [(field.name, field.key, _reader(field.type)) for field in fields_of(kind)]
        return lambda value: kind(**{name: read(value[key]) for name, key, read in fields if key in _is(value, dict)})
    if get_origin(kind) is tuple:
        readers = [_reader(item) for item in get_args(kind) if item is not ...]
        if ... in get_args(kind):
            return lambda value: tuple(map(readers[0], _is(value, list)))
        return lambda value: tuple(read(item) for read, item in zip(readers, _is(value, list), strict=True))
    if get_origin(kind) is Literal:
        choices = get_args(kind)
        return lambda value: value if value in choices else _refuse(value, " or ".join(map(repr, choices)))
    if kind is float:
        return _number
    expected = object if kind is Any else getattr(kind, "__supertype__", kind)
    return lambda value: _is(value, expected)


def _number(value: Any) -> float:
    number = math.nan if value is None else value if type(value) is int else _is(value, float)
    return number * math.inf if abs(number) == sys.float_info.max else float(number)


def _is(value: Any, expected: type) -> Any:
    return value if isinstance(value, expected) else _refuse(value, f"a {expected.__name__}")


def _refuse(value: Any, expected: str) -> NoReturn:
    raise TypeError(f"{value!r:.40} stands where {expected} belongs")
