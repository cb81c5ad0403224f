"""A document's operation becomes a skill that takes what the document allows, and sends it as the document says."""

import json
from email import message_from_bytes

import pytest

from skills_app.core.calls.precheck import Prechecker
from skills_app.core.definition.fields import parse_definition
from skills_app.core.errors import Invalid
from skills_app.core.formats.tools import render_tool
from skills_app.core.schema.validator import Validator
from skills_app.executors.http.request import build_request
from skills_app.files.found import Target
from skills_app.files.reader import read_tree
from skills_app.files.trees import Tree
from tests.harness.imports.documents import OK, TEXT, WORDS, body, fields, parameter, ref
from tests.harness.imports.files import check_for_every_provider

NUMBER = {"type": "integer"}
CONNECTION = Target("api", "http", "https://api.example.com")


class Imported:
    def __init__(self, paths, schemas=None, files=None, target=CONNECTION, **more):
        document = {"openapi": "3.1.0", "paths": paths, "components": {"schemas": schemas or {}}, **more}
        contents = {"api/openapi.json": document, **(files or {})}
        encoded = {
            path: each if isinstance(each, bytes) else json.dumps(each).encode() for path, each in contents.items()
        }
        reading = read_tree(Tree("api", encoded), target)
        self.skills = [parse_definition(found.fields | {"name": "skill"}) for found in reading.found]
        self.skipped = " ".join(f"{note.source}: {note.reason}" for note in reading.skipped)
        notes = [note.reason for note in reading.warnings]
        self.warnings = " ".join([*notes, *(text for found in reading.found for text in found.warnings)])

    def send(self, arguments):
        """The request, or the words of the refusal."""
        assert self.skills, self.skipped
        skill = self.skills[0]
        checked = Prechecker(skill).check(json.dumps(arguments), None)
        return checked.error.message if checked.error else build_request(skill, skill.executor, checked.arguments)

    def passes(self, arguments, sent=None):
        request = self.send(arguments)
        return not isinstance(request, str) and json.loads(request.body) == (sent or arguments)


def posting(schema, **schemas):
    return Imported({"/x": {"post": body(schema)}}, schemas)


def getting(*parameters, path="/x", **more):
    return Imported({path: {"get": {"parameters": list(parameters), **OK}}}, **more)


def test_references_are_relative_to_the_file_that_holds_them():
    create = {"summary": "Create", "parameters": [{"$ref": "../shared.json#/region"}], **body({"$ref": "config.json"})}
    files = {
        "api/servers/create.json": create,
        "api/servers/config.json": fields("name", name={"$ref": "#/$defs/n"}, disk={"$ref": "../a%20b.json"})
        | {"$defs": {"n": TEXT}},
        "api/a b.json": fields(size={"$ref": "openapi.json#/components/schemas/Size"}, next={"$ref": "#"}),
        "api/shared.json": {"region": parameter("region", "query")},
    }
    api = Imported({"/servers": {"post": {"$ref": "servers/create.json"}}}, {"Size": NUMBER}, files)
    assert (api.skipped, api.warnings, api.skills[0].description) == ("", "", "Create")
    assert api.send({"name": "a", "region": "eu"}).target == "/servers?region=eu"
    assert "disk.next.size" in api.send({"name": "a", "disk": {"next": {"size": "big"}}})


@pytest.mark.parametrize(
    ("reference", "cause"),
    [
        ("gone.yaml", "api/gone.yaml is not in this import"),
        ("../../outside.yaml", "is not in this import"),
        ("https://example.com/a.yaml", "never fetched"),
        ("broken.yaml", "api/broken.yaml: Not valid YAML"),
        ("loop.json", "leads back to itself"),
        ("#/nowhere", "points to nothing"),
    ],
)
def test_an_operation_that_cannot_be_found_is_skipped_and_the_rest_arrive(reference, cause):
    files = {"api/broken.yaml": b"a: [", "api/loop.json": {"$ref": "loop.json"}}
    api = Imported({"/a": {"post": {"$ref": reference}, "get": OK}}, files=files)
    assert len(api.skills) == 1 and "api/openapi.json: POST /a" in api.skipped and cause in api.skipped


def payments(**mapping):
    discriminator = {"propertyName": "method", **({"mapping": mapping} if mapping else {})}
    return {
        "Payment": fields("method", "amount", method=TEXT, amount=NUMBER) | {"discriminator": discriminator},
        "Card": {"allOf": [ref("Payment"), fields("token", token=TEXT)]},
        "Bank": {"allOf": [ref("Payment"), fields("iban", iban=TEXT)]},
    }


@pytest.mark.parametrize(("mapping", "bank"), [({}, "Bank"), ({"card": "Card", "bank": ref("Bank")["$ref"]}, "bank")])
def test_a_discriminator_offers_its_subtypes_fields(mapping, bank):
    payment = {"method": bank, "amount": 5, "iban": "XX"}
    api = posting(ref("Payment"), **payments(**mapping))
    assert api.passes(payment) and api.skills[0].parameters["required"] == ["method", "amount"]
    assert "`iban` is required" in api.send({"method": bank, "amount": 5, "token": "t"})
    assert "must be one of" in api.send(payment | {"method": "cash"})
    assert api.passes(payment | {"token": None}, payment)  # As a model in strict mode leaves a field out.
    check_for_every_provider(api.skills[0].data())
    nested = posting(fields(all={"type": "array", "items": ref("Payment")}), **payments(**mapping))
    assert nested.passes({"all": [payment]}) and "iban" in nested.send({"all": [{"method": bank, "amount": 5}]})
    assert posting(ref("Bank"), **payments(**mapping)).passes(payment)


def test_subtypes_may_inherit_from_the_schema_that_lists_them():
    schemas = payments()
    schemas["Payment"]["oneOf"] = [ref("Card"), ref("Bank")]
    api, payment = posting(ref("Payment"), **schemas), {"method": "Bank", "amount": 5, "iban": "XX"}
    assert api.passes({"body": payment}, payment)
    assert "token" in api.send({"body": payment | {"method": "Card"}})


def test_a_subtype_offers_its_own_subtypes():
    schemas = payments() | {"Swift": {"allOf": [ref("Bank"), fields("bic", bic=TEXT)]}}
    api, payment = posting(ref("Bank"), **schemas), {"method": "Swift", "amount": 5, "iban": "XX"}
    assert api.passes(payment | {"bic": "B"}) and api.passes(payment | {"method": "Bank"})
    assert "`bic` is required" in api.send(payment)
    assert posting(ref("Payment"), **schemas).passes(payment | {"bic": "B"})


def test_a_mapped_subtype_that_does_not_inherit_still_has_the_base_fields():
    api = posting(ref("Payment"), **payments(bank="Bank") | {"Bank": fields("iban", iban=TEXT)})
    assert api.passes({"method": "bank", "amount": 5, "iban": "XX"})


@pytest.mark.parametrize(
    "schema",
    [
        {"allOf": [ref("Stamped"), fields("id", "name", name=TEXT)]},
        {"allOf": [ref("Named"), fields(id={"readOnly": True})]},
        fields("id", name=TEXT, id={"allOf": [ref("Id")]}),
        fields(id=ref("Id"), name=TEXT) | {"anyOf": [ref("Named")]},
    ],
)
def test_a_read_only_property_is_never_needed(schema):
    schemas = {"Id": NUMBER | {"readOnly": True}, "Stamped": fields(id=ref("Id"))}
    api = posting(fields(a=schema, b=ref("Named")), **schemas, Named=fields("id", id=NUMBER, name=TEXT))
    assert api.passes({"a": {"name": "n"}})
    assert "`b.id` is required" in api.send({"b": {"name": "n"}})


CLOSED = {"additionalProperties": False}


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        ({"type": "integer", "enum": ["1", "2"]}, 1, 3),
        ({"type": "string", "enum": [1, True]}, "true", "2"),
        ({"type": "Int", "maximum": "5"}, 5, 6),
        (WORDS | {"enum": ["a"]}, ["a"], ["b"]),
        (TEXT | {"pattern": "/^a+$/"}, "aa", "b"),
        (fields(a=TEXT | {"required": True}), {"a": "x"}, {}),
        (
            {"allOf": [fields("a", a=TEXT) | CLOSED, fields("b", b=TEXT)]},
            {"a": "", "b": ""},
            {"a": "", "b": "", "c": 1},
        ),
        ({"oneOf": [fields(a=TEXT), fields(b=TEXT)]}, {"a": "x"}, 1),
        ({"oneOf": [fields("a", a=TEXT), fields("b", b=TEXT)]}, {"a": "x"}, {"a": "x", "b": "y"}),
        ({"type": "array", "items": [TEXT, NUMBER], "additionalItems": False}, ["a", 1], ["a", 1, 2]),
        ({"dependencies": {"a": ["b"]}}, {"a": 1, "b": 2}, {"a": 1}),
        (fields(n=NUMBER, x={"$recursiveRef": "#"}) | {"$recursiveAnchor": True}, {"x": {"n": 1}}, {"x": {"n": "a"}}),
        (fields(n=NUMBER, x={"$dynamicRef": "#it"}) | {"$dynamicAnchor": "it"}, {"x": {"n": 1}}, {"x": {"n": "a"}}),
        (fields(n={"$ref": "#/$defs/n"}) | {"$defs": {"n": NUMBER}}, {"n": 1}, {"n": "a"}),
    ],
)
def test_slips_and_older_keywords_keep_their_meaning(schema, good, bad):
    api = posting(fields("value", value=ref("Value")), Value=schema)
    assert api.passes({"value": good}) and api.warnings == ""
    assert "value" in api.send({"value": bad})


@pytest.mark.parametrize(
    "schema",
    [
        {"allOf": [TEXT, NUMBER]},
        NUMBER | {"enum": ["one"]},
        NUMBER | {"exclusiveMinimum": 1, "exclusiveMaximum": 2},
        TEXT | {"enum": ["abc"], "maxLength": 2},
        {"anyOf": [TEXT | {"minLength": 3, "maxLength": 2}]},
        fields("again", again=ref("Value")),
    ],
)
def test_what_no_value_satisfies_is_named(schema):
    assert "No call can satisfy its schema. value" in posting(fields("value", value=ref("Value")), Value=schema).skipped
    assert "value can never be given" in posting(fields(value=ref("Value")), Value=schema).warnings


def test_examples_pass_or_are_named():
    since = parameter("since", "query", TEXT | {"format": "date-time", "example": "2026-03-01 08:00:00"})
    api = getting(since, parameter("size", "query", NUMBER | {"maximum": 9}, examples={"a": {"value": 10}}))
    assert api.send({"since": "2026-03-01 08:00:00"}).target == "/x?since=2026-03-01%2008%3A00%3A00"
    assert "since: Its example" in api.warnings and "size: Its schema refuses" in api.warnings
    assert "10" not in api.send({"size": 11})
    content = {"application/json": {"schema": fields("a", a=TEXT), "example": {"b": 1}}}
    assert "`a` is required" in Imported({"/x": {"post": {"requestBody": {"content": content}}}}).warnings


def test_a_refusal_never_suggests_the_value_that_it_refused():
    [problem] = Validator(TEXT | {"format": "date", "examples": ["1 May"]}).problems("1 May")
    assert "1 May" not in problem.message and "2025-01-31" in problem.message


def test_an_optional_body_is_whole_or_absent():
    operation = body(fields("a", a=TEXT, b=TEXT))
    del operation["requestBody"]["required"]
    api = Imported({"/x": {"post": operation}})
    assert api.send({}).body is None and api.passes({"a": "x"})
    assert "`a` is required" in api.send({"b": "x"})
    assert Imported({"/x": {"post": OK}}).send({}).body is None


def test_query_and_additional_operations_arrive():
    item = {"query": body(fields(q=TEXT)), "additionalOperations": {"COPY": body(fields(to=TEXT))}, "gett": OK}
    api = Imported({"/x": item})
    assert [(skill.executor.method, skill.kind) for skill in api.skills] == [("QUERY", "query"), ("COPY", "action")]
    assert api.passes({"q": "a"}) and "gett" in api.warnings
    with pytest.raises(Invalid, match="TRACE"):
        Imported({"/x": {"trace": OK}})


@pytest.mark.parametrize(
    ("url", "base_path", "paths"),
    [
        ("https://gateway", None, ["/v1/a", "/v2/c"]),
        ("https://api.example.com/v1", None, ["/a"]),
        ("https://files.example.com", None, ["/up/b"]),
        ("https://gateway", "/", ["/a", "/b", "/c"]),
    ],
)
def test_an_operation_is_called_only_on_its_own_server(url, base_path, paths):
    written = {
        "/a": {"get": OK},
        "/b": {"get": OK | {"servers": [{"url": "https://files.example.com/up"}]}},
        "/c": {"get": OK, "servers": [{"url": "https://api.example.com/v2"}]},
    }
    target = Target("api", "http", url, base_path=base_path)
    api = Imported(written, target=target, servers=[{"url": "https://api.example.com/v1"}])
    assert [skill.executor.path for skill in api.skills] == paths
    assert api.skipped.count("It is served by") == 3 - len(paths)
    assert ("files.example.com" in api.warnings) == bool(base_path)


def test_a_key_in_the_query_is_the_connections():
    scheme = {"key": {"type": "apiKey", "in": "query", "name": "key"}}
    secured = {"security": [{"key": []}], "components": {"securitySchemes": scheme}}
    assert "the key key in the query" in getting(**secured).warnings
    target = Target("api", "http", "https://a", query_names=frozenset({"key"}))
    api = getting(parameter("key", "query", required=True), target=target, **secured)
    assert (api.warnings, api.skills[0].parameters["properties"]) == ("", {})


def as_json(name, location):
    return {"name": name, "in": location, "content": {"application/json": {"schema": {}}}}


@pytest.mark.parametrize(
    ("written", "value", "query"),
    [
        (parameter("v", "query", WORDS, explode=False), ["a,b", "c"], "v=a%2Cb,c"),
        (parameter("v", "query", WORDS, style="spaceDelimited"), ["a", "b"], "v=a%20b"),
        (parameter("v", "query", allowReserved=True), "a/b:c%2F 5%&x#+", "v=a/b:c%2F%205%25%26x%23%2B"),
        (as_json("v", "query"), "a", "v=%22a%22"),
        (parameter("v", "query", fields(a=WORDS)), {"a": ["x", "y"]}, "a=x&a=y"),
    ],
)
def test_queries(written, value, query):
    assert getting(written).send({"v": value}).target == f"/x?{query}"


def test_json_in_a_header_and_in_a_path():
    request = getting(as_json("H", "header"), as_json("id", "path"), path="/x/:id").send({"H": {"a": "深"}, "id": [1]})
    assert (request.target, request.headers) == ("/x/%5B1%5D", {"H": '{"a":"\\u6df1"}'})


def parts_of(request):
    message = message_from_bytes(f"Content-Type: {request.headers['Content-Type']}\r\n\r\n".encode() + request.body)
    return [(part.get_filename(), part.get_content_type(), part.get_payload()) for part in message.get_payload()]


def test_multipart_parts_have_their_types_and_file_names():
    file = TEXT | {"format": "binary"}
    schema = fields(sheet=file, more={"type": "array", "items": file}, options=fields(a=NUMBER), note=TEXT)
    media = {"schema": schema, "encoding": {"sheet": {"contentType": "text/csv"}}}
    paths = {"/x": {"post": {"requestBody": {"content": {"multipart/form-data": media}}}}}
    arguments = {"sheet": "a,b", "more": ["1", "2"], "more_filename": ["a.html"], "options": {"a": 1}, "note": "n"}
    assert parts_of(Imported(paths).send(arguments)) == [
        (None, "application/json", '{"a":1}'),
        (None, "text/plain", "n"),
        ("sheet.csv", "text/csv", "a,b"),
        ("a.html", "text/html", "1"),
        ("more", "application/octet-stream", "2"),
    ]
    schema["additionalProperties"] = True
    assert parts_of(Imported(paths).send({"body": {"sheet": "a,b"}})) == [("sheet.csv", "text/csv", "a,b")]


def test_returns_is_a_short_outline_that_no_answer_is_held_to():
    order = fields("id", id=NUMBER | {"minimum": 1}, parent=ref("Order"), **{f"f{n}": TEXT for n in range(200)})
    paths = {
        "/x": {"get": {"responses": {"200": {"content": {"application/json": {"schema": fields(data=ref("Order"))}}}}}}
    }
    [skill] = Imported(paths, {"Order": order}, target=Target("api", "http", "https://a", result_path="data")).skills
    assert skill.returns["properties"]["id"] == NUMBER and len(skill.returns["properties"]) == 60
    assert "outputSchema" not in render_tool(skill, "mcp")
    broken = Imported(paths)
    assert broken.skills[0].returns is None and "Its answer is not described" in broken.warnings


@pytest.mark.parametrize(
    ("reference", "content"),
    [
        ("https://example.com/api/root#/components/schemas/Pet", {}),
        ("https://example.com/pet", {"$id": "https://example.com/pet", **fields("name", name=TEXT)}),
        ("shared#/Pet", {"$self": "https://example.com/api/shared", "Pet": fields("name", name=TEXT)}),
    ],
)
def test_a_url_may_be_the_name_of_a_file_in_the_import(reference, content):
    paths, own = {"/x": {"post": body({"$ref": reference})}}, {"$self": "https://example.com/api/root"}
    imported = Imported(paths, {"Pet": fields("name", name=TEXT)}, {"api/other.json": content}, **own)
    assert imported.passes({"name": "Rex"})


@pytest.mark.parametrize("reference", ["#/definitions/Page«a/b»", "Page«a/b»"])
def test_names_and_types_as_springfox_writes_them(reference):
    definitions = {"Page«a/b»": fields(size={"type": "ref"}, step=NUMBER | {"multipleOf": 0})}
    imported = Imported({"/x": {"post": body({"$ref": reference})}}, definitions=definitions)
    assert imported.passes({"size": 1, "step": 3})


def test_a_default_subtype_takes_any_other_tag_or_none():
    pet = fields(kind=TEXT) | {"discriminator": {"propertyName": "kind", "defaultMapping": "Other"}}
    cat, other = ({"allOf": [ref("Pet"), own]} for own in (fields("lives", lives=NUMBER), fields(note=TEXT)))
    imported = posting(ref("Pet"), Pet=pet, Cat=cat, Other=other)
    calls = [{"kind": "fish", "note": "x"}, {"note": "x"}, {"kind": "Cat", "lives": 9}, {"kind": "Cat"}]
    assert [imported.passes(call) for call in calls] == [True, True, True, False]


@pytest.mark.parametrize(
    ("schema", "loosened"),
    [
        (NUMBER | {"minimum": 1, "maximum": 4, "multipleOf": 5}, {"maximum": 5}),
        ({"type": "array", "minItems": 3, "uniqueItems": True, "items": {"enum": ["a", "b"]}}, {"minItems": 2}),
        (fields("a", "b", a=TEXT, b=TEXT) | {"maxProperties": 1}, {"maxProperties": 2}),
    ],
)
def test_limits_that_leave_no_room_are_named(schema, loosened):
    assert "No call can satisfy" in posting(fields("x", x=schema)).skipped
    assert not posting(fields("x", x=schema | loosened)).skipped


def test_returns_outlines_alternatives():
    one_or_many = {"oneOf": [fields(pet={"anyOf": [TEXT, {"type": "null"}]}), fields(pets=WORDS)]}
    answer = {"responses": {"202": {"content": {"application/json": {"schema": one_or_many}}}}}
    [skill] = Imported({"/x": {"get": answer}}).skills
    assert skill.returns["properties"] == {"pet": {"type": ["string", "null"]}, "pets": WORDS}


def test_an_unquoted_version_keeps_its_zero():
    files = {"api/version.yaml": b"{type: string, enum: [1.10, 2.0], default: 1.10}"}
    imported = Imported({"/x": {"post": body(fields(version={"$ref": "version.yaml"}))}}, files=files)
    assert imported.passes({"version": "1.10"}) and not imported.warnings


@pytest.mark.parametrize("schema", [{"properties": {"a": TEXT}}, {"anyOf": [fields(a=TEXT), {"type": "null"}]}])
def test_an_object_in_the_query_is_spread_however_it_is_declared(schema):
    imported = Imported({"/x": {"get": {"parameters": [parameter("filter", "query", schema)]}}})
    assert imported.send({"filter": {"a": "b"}}).target == "/x?a=b"


@pytest.mark.parametrize("path", ["/x?v=1{&q,page}", "/x{?q}?v=1", "/x?q={q}&v=1"])
def test_a_query_template_in_the_path_adds_no_argument(path):
    imported = Imported({path: {"get": {"parameters": [parameter("q", "query")]}}})
    assert [imported.send(arguments).target for arguments in ({"q": "a"}, {})] == ["/x?v=1&q=a", "/x?v=1"]


def test_a_get_sends_no_optional_body_that_is_empty():
    operation = {"requestBody": {"content": {"application/json; version=2": {"schema": fields(a=TEXT)}}}}
    imported = Imported({"/x": {"get": operation}})
    assert imported.send({}).body is None
    assert imported.send({"a": "b"}).headers == {"Content-Type": "application/json; version=2"}


def test_a_text_body_keeps_what_its_schema_says():
    switch = Imported({"/x": {"post": body(TEXT | {"enum": ["ON", "OFF"]}, "text/plain")}})
    assert (switch.send({"body": "ON"}).body, '"ON", "OFF"' in switch.send({"body": "up"})) == (b"ON", True)
    lines = {"requestBody": {"content": {"application/jsonl": {"itemSchema": ref("Line")}}}}
    [skill] = Imported({"/x": {"post": lines}}, {"Line": fields(sku=TEXT)}).skills
    assert '"properties":{"sku"' in skill.parameters["properties"]["body"]["description"]


def test_what_a_swagger_request_cannot_send_is_named():
    grid = {"name": "grid", "in": "query", "type": "array", "items": WORDS}
    listed = [parameter("a", "body"), parameter("b", "body"), {"name": "c", "in": "formData", "type": "file"}, grid]
    warnings = Imported({"/x": {"post": {"parameters": listed}}}, swagger="2.0").warnings
    assert all(words in warnings for words in ("b is not sent", "c is not sent", "grid is a list of lists"))


def test_a_key_may_be_described_in_another_file():
    components = {"securitySchemes": {"k": {"$ref": "key.json"}}}
    key = {"api/key.json": {"type": "apiKey", "in": "query", "name": "key"}}
    imported = Imported({"/x": {"get": OK}}, files=key, components=components, security=[{"k": []}])
    assert "wants the key key in the query" in imported.warnings
