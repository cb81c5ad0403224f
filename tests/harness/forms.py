"""Sends the console's forms over plain HTTP, as a browser would."""

import html
import re

import httpx2

from tests.harness.browser import PASSWORD, account


class Console(httpx2.Client):
    def __init__(self, server, role="admin"):
        super().__init__(base_url=server.url, timeout=60, trust_env=False)
        self.post("/sign-in", data=self.draw("/sign-in") | {"username": account(server, role), "password": PASSWORD})

    def draw(self, url):
        """The token of a freshly drawn page, and what its last form was drawn from."""
        hidden = re.findall(r'name="(csrfmiddlewaretoken|drawn_from)" value="([^"]*)"', self.get(url).text)
        return {name: html.unescape(value) for name, value in hidden}
