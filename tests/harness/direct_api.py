"""The admin's client for a product in the test's own process."""

from agents_app.agents.registry import create_agent
from agents_app.releases.creating import create_skill
from agents_app.snapshot.refresh import snapshots
from console.api.views.skills.skills import Launch
from skills_app.accounts.actor import Actor
from skills_app.accounts.sign_in import recognise_token
from skills_app.connections.editing import create_connection
from tests.harness.clients import Api


class DirectApi(Api):
    """Its `make_*` methods call the services that the endpoints would, which takes about half as long."""

    def __init__(self, server):
        super().__init__(server.url, server.token)
        token = recognise_token(server.token)
        self.admin, self._portal = Actor.of(token.user).through(token), server.portal

    def _create_agent(self, name):
        return create_agent(self.admin, name)[1]

    def _create_connection(self, fields):
        create_connection(self.admin, fields, fields.pop("team", ""))

    def _create_skill(self, fields):
        launch = {name: fields.pop(name) for name in Launch.model_fields if name in fields}
        create_skill(self.admin, fields, **launch)
        self._portal.call(snapshots.fresh)  # Unlike a call, a list does not wait for the new skill to be loaded.
