"""Sends the console's forms over plain HTTP, as a browser would."""

import re

import httpx2

from tests.harness.browser import PASSWORD, account


class Console(httpx2.Client):
    def __init__(self, server, role="admin"):
        super().__init__(base_url=server.url, timeout=60, trust_env=False)
        self.post("/sign-in", data=self.draw("/sign-in") | {"username": account(server, role), "password": PASSWORD})

    def draw(self, url):
        """The token of a freshly drawn page."""
        return {"csrfmiddlewaretoken": re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', self.get(url).text)[1]}
