"""Clients whose id is the address of a document that describes them."""

import json
import socket
import ssl
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from ipaddress import ip_address

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from oauth2_provider import cimd

from agents_app.agents.sign_in import clients
from tests.harness.clients import expect
from tests.harness.signing_in import REDIRECT, McpApp, plain_client


class WouldConnect(Exception):
    pass


@pytest.fixture
def judge(monkeypatch):
    """Whether the fetcher would connect, if the host had these addresses. Nothing is looked up, and nothing is sent."""

    def stop(*args, **kwargs):
        raise WouldConnect

    def would_fetch(client_id, *addresses):
        with monkeypatch.context() as patch:
            patch.setattr(socket, "getaddrinfo", lambda *args, **kwargs: [(0, 0, 0, "", (a, 443)) for a in addresses])
            patch.setattr(socket.socket, "connect", stop)
            patch.setattr(cimd.urllib3, "HTTPSConnectionPool", stop)
            with pytest.raises((WouldConnect, cimd.CIMDError)) as raised:
                clients.MetadataFetcher().fetch(client_id)
        return raised.type is WouldConnect

    return would_fetch


def test_only_public_https_addresses_are_fetched(judge):
    document, public = "https://client.example/metadata.json", "93.184.215.14"
    assert judge(document, public)
    for private in (
        "127.0.0.1",
        "10.0.0.1",
        "192.168.1.1",
        "169.254.0.1",
        "100.64.0.1",
        "::1",
        "fd00::1",
        "::ffff:10.0.0.1",
    ):
        assert not judge(document, private) and not judge(document, public, private), private
    for faulty in ("http://client.example/m.json", "https://me:pw@client.example/m.json", "https://client.example"):
        assert not judge(faulty, public), faulty


def certificate_for_loopback(path):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=stand-in")
    draft = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(days=1), now + timedelta(days=1))
    draft = draft.add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), critical=False)
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(draft.sign(key, hashes.SHA256()).public_bytes(pem) + private)
    return str(path)


@pytest.fixture
def site(tmp_path, monkeypatch, unique):
    """An https server on this machine, which stands in for the client's site and so counts as public."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            site.fetches += 1
            self.send_response(site.status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Location", site.client_id)
            self.end_headers()
            self.wfile.write(json.dumps(site.document).encode())

    certificate, tls = certificate_for_loopback(tmp_path / "site.pem"), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate)
    monkeypatch.setenv("SSL_CERT_FILE", certificate)
    monkeypatch.setattr(cimd, "_ip_is_public", lambda address: address == "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as site:
        site.socket = tls.wrap_socket(site.socket, server_side=True)
        site.client_id = f"https://127.0.0.1:{site.server_port}/{unique('client')}.json"
        site.fetches, site.status = 0, 200
        site.document = {"client_id": site.client_id, "client_name": "Editor", "redirect_uris": [REDIRECT]}
        threading.Thread(target=site.serve_forever, args=[0.01]).start()
        yield site
        site.shutdown()


def test_a_client_signs_in_with_its_document(server, agent, person, site):
    site.document["grant_types"] = [
        "authorization_code",
        "refresh_token",
        "urn:ietf:params:oauth:grant-type:device_code",
    ]
    app = McpApp(server, agent.name, person, site.client_id)
    assert "Editor" in app.ask().text and "As described by 127.0.0.1" in app.ask().text
    expect(app.sign_in().refresh())
    expect(app.send("tools/list"))
    assert site.fetches == 1


@pytest.mark.parametrize(
    "spoil",
    [
        lambda site: site.document.update(client_id="https://other.example/client.json"),
        lambda site: site.document.update(padding="x" * 20_000),
        lambda site: site.document.update(redirect_uris=["http://intranet.example/cb"]),
        lambda site: setattr(site, "status", 302),
    ],
    ids=["another client's", "too large", "plain http", "redirected"],
)
def test_a_bad_document_is_refused(server, agent, person, site, spoil):
    spoil(site)
    page = McpApp(server, agent.name, person, site.client_id).ask(redirect_uri=None)
    assert (page.status_code, site.fetches) == (400, 1) and "way-back" not in page.text


def test_strangers_cause_no_fetch_and_people_only_so_many(server, agent, person, site, monkeypatch):
    stranger = McpApp(server, agent.name, plain_client(server), site.client_id)
    assert (stranger.ask().status_code, stranger.redeem("a code").status_code) == (302, 401)
    monkeypatch.setattr(clients, "NEW_CLIENTS_A_MINUTE", 0)
    assert McpApp(server, agent.name, person, site.client_id).ask().status_code == 400
    assert site.fetches == 0
