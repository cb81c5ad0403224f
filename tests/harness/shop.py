"""An agent with a few skills, for tests of routing."""

from tests.harness.clients import expect
from tests.harness.imports.files import grant, upload
from tests.harness.waiting import unique

SKILLS = {
    "refund": "Refund the money paid for an order.",
    "track": "Track where an order's parcel is.",
    "stock": "查询商品在各仓库的库存数量",
    "weather": "The forecast for a city.",
    "invoice": "Issue a tax invoice.",
    "password": "Reset a forgotten password.",
}


def selected(agent, message, **body):
    answer = expect(agent.post("/tools/select", json={"message": message, **body}))
    return [tool["function"]["name"] for tool in answer["tools"]]


class Shop:
    """`shop["refund"]` is that skill's unique name."""

    def __init__(self, api):
        self.api, self.agent, self.names = api, api.make_agent(), {}

    def __getitem__(self, name):
        return self.names[name]

    def add(self, name, description, **definition):
        fields = {"name": unique(name), "description": description, "allowlist": [self.agent.name], **definition}
        self.names[name] = self.api.make_skill(**fields)
        self.settle()
        return self[name]

    def change(self, name, **settings):
        expect(self.api.patch(f"/skills/{self[name]}", json=settings))
        self.settle()

    def settle(self):
        """Make a call, which makes the worker behind this connection load every earlier change."""
        self.agent.call("no_such_skill")

    def select(self, message, **body):
        return selected(self.agent, message, **body)

    def finish(self, name, message, **outcome):
        call = self.agent.call(self[name], message=message)
        return expect(self.agent.post(f"/calls/{call['call_id']}/result", json=outcome))


def open_shop(api):
    shop = Shop(api)
    shop.names = {name: unique(name) for name in SKILLS}
    tools = [{"name": shop[name], "description": description} for name, description in SKILLS.items()]
    upload(api, tools, queries="*")  # Two writes instead of one for each skill.
    grant(api, shop.agent, shop.names.values())
    shop.settle()
    return shop
