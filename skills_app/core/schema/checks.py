"""Whether a schema can be used. It is asked when a schema is saved or imported."""

from itertools import islice
from typing import Any

import jsonschema_rs

from skills_app.core.schema import metaschema
from skills_app.core.schema.compiling import compile_schema, draft_of
from skills_app.core.schema.shapes import Shapes, follow_pointer, is_pointer
from skills_app.core.schema.validator import MAX_PROBLEMS
from skills_app.core.schema.walk import subschemas
from skills_app.core.text import Text
from skills_app.core.values import paths

MAX_SCHEMA_DEPTH = 40
MAX_SUBSCHEMAS = 20_000


def schema_problems(schema: Any) -> list[Text]:
    """Why a schema cannot be used; empty when it can."""
    found = list(islice(subschemas(schema), MAX_SUBSCHEMAS + 1))
    if len(found) > MAX_SUBSCHEMAS:
        return [Text("A schema may have at most {limit} parts.", limit=MAX_SUBSCHEMAS)]
    if any(depth > MAX_SCHEMA_DEPTH for _, depth in found):
        return [Text("A schema may be nested at most {limit} deep.", limit=MAX_SCHEMA_DEPTH)]
    nodes = [node for node, _ in found]
    return _dangling(schema, nodes) or _malformed(schema) or _shape_faults(schema, nodes)


def _dangling(schema: Any, nodes: list[dict[str, Any]]) -> list[Text]:
    if any("$id" in node for node in nodes[1:]):
        return []  # References are then relative to the nearest `$id`. Compiling the schema checks those.
    problems = []
    for reference in dict.fromkeys(n["$ref"] for n in nodes if is_pointer(n.get("$ref"))):
        try:
            follow_pointer(schema, reference)
        except LookupError:
            problems.append(Text("$ref {reference} points to nothing.", reference=reference))
    return problems[:MAX_PROBLEMS]


def _malformed(schema: Any) -> list[Text]:
    """Checks the schema against its metaschema, then compiles it, which also finds faults such as a broken pattern."""
    if fault := metaschema.first_fault(schema, draft_of(schema)):
        return [_schema_fault(fault)]
    try:
        compile_schema(schema)
    except jsonschema_rs.ValidationError as error:
        return [_schema_fault(metaschema.Fault(tuple(error.instance_path), error.instance, error.message))]
    except (ValueError, TypeError, jsonschema_rs.ReferencingError) as error:
        return [Text("This is not a valid JSON Schema: {reason}", reason=str(error)[:300])]
    return []


def _schema_fault(fault: metaschema.Fault) -> Text:
    place = paths.join(fault.path)
    if "Retrieval is disabled" in fault.message:
        reference = fault.message.split("'")[1]
        return Text(
            "$ref {reference} is outside this schema and is never fetched. Put it in $defs.", reference=reference
        )
    if fault.path[-1:] == ("type",):
        return Text(
            "{place}: {value} is not a type. Use string, integer, number, boolean, array, object or null.",
            place=place,
            value=str(fault.value)[:100],
        )
    reason = f"{place}: {fault.message}" if place else fault.message
    return Text("This is not a valid JSON Schema: {reason}", reason=reason[:300])


def _shape_faults(schema: Any, nodes: list[dict[str, Any]]) -> list[Text]:
    """Finds what compiles but would crash `Shape` during a call: a `$ref` to itself, or a keyword of another draft."""
    shapes = Shapes(schema)
    for node in nodes:
        try:
            shape = shapes.of(node)
            _ = shape.types, shape.properties, shape.child(0)
        except RecursionError:
            reference = next((each["$ref"] for each, _ in subschemas(node) if "$ref" in each), "")
            return [Text("$ref {reference} leads back to itself.", reference=reference)]
        except (TypeError, AttributeError) as error:
            return [Text("This is not a valid JSON Schema: {reason}", reason=str(error))]
    return []
