"""Requests to the REST API."""

from __future__ import annotations

import contextlib
import hashlib
import http.client
import ipaddress
import json
import os
import time
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import IO, Any, TypeVar

Result = TypeVar("Result")

_PAGE = 1000
_SILENCE_SECONDS = 300
_RESTART_SECONDS = 60


class ServerError(RuntimeError):
    """The server has refused with this message, cannot be reached, or has sent a damaged file."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status  # HTTP's, if it was a refusal


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """urllib would take the token along."""

    def redirect_request(self, *_: Any, **__: Any) -> None:
        return None


def _kept_token(url: str) -> str | None:
    folder = Path(os.environ.get("XDG_CONFIG_HOME") or "~/.config").expanduser()
    file = folder / "hone/tokens" / hashlib.sha256(url.encode()).hexdigest()[:16]
    return file.read_text() if file.exists() else None


def _plain(value: Any) -> object:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"a config cannot hold a {type(value).__name__}. Give text, numbers, lists and dicts.")


def segment(name: object) -> str:
    """As one part of a URL's path."""
    if str(name) in ("", ".", "..") or "/" in str(name):
        raise ValueError(f"{name!r} cannot be an id or a name.")
    return urllib.parse.quote(str(name), safe="")


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class Connection:
    def __init__(self, server: str | None, token: str | None) -> None:
        url = server or os.environ.get("HONE_SERVER") or "127.0.0.1:8080"
        self.url = (url if "://" in url else f"http://{url}").rstrip("/")
        address = urllib.parse.urlsplit(self.url)
        if address.scheme not in ("http", "https") or not address.hostname:
            raise ValueError(f"{url!r} is no server's address. Give one such as http://127.0.0.1:8080.")
        self.token = (token or os.environ.get("HONE_TOKEN") or _kept_token(self.url) or "").strip()
        if not (self.token.isascii() and self.token.isprintable()):
            raise ValueError("the token holds characters that no token has. Copy it again.")
        proxies = urllib.request.ProxyHandler({} if _is_loopback(address.hostname) else None)
        self._opener = urllib.request.build_opener(_NoRedirects, proxies)

    @contextlib.contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except urllib.error.HTTPError as refusal:
            with refusal:
                raise ServerError(self._reason(refusal), refusal.code) from None
        except (OSError, http.client.HTTPException) as error:
            raise ServerError(
                f"cannot reach the server at {self.url} ({getattr(error, 'reason', error)}). Start one "
                "with `hone server`, or set HONE_SERVER."
            ) from None

    def _reason(self, refusal: urllib.error.HTTPError) -> str:
        try:
            return str(json.loads(refusal.read())["error"])
        except (ValueError, KeyError, TypeError, OSError, http.client.HTTPException):
            return f"{self.url} answers with status {refusal.code}. Check HONE_SERVER."

    def pieces(
        self,
        method: str,
        path: str,
        query: Mapping[str, object] | None = None,
        body: bytes | IO[bytes] | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> Iterator[bytes]:
        """The whole answer, piece by piece. Fields of the query that are None are left out."""
        given = ((name, value) for name, value in (query or {}).items() if value is not None)
        fields = {name: str(value).lower() if isinstance(value, bool) else value for name, value in given}
        encoded = urllib.parse.urlencode(fields, doseq=True, quote_via=urllib.parse.quote)
        url = f"{self.url}/api/v1{path}{'?' if encoded else ''}{encoded}"
        request = urllib.request.Request(url, body, dict(headers or {}), method=method)
        if self.token:
            request.add_header("Authorization", f"Bearer {self.token}")
        with self._reaching(), self._opener.open(request, timeout=_SILENCE_SECONDS) as response:
            while piece := response.read(1 << 20):
                yield piece
            if response.length:
                raise ConnectionError("its answer is cut short")

    def _json(self, pieces: Iterator[bytes]) -> Any:
        text = b"".join(pieces)
        try:
            return json.loads(text)
        except ValueError:
            raise ServerError(f"{self.url} does not answer as Hone does. Check HONE_SERVER.") from None

    def get(self, path: str, **query: object) -> Any:
        return self._json(self.pieces("GET", path, query))

    def send(self, method: str, path: str, **body: object) -> Any:
        text = None if method == "DELETE" else json.dumps(body, default=_plain, allow_nan=False).encode()
        return self._json(self.pieces(method, path, None, text, {"Content-Type": "application/json"}))

    def upload(self, path: str, tar: IO[bytes]) -> str:
        headers = {"Content-Type": "application/x-tar", "Content-Length": str(tar.seek(0, os.SEEK_END))}
        tar.seek(0)
        return str(self._json(self.pieces("POST", path, None, tar, headers))["upload"])

    def all_pages(self, path: str, identity: str, **query: object) -> list[dict[str, Any]]:
        """An item that is added meanwhile pushes another onto two pages; `identity` tells them apart."""
        items: dict[object, dict[str, Any]] = {}
        offset = 0
        while True:
            page = self.get(path, limit=_PAGE, offset=offset, **query)
            items.update((item[identity], item) for item in page["items"])
            offset += len(page["items"])
            if not page["items"] or offset >= page["total"]:
                return list(items.values())


def patiently(ask: Callable[[], Result], deadline: float = float("inf")) -> Result:
    """Sits out a restart of the server, but not past a `time.monotonic()` deadline."""
    deadline = min(deadline, time.monotonic() + _RESTART_SECONDS)
    while True:
        try:
            return ask()
        except ServerError as error:
            if (error.status or 500) < 500 or time.monotonic() > deadline:
                raise
        time.sleep(0.25)
