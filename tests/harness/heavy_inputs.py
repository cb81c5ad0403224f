"""Legal skills and arguments that are costly to check."""

from aiohttp import web

_FILTER = {"$ref": "#/$defs/filter"}


def _operator(name):
    properties = {"op": {"const": name}, "args": {"type": "array", "items": _FILTER}}
    return {"type": "object", "properties": properties, "required": ["op", "args"]}


_LEAF = {"type": "object", "properties": {"value": {"type": "integer"}}, "required": ["value"]}
FILTER_TREE = {
    "type": "object",
    "properties": {"filter": _FILTER},
    "$defs": {"filter": {"anyOf": [_operator("and"), _operator("or"), _operator("not"), _LEAF]}},
}
SLOW_PATTERN = {"type": "object", "properties": {"text": {"type": "string", "pattern": "^(a|aa)+$"}}}
SLOW_TEXT = {"text": "a" * 60 + "!"}
ITEMS = {"type": "object", "properties": {"items": {"type": "array", "items": {"type": "object"}}}}
UNIQUE_IDS = {"check": "args.items.all(a, args.items.exists_one(b, a.id == b.id))", "message": "Ids must differ."}
# Each item is checked 2,000 times.
MANY_PASSES = {"type": "object", "properties": {"items": {"allOf": [{"items": {"minimum": -n}} for n in range(2000)]}}}
# Each level doubles the number of ways that lead to the last one.
DOUBLING = {
    "type": "object",
    "properties": {"x": {"$ref": "#/$defs/0"}},
    "$defs": {"40": {"type": "string", "minLength": 1}}
    | {str(n): {"allOf": [{"$ref": f"#/$defs/{n + 1}"}, {"$ref": f"#/$defs/{n + 1}"}]} for n in range(40)},
}


def filter_tree(depth, value):
    tree = {"value": value}
    for _ in range(depth):
        tree = {"op": "not", "args": [tree]}
    return {"filter": tree}


def items(count):
    return {"items": [{"id": number, "name": f"item {number}"} for number in range(count)]}


def batch(skill, arguments, **fields):
    """The body of a batch with one call for each of `arguments`."""
    calls = [{"id": str(n), "function": {"name": skill, "arguments": each}} for n, each in enumerate(arguments)]
    return {"tool_calls": calls, **fields}


def wide_skill(name):
    """A temporary skill of about 60 KB."""
    properties = {f"{name}_{number}": {"type": "string", "maxLength": 9} for number in range(1200)}
    return {"name": name, "description": "Has many fields.", "parameters": {"type": "object", "properties": properties}}


def mcp_echo(request):
    """For a `Downstream`: an MCP server whose every tool answers with its arguments."""
    if request.method != "POST" or "id" not in (message := request.json):
        return web.Response(status=202 if request.method == "POST" else 405)
    results = {
        "initialize": {
            "protocolVersion": "2025-06-18",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "rows", "version": "1"},
        },
        "tools/call": {"content": [], "structuredContent": (message.get("params") or {}).get("arguments", {})},
    }
    found = results.get(message["method"])
    answer = {"result": found} if found else {"error": {"code": -32601, "message": "No such method."}}
    return {"jsonrpc": "2.0", "id": message["id"], **answer}
