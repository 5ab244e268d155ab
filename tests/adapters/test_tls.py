"""No outgoing call says a word to a server whose certificate is not a trusted one for its name."""

import asyncio
import os
import ssl
import sys
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from tests.adapters.callers import CALLERS
from tests.support.docs import ROOT
from twinstep.aws.clients import Bounds, open_clients
from twinstep.core.errors import Misconfigured, Unavailable
from twinstep.local.processes import LOOPBACK

THIS_HOST, ANOTHER_HOST = x509.IPAddress(ip_address(LOOPBACK)), x509.DNSName("another.example")


class Authority:
    def __init__(self, folder, name):
        self._key = ec.generate_private_key(ec.SECP256R1())
        self._name = x509.Name.from_rfc4514_string(f"CN={name}")
        signs_certificates = x509.KeyUsage(*[False] * 5, True, *[False] * 3)
        self.file = folder / f"{name}.pem"
        self.file.write_bytes(
            self._sign(self._name, self._key, x509.BasicConstraints(True, 0), signs_certificates)
        )

    def server_context(self, host):
        key, file = ec.generate_private_key(ec.SECP256R1()), self.file.with_suffix(".server")
        name = x509.Name.from_rfc4514_string("CN=server")
        file.write_bytes(
            key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
            + self._sign(name, key, x509.SubjectAlternativeName([host]))
        )
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(file)
        return context

    def _sign(self, name, key, *extensions):
        now, day, public = datetime.now(UTC), timedelta(days=1), key.public_key()
        draft = x509.CertificateBuilder(
            self._name, name, public, x509.random_serial_number(), now - day, now + day
        )
        for extension in (
            *extensions,
            x509.SubjectKeyIdentifier.from_public_key(public),
            x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key()),
        ):
            draft = draft.add_extension(extension, isinstance(extension, x509.BasicConstraints))
        return draft.sign(self._key, hashes.SHA256()).public_bytes(Encoding.PEM)


@pytest.fixture
async def server():
    """Not yet started. `heard` has the first part of each request's path."""

    async def answer(request):
        site.heard.add(request.path.split("/")[1])
        return web.Response(status=503)

    site = RawTestServer(answer, host=LOOPBACK)
    site.heard = set()
    yield site
    await site.close()


@pytest.fixture
async def tunnel(server):
    """An HTTP proxy that leads only to `server`."""

    async def copy(reader, writer):
        with closing(writer), suppress(OSError):
            while data := await reader.read(65_536):
                writer.write(data)

    async def connect(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        proxy.uses += 1
        far_reader, far_writer = await asyncio.open_connection(LOOPBACK, server.port)
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer))

    async with await asyncio.start_server(connect, LOOPBACK, 0) as proxy:
        proxy.uses, proxy.url = 0, f"http://{LOOPBACK}:{proxy.sockets[0].getsockname()[1]}"
        yield proxy


@pytest.fixture(autouse=True)
def _no_other_proxy(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.mark.parametrize("proxied", [False, True], ids=["direct", "proxied"])
@pytest.mark.parametrize("host", [THIS_HOST, ANOTHER_HOST], ids=["its own", "another host's"])
async def test_every_caller_checks_the_name_on_a_trusted_certificate(
    server, tunnel, tmp_path, host, proxied
):
    trusted = Authority(tmp_path, "trusted")
    await server.start_server(ssl=trusted.server_context(host))
    variables = {
        "HOME": str(tmp_path),
        "AWS_CA_BUNDLE": str(trusted.file),
        "SSL_CERT_FILE": str(trusted.file),
    } | ({"https_proxy": tunnel.url} if proxied else {})

    command = [sys.executable, "-m", "tests.adapters.callers", f"https://{LOOPBACK}:{server.port}"]
    callers = await asyncio.create_subprocess_exec(*command, cwd=ROOT, env=os.environ | variables)

    assert await callers.wait() == 0
    assert server.heard == (set(CALLERS) if host is THIS_HOST else set())
    assert bool(tunnel.uses) is proxied


@pytest.mark.parametrize("variable", ["https_proxy", "AWS_CA_BUNDLE"])
async def test_neither_a_proxy_nor_an_empty_bundle_makes_aws_calls_trust_a_stranger(
    server, tunnel, tmp_path, monkeypatch, variable
):
    await server.start_server(ssl=Authority(tmp_path, "stranger").server_context(THIS_HOST))
    monkeypatch.setenv(variable, tunnel.url if variable == "https_proxy" else "")

    async with open_clients(f"https://{LOOPBACK}:{server.port}", Bounds(tries=1)) as clients:
        with pytest.raises(Unavailable, match="certificate verify failed"):
            await clients.dynamodb.call("list_tables", {})


async def test_a_bundle_that_cannot_be_read_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("AWS_CA_BUNDLE", str(tmp_path / "missing.pem"))

    with pytest.raises(Misconfigured, match=r"AWS_CA_BUNDLE.*missing\.pem"):
        async with open_clients():
            pass
