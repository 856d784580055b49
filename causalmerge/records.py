"""Settings and results are dataclasses whose annotations say how each field is spelt, bounded and described.

The spec reader, the JSON writer, the schemas and the reports all read those annotations, so they cannot disagree.
"""

import dataclasses
from dataclasses import dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NewType, Union, get_args, get_origin, get_type_hints

Name = NewType("Name", str)
"""A variable of the study. The spec reader checks it and gives it the study's spelling."""

Relation = Literal["direct", "confounder", "adjacent", "ancestor"]
RELATIONS: tuple[Relation, ...] = get_args(Relation)
Status = Literal["present", "absent", "unknown", "undecided"]
UNORDERED: frozenset[Relation] = frozenset({"confounder", "adjacent"})


@dataclass(frozen=True)
class About:
    """What the annotation of a field says besides its type."""

    text: str = ""
    key: str | None = None  # the spelling in files, where it is no Python name
    least: float | None = None
    most: float | None = None
    strict: bool = False  # the bounds themselves are not allowed
    blank: bool = False  # a text may be empty


From = Annotated[Name, About("The cause, or one of the pair", key="from")]
To = Annotated[Name, About("The effect, or the other of the pair", key="to")]


@dataclass(frozen=True)
class Field:
    name: str
    key: str
    type: Any
    about: About
    default: Any  # dataclasses.MISSING where the field is required


@cache
def fields_of(record: type) -> tuple[Field, ...]:
    hints = get_type_hints(record, include_extras=True)
    fields = []
    for field in dataclasses.fields(record):
        hint = hints[field.name]
        kind, about = get_args(hint) if get_origin(hint) is Annotated else (hint, About())
        default = field.default if field.default_factory is dataclasses.MISSING else field.default_factory()
        fields.append(Field(field.name, about.key or field.name, kind, about, default))
    return tuple(fields)


def bare(kind: Any) -> Any:
    """The type without its annotation and without the choice of None."""
    if get_origin(kind) is Annotated:
        return bare(get_args(kind)[0])
    if get_origin(kind) in (Union, UnionType):
        choices = [choice for choice in get_args(kind) if choice is not NoneType]
        return bare(choices[0]) if len(choices) == 1 else Any
    return kind
