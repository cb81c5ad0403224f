"""An agent that makes small calls, one after another, while another agent sends costly requests."""

import http.client
import json
import multiprocessing
import time
from contextlib import contextmanager
from dataclasses import dataclass

import psutil


@dataclass
class Waits:
    longest_s: float = 0
    loop_s: float = 0  # The most processor time that the event loop used during one call, which load hardly changes.
    most_bytes: int = 0  # The worker's resident memory.
    failed: int = 0


@contextmanager
def bystander(port, key, skill, worker):
    """Yields `Waits`, which is filled in on exit. The calls come from a separate process, so this one delays none."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_keep_calling, args=[theirs, port, key, skill, worker.pid], daemon=True)
    process.start()
    theirs.close()
    ours.recv()
    waits = Waits()
    try:
        yield waits
    finally:
        ours.send("stop")
        vars(waits).update(ours.recv())
        process.join()


def _keep_calling(pipe, port, key, skill, pid):
    server, worker, waits = http.client.HTTPConnection("127.0.0.1", port, timeout=60), psutil.Process(pid), Waits()

    def call():
        server.request("POST", "/runtime/v1/calls", json.dumps({"skill": skill}), {"Authorization": f"Bearer {key}"})
        return json.load(server.getresponse()).get("status") == "ok"

    def loop_s():
        return next(thread.user_time + thread.system_time for thread in worker.threads() if thread.id == pid)

    call()
    pipe.send("ready")
    while not pipe.poll(0.002):
        used, began = loop_s(), time.perf_counter()
        waits.failed += not call()
        waits.longest_s = max(waits.longest_s, time.perf_counter() - began)
        waits.loop_s = max(waits.loop_s, loop_s() - used)
        waits.most_bytes = max(waits.most_bytes, worker.memory_info().rss)
    pipe.send(vars(waits))
