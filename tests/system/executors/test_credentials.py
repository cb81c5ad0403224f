"""OAuth2, private CAs and the connection check, against real sockets."""

import asyncio
import datetime
import ipaddress
import ssl

import pytest
from aiohttp import encode_basic_auth, web
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from skills_app.connections import client
from skills_app.core.calls.vocabulary import Caller
from skills_app.core.connections.unsealed import UnsealedConnection
from skills_app.core.definition.fields import parse_definition
from skills_app.executors.base import Failure, Job
from skills_app.executors.registry import Executors
from tests.harness.downstream import Downstream
from tests.harness.model import Model


def oauth(service, lifetime=3600):
    service.on("/token", lambda _: {"access_token": f"token-{len(service.sent_to('/token'))}", "expires_in": lifetime})
    return {"token_url": f"{service.url}/token", "client_id": "id", "client_secret": "the-secret", "scope": "read"}


def run(connection, times=1, together=False, method="GET"):
    """The results of calls in one worker, with the failure in place of each that failed."""
    executor = {"type": "http", "connection": connection.name, "path": "/x", "method": method}
    definition = parse_definition({"name": "skill", "description": "d", "executor": executor})
    job = Job("call", definition, {}, Caller("agent"), {connection.name: connection})

    async def calls():
        executors = Executors(None)
        rounds = [[job] * times] if together else [[job]] * times
        results = [await asyncio.gather(*map(executors.run, jobs), return_exceptions=True) for jobs in rounds]
        await executors.close()
        return [getattr(result, "value", result) for batch in results for result in batch]

    return asyncio.run(calls())


@pytest.fixture
def service():
    with Downstream() as running:
        yield running


def test_calls_share_one_token(service):
    assert (
        run(UnsealedConnection(name="erp", url=service.url, oauth=oauth(service)), 20, together=True)
        == [{"ok": True}] * 20
    )
    [asked] = service.sent_to("/token")
    assert asked.body == b"grant_type=client_credentials&scope=read"
    assert asked.headers["Authorization"] == encode_basic_auth("id", "the-secret")
    assert {sent.headers["Authorization"] for sent in service.sent_to("/x")} == {"Bearer token-1"}


def test_an_expired_token_is_renewed(service):
    run(UnsealedConnection(name="erp", url=service.url, oauth=oauth(service, lifetime=0)), 2)
    assert [sent.headers["Authorization"] for sent in service.sent_to("/x")] == ["Bearer token-1", "Bearer token-2"]


def test_a_revoked_token_costs_a_query_nothing_and_an_action_one_failure(service):
    service.on("/x", lambda sent: web.Response(status=401) if sent.headers["Authorization"].endswith("-1") else {})
    connection = UnsealedConnection(name="erp", url=service.url, oauth=oauth(service))
    assert run(connection) == [{}]
    service.requests.clear()
    refused, result = run(connection, 2, method="POST")
    assert (refused.uncertain, result, len(service.sent_to("/x"))) == (False, {}, 2)


def test_a_token_server_may_want_the_secret_in_the_form(service):
    settings = oauth(service)
    wants = b"client_id=id&client_secret=the-secret"
    service.on("/token", lambda sent: {"access_token": "abcdef"} if wants in sent.body else web.Response(status=401))
    assert run(UnsealedConnection(name="erp", url=service.url, oauth=settings)) == [{"ok": True}]
    [failure] = run(UnsealedConnection(name="erp", url=service.url, oauth=settings | {"client_secret": "wrong"}))
    assert "gave no token: HTTP 401" in failure.error.message


@pytest.mark.parametrize("status", [200, 400])
def test_a_fetched_token_reaches_neither_the_model_nor_the_log(api, agent, make_skill, downstream, status):
    connection = api.make_connection(downstream.url, oauth=oauth(downstream))
    downstream.on("/x", lambda sent: {"saw": sent.headers["Authorization"].split()[1]}, status=status)
    answer = agent.call(make_skill(executor=downstream.executor("/x") | {"connection": connection}))
    shown = str(answer) + api.get(f"/calls/{answer['call_id']}").text
    assert "saw" in shown
    assert "token-1" not in shown


def test_an_edited_connection_takes_effect_on_the_next_call(api, agent, make_skill, downstream):
    skill = make_skill(executor=downstream.executor("/x"))
    agent.call(skill)
    api.patch(f"/connections/{downstream.connection}", json={"url": f"{downstream.url}/v2", "headers": {"X-K": "new"}})
    agent.call(skill)
    assert [(sent.path, sent.headers.get("X-K")) for sent in downstream.requests] == [("/x", None), ("/v2/x", "new")]


def self_signed(folder):
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "Example Corp")])
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    builder = builder.add_extension(
        x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]), False
    )
    pem = serialization.Encoding.PEM
    certificate = builder.sign(key, hashes.SHA256()).public_bytes(pem)
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (folder / "server.pem").write_bytes(certificate + private)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(folder / "server.pem")
    return certificate.decode(), context


@pytest.mark.parametrize("kind", ["http", "openai"])
def test_a_private_ca_is_trusted_only_where_it_is_set(tmp_path, kind):
    certificate, context = self_signed(tmp_path)

    async def check():
        runner = web.AppRunner(web.Application())
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=context).start()
        url = f"https://127.0.0.1:{runner.addresses[0][1]}"
        await client.check(UnsealedConnection(name="erp", kind=kind, url=url, ca_certificate=certificate))
        with pytest.raises(Failure) as refused:
            await client.check(UnsealedConnection(name="erp", kind=kind, url=url))
        await runner.cleanup()
        return refused.value

    assert "CERTIFICATE_VERIFY_FAILED" in asyncio.run(check()).raw


def test_the_check_accepts_a_missing_page_but_not_a_refused_key(service):
    connection = UnsealedConnection(name="erp", url=service.url)
    service.on("/", {}, status=404)
    asyncio.run(client.check(connection))
    service.on("/", {}, status=401)
    with pytest.raises(Failure, match="HTTP 401"):
        asyncio.run(client.check(connection))


def test_a_model_gets_only_its_connections_credentials(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "from-the-environment")
    monkeypatch.setenv("OPENAI_ORG_ID", "from-the-environment")
    with Model() as model:
        asyncio.run(
            client.check(UnsealedConnection(name="llm", kind="openai", url=model.url, headers={"api-key": "k"}))
        )
    [sent] = model.requests
    assert (sent.path, sent.headers["api-key"]) == ("/v1/models", "k")
    assert "Authorization" not in sent.headers
    assert "from-the-environment" not in str(sent.headers)
