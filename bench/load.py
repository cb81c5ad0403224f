"""Load from wrk, with every answer checked, against a downstream (nginx) that costs almost nothing."""

import json
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from tests.harness.services import free_port, is_listening
from tests.harness.waiting import wait_until

RESULT = {"order_id": "A1001", "status": "shipped", "items": [{"sku": "K-7", "quantity": 2}], "total": 129.5}

# `$n` in the path, a header or the body becomes a number that differs in each request.
_SCRIPT = """
local path, body, headers = [==[{path}]==], [==[{body}]==], {{{headers}}}
local threads, n = {{}}, math.floor(os.time() % 100000) * 1000000
wrong = 0
function setup(thread) table.insert(threads, thread) end
function request()
  n = n + 1
  local text, sent = string.format("%.0f", n), {{}}
  for name, value in pairs(headers) do sent[name] = value:gsub("%$n", text) end
  return wrk.format("{method}", (path:gsub("%$n", text)), sent, body ~= "" and (body:gsub("%$n", text)) or nil)
end
function response(status, _, answer)
  if status ~= 200 or not answer:find([==[{expect}]==], 1, true) then wrong = wrong + 1 end
end
function done(summary, latency)
  local errors = summary.errors
  print(string.format("[%d, %f, %f, %f, %d]", summary.requests, summary.duration / 1e6,
    latency:percentile(50) / 1e3, latency:percentile(99) / 1e3,
    threads[1]:get("wrong") + errors.connect + errors.read + errors.write + errors.timeout))
end
"""

_NGINX = """
daemon off; master_process off; pid nginx.pid; error_log stderr;
events {{ worker_connections 4096; }}
http {{
  access_log off; keepalive_requests 10000000; client_max_body_size 0; default_type application/json;
  client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
  server {{ listen 127.0.0.1:{port}; location / {{ return 200 '{answer}'; }} }}
}}
"""


@dataclass
class Target:
    url: str
    path: str
    expect: str
    headers: dict = field(default_factory=dict)
    body: dict | None = None


@dataclass
class Measured:
    answers: int
    per_second: float
    p50_ms: float
    p99_ms: float


def need(*programs):
    if missing := [program for program in programs if not shutil.which(program)]:
        sys.exit(f"This benchmark needs {' and '.join(missing)} on the PATH.")


def load(target, seconds, connections=16):
    headers = target.headers | ({"Content-Type": "application/json"} if target.body else {})
    script = _SCRIPT.format(
        method="POST" if target.body else "GET",
        path=target.path,
        body=json.dumps(target.body) if target.body else "",
        headers=", ".join(f"[{json.dumps(name)}] = {json.dumps(value)}" for name, value in headers.items()),
        expect=target.expect,
    )
    with tempfile.NamedTemporaryFile("w", suffix=".lua") as file:
        file.write(script)
        file.flush()
        command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "--timeout", "30s", "-s", file.name, target.url]
        output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    answers, duration, p50, p99, wrong = json.loads(output.splitlines()[-1])
    if wrong or not answers:
        sys.exit(f"{wrong} of {answers} answers from {target.url}{target.path} were wrong.")
    return Measured(answers, answers / duration, p50, p99)


@contextmanager
def listening(command, port, **options):
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, **options) as process:
        try:
            wait_until(lambda: process.poll() is not None or is_listening(port), timeout=180)
            assert process.poll() is None, f"{command[0]} ended."
            yield f"http://127.0.0.1:{port}"
        finally:
            process.terminate()


@contextmanager
def nginx():
    port = free_port()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "nginx.conf").write_text(_NGINX.format(port=port, answer=json.dumps(RESULT)))
        with listening(["nginx", "-p", folder, "-c", "nginx.conf"], port) as url:
            yield url
