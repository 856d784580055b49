"""JSON Schemas of the spec and the result, made from the records that the code itself reads and writes."""

import dataclasses
import json
import math
from dataclasses import dataclass, field
from types import NoneType
from typing import Any, Literal, get_args, get_origin

from causalmerge.records import Field, bare, fields_of
from causalmerge.report.document import FORMAT
from causalmerge.result.model import FINDINGS, Result
from causalmerge.study.spec import Spec

Schema = dict[str, Any]

_TYPES = {bool: "boolean", int: "integer", float: "number"}


def schema_text(name: str) -> str:
    schema = _spec_schema() if name == "spec" else _result_schema()
    head = {"$schema": "http://json-schema.org/draft-07/schema#", "title": f"causalmerge {name}"}
    return json.dumps(head | schema, indent=1) + "\n"


def _spec_schema() -> Schema:
    builder = _Builder(spec=True)
    return builder.record(Spec) | {"required": ["datasets"], "definitions": builder.definitions}


def _result_schema() -> Schema:
    """The findings stand at the top level, so each command adds its own keys."""
    builder = _Builder(spec=False)
    schema = builder.record(Result, without="findings")
    del schema["additionalProperties"]
    schema["properties"] |= {"format": {"const": FORMAT}, "command": {"enum": list(FINDINGS)}}
    schema["required"].append("format")
    cases = []
    for findings in dict.fromkeys(FINDINGS.values()):
        own = builder.record(findings)
        own["properties"] |= dict.fromkeys(schema["properties"], True)
        commands = [command for command in FINDINGS if FINDINGS[command] is findings]
        cases.append({"if": {"properties": {"command": {"enum": commands}}}, "then": own})
    return schema | {"allOf": cases, "definitions": builder.definitions}


@dataclass
class _Builder:
    spec: bool  # a spec may give one item for a list, and YAML reads some of its names as numbers or truth values
    definitions: Schema = field(default_factory=dict)

    def record(self, record: type, without: str = "") -> Schema:
        fields = [part for part in fields_of(record) if part.name != without]
        required = [part.key for part in fields if part.default is dataclasses.MISSING]
        properties = {part.key: self._field(part) for part in fields}
        return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}

    def _field(self, part: Field) -> Schema:
        schema, about = self._type(part.type), part.about
        bounds = ("exclusiveMinimum", "exclusiveMaximum") if about.strict else ("minimum", "maximum")
        for key, bound in zip(bounds, (about.least, about.most), strict=True):
            if bound is not None and math.isfinite(bound):
                schema[key] = bound
        if NoneType in get_args(part.type) and part.default is not None:
            schema = {"anyOf": [schema, {"type": "null"}]}
        if self.spec and isinstance(part.default, str | int | float):
            schema["default"] = part.default
        return ({"description": about.text} if about.text else {}) | schema

    def _type(self, kind: Any) -> Schema:
        kind = bare(kind)
        if isinstance(kind, type) and dataclasses.is_dataclass(kind):
            if kind.__name__ not in self.definitions:
                self.definitions[kind.__name__] = self.record(kind)
            return {"$ref": f"#/definitions/{kind.__name__}"}
        origin, parts = get_origin(kind), get_args(kind)
        if origin is Literal:
            return {"enum": list(parts)}
        if origin is dict:
            return {"type": "object", "additionalProperties": self._type(parts[1])}
        if origin is tuple and ... not in parts:
            size = {"minItems": len(parts), "maxItems": len(parts)}
            return {"type": "array", "items": list(map(self._type, parts)), **size}
        if origin is tuple:
            item = self._type(parts[0])
            items = {"type": "array", "items": item}
            return {"anyOf": [items, item]} if self.spec and "$ref" not in item else items
        return {"type": _TYPES.get(kind, ["string", "number", "boolean"] if self.spec else "string")}
