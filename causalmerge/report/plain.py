"""Records as plain JSON values and back, by their annotations. Each type's converter is built once."""

import dataclasses
import math
import sys
from collections.abc import Callable
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from causalmerge.records import fields_of

Convert = Callable[[Any], Any]


def bare(kind: Any) -> Any:
    """The type without its annotation and without the choice of None."""
    if get_origin(kind) is Annotated:
        return bare(get_args(kind)[0])
    if get_origin(kind) in (Union, UnionType):
        choices = [choice for choice in get_args(kind) if choice is not NoneType]
        return bare(choices[0]) if len(choices) == 1 else Any
    return kind


def plain(record: Any) -> dict[str, Any]:
    """A field that is None is left out, unless it has no default of None."""
    document = {}
    for name, key, write, optional in _writers(type(record)):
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
            item if item is None or write is None else write(item)
            for item, write in zip(items, writers * len(items) if len(writers) == 1 else writers, strict=True)
        ]
    return {float: _finite, int: int, bool: bool}.get(kind)


def _finite(value: float) -> float | None:
    """JSON has no infinity and no NaN."""
    if math.isfinite(value):
        return float(value)
    return None if math.isnan(value) else math.copysign(sys.float_info.max, value)
