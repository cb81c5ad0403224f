"""Runs the official MCP conformance suite against the gateway, with an upstream behind it and a key in front of it."""

import json
import subprocess
from contextlib import contextmanager, suppress

import aiohttp
from aiohttp import web

from tests.harness.downstream import Downstream
from tests.harness.outside import node_packages

_OF_ONE_HOP = ("connection", "content-length", "transfer-encoding")


@contextmanager
def adding_key(url, key):
    """Yields the address of a proxy to `url` that adds the key, since the suite sends none. It changes nothing else."""

    async def forward(request):
        headers = [*_passed_on(request.headers), ("Authorization", f"Bearer {key}")]
        async with (
            aiohttp.ClientSession(auto_decompress=False, skip_auto_headers=("Accept", "Content-Type")) as session,
            session.request(request.method, url, headers=headers, data=request.body or None) as answer,
        ):
            response = web.StreamResponse(status=answer.status, headers=_passed_on(answer.headers))
            with suppress(ConnectionError):
                await response.prepare(request.raw)
                async for chunk in answer.content.iter_any():
                    await response.write(chunk)
            return response

    with Downstream() as proxy:
        proxy.on("/mcp", forward)
        yield f"{proxy.url}/mcp"


def _passed_on(headers):
    return [(name, value) for name, value in headers.items() if name.lower() not in _OF_ONE_HOP]


def run_scenario(url, scenario, folder, *options):
    """The scenario's checks, each with an `id` and a `status`. Its exit code would not tell a skip from a pass."""
    commands = node_packages("conformance") / "node_modules/.bin"
    command = [commands / "node", commands / "conformance", "server", "--url", url, "--scenario", scenario]
    done = subprocess.run([*command, "--output-dir", folder, *options], capture_output=True, text=True, timeout=120)
    reports = list(folder.rglob("checks.json"))
    assert reports, done.stdout + done.stderr
    return [check for report in reports for check in json.loads(report.read_text())]
