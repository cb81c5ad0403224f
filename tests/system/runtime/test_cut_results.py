"""What needs several workers and the ranker. The rest is in `tests/services/results`."""

from tests.harness.clients import expect


def test_every_worker_selects_read_result_after_the_first_cut(make_skill, downstream, agent, at_once, wait_until):
    downstream.on("/", list(range(10)))
    name = make_skill(executor=downstream.executor(), max_results=2)

    def selected():
        return {tuple(expect(each)["versions"]) for each in at_once(4, "/tools/select", {"message": "x", "limit": 1})}

    wait_until(lambda: selected() == {(name,)})
    assert agent.call(name)["truncated"]
    wait_until(lambda: selected() == {(name, "read_result")})
