"""The OpenAPI document. It holds nothing about this store, so it needs no token."""

from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework.decorators import api_view, authentication_classes
from rest_framework.request import Request
from rest_framework.response import Response

from console.shared.access import public
from console.shared.openapi.document import document


@public
@extend_schema(exclude=True)
@api_view(["GET"])
@authentication_classes([])
def openapi(request: Request) -> Response:
    return Response(document())


urlpatterns = [path("openapi.json", openapi, name="api-document")]
