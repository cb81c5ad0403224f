"""Skills imported from a FastAPI app's own document, calling that app, which validates every request."""

import socket
import threading
from typing import Annotated, Literal

import pytest
import uvicorn
from fastapi import Depends, FastAPI, Form, HTTPException, Query, Request, Response, UploadFile
from fastapi.security import OAuth2PasswordBearer
from pydantic import BaseModel, Field

from tests.harness.imports.files import grant, upload

pytestmark = pytest.mark.slow


class Card(BaseModel):
    method: Literal["card"]
    token: str


class Bank(BaseModel):
    method: Literal["bank"]
    iban: str


class Reason(BaseModel):
    code: int
    note: str = ""


def signed_in(token: Annotated[str, Depends(OAuth2PasswordBearer("token"))]):
    if token != "granted":
        raise HTTPException(401)


app = FastAPI()
GUARDED = {"dependencies": [Depends(signed_in)]}


@app.post("/token", include_in_schema=False)
def token(grant_type: Annotated[Literal["client_credentials"], Form()]):
    return {"access_token": "granted", "token_type": "bearer", "expires_in": 600}


@app.get("/orders", **GUARDED)
def orders(request: Request, response: Response, state: Annotated[list[int], Query()], page: int = 1):
    if page == 1:
        response.headers["Link"] = f'<{request.url.include_query_params(page=2)}>; rel="next"'
    return {"state": state, "page": page}


@app.post("/payments", **GUARDED)
def pay(payment: Annotated[Card | Bank, Field(discriminator="method")]) -> Card | Bank:
    return payment


@app.post("/cancel", **GUARDED)
def cancel(reason: Reason | None = None):
    return {"code": reason and reason.code}


@app.post("/uploads", **GUARDED)
def store(sheets: list[UploadFile], tags: Annotated[list[str], Form()], cover: UploadFile | None = None):
    files = [*sheets, *([cover] if cover else [])]
    return {"tags": tags, "files": [[each.filename, each.content_type, each.file.read().decode()] for each in files]}


@pytest.fixture
def url():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, lifespan="off"))
        thread = threading.Thread(target=server.run, args=([listener],))
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread.start()
        yield address
        server.should_exit = True
        thread.join()


def test_the_app_accepts_every_request(api, agent, url):
    oauth = {"token_url": f"{url}/token", "client_id": "agent", "client_secret": "a secret"}
    report = upload(api, app.openapi(), "api.json", connection=api.make_connection(url, oauth=oauth), queries=["*"])
    assert (report["skipped"], report["warnings"]) == ([], [])
    grant(api, agent, report["created"])
    names = {entry["request"]: entry["name"] for entry in report["skills"]}

    def result(request, arguments):
        answer = agent.call(names[request], arguments)
        assert answer["status"] == "ok", answer
        return answer["result"]

    assert result("GET /orders", {"state": [1, 2], "page": 2}) == {"state": [1, 2], "page": 2}
    assert "page=2" in str(agent.call(names["GET /orders"], {"state": [1]}))
    assert result("POST /payments", {"body": {"method": "bank", "iban": "X"}}) == {"method": "bank", "iban": "X"}
    assert result("POST /cancel", {}) == {"code": None}
    assert result("POST /cancel", {"body": {"code": 3}}) == {"code": 3}
    files = {"sheets": ["a,b", "深圳"], "sheets_filename": ["a.csv", "城市.txt"], "cover": "c", "tags": ["x", "y"]}
    assert result("POST /uploads", files) == {
        "tags": ["x", "y"],
        "files": [
            ["a.csv", "text/csv", "a,b"],
            ["城市.txt", "text/plain", "深圳"],
            ["cover", "application/octet-stream", "c"],
        ],
    }
