"""The CEL conditions of a skill: rules, a workflow step's `when`, and the test of an HTTP answer's success.

Each has one function that evaluates it, which may raise EvaluationError, and one that finds a mistake in its source.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from skills_app.core.calls.vocabulary import Caller
from skills_app.core.cel import compile_expression, expression_problem
from skills_app.core.schema.shapes import Shape, Shapes
from skills_app.core.text import Text

if TYPE_CHECKING:
    from skills_app.core.definition.fields import Definition

_TEXT, _INTEGER, _OBJECT = (Shapes({"type": name}).root for name in ("string", "integer", "object"))
_SUCCESS_SHAPES = {"status": _INTEGER, "body": Shapes({}).root}


def rule_holds(source: str, definition: Definition, arguments: Mapping[str, Any], caller: Caller) -> bool:
    """Evaluate a rule, or the `risk` condition, which reads the same variables."""
    return compile_expression(source).test(_rule_variables(arguments, caller), {"args": definition.shape})


def rule_problem(source: str | None, definition: Definition) -> Text | None:
    return expression_problem(source, _rule_shapes(definition), _argument_names(definition))


def step_applies(
    when: str, workflow: Definition, variables: Mapping[str, Any], arguments: Mapping[str, Any], caller: Caller
) -> bool:
    values = {**variables, **_rule_variables(arguments, caller), "vars": variables}
    return compile_expression(when).test(values, _step_shapes(workflow, variables))


def step_problem(when: str | None, workflow: Definition, variables: Iterable[str]) -> Text | None:
    return expression_problem(when, _step_shapes(workflow, variables), _argument_names(workflow))


def is_success(source: str, status: int, body: Any) -> bool:
    return compile_expression(source).test({"status": status, "body": body}, _SUCCESS_SHAPES)


def success_problem(source: str | None) -> Text | None:
    return expression_problem(source, _SUCCESS_SHAPES)


def _rule_variables(arguments: Mapping[str, Any], caller: Caller) -> dict[str, Any]:
    return {"args": arguments, "user": caller.user, "agent": caller.agent, "context": dict(caller.context)}


def _rule_shapes(definition: Definition) -> dict[str, Shape]:
    return {"args": definition.shape, "user": _TEXT, "agent": _TEXT, "context": _OBJECT}


def _step_shapes(workflow: Definition, variables: Iterable[str]) -> dict[str, Shape]:
    shape = workflow.variables_shape
    return {name: shape.child(name) for name in variables} | _rule_shapes(workflow) | {"vars": shape}


def _argument_names(definition: Definition) -> set[str] | None:
    """The only arguments that can reach a condition. None if the schema also allows names that it does not list."""
    shape = definition.shape
    if shape.is_open or any(shape.says("patternProperties")):
        return None
    return shape.properties.keys() | definition.bind.keys()
