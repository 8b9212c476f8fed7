"""A short notation for the schemas of OpenAPI 3.0."""
from typing import Any

Schema = dict[str, Any]
# One key can name several fields of a type, with spaces between them. A "?" ends one that may be absent.
Fields = dict[str, Schema]

TEXT: Schema = {"type": "string"}
INTEGER: Schema = {"type": "integer", "format": "int64"}
NUMBER: Schema = {"type": "number"}
FLAG: Schema = {"type": "boolean"}
ID: Schema = {**TEXT, "pattern": "^[0-9]+$"}
TIME: Schema = {**NUMBER, "description": "Unix seconds"}

components: dict[str, Schema] = {}


def named(name: str, schema: Schema) -> Schema:
    components[name] = schema
    return {"$ref": f"#/components/schemas/{name}"}


def nullable(schema: Schema) -> Schema:
    """A reference can have nothing beside it, so its target is repeated."""
    if "$ref" in schema:
        schema = components[schema["$ref"].rpartition("/")[2]]
    return {**schema, "nullable": True, **({"enum": [*schema["enum"], None]} if "enum" in schema else {})}


def choice(words: str) -> Schema:
    return {**TEXT, "enum": words.split()}


def array(item: Schema) -> Schema:
    return {"type": "array", "items": item}


def mapping(value: Schema) -> Schema:
    return {"type": "object", "additionalProperties": value}


def each(fields: Fields) -> list[tuple[str, Schema]]:
    return [(name, schema) for names, schema in fields.items() for name in names.split()]


def record(*parts: Fields) -> Schema:
    fields = [field for part in parts for field in each(part)]
    required = [name for name, _ in fields if not name.endswith("?")]
    return {"type": "object", "properties": {name.rstrip("?"): schema for name, schema in fields},
            **({"required": required} if required else {})}


def request(*parts: Fields) -> Schema:
    return {**record(*parts), "additionalProperties": False}


def page(name: str, item: Schema) -> Schema:
    return record({name: array(item), "next": nullable(TEXT)})
