"""Small API documents with the features that importers get wrong."""

TEXT = {"type": "string"}
WORDS = {"type": "array", "items": TEXT}
OK = {"responses": {"200": {"description": "Done."}}}


def parameter(name, location, schema=TEXT, **more):
    return {
        "name": name,
        "in": location,
        "schema": schema,
        **({"required": True} if location == "path" else {}),
        **more,
    }


def body(schema, media_type="application/json"):
    return {"requestBody": {"required": True, "content": {media_type: {"schema": schema}}}, **OK}


def ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


def fields(*required, **properties):
    return {"type": "object", "properties": properties, **({"required": list(required)} if required else {})}


OPENAPI = {
    "openapi": "3.0.3",
    "info": {"title": "Cases", "version": "1"},
    "servers": [
        {"url": "https://{host}/{version}", "variables": {"host": {"default": "a"}, "version": {"default": "v2"}}}
    ],
    "paths": {
        "/nodes": {"post": {"operationId": "addNode", "tags": ["tree"], **body(ref("Node"))}},
        "/users/{id}": {
            "parameters": [{"$ref": "#/components/parameters/Id"}],
            "put": {"operationId": "putUser", "summary": "Replace a user.", **body(ref("User"))},
            "delete": {"operationId": "users.delete", "deprecated": True, **body(fields(reason=TEXT))},
        },
        "/users/{id}/roles": {"get": {"parameters": [parameter("id", "path"), parameter("id", "query")], **OK}},
        "/tags": {"post": {"operationId": "setTags", "parameters": [parameter("dry", "query")], **body(WORDS)}},
        "/login": {
            "post": {
                "operationId": "login",
                **body(fields("user", user=TEXT, scope=WORDS), "application/x-www-form-urlencoded"),
            }
        },
        "/notes": {"patch": {"operationId": "patchNote", **body(fields(text=TEXT), "application/merge-patch+json")}},
        "/raw": {"put": {"operationId": "putRaw", **body(TEXT, "text/plain")}},
        "/search": {
            "get": {
                "operationId": "search",
                "parameters": [
                    parameter("filter[x]", "query"),
                    parameter("page", "query", fields(size={"type": "integer"}), style="deepObject", explode=True),
                    parameter("ids", "query", WORDS, explode=False),
                    parameter("tag", "query", WORDS),
                    parameter("X-Tenant", "header", required=True),
                    parameter("Authorization", "header"),
                ],
                **OK,
            }
        },
    },
    "components": {
        "parameters": {
            "Id": parameter("id", "path", {"type": "integer", "minimum": 0, "exclusiveMinimum": True, "readOnly": True})
        },
        "schemas": {
            "Node": fields("name", name=TEXT, parent=ref("Node")),
            "Stamped": fields("created", created={"type": "string", "readOnly": True}),
            "User": {"allOf": [ref("Stamped"), fields("id", id=TEXT, nick={"type": "string", "nullable": True})]},
        },
    },
}

SWAGGER = {
    "swagger": "2.0",
    "basePath": "/api",
    "paths": {
        "/pets": {
            "get": {"operationId": "listPets", "parameters": [{"name": "kinds", "in": "query", **WORDS}], **OK},
            "post": {
                "operationId": "addPet",
                "parameters": [parameter("pet", "body", {"$ref": "#/definitions/Pet"})],
                **OK,
            },
        },
        "/pets/{id}/name": {
            "post": {"operationId": "namePet", "parameters": [{"name": "name", "in": "formData", **TEXT}], **OK}
        },
        "/photos": {
            "post": {
                "operationId": "addPhoto",
                "parameters": [{"name": "photo", "in": "formData", "type": "file"}],
                **OK,
            }
        },
    },
    "definitions": {"Pet": fields("name", name=TEXT, age={"type": "integer", "x-nullable": True})},
}
