"""Pages and APIs reach the store only through services and selectors. These are the parts that imports cannot show."""

import ast
import re
from itertools import pairwise

import pytest

from tests.harness.server import ROOT

WAYS_IN = ["web", "api", "runtime", "shared", "templatetags"]

# Only a manager, a queryset or a row has these.
QUERIES = {
    *("objects", "all", "filter", "exclude", "order_by", "distinct", "annotate", "aggregate", "values_list"),
    *("select_related", "prefetch_related", "select_for_update", "defer", "only", "iterator", "in_bulk"),
    *("exists", "first", "last", "latest", "earliest", "get_or_create", "save", "delete", "refresh_from_db"),
}
# Other objects have these too, so they count only on a related manager, as in `skill.versions.count`.
AMBIGUOUS = {"get", "count", "values", "create", "update", "add", "remove"}
NOT_THE_STORE = {"register.filter", "form.save"}


def sources(*folders, name="*.py"):
    found = sorted(path for folder in folders for path in (ROOT / folder).rglob(name))
    assert found
    return found


RELATED = {
    name
    for path in sources("skills_app/models", "agents_app/models")
    for name in re.findall(r'related_name="(\w+)"', path.read_text())
}


def is_related(name):
    return name in RELATED or name.endswith("_set")


def queries_in_python(source):
    nodes = list(ast.walk(ast.parse(source)))
    called = {node.func for node in nodes if isinstance(node, ast.Call)}
    for node in nodes:
        if isinstance(node, ast.Attribute) and ast.unparse(node) not in NOT_THE_STORE:
            on_related = isinstance(node.value, ast.Attribute) and is_related(node.value.attr)
            is_query = node in called and (node.attr in QUERIES or (on_related and node.attr in AMBIGUOUS))
            if is_query or node.attr == "objects":
                yield ast.unparse(node)


def queries_in_template(source):
    for tag in re.findall(r"\{[{%](.*?)[}%]\}", source, re.DOTALL):
        for dotted in re.findall(r"\w+(?:\.\w+)+", re.sub(r"\"[^\"]*\"|'[^']*'", "", tag)):
            _, *attributes = dotted.split(".")
            on_related = any(is_related(a) and b in QUERIES | AMBIGUOUS for a, b in pairwise(attributes))
            if on_related or {"objects", "all", "exists", "values_list"} & set(attributes):
                yield dotted


def selectors_without_an_actor(source):
    for node in ast.parse(source).body:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and not node.name.startswith("_"):
            takes = [ast.unparse(argument) for argument in node.args.args[:1]] == ["actor: Actor"]
            uses = any(isinstance(inner, ast.Name) and inner.id == "actor" for inner in ast.walk(node))
            if not (takes and uses):
                yield node.name


def faults(find, paths):
    return [f"{path.relative_to(ROOT)}: {fault}" for path in paths for fault in find(path.read_text())]


def test_the_ways_in_make_no_queries():
    assert faults(queries_in_python, sources(*(f"console/{way}" for way in WAYS_IN))) == []


def test_templates_make_no_queries():
    assert faults(queries_in_template, sources("templates", name="*.html")) == []


def test_every_selector_takes_an_actor_first_and_uses_it():
    assert faults(selectors_without_an_actor, sources("skills_app", "agents_app", name="selectors.py")) == []


@pytest.mark.parametrize(
    ("find", "wrong", "right"),
    [
        (queries_in_python, "rows.filter(name=name)", "filter(None, rows)"),
        (queries_in_python, "type(skill).objects", "period.first"),
        (queries_in_python, "skill.versions.count()", "text.count('a')"),
        (queries_in_template, "{% for key in agent.keys.all %}", "{% for key in row.keys %}"),
        (queries_in_template, "{{ skill.versions.count }}", "{{ link.count }}"),
        (selectors_without_an_actor, "def get(name): ...", "def _get(name): ..."),
        (selectors_without_an_actor, "def get(actor: Actor): ...", "def get(actor: Actor): visible(actor)"),
    ],
)
def test_the_checks_tell_wrong_from_right(find, wrong, right):
    assert (len(list(find(wrong))), list(find(right))) == (1, [])
