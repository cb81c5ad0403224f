"""A field that is added to a connection's definition must get its column, and its place on the page."""

import re

from django.conf import settings

from console.web.forms.connection_form import ConnectionForm
from skills_app.core.connections.unsealed import CODE_FIELDS, PLAIN_FIELDS
from skills_app.models import Connection


def test_each_plain_field_has_a_column():
    columns = {field.name for field in Connection._meta.fields}
    assert columns - {"id", "team", "created_at", "sealed", "header_names", "query_names", "env_names", "oauth"} == set(
        PLAIN_FIELDS
    )


def test_the_page_draws_each_field():
    drawn = re.findall(r"{% field form\.(\w+) %}", (settings.ASSETS / "templates/connections/form.html").read_text())
    assert set(drawn) == set(ConnectionForm(None).fields) > set(PLAIN_FIELDS) - set(CODE_FIELDS)
