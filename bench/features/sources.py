"""Where skills come from: an `mcpServers` file, an OpenAPI document in many files, and a folder in git."""

from functools import partial

from bench.timing import median_ms, once_ms
from tests.harness.clients import expect
from tests.harness.imports.files import skill_md, upload, zip_of
from tests.harness.imports.mcp_server import READ_ONLY, add, mcp_server
from tests.harness.waiting import unique


def _import(store, count, content, name, **fields):
    assert len(upload(store.api, content, name, **fields)["created"]) == count


def servers_file(store, count):
    """tools on the server"""
    with mcp_server() as upstream:
        for _ in range(count):
            upstream.add_tool(add, unique("sum"), annotations=READ_ONLY)
        servers = {"mcpServers": {unique("server"): {"url": upstream.url}}}
        yield "Importing an `mcpServers` file, API", once_ms(partial(_import, store, count, servers, "mcp.json"))


def split_openapi(store, count):
    """operations, each with a file"""
    names = [f"split{count}n{number}" for number in range(count)]

    def operation(name):
        body = {"content": {"application/json": {"schema": {"$ref": f"schemas/{name}.json"}}}}
        return {"post": {"operationId": name, "summary": "Adds an order.", "requestBody": body}}

    files = {f"schemas/{name}.json": {"type": "object", "properties": {name: {"type": "string"}}} for name in names}
    files["openapi.json"] = {"openapi": "3.1.0", "paths": {f"/{name}": operation(name) for name in names}}
    run = partial(_import, store, count, zip_of(files), "api.zip", connection=store.system.connection)
    yield "Importing an OpenAPI document from many files, API", once_ms(run)


def drift(store, count):
    """skills in the folder, a tenth switched off here"""
    api, folder = store.api, unique("folder")
    names = [f"applied{count}n{number}" for number in range(count)]
    files = {f"skills/{name}/SKILL.md": skill_md(name, body="Ask first.") for name in names}
    files["config.yaml"] = {"folder": folder, "skills": {name: {"enabled": True} for name in names}}
    expect(api.post("/apply", files={"file": ("folder.zip", zip_of(files))}))
    assert api.post("/bulk/skills", json={"skills": names[::10], "enabled": False}).status_code == 204
    address = f"/folders/{max(each['id'] for each in expect(api.get('/folders'))['results'])}"

    def over_api():
        assert len(expect(api.get(address))["drift"]) == count // 10

    def in_console():
        assert names[0] in store.page(address)

    yield "A folder's drift, API", median_ms(over_api, 5)
    yield "A folder's drift, console", median_ms(in_console, 5)
