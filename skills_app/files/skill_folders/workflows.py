"""A `{"workflow_id", "steps"}` file, whose description and parameters follow from its steps."""

from collections.abc import Callable
from typing import Any

from skills_app.core.definition.fields import Definition, Step, WorkflowExecutor
from skills_app.core.errors import Invalid
from skills_app.core.formats.parameters import parameters_of
from skills_app.core.schema.references import PREFIX, gather
from skills_app.core.schema.walk import Schema, rewrite
from skills_app.core.text import Text, shortened
from skills_app.files.documents import words
from skills_app.files.found import Found

DERIVED_OPENING = "Runs these steps in order and returns the last one's result."


def is_workflow(document: Any) -> bool:
    return isinstance(document, dict) and "workflow_id" in document


def read_workflow(source: str, document: dict[str, Any]) -> Found:
    name = words(document["workflow_id"])
    if not name:
        raise Invalid(Text("workflow_id should be the workflow's name."))
    fields = workflow_fields(document)
    return Found(source, name, "workflow", fields, label=str(fields.pop("version", "")))


def workflow_fields(document: dict[str, Any]) -> dict[str, Any]:
    fields = {key: value for key, value in document.items() if key not in ("workflow_id", "name", "steps")}
    return fields | {"executor": {"type": "workflow", "steps": document.get("steps")}}


def derived_fields(executor: dict[str, Any], definition_of: Callable[[str], Definition | None]) -> dict[str, Any]:
    steps = []
    for step in WorkflowExecutor.parse(executor).steps:
        definition = definition_of(step.skill)
        if definition is None:
            raise Invalid(Text("The step {skill} is neither in this import nor in the store.", skill=step.skill))
        steps.append((step, definition))
    told = [f"{n}. {d.title}: {shortened(' '.join(d.description.split()), 150)}" for n, (_, d) in enumerate(steps, 1)]
    description = "\n".join([DERIVED_OPENING, *told])
    return {"description": description, "parameters": _parameters(steps)}


def _parameters(steps: list[tuple[Step, Definition]]) -> Schema:
    """The variables that a step reads before any step has written them."""
    properties: Schema = {}
    required: list[str] = []
    written: set[str] = set()
    definitions: Schema = {}
    for step, definition in steps:
        schema = _with_own_references(parameters_of(definition).openai, step.skill)
        definitions |= {f"{PREFIX}{step.skill}.{name}": shape for name, shape in schema.get("$defs", {}).items()}
        declared = schema["properties"]
        reads = {name: name for name in declared} if step.input_mapping is None else step.input_mapping
        for parameter, variable in reads.items():
            if variable.partition(".")[0] in written or parameter in definition.bind:
                continue
            properties.setdefault(variable, declared.get(parameter, {}))
            if parameter in schema.get("required", ()) and variable not in required and not step.when:
                required.append(variable)
        written.update(step.output_mapping.values())
    root = {"type": "object", "properties": properties, **({"required": required} if required else {})}
    return gather(root, definitions.get)


def _with_own_references(schema: Schema, skill: str) -> Any:
    """Two steps may each have a definition of the same name."""

    def qualify(node: Schema) -> Schema:
        return {**node, "$ref": f"{PREFIX}{skill}.{node['$ref'].removeprefix(PREFIX)}"} if "$ref" in node else node

    return rewrite(schema, qualify)
