"""An HTTP client: GET and PUT, with the user's credentials, proxies and certificates.

No error repeats a URL or a word of the server's, since either may hold a secret.
"""

from __future__ import annotations

import http.client
import re
import ssl
import threading
import urllib.request
from functools import cached_property
from urllib.parse import SplitResult, unquote, urljoin, urlsplit

import urllib3
from urllib3 import exceptions

from gpubuild.api import BuildError, UsageError

_CONNECTIONS = 32
_MAX_REDIRECTS = 5
_PORTS = {"http": 80, "https": 443}
_TOKEN = "GPUBUILD_SHARED_CACHE_TOKEN"
# The one retry is for a keep-alive connection that the server has just closed.
_RETRIES = urllib3.Retry(1, redirect=False, other=0, respect_retry_after_header=False)


class HttpClient:
    def __init__(self, address: str, token: str) -> None:
        try:
            parts = urlsplit(address)
            self._origin = _origin(parts)
        except ValueError:
            parts = None
        if not parts or parts.query or parts.fragment or "@" in parts.path:
            help = "write it as https://HOST[:PORT][/PATH], with %XX for signs in a password"
            raise UsageError("the address of the shared cache is not valid", help=help)
        if not re.fullmatch("[!-~]*", token):
            raise UsageError(f"${_TOKEN} has a space, or a character that HTTP cannot carry")
        self._base = f"{_without_user(parts).rstrip('/')}/"
        self._credentials = urllib3.make_headers(basic_auth=_user(parts))
        if token:
            self._credentials = {"authorization": f"Bearer {token}"}
        self._proxies = urllib.request.getproxies()
        self._managers: dict[tuple[str | None, bool], urllib3.PoolManager] = {}
        self._lock = threading.Lock()

    def get(self, path: str, limit: int) -> bytes | None:
        """None if there is no such file. One that is too long is cut to `limit` + 1 bytes."""
        status, data = self._exchange("GET", path, None, limit + 1)
        if status not in (200, 204, 404):
            raise _status_error("read", status)
        return data if status == 200 else None

    def put(self, path: str, data: bytes) -> None:
        if (status := self._exchange("PUT", path, data, 4096)[0]) not in (200, 201, 202, 204):
            raise _status_error("write", status)

    def _exchange(
        self, method: str, path: str, body: bytes | None, limit: int
    ) -> tuple[int, bytes]:
        url = self._base + path
        try:
            for _ in range(_MAX_REDIRECTS + 1):
                response = self._request(method, urlsplit(url), body)
                data = response.read(limit if response.status == 200 else 4096)
                if not response.isclosed():  # type: ignore[attr-defined]
                    response.close()
                response.release_conn()
                location = response.get_redirect_location()
                if not location or (body is not None and response.status == 303):
                    return response.status, data
                before, url = url, urljoin(url, location)
                if (urlsplit(before).scheme, urlsplit(url).scheme) == ("https", "http"):
                    raise BuildError("it redirects from HTTPS to HTTP")
        except (exceptions.HTTPError, http.client.HTTPException, OSError, ValueError) as error:
            raise _connection_error(error) from None
        raise BuildError(f"it redirects more than {_MAX_REDIRECTS} times")

    def _request(
        self, method: str, url: SplitResult, body: bytes | None
    ) -> urllib3.BaseHTTPResponse:
        headers = {"user-agent": "gpubuild"}
        if _origin(url) == self._origin:
            headers |= self._credentials
        if body is not None:
            headers["content-type"] = "application/octet-stream"
        return self._manager(url).urlopen(
            method,
            _without_user(url),
            body=body,
            headers=headers,
            redirect=False,
            retries=_RETRIES,
            preload_content=False,
            decode_content=False,
        )

    def _manager(self, url: SplitResult) -> urllib3.PoolManager:
        proxy = self._proxies.get(url.scheme) or self._proxies.get("all")
        if proxy and urllib.request.proxy_bypass(url.netloc.rpartition("@")[2]):
            proxy = None
        key = proxy, url.scheme == "https"
        with self._lock:
            if key not in self._managers:
                self._managers[key] = self._new_manager(*key)
            return self._managers[key]

    def _new_manager(self, proxy: str | None, is_secure: bool) -> urllib3.PoolManager:
        context = self._context if is_secure else None
        if proxy is None:
            return urllib3.PoolManager(maxsize=_CONNECTIONS, ssl_context=context)
        parts = urlsplit(proxy if "://" in proxy else f"http://{proxy}")
        if parts.scheme not in _PORTS:
            raise BuildError("the proxy for it is neither HTTP nor HTTPS", help="see NO_PROXY")
        return urllib3.ProxyManager(
            _without_user(parts),
            proxy_headers=urllib3.make_headers(proxy_basic_auth=_user(parts)),
            maxsize=_CONNECTIONS,
            ssl_context=context,
        )

    @cached_property
    def _context(self) -> ssl.SSLContext:
        """One for all connections: reading the system's certificates is slow."""
        return ssl.create_default_context()


def _origin(url: SplitResult) -> tuple[str, str, int]:
    if not url.hostname or url.scheme not in _PORTS:
        raise ValueError("no host")
    return url.scheme, url.hostname, url.port or _PORTS[url.scheme]


def _user(url: SplitResult) -> str | None:
    if url.username is None:
        return None
    return unquote(f"{url.username}:{url.password or ''}", "latin-1")


def _without_user(url: SplitResult) -> str:
    return url._replace(netloc=url.netloc.rpartition("@")[2]).geturl()


def _status_error(verb: str, status: int) -> BuildError:
    help = f"check ${_TOKEN}" if status in (401, 403) else None
    if verb == "write" and status in (401, 403, 405):
        help = f"check that ${_TOKEN} may write, or unset GPUBUILD_SHARED_CACHE_WRITE"
    what = f"{status} {http.client.responses.get(status, '')}".strip()
    return BuildError(f"it answers a {verb} with {what}", help=help)


def _connection_error(error: BaseException) -> BuildError:
    causes = [error]
    while (cause := causes[-1].__cause__ or causes[-1].__context__) and cause not in causes:
        causes.append(cause)
    for cause in causes:
        if isinstance(cause, ssl.SSLCertVerificationError):
            help = "SSL_CERT_FILE names the certificates to trust"
            return BuildError(f"its certificate is refused: {cause.verify_message}", help=help)
    via_proxy = any(isinstance(cause, exceptions.ProxyError) for cause in causes)
    reasons = (cause.strerror for cause in causes if isinstance(cause, OSError))
    reason = next(filter(None, reasons), type(causes[-1]).__name__)
    return BuildError(f"the connection {'to its proxy ' * via_proxy}failed ({reason})")
