"""What `serve` and `web` share: their options, and running the web workers and the ranker until told to stop."""

import http.client
import os
import runpy
import shlex
import shutil
import sys
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import partial
from urllib.parse import urlsplit

from django.conf import settings

from console.server.launcher import ranker
from console.server.launcher.first_admin import first_admin
from console.server.launcher.supervisor import Child, Supervisor
from console.server.launcher.web import WebWorkers, allow_many_connections
from console.shared.password_links import password_link


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("--host", default="127.0.0.1", help="the address to listen on (default: 127.0.0.1)")
    parser.add_argument("--port", type=int, default=8000, help="0 takes any free port (default: 8000)")
    workers = min(os.cpu_count() or 1, 4)
    parser.add_argument("--workers", type=_positive, default=workers, help=f"web processes (default here: {workers})")


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError("must be 1 or more")
    return int(text)


def serve(host: str, port: int, workers: int, others: Callable[[], list[Child]] = list, demo: bool = False) -> None:
    """Run until stopped. `others` gives the further processes to supervise."""
    allow_many_connections()
    web = WebWorkers(host, port, workers)
    _use_own_address(web)
    children = [ranker.child(), *others()]
    if demo:
        children.append(Child("demo", partial(_run_demo, web.url)))
    children = web.children() + [replace(child, run=partial(_without_sockets, web, child.run)) for child in children]
    Supervisor(children).run(each_tick=_Banner(web.url, demo).print_when_ready, on_stop=web.close)


def _use_own_address(web: WebWorkers) -> None:
    """Unless a public URL is set, links and the check of the Host header use the address that we listen on."""
    if settings.PROXY_URL:
        return
    settings.PUBLIC_URL = web.url
    (settings.HOME / "address").write_text(web.url)
    # On loopback, refusing other host names stops DNS rebinding. On a network, we cannot know the server's names.
    settings.ALLOWED_HOSTS.append(urlsplit(web.url).hostname or "" if web.on_loopback else "*")


def _without_sockets(web: WebWorkers, run: Callable[[], object]) -> None:
    """Run a child that serves no HTTP. It first closes the listening sockets that it inherited."""
    web.close()
    run()


def _run_demo(url: str) -> None:
    sys.argv = ["demo", "--url", url]
    runpy.run_module("console.demo", run_name="__main__")


def _program() -> str:
    """How to type the command on this machine. After `make run` it is not on the PATH, so its full path is given."""
    return "agent-skills" if shutil.which("agent-skills") else shlex.quote(sys.argv[0])


class _Banner:
    """The lines that are printed once the server answers: its address, and how to sign in."""

    def __init__(self, url: str, demo: bool) -> None:
        self.url = url
        self.demo = demo
        self.printed = False
        self.lines = [f"\nAgent Skills is ready. Listening on {url}", f"Data folder: {settings.HOME}"]
        admin = first_admin()
        if admin.has_usable_password() or admin.last_login:
            self.lines.append(f"Sign in as {admin.username}. If the password is lost, run: {_program()} reset-password")
        else:
            self.lines.append(f"\nChoose a password for {admin.username} with this one-time link:")
            self.lines.append(f"  {password_link(admin)}")

    def print_when_ready(self) -> None:
        if self.printed or not self._is_ready():
            return
        self.printed = True
        print(*self.lines, "", sep="\n", flush=True)
        if self.demo:
            # These lines wait until the demo is seeded. A process of their own keeps the supervisor from waiting too.
            Child("banner", self._print_demo).start()

    def _print_demo(self) -> None:
        from console.demo import banner

        print(banner(self.url), flush=True)

    def _is_ready(self) -> bool:
        with closing(http.client.HTTPConnection(urlsplit(self.url).netloc, timeout=1)) as server:
            try:
                server.request("GET", "/readyz")
                return server.getresponse().status == 200
            except (OSError, http.client.HTTPException):
                return False
