"""Chat with a real llama.cpp, whose server parses tool calls and judges the history that it is sent."""

import json
import os
import shlex
import socket
import subprocess
from contextlib import suppress

import httpx2
import pytest

from tests.conftest import NO_LOCAL_MODEL
from tests.harness.clients import expect
from tests.harness.waiting import wait_until

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not os.environ.get("LLAMA_SERVER"), reason=NO_LOCAL_MODEL)]


@pytest.fixture(scope="module")
def llama_url():
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    options = f"--jinja --host 127.0.0.1 --port {port} --threads 1 --parallel 1 --ctx-size 2048 --temp 0 --predict 40"
    command = [*shlex.split(os.environ["LLAMA_SERVER"]), *options.split()]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:

        def is_ready():
            assert process.poll() is None, "llama-server did not start."
            with suppress(httpx2.TransportError):
                return httpx2.get(f"http://127.0.0.1:{port}/health").is_success

        try:
            wait_until(is_ready, timeout=60)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            process.kill()


def test_its_calls_run_and_it_accepts_their_results(llama_url, api, agent, make_skill, downstream):
    downstream.on("/orders", {"state": "shipped"})
    parameters = {"order_id": {"type": "string", "required": True}}
    executor = downstream.executor("/orders")
    make_skill(name="get_order", description="The status of an order.", parameters=parameters, executor=executor)
    connection = api.make_connection(llama_url, "openai")
    expect(api.patch(f"/agents/{agent.name}", json={"connection": connection, "model": "local", "max_turns": 1}))
    for order, streamed in [("A-17", False), ("B-4", True)]:
        asked = {"messages": [{"role": "user", "content": f"Status of order {order}?"}], "stream": streamed}
        answer = agent.post("/chat/completions", json=asked, timeout=120)
        assert [sent.query["order_id"] for sent in downstream.requests[-1:]] == [order], answer.text
        replies = [json.loads(line.removeprefix("data: ")) for line in answer.text.splitlines() if "{" in line]
        assert not [reply for reply in replies if "error" in reply]
        assert any(choice["finish_reason"] for reply in replies for choice in reply["choices"])
