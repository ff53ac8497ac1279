"""The plugin alone, against nginx."""

import base64
import hashlib
import random
import select
import socket
import socketserver
import threading

import pytest

from gpubuild.api import BuildError, UsageError
from gpubuild.api.remote import DamagedEntry
from gpubuild_http_cache import action_result, gpubuild_shared_cache
from support.remote import NO_PROXIES, free_ports
from support.waiting import wait_until

KEY, DATA = "ab" * 32, b"result" * 100
DIGEST = hashlib.sha256(DATA).hexdigest()


@pytest.fixture
def connect(monkeypatch, nginx):
    def connect(address, **env):
        for name, value in (
            NO_PROXIES | {"GPUBUILD_SHARED_CACHE_TOKEN": nginx.token} | env
        ).items():
            monkeypatch.setenv(name, value)
        nginx.requests()
        return gpubuild_shared_cache(address)

    return connect


def test_an_entry_is_an_action_result_whose_blob_is_in_the_cas(nginx, connect):
    cache = connect(f"{nginx.url}/private/one/")
    assert cache.get(KEY) is None
    cache.put(KEY, DATA)
    assert cache.get(KEY) == DATA == (nginx.files / f"private/one/cas/{DIGEST}").read_bytes()
    entry = nginx.files / f"private/one/ac/{KEY}"
    wanted = b"\x12\x58\x0a\x0fgpubuild-result\x12\x45\x0a\x40" + DIGEST.encode() + b"\x10\xd8\x04"
    assert entry.read_bytes() == wanted
    entry.write_bytes(wanted + b"\x4a\x03\x0a\x01w")  # bazel-remote adds the uploader's name
    assert cache.get(KEY) == DATA
    (nginx.files / f"private/one/cas/{DIGEST}").unlink()
    assert cache.get(KEY) is None


@pytest.mark.parametrize(
    ("file", "content"),
    [
        (f"cas/{DIGEST}", DATA[:-1]),
        (f"cas/{DIGEST}", DATA.upper()),
        (f"cas/{DIGEST}", DATA * 5000),
        (f"ac/{KEY}", b""),
        (f"ac/{KEY}", b"<html>Please log in</html>"),
        (f"ac/{KEY}", action_result.encode("../" * 21 + "x", 1)),
        (f"ac/{KEY}", action_result.encode(DIGEST, 1 << 40)),
    ],
    ids=range(7),
)
def test_a_damaged_entry_is_refused(nginx, connect, file, content):
    cache = connect(f"{nginx.url}/damaged")
    cache.put(KEY, DATA)
    (nginx.files / "damaged" / file).write_bytes(content)
    with pytest.raises(DamagedEntry):
        cache.get(KEY)


def test_any_bytes_decode_or_are_refused():
    rng, good, refused = random.Random(1), action_result.encode(DIGEST, 600), 0
    for _ in range(3000):
        message = bytearray(good[: rng.choice([None, rng.randrange(1, len(good))])])
        message[rng.randrange(len(message))] = rng.randrange(256)
        try:
            assert len(action_result.decode(bytes(message))[0]) == 64
        except ValueError:
            refused += 1
    assert refused > 2000


def test_credentials_follow_a_redirect_only_on_their_own_server(nginx, connect):
    connect(f"{nginx.url}/aside/two").put(KEY, DATA)
    assert (nginx.files / f"private/two/ac/{KEY}").exists()
    cache = connect(f"{nginx.url}/away")
    cache.put(KEY, DATA)
    assert cache.get(KEY) == DATA
    elsewhere = [line[4] for line in nginx.requests() if line[0] == str(nginx.other_port)]
    assert set(elsewhere) == {"-"}


def test_a_user_in_the_address_is_basic_authentication(nginx, connect):
    connect(nginx.url.replace("//", "//me:p%40ss@"), GPUBUILD_SHARED_CACHE_TOKEN="").get(KEY)
    assert wait_until(nginx.requests)[-1][4] == f"Basic {base64.b64encode(b'me:p@ss').decode()}"


def test_https_needs_a_certificate_that_is_trusted(nginx, connect):
    with pytest.raises(BuildError, match="certificate is refused"):
        connect(f"{nginx.secure_url}/private/tls").get(KEY)
    cache = connect(f"{nginx.secure_url}/private/tls", SSL_CERT_FILE=nginx.certificate)
    cache.put(KEY, DATA)
    assert cache.get(KEY) == DATA
    with pytest.raises(BuildError, match="from HTTPS to HTTP"):
        connect(f"{nginx.secure_url}/away", SSL_CERT_FILE=nginx.certificate).get(KEY)


def test_proxies_are_used_unless_no_proxy_names_the_host(nginx, connect):
    (dead,) = free_ports(1)
    address, proxy = f"http://127.0.0.1:{dead}/proxied", f"127.0.0.1:{nginx.other_port}"
    connect(address, http_proxy=proxy).put(KEY, DATA)  # nginx takes a whole URL as its own
    assert (nginx.files / f"proxied/ac/{KEY}").exists()
    with pytest.raises(BuildError, match="Connection refused"):
        connect(address, http_proxy=proxy, no_proxy="127.0.0.1").get(KEY)


def test_https_goes_through_a_tunnel_that_sees_no_token(nginx, connect):
    heard = []

    class Tunnel(socketserver.BaseRequestHandler):
        def handle(self):
            heard.append(self.request.recv(4096))
            port = int(nginx.secure_url.rpartition(":")[2])
            with socket.create_connection(("127.0.0.1", port)) as server:
                self.request.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
                other = {server: self.request, self.request: server}
                while ready := select.select(list(other), [], [], 30)[0]:
                    if not (data := ready[0].recv(65536)):
                        return
                    other[ready[0]].sendall(data)

    with socketserver.TCPServer(("127.0.0.1", 0), Tunnel) as proxy:
        threading.Thread(target=proxy.handle_request, daemon=True).start()
        env = {"https_proxy": f"http://u:p@127.0.0.1:{proxy.server_address[1]}"}
        cache = connect(f"{nginx.secure_url}/private/x", SSL_CERT_FILE=nginx.certificate, **env)
        assert cache.get(KEY) is None
    assert heard[0].startswith(b"CONNECT") and b"Basic dTpw" in heard[0]
    assert nginx.token.encode() not in heard[0]


@pytest.mark.parametrize(
    ("path", "token", "said"),
    [
        ("private", "wr0ng", "401 Unauthorized"),
        ("broken", "ech0ed", "503 Service Unavailable"),
        ("frozen", "t0k", "write with 405"),
        ("circle", "t0k", "redirects more than"),
        ("open", "two\nl1nes", "HTTP cannot carry"),
    ],
)
def test_a_refusal_says_why_and_keeps_the_token_to_itself(nginx, connect, path, token, said):
    with pytest.raises(BuildError, match=said) as raised:
        connect(f"{nginx.url}/{path}", GPUBUILD_SHARED_CACHE_TOKEN=token).put(KEY, DATA)
    assert token[-3:] not in repr(raised.value.diagnostic)


@pytest.mark.parametrize("rest", ["", "127.0.0.1:x", "127.0.0.1/?key=s3", "me:1/s3@127.0.0.1"])
def test_a_wrong_address_is_not_repeated(rest):
    with pytest.raises(UsageError, match="not valid") as raised:
        gpubuild_shared_cache(f"http://{rest}")
    assert "s3" not in repr(raised.value.diagnostic)
