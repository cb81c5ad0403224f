"""Finding a connection with no check of rights, for services and tasks. Pages and the API use `selectors`."""

from django.db.models import QuerySet

from skills_app.core.errors import NotFound
from skills_app.core.text import Text
from skills_app.models import Connection


def get_connection(name: str, connections: QuerySet[Connection] | None = None) -> Connection:
    """`connections` narrows the search."""
    connection = (Connection.objects.all() if connections is None else connections).filter(name=name).first()
    if connection is None:
        raise NotFound(Text("No connection is called {name}.", name=name))
    return connection
