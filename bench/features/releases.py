"""What protects a release: rescue and replay."""

from bench.features.store import ORDER
from bench.timing import median_ms
from tests.harness.clients import expect
from tests.harness.waiting import unique, wait_until


def rescue(store, count):
    """rows in the result"""
    system, rows = store.system, {"rows": [{"order": number} for number in range(count)]}
    system.on("/live", rows)
    system.on("/candidate", {}, status=500)
    skill = store.skill(system.executor("/live"))
    store.add_version(skill, executor=system.executor("/candidate"))
    expect(store.api.put(f"/skills/{skill}/rollout", json={"version": 2, "percent": 100, "guard": False}))
    tried = len(system.sent_to("/candidate"))

    def over_rest():
        assert store.agent.call(skill, user=unique("user"))["result"] == rows

    def over_mcp():
        assert store.mcp("tools/call", unique("user"), name=skill)["structuredContent"] == rows

    yield "A rescued call, REST", median_ms(over_rest, 20)
    yield "A rescued call, MCP", median_ms(over_mcp, 20)
    assert len(system.sent_to("/candidate")) >= tried + 40


def replay(store, count):
    """calls to replay"""
    skill = store.skill(store.system.executor("/orders"), parameters=ORDER)
    store.add_version(skill, timeout_s=20)
    assert {store.agent.call(skill, {"order": order})["status"] for order in range(count)} == {"ok"}

    def run():
        address = f"/replays/{expect(store.api.post(f'/skills/{skill}/replays', json={'version': 2}), 202)['id']}"
        assert wait_until(lambda: expect(store.api.get(address))["verdict"], interval=0.05) == "same"
        assert expect(store.api.get(address))["counts"]["same"] == count

    def run_in_console():
        address = store.submit(f"/skills/{skill}/replays", version=2)
        wait_until(lambda: "data-verdict" in store.page(address), interval=0.05)
        assert 'data-verdict="same"' in store.page(address)

    yield "A replay, from its start to its verdict, API", median_ms(run, 3, warm_up=1)
    yield "A replay, from its start to its verdict, console", median_ms(run_in_console, 3, warm_up=0)
