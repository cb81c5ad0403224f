"""A skill's definition: its fields, their defaults, and what a model sees of it."""

from collections.abc import Mapping
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, PlainSerializer, model_validator

from skills_app.core.definition import parameters
from skills_app.core.definition.checks import PLACEHOLDER, check_definition, check_size
from skills_app.core.errors import Invalid
from skills_app.core.schema.shapes import Shape, Shapes
from skills_app.core.text import Text
from skills_app.core.values.typed_input import Strict

# A call whose timeout is above this goes on in the background.
LONG_S = 600
MAX_TIMEOUT_S = 86_400

BODY_METHODS = ("POST", "PUT", "PATCH", "QUERY")
USUAL_METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS", "QUERY")
# TRACE would show the connection's secrets to the model, and CONNECT would open a tunnel.
_REFUSED_METHODS = ("TRACE", "TRACK", "CONNECT")


def _sendable_method(method: str) -> str:
    if method.upper() in _REFUSED_METHODS:
        raise ValueError(Text("{method} requests are never sent.", method=method.upper()))
    return method.upper()


NonEmpty = Annotated[str, Field(min_length=1)]
Method = Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z_-]{0,31}$"), AfterValidator(_sendable_method)]
MediaType = Annotated[str, Field(pattern=r"^[ -~]+$")]
Seconds = Annotated[
    float,
    Field(gt=0, le=MAX_TIMEOUT_S),
    PlainSerializer(lambda seconds: int(seconds) if seconds == int(seconds) else seconds),
]


class ClientExecutor(Strict):
    type: Literal["client"] = "client"


class Manner(Strict):
    """How a value is written. The fields are as in OpenAPI, and `content_type` is that of a multipart part."""

    style: str | None = None
    explode: bool | None = None
    allow_reserved: bool = False
    content_type: MediaType | None = None


class Placement(Manner):
    """Where one argument goes in a request. `fields` is for the properties of a form that is one `whole_body`."""

    location: Literal["path", "query", "header", "body", "whole_body", "file_name"]
    name: str | None = None
    fields: dict[str, Manner] = {}


class Poll(Strict):
    """How to follow a job that the system has accepted.

    By default, `Location` is polled until it stops answering 202.
    """

    url: str | None = None
    done: str | None = None
    failed: str | None = None
    interval_s: Seconds = Field(2, ge=0.1, le=3600)
    percent_path: str | None = None
    message_path: str | None = None
    cancel: bool = False


class HttpExecutor(Strict):
    type: Literal["http"] = "http"
    connection: NonEmpty
    method: Method = "GET"
    path: str = ""
    place: dict[str, Placement] = {}
    encoding: Literal["json", "form", "multipart", "text"] = "json"
    content_type: MediaType | None = None
    accept: MediaType | None = None
    optional_body: bool = False
    success: str | None = None
    result_path: str | None = None
    error_path: str | None = None
    poll: Poll | None = None


class McpExecutor(Strict):
    type: Literal["mcp"] = "mcp"
    connection: NonEmpty
    tool: NonEmpty
    read_only: bool = False
    hints: dict[str, bool] = {}


class PythonExecutor(Strict):
    type: Literal["python"] = "python"
    connections: list[str] = []
    read_only: bool = False


class PromptExecutor(Strict):
    type: Literal["prompt"] = "prompt"
    connection: NonEmpty
    model: str = ""
    template: NonEmpty
    output_schema: dict[str, Any] | None = None
    extra_body: dict[str, Any] = {}


class Step(Strict):
    skill: NonEmpty
    input_mapping: dict[str, str] | None = None
    output_mapping: dict[str, str] = {}
    when: str | None = None


class WorkflowExecutor(Strict):
    type: Literal["workflow"] = "workflow"
    steps: list[Step] = Field(min_length=1, max_length=50)


class InstructionsExecutor(Strict):
    type: Literal["instructions"] = "instructions"


Executor = (
    ClientExecutor
    | HttpExecutor
    | McpExecutor
    | PythonExecutor
    | PromptExecutor
    | WorkflowExecutor
    | InstructionsExecutor
)


class Rule(Strict):
    check: NonEmpty
    message: NonEmpty


class Definition(Strict):
    name: str
    title: str = Field(max_length=200)
    description: str = Field(max_length=20_000)
    kind: Literal["query", "action", "reasoning"]
    group: str | None = Field(None, max_length=100)
    core: bool = False
    tags: list[str] = Field([], max_length=100)
    examples: list[str] = Field([], max_length=1000)
    parameters: dict[str, Any]
    returns: dict[str, Any] | None = None
    bind: dict[str, str] = {}
    strict: bool = False
    ask_user: list[str] = []
    rules: list[Rule] = Field([], max_length=100)
    requires: list[str] = Field([], max_length=20)
    confirmation_policy: Literal["never", "always", "on_risk"]
    risk: str | None = None
    confirm_by: Literal["user", "operator"] = "user"
    confirmation_message: str | None = None
    confirmation_ttl_s: int = Field(86_400, ge=1, le=7 * 86_400)
    sensitive: list[str] = []
    output_fields: list[str] | None = None
    output_labels: dict[str, str] = {}
    max_results: int | None = Field(None, ge=1)
    max_chars: int = Field(20_000, ge=20, le=1_000_000)
    timeout_s: Seconds
    fallback_message: str | None = None
    instructions: str = ""
    executor: Executor = Field(ClientExecutor(), discriminator="type")
    extra: dict[str, Any] = {}

    @model_validator(mode="before")
    @classmethod
    def _fill_defaults(cls, written: Any) -> Any:
        if not isinstance(written, dict):
            return written
        data = {key: value for key, value in written.items() if value is not None or key not in cls.model_fields}
        if not data.get("title"):
            data.pop("title", None)
        data = _derived_defaults(data) | data
        if isinstance(data["parameters"], dict):
            data["parameters"] = parameters.object_schema(data["parameters"])
        return data

    def data(self) -> dict[str, Any]:
        """The stored form: every field, defaults included, except the executor's unused optional fields."""
        executor = {"type": self.executor.type} | self.executor.model_dump(exclude_defaults=True)
        if isinstance(self.executor, HttpExecutor):
            executor |= {"method": self.executor.method, "path": self.executor.path}
        return self.model_dump(exclude={"executor"}) | {"executor": executor}

    def authored(self) -> dict[str, Any]:
        """Only the fields that differ from their defaults.

        Edits start from these, so that the defaults are worked out again. For example, changing the method from GET to
        POST also changes the default `kind` from query to action.
        """
        data = self.data()
        defaults = {name: field.default for name, field in type(self).model_fields.items()}
        defaults |= _derived_defaults(data)
        return {name: value for name, value in data.items() if value != defaults[name]}

    @cached_property
    def shape(self) -> Shape:
        return Shapes(self.parameters).root

    @cached_property
    def variables_shape(self) -> Shape:
        """The shape of a workflow's variables.

        A variable that a step sets may hold anything, as results are not checked.
        """
        outputs = {variable for step in self.steps for variable in step.output_mapping.values()}
        kept = {name: child.schema for name, child in self.shape.properties.items() if name not in outputs}
        return Shapes(self.parameters).of({"type": "object", "properties": kept})

    @cached_property
    def visible_parameters(self) -> dict[str, Any]:
        """The parameters that a model sees: all but the bound ones, which the server fills in."""
        return parameters.without_arguments(self.parameters, set(self.bind)) if self.bind else self.parameters

    @cached_property
    def visible_description(self) -> str:
        if not self.requires:
            return self.description
        return f"{self.description}\nFirst call {', '.join(self.requires)} in this conversation."

    @cached_property
    def is_action(self) -> bool:
        return self.kind == "action"

    @cached_property
    def client_run(self) -> bool:
        return self.executor.type == "client"

    @cached_property
    def steps(self) -> list[Step]:
        return self.executor.steps if isinstance(self.executor, WorkflowExecutor) else []

    @property
    def path_arguments(self) -> list[str]:
        """The arguments that fill placeholders in the URL's path. The request cannot be built without them."""
        if not isinstance(self.executor, HttpExecutor):
            return []
        renamed = {place.name: name for name, place in self.executor.place.items() if place.location == "path"}
        return [renamed.get(name, name) for name in PLACEHOLDER.findall(self.executor.path.partition("?")[0])]

    @cached_property
    def connections(self) -> list[str]:
        if isinstance(self.executor, HttpExecutor | McpExecutor | PromptExecutor):
            return [self.executor.connection]
        return self.executor.connections if isinstance(self.executor, PythonExecutor) else []


_FILE_PARAMETER = {
    "file": {"type": "string", "description": "A bundled file to read. Leave it out to get the instructions."}
}


def _derived_defaults(data: Mapping[str, Any]) -> dict[str, Any]:
    """The defaults that depend on other fields."""
    executor = data.get("executor")
    if not isinstance(executor, dict):
        executor = executor.model_dump() if isinstance(executor, Strict) else {}
    runs = executor.get("type")
    writes = (runs == "http" and str(executor.get("method", "GET")).upper() not in ("GET", "QUERY")) or (
        runs == "mcp" and not executor.get("read_only")
    )
    kind = "action" if writes else "query"
    return {
        "title": str(data.get("name", ""))[:200],
        "kind": kind,
        "confirmation_policy": "always" if data.get("kind", kind) == "action" else "never",
        "timeout_s": 3600 if executor.get("poll") is not None else 60 if runs in ("prompt", "workflow") else 5,
        "parameters": {"type": "object", "properties": _FILE_PARAMETER if runs == "instructions" else {}},
    }


def parse_definition(data: Any) -> Definition:
    """Checks a definition, and raises `Invalid` with the faults by field. A null field takes its default."""
    if not isinstance(data, dict):
        raise Invalid(Text("A definition is a JSON object."))
    check_size(data)
    definition = Definition.parse(data)
    check_definition(definition)
    return definition
