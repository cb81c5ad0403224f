"""Tool JSON in the shapes of OpenAI, Anthropic, Gemini and MCP, and plain lists of definitions."""

from typing import Any

from skills_app.core.definition.fields import Definition
from skills_app.core.errors import Invalid
from skills_app.core.schema.checks import schema_problems
from skills_app.core.text import Text
from skills_app.files.documents import mapping, words
from skills_app.files.found import Found, Reading, Target
from skills_app.files.skill_folders.schema_json import PARAMETER_KEYS, tidied

_SCHEMA_KEYS = (*PARAMETER_KEYS, "parametersJsonSchema")
_LIST_KEYS = ("tools", "functions", "functionDeclarations", "function_declarations", "skills")
_OWN_FIELDS = frozenset(Definition.model_fields) - {"name", "title", "description", "parameters"}


def tools_in(document: Any) -> list[Any] | None:
    """None when the document is something else."""
    if isinstance(document, list):
        return [tool for entry in document for tool in _listed(entry) or [entry]]
    if (listed := _listed(document)) is not None:
        return tools_in(listed)
    if isinstance(document, dict) and isinstance(document.get("result"), dict):
        return tools_in(document["result"])
    return [document] if _is_named(document) else None


def looks_like_tool(entry: Any) -> bool:
    """Enough to tell a tool from the other JSON in a repository, which also has names and descriptions."""
    return _is_named(entry) and any(key in entry for key in (*_SCHEMA_KEYS, "function", "handler", "executor"))


def read_tools(path: str, tools: list[Any], target: Target | None, reading: Reading) -> None:
    for number, entry in enumerate(tools, 1):
        tool = entry["function"] if isinstance(entry, dict) and isinstance(entry.get("function"), dict) else entry
        name = tool.get("name") if isinstance(tool, dict) else None
        source = f"{path}: {words(name) or f'#{number}'}"
        with reading.skipping(source):
            if not words(name):
                raise Invalid(Text("A tool is an object with a name."))
            reading.found.append(_read_tool(source, tool, target))


def _read_tool(source: str, tool: dict[str, Any], target: Target | None) -> Found:
    annotations = mapping(tool.get("annotations"), "annotations")
    title = words(tool.get("title")) or words(annotations.get("title"))
    fields = {key: value for key, value in tool.items() if key in _OWN_FIELDS and value is not None}
    fields["parameters"] = next((tidied(tool[key]) for key in _SCHEMA_KEYS if key in tool), None)
    fields["description"] = words(tool.get("description")) or title or words(tool["name"])
    found = Found(source, words(tool["name"]), "tool", fields | ({"title": title[:200]} if title else {}))
    if not words(tool.get("description")):
        found.warnings.append(Text("It has no description, so its name stands in. Models need a real one."))
    _read_returns(found, tool.get("outputSchema"))
    read_only = annotations.get("readOnlyHint") is True
    if "handler" in tool:
        found.fields["executor"] = {"type": "client"}
    elif target and target.kind == "mcp" and "executor" not in tool:
        found.connection = target.name
        found.fields["executor"] = {
            "type": "mcp",
            "connection": target.name,
            "tool": tool["name"],
            "read_only": read_only,
        }
        if hints := {name: said for name, said in annotations.items() if type(said) is bool and name != "readOnlyHint"}:
            found.fields["executor"]["hints"] = hints
    elif "inputSchema" in tool and not read_only:
        found.fields.setdefault("kind", "action")
    return found


def _read_returns(found: Found, schema: Any) -> None:
    if not isinstance(schema, dict):
        return
    if problems := schema_problems(schema):
        found.warnings.append(Text("Its outputSchema was left out. {cause}", cause=problems[0]))
    else:
        found.fields["returns"] = schema


def _listed(document: Any) -> list[Any] | None:
    if not isinstance(document, dict) or looks_like_tool(document):
        return None
    return next((document[key] for key in _LIST_KEYS if isinstance(document.get(key), list)), None)


def _is_named(entry: Any) -> bool:
    return isinstance(entry, dict) and ("name" in entry or isinstance(entry.get("function"), dict))
