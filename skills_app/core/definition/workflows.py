"""Whether a workflow's steps fit together."""

from collections.abc import Callable, Iterator
from typing import Any

from skills_app.core.calls.conditions import step_problem
from skills_app.core.definition.fields import Definition, Step
from skills_app.core.definition.parameters import declared
from skills_app.core.text import Text
from skills_app.core.values import paths

MAX_NESTING = 5

Lookup = Callable[[str], Definition | None]


def inputs(step: Step, definition: Definition) -> dict[str, str]:
    """Which variable fills each of the step's parameters. By default, it is the variable with the same name."""
    if step.input_mapping is not None:
        return step.input_mapping
    return {name: name for name in sorted(declared(definition.visible_parameters))}


def workflow_faults(workflow: Definition, lookup: Lookup) -> dict[str, list[Text]]:
    """Faults by field. `lookup` gives the definition that a step would run."""
    faults = {}
    variables = {name: _child(workflow.parameters, name) for name in declared(workflow.parameters)}
    variables |= {name: {} for name in workflow.bind if name not in variables}
    for index, step in enumerate(workflow.steps):
        definition = lookup(step.skill)
        if found := list(_step_faults(workflow, step, definition, variables, lookup)):
            faults[f"executor.steps.{index}"] = found
        returns = definition.returns if definition else None
        variables |= {variable: _schema_at(returns, path) or {} for path, variable in step.output_mapping.items()}
    return faults


def _step_faults(
    workflow: Definition, step: Step, definition: Definition | None, variables: dict[str, Any], lookup: Lookup
) -> Iterator[Text]:
    if problem := step_problem(step.when, workflow, variables):
        yield problem
    if step.skill == workflow.name or _leads_to(workflow.name, step.skill, lookup):
        yield Text(
            "{name} leads back to this workflow, or nests more than {limit} deep.", name=step.skill, limit=MAX_NESTING
        )
    elif definition is None:
        yield Text("No skill is called {name}.", name=step.skill)
    elif definition.client_run:
        yield Text("{name} is client-run, so it cannot be a step.", name=step.skill)
    else:
        yield from _input_faults(step, definition, variables)
        for path in step.output_mapping:
            if _schema_at(definition.returns, path) is None:
                yield Text("{name} does not return {path}.", name=step.skill, path=path)


def _input_faults(step: Step, definition: Definition, variables: dict[str, Any]) -> Iterator[Text]:
    mapping, schema = inputs(step, definition), definition.visible_parameters
    known = declared(definition.parameters) | definition.bind.keys()
    for parameter, variable in mapping.items():
        if known and parameter not in known and not schema.get("additionalProperties"):
            yield Text("{name} has no parameter {parameter}.", name=step.skill, parameter=parameter)
        elif variable not in variables:
            if step.input_mapping is not None:
                yield Text("Nothing sets the variable {variable} before this step.", variable=variable)
        elif not _fits(variables[variable], _child(schema, parameter)):
            yield Text("{variable} is not of the type that {parameter} needs.", variable=variable, parameter=parameter)
    for parameter in schema.get("required", ()):
        if parameter not in mapping or (step.input_mapping is None and parameter not in variables):
            yield Text("{name} needs {parameter}, which nothing supplies.", name=step.skill, parameter=parameter)


def _leads_to(workflow: str, start: str, lookup: Lookup) -> bool:
    """Whether running `start` would run `workflow`, or would nest more than MAX_NESTING workflows deep."""
    level = {start}
    for _ in range(MAX_NESTING):
        level = {step.skill for name in level if (found := lookup(name)) for step in found.steps}
        if workflow in level:
            return True
    return bool(level)


def _child(schema: dict[str, Any], name: str) -> dict[str, Any]:
    child = schema.get("properties", {}).get(name)
    return child if isinstance(child, dict) else {}


def _schema_at(schema: Any, path: str) -> dict[str, Any] | None:
    """The schema of the value at a dotted path. Empty if nothing is known of it, and None if it cannot exist."""
    is_one_name = isinstance(schema, dict) and path in schema.get("properties", ())
    for part in (path,) if is_one_name else paths.split(path):
        if not isinstance(schema, dict) or not schema.get("properties"):
            return {}
        if part not in schema["properties"]:
            return {} if schema.get("additionalProperties") or part in declared(schema) else None
        schema = schema["properties"][part]
    return schema if isinstance(schema, dict) else {}


def _fits(given: dict[str, Any], wanted: dict[str, Any]) -> bool:
    """Objects and arrays fit only their own type. Scalars all fit each other, since the precheck converts them."""
    shapes = [
        schema["type"] if schema["type"] in ("object", "array") else "scalar"
        for schema in (given, wanted)
        if isinstance(schema.get("type"), str)
    ]
    return len(set(shapes)) < 2
