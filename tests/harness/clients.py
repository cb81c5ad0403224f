"""HTTP clients for the two APIs. `.get`, `.post` and the like return the response, whatever its status."""

import httpx2

from tests.harness.waiting import unique


def expect(response, status=200):
    """The JSON of a response that must have this status."""
    assert response.status_code == status, f"{response.request.url} gave {response.status_code}: {response.text}"
    return response.json()


class Client(httpx2.Client):
    transports = {}
    """The transport for each address whose product runs in this process, and is reached without a socket."""

    def __init__(self, url, key):
        headers = {"Authorization": f"Bearer {key}"}
        transport = self.transports.get(f"http://{httpx2.URL(url).netloc.decode()}")
        super().__init__(base_url=url, headers=headers, timeout=60, trust_env=False, transport=transport)


class Agent(Client):
    def __init__(self, url, name, key):
        super().__init__(f"{url}/runtime/v1", key)
        self.name, self.key = name, key

    def call(self, skill, arguments=None, *, headers=None, **body):
        """Make a call that must be answered with HTTP 200, and return the answer."""
        return expect(self.post("/calls", json={"skill": skill, "arguments": arguments, **body}, headers=headers))

    def versions(self, **query):
        """The offered skills, as {name: version}."""
        return expect(self.get("/tools", params=query))["versions"]


class Api(Client):
    def __init__(self, url, token):
        super().__init__(f"{url}/api/v1", token)
        self.url, self.token = url, token

    def make_agent(self, name=None):
        name = name or unique("agent")
        return Agent(self.url, name, self._create_agent(name))

    def make_connection(self, url, kind="http", **fields):
        """Returns the connection's name."""
        fields = {"name": unique(kind), "kind": kind, "url": url, **fields}
        self._create_connection(fields)
        return fields["name"]

    def make_skill(self, **definition):
        """Returns the skill's name."""
        definition = {"name": unique("skill"), "description": "Does something for a test.", **definition}
        self._create_skill(definition)
        return definition["name"]

    def _create_agent(self, name):
        """Returns its key."""
        return expect(self.post("/agents", json={"name": name}), 201)["key"]

    def _create_connection(self, fields):
        expect(self.post("/connections", json=fields), 201)

    def _create_skill(self, fields):
        expect(self.post("/skills", json=fields), 201)
