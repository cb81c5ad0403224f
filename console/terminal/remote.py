"""A store that is reached through its server's management API."""

import json
import os
import time
from contextlib import suppress
from typing import Any, Self
from urllib.parse import quote

import httpx2

from console.terminal.store import Answer, Failed
from skills_app.core.errors import Invalid
from skills_app.files.found import Files
from skills_app.files.trees import MAX_UPLOAD_BYTES, Tree, from_upload, too_large_upload, zipped

URL, TOKEN = "AGENT_SKILLS_URL", "AGENT_SKILLS_TOKEN"
TIMEOUT = httpx2.Timeout(1800, connect=10)
POLL_S = 0.25


class RemoteStore:
    def __init__(self, url: str, token: str, transport: httpx2.BaseTransport | None = None) -> None:
        try:
            address = httpx2.URL(url.rstrip("/"))
        except httpx2.InvalidURL:
            address = httpx2.URL()
        if address.scheme not in ("http", "https") or not address.host or address.userinfo or address.query:
            raise Failed(f"{URL} must look like https://skills.example.com.")
        if not (token.isascii() and token.isprintable()):
            raise Failed(f"{TOKEN} has a character that no token has.")
        self.name = str(address)
        self._client = httpx2.Client(
            base_url=f"{self.name}/api/v1",
            headers={"Authorization": f"Bearer {token}"},
            timeout=TIMEOUT,
            transport=transport,
        )

    @classmethod
    def from_environment(cls, *, insist: bool) -> Self | None:
        """The server that the environment names, or None if the command should work on the local store.

        A CI job that lacks one of the two variables must fail, and not succeed on a new, empty local store. But an
        application may set just one of them for the client library. So having only one is an error if `insist` is true,
        or if the other is set but empty.
        """
        url, token = (os.environ.get(name, "").strip() for name in (URL, TOKEN))
        if url and token:
            return cls(url, token)
        if (url or token) and (insist or {URL, TOKEN} <= os.environ.keys()):
            missing, present = (TOKEN, URL) if url else (URL, TOKEN)
            raise Failed(f"{missing} is not set. Set it to work on a server, or unset {present} to work here.")
        return None

    def import_files(self, tree: Tree | None, fields: dict[str, Any]) -> Answer:
        if tree is None:
            return self._json("POST", "/imports", json={name: v for name, v in fields.items() if v is not None})
        return self._upload("/imports", tree, fields | {"partial": tree.partial})

    def plan(self, tree: Tree, fields: dict[str, Any]) -> Answer:
        return self._upload("/plan", tree, fields)

    def apply(self, tree: Tree, fields: dict[str, Any]) -> Answer:
        return self._upload("/apply", tree, fields)

    def export(self, team: str) -> Files:
        return from_upload("export.zip", self._request("GET", "/export", params={"team": team}).content).files

    def tested_skills(self) -> list[str]:
        return self._json("GET", "/tested-skills")["skills"]

    def evaluate(self, skill: str, fields: dict[str, Any]) -> Answer:
        evaluation = self._json("POST", f"/skills/{quote(skill, safe='')}/evaluations", json=fields)
        address = f"/evaluations/{evaluation['id']}"
        try:
            while evaluation["status"] == "running":
                time.sleep(POLL_S)
                evaluation = self._json("GET", address)
        finally:
            if evaluation["status"] == "running":  # The job was stopped, so nobody is waiting for the result.
                with suppress(Failed):
                    self._request("POST", f"{address}/cancel", timeout=5)
        return self._json("GET", f"{address}/report")

    def new_key(self, agent: str) -> str:
        return self._json("POST", f"/agents/{quote(agent, safe='')}/keys")["key"]

    def _upload(self, path: str, tree: Tree, fields: dict[str, Any]) -> Answer:
        name, content = next(iter(tree.files.items())) if tree.single_file else (f"{tree.name}.zip", zipped(tree.files))
        if len(content) > MAX_UPLOAD_BYTES:
            raise too_large_upload()
        fields = fields | {"encoding": tree.encoding, "variables": dict(tree.variables)}
        form = {key: json.dumps(v) if isinstance(v, dict) else v for key, v in fields.items() if v}
        answer = self._json("POST", path, data=form, files={"file": (name, content)})
        answer.setdefault("warnings", []).extend(note._asdict() for note in tree.warnings)
        return answer

    def _json(self, method: str, path: str, **options: Any) -> Answer:
        try:
            return self._request(method, path, **options).json()
        except ValueError:
            raise Failed(f"{self.name} did not answer in JSON. Is it an agent-skills server?") from None

    def _request(self, method: str, path: str, **options: Any) -> httpx2.Response:
        try:
            response = self._client.request(method, path, **options)
        except (httpx2.ConnectError, httpx2.ConnectTimeout) as error:
            raise Failed(f"Cannot reach {self.name}: {error}") from None
        except httpx2.HTTPError as error:
            cause = str(error) or type(error).__name__
            raise Failed(f"No answer came from {self.name}, which may have done the work anyway: {cause}") from None
        if response.is_success:
            return response
        if response.is_redirect:
            raise Failed(
                f"{self.name} redirects to {response.headers.get('location')}. Set {URL} to the server itself."
            )
        try:
            refusal = response.json()["error"]
            message, advice = refusal["message"], refusal["action"]
        except (ValueError, LookupError, TypeError):
            raise Failed(f"{self.name} answered with status {response.status_code}.") from None
        raise Failed(message if advice == Invalid.action else f"{message} {advice}")
