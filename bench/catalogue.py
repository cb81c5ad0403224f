"""The tools that the benchmarks use. Our server and the ones that it is compared with all serve these."""

from tests.harness.clients import expect

PARAMETERS = {
    "type": "object",
    "properties": {
        "order_id": {"type": "string", "description": "The order's number, such as A1001."},
        "limit": {"type": "integer", "minimum": 1, "maximum": 100, "description": "How many items to return."},
        "detail": {"type": "string", "enum": ["short", "full"], "description": "How much to say of each item."},
    },
    "required": ["order_id"],
}
ARGUMENTS = {"order_id": "A$n", "limit": 5, "detail": "full"}


def name(number):
    return f"tool_{number:05}"


def description(number):
    return f"When the user asks about an order in region {number}, use this to look up its status and items."


def openapi(count):
    parameters = [
        {"name": key, "in": "path" if key == "order_id" else "query", "required": key == "order_id", "schema": schema}
        for key, schema in PARAMETERS["properties"].items()
    ]
    operation = {"parameters": parameters, "responses": {"200": {"description": "The order."}}}
    paths = {
        f"/{n}/orders/{{order_id}}": {"get": {"operationId": name(n), "description": description(n), **operation}}
        for n in range(count)
    }
    return {"openapi": "3.1.0", "info": {"title": "Orders", "version": "1"}, "paths": paths}


def stock(server, downstream, count=200, visible=30, rollouts=5):
    """Fill a store, and return an agent that sees the first `visible` skills, the last few of them in a rollout."""
    api = server.api
    agent, connection = api.make_agent(), api.make_connection(downstream)
    for number in range(count):
        api.make_skill(
            name=name(number),
            description=description(number),
            parameters=PARAMETERS,
            allowlist=[agent.name] if number < visible else [],
            executor={"type": "http", "connection": connection, "path": f"/{number}/orders/{{order_id}}"},
        )
    for number in range(visible - rollouts, visible):
        expect(api.post(f"/skills/{name(number)}/versions", json={"description": description(-number)}), 201)
        expect(api.put(f"/skills/{name(number)}/rollout", json={"version": 2, "percent": 50}))
    return agent
