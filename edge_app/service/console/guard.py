"""Who may talk to the console. Any page that a browser on the plant's network has open can send it requests."""

import hmac
import ipaddress
import socket
from urllib.parse import urlsplit

from bottle import HTTPResponse, request

from edge_app.config.device import ConsoleConfig
from hw.errors import InputError
from hw.text import read_text

_LEAST_TOKEN_CHARACTERS = 16
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; base-uri 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_LOGIN = """<!doctype html><html lang="en"><meta name="viewport" content="width=device-width"><title>Edgewarden</title>
<form action="/"><label>Token <input name="token" type="password"></label> <button>Open</button></form>"""


class Guard:
    """Checks each request's host, origin and token."""

    def __init__(self, config: ConsoleConfig) -> None:
        self._config = config
        self._cookie = f"edgewarden-{config.port}"
        self._token = read_text(config.token_file).strip() if config.token_file else None
        if self._token is not None and not (len(self._token) >= _LEAST_TOKEN_CHARACTERS and _is_plain(self._token)):
            raise InputError(
                f"{config.token_file}: a token has at least {_LEAST_TOKEN_CHARACTERS} ASCII characters and no space; "
                "make one with `openssl rand -hex 16`"
            )
        own = () if config.address.is_loopback else (socket.gethostname(), f"{socket.gethostname()}.local")
        self._names = {name.lower() for name in ("localhost", *own, *config.hosts)}

    def check(self) -> None:
        host = request.get_header("Host", "")
        origin = request.get_header("Origin")
        if not self._is_ours(host):  # a foreign name that has been pointed at this device
            raise _refusal(403, "This name is not the device's. If it should be, add it to `hosts` under [console].")
        if origin is not None and origin.lower() not in (f"http://{host}".lower(), f"https://{host}".lower()):
            raise _refusal(403, "Other sites' pages may not use this console.")
        if self._token is None:
            return
        if self._fits(request.query.get("token")) and request.path == "/":
            # A redirect, so that the address bar forgets the token
            onward = HTTPResponse(status=303, headers={**HEADERS, "Location": "/"})
            onward.set_cookie(self._cookie, self._token, max_age=400 * 86_400, httponly=True, samesite="lax")
            raise onward
        bearer = request.get_header("Authorization", "").removeprefix("Bearer ")
        if not (self._fits(bearer) or self._fits(request.get_cookie(self._cookie))):
            raise HTTPResponse(_LOGIN, 401, {**HEADERS, "WWW-Authenticate": "Bearer"})

    def _fits(self, given: str | None) -> bool:
        return bool(given and self._token and _is_plain(given) and hmac.compare_digest(given, self._token))

    def _is_ours(self, host: str) -> bool:
        try:
            name = urlsplit(f"//{host}").hostname or ""
            if name in self._names:
                return True
            address = ipaddress.ip_address(name)
        except ValueError:
            return False
        return address.is_loopback or address == self._config.address or self._config.address.is_unspecified


def _is_plain(token: str) -> bool:
    return token.isascii() and token.isprintable() and " " not in token


def _refusal(status: int, text: str) -> HTTPResponse:
    return HTTPResponse(text, status, {**HEADERS, "Content-Type": "text/plain"})
