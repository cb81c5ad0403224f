"""A whole group of skills that is granted to an agent."""

from bench.timing import median_ms, median_ms_over, once_ms
from tests.harness.clients import expect
from tests.harness.imports.files import skill_md, upload, zip_of
from tests.harness.waiting import unique, wait_until


def group_grants(store, count):
    """skills in the group"""
    api, group = store.api, unique("group")
    names = [f"member{count}n{number}" for number in range(count)]
    tree = {f"{name}/SKILL.md": skill_md(name, body="Ask first.") for name in names}
    upload(api, zip_of(tree), "skills.zip", publish=True)
    agents = [store.new_agent() for _ in range(6)]

    def fill():
        assert api.post("/bulk/group", json={"skills": names, "group": group}).is_success

    def is_served(agent):
        return agent.versions().keys() == set(names)

    def grant(agent):
        expect(api.put(f"/groups/{group}", json={"agents": [agent.name]}))
        wait_until(lambda: is_served(agent), interval=0.01)

    def grant_in_console(agent):
        store.submit(f"/groups/{group}", **store.console.draw(f"/groups/{group}"), agents=agent.name)
        wait_until(lambda: is_served(agent), interval=0.01)

    def list_over_rest():
        assert is_served(store.agent)

    def list_over_mcp():
        assert {tool["name"] for tool in store.mcp("tools/list")["tools"]} >= set(names)

    def access_page():
        assert group in store.page(f"/agents/{store.agent.name}/skills?only=1")

    yield "Moving them into the group, API", once_ms(fill)
    yield "Granting a group, until the agent lists it, API", median_ms_over(grant, agents[:3])
    yield "The same from the group's page, console", median_ms_over(grant_in_console, agents[3:])
    yield "That agent's list, REST", median_ms(list_over_rest, 9)
    yield "That agent's list, MCP", median_ms(list_over_mcp, 9, warm_up=6)
    yield "That agent's Access tab, console", median_ms(access_page, 9)
