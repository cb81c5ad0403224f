"""What the endpoints share: reading a request, paging an answer, and describing both."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from functools import wraps
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

from django.core.files.uploadedfile import UploadedFile
from django.http import QueryDict
from drf_spectacular.utils import extend_schema
from pydantic import BaseModel, ConfigDict, Field, create_model
from rest_framework.request import Request
from rest_framework.response import Response

from skills_app.core.errors import Invalid
from skills_app.core.text import Text
from skills_app.core.values.typed_input import Strict
from skills_app.paging import page_after

if TYPE_CHECKING:
    from django.db.models import QuerySet

View = TypeVar("View", bound=Callable[..., Any])


class Query(Strict):
    """Query parameters. Their values are converted from text, and an unknown parameter is refused."""

    model_config = ConfigDict(strict=False)


class PageQuery(Query):
    limit: int = Field(100, ge=1, le=1000, description="The most results in one answer.")
    after: str = Field("", description="Where the last page ended. Follow `next` rather than setting this.")


Filters = TypeVar("Filters", bound=Query)


def body(request: Request) -> dict[str, Any]:
    """The request's JSON object. A request with no body counts as an empty object."""
    data: Any = request.data
    if isinstance(data, QueryDict) and not data:
        return {}
    if type(data) is not dict:
        raise Invalid(Text("The body must be a JSON object."), code="MALFORMED")
    return dict(data)


def take_fields(data: dict[str, Any], model: type[Strict]) -> Any:
    """Parse the model's fields and remove them from `data`. The caller passes the rest on to a service."""
    return model.parse({name: data.pop(name) for name in model.model_fields if name in data})


def uploaded_file(request: Request) -> UploadedFile:
    """The `file` of a request that must have one."""
    upload: UploadedFile | None = request.FILES.get("file")
    if upload is None:
        raise Invalid.about("file", Text("This field is required."))
    return upload


def form_fields(request: Request, lists: Collection[str] = ()) -> dict[str, Any]:
    """The fields that came with an uploaded `file`, or else the JSON body. An empty field counts as absent."""
    data: Any = request.data
    if not isinstance(data, QueryDict):
        return body(request)
    return {name: data.getlist(name) if name in lists else data[name] for name in data if name != "file" and data[name]}


def query(request: Request, model: type[Filters]) -> Filters:
    """The query parameters, parsed as the model. An empty parameter counts as absent."""
    return model.parse({name: value for name, value in request.query_params.items() if value})


def listing(request: Request, results: Iterable[Any], after: object = None) -> Response:
    """The answer for a list. If `after` is given, `next` is the URL of the page that starts at that cursor."""
    following = None
    if after is not None:
        parameters = request.query_params.copy()
        parameters["after"] = str(after)
        following = request.build_absolute_uri(f"?{parameters.urlencode()}")
    return Response({"results": list(results), "next": following})


def paged(
    request: Request, rows: QuerySet[Any], render: Callable[[Any], Any], page: PageQuery, order: str = "-id"
) -> Response:
    """Answer with one page of a selector's rows. `order` names a column whose values are unique."""
    found, after = page_after(rows, order, page.after, page.limit)
    return listing(request, map(render, found), after)


def paged_in_memory(request: Request, results: Iterable[dict[str, Any]], page: PageQuery, *order: str) -> Response:
    """Like `paged`, for a list that was built in Python. No two results may agree in all the fields of `order`."""
    by_cursor = {"\t".join(result[field] for field in order): result for result in results}
    cursors = sorted(cursor for cursor in by_cursor if cursor > page.after)
    found = [by_cursor[cursor] for cursor in cursors[: page.limit]]
    return listing(request, found, cursors[page.limit - 1] if len(cursors) > page.limit else None)


def describe(
    method: str,
    summary: str,
    *,
    body: Any = None,
    answer: Any = dict,
    status: int = 200,
    query: type[Query] | None = None,
    many: bool = False,
    details: str = "",
) -> Callable[[View], View]:
    """Describe one operation for the OpenAPI document, and check its query before the view runs.

    `body` and `answer` are pydantic models, or whatever `extend_schema` takes. With `many`, the operation returns a
    page of `answer`s. An operation that has no `query` refuses every query parameter.
    """
    if method == "PATCH" and isinstance(body, type) and issubclass(body, BaseModel):
        body = without_defaults(f"{body.__name__}Patch", body)
    document = extend_schema(
        methods=[method],
        summary=summary,
        description=details,
        request={"application/json": body} if isinstance(body, type) else body,
        responses={status: None if status == 204 else _page_of(answer) if many else answer},
        extensions={"x-query": query.model_json_schema(ref_template="#/components/schemas/{model}")} if query else None,
    )

    def decorate(view: Any) -> Any:
        setattr(view.cls, method.lower(), _checking_query(getattr(view.cls, method.lower()), query))
        return document(view)

    return decorate


def _checking_query(handler: Callable[..., Any], model: type[Query] | None) -> Callable[..., Any]:
    """Refuse a faulty query before the view looks anything up or changes anything.

    No parameter is ever ignored. If `?dry_run=true` were, the write would really happen.
    """

    @wraps(handler)
    def checked(view: object, request: Request, **path: Any) -> Any:
        if model:
            query(request, model)
        elif request.query_params:
            cause = Text("There is no such field.") if request.method == "GET" else Text("Send this in the body.")
            raise Invalid.by_field({name: [cause] for name in request.query_params})
        return handler(view, request, **path)

    return checked


def multipart(fields: type[Query], about_file: str = "", required: Collection[str] = ()) -> dict[str, Any]:
    """Describe a request body for the OpenAPI document: an uploaded `file`, with these fields beside it."""
    file = {"type": "string", "format": "binary", "description": about_file}
    properties = {"file": file} | fields.model_json_schema()["properties"]
    return {"multipart/form-data": {"type": "object", "required": list(required), "properties": properties}}


def without_defaults(
    name: str,
    model: type[BaseModel],
    *,
    base: type[Strict] = Strict,
    required: Collection[str] = (),
    without: Collection[str] = (),
) -> type[Strict]:
    """A copy of the model without its defaults, to describe a request body in the OpenAPI document.

    A generated client would send each default that it finds there, and so overwrite the stored value.
    """
    fields: dict[str, Any] = {
        key: (
            Annotated[field.annotation, Field(description=field.description), *field.metadata],
            ... if key in required else Field(default_factory=lambda: None),
        )
        for key, field in model.model_fields.items()
        if key not in without
    }
    return create_model(name, __base__=base, **fields)


_pages: dict[Any, type[BaseModel]] = {}


def _page_of(item: Any) -> type[BaseModel]:
    if item not in _pages:
        name = "List" if item is dict else f"{item.__name__}List"
        _pages[item] = create_model(name, results=(list[item], ...), next=(str | None, ...))
    return _pages[item]
