"""Arguments for any schema, and documents in the form that the independent request validator reads."""

import json

_FORMATS = {
    "date-time": "2026-01-02T03:04:05Z",
    "date": "2026-01-02",
    "uuid": "550e8400-e29b-41d4-a716-446655440000",
    "uri": "https://example.com/a",
    "email": "a@example.com",
}


def sample(schema, root=None, depth=0):
    """Make a value that fits the schema. It has every top-level property, but only the required ones further down."""
    root = root or schema
    if "$ref" in schema:
        return sample(root["$defs"][schema["$ref"].rpartition("/")[2]], root, depth)
    if "enum" in schema or "const" in schema:
        return schema.get("enum", [schema.get("const")])[0]
    kind = schema.get("type")
    kind = kind[0] if isinstance(kind, list) else kind
    parts = schema.get("allOf") or (schema.get("anyOf") or schema.get("oneOf") or [])[:1]
    if kind == "object" or "properties" in schema:
        properties = schema.get("properties", {})
        value = {
            name: sample(properties[name], root, depth + 1)
            for name in (schema.get("required", ()) if depth else properties)
        }
        return value | {name: item for part in parts for name, item in sample(part, root, depth + 1).items()}
    if parts:
        values = [sample(part, root, depth) for part in parts]
        return {name: item for value in values for name, item in value.items()} if len(values) > 1 else values[0]
    if kind == "array":
        return [sample(schema.get("items", {}), root, depth + 1)] * max(schema.get("minItems", 1), 1)
    if kind in ("integer", "number"):
        return min(max(schema.get("minimum", 1), 1), schema.get("maximum", 10**9))
    return (
        True if kind == "boolean" else _FORMATS.get(schema.get("format"), "a b".ljust(schema.get("minLength", 0), "c"))
    )


def as_openapi_3(document):
    """Convert to version 3, the only one that the validator reads. Drop `security`, which the connection supplies."""
    document = json.loads(json.dumps(document, default=str).replace("#/definitions/", "#/components/schemas/"))
    document.pop("security", None)
    old = document.pop("swagger", None)
    named = {f"#/parameters/{name}": entry for name, entry in document.get("parameters", {}).items()}
    for item in document["paths"].values():
        shared = item.pop("parameters", []) if old else []
        for operation in (value for value in item.values() if isinstance(value, dict)):
            operation.pop("security", None)
            if old:
                listed = [*shared, *operation.get("parameters", [])]
                _upgrade(operation, [named.get(entry.get("$ref"), entry) for entry in listed])
    if not old:
        return document
    servers = [{"url": document.get("basePath", "")}]
    return document | {"openapi": "3.0.3", "servers": servers, "components": {"schemas": document["definitions"]}}


def _upgrade(operation, parameters):
    operation["parameters"] = []
    for written in parameters:
        if written["in"] == "body":
            operation["requestBody"] = {
                "required": True,
                "content": {"application/json": {"schema": written["schema"]}},
            }
            continue
        schema = {key: written[key] for key in ("type", "format", "items", "enum") if key in written}
        kept = {key: written[key] for key in ("name", "in", "required") if key in written}
        operation["parameters"].append(kept | {"schema": schema, "explode": written.get("collectionFormat") == "multi"})
