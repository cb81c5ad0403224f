"""Conditions written in CEL: rules, risk, ``success`` and a workflow step's ``when``.

This is CEL's standard language over JSON values, with one addition: integers and fractions can be mixed in
arithmetic. ``syntax`` reads an expression, ``checks`` checks it when it is saved, and ``evaluation`` runs it.
"""

from skills_app.core.cel.checks import expression_problem
from skills_app.core.cel.evaluation import compile_expression
from skills_app.core.cel.values import EvaluationError

__all__ = ["EvaluationError", "compile_expression", "expression_problem"]
