"""What a request must be for Gradio to see it at all.

Left to itself, Gradio reads a body of any size, serves and fetches files by path or URL, and stores inputs for links.
"""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from inspect import signature
from ipaddress import ip_address
from typing import Any

from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from selfdebias.core.errors import InputError
from selfdebias.core.options import check_choice

from ..runtime.backend import Backend
from ..runtime.limits import MEGABYTE
from .api import Endpoint

_GRADIO_API = "/gradio_api/"
_USED_ROUTES = re.compile(
    r"(info|openapi\.json|app_id|startup-events|queue/(join|data)|cancel|reset|upload|upload_progress"
    r"|(heartbeat|run|call)/.*)/?"
)
_CALL = re.compile(r"(call/v2|call|run(?!/predict/?$))/(.*?)/?")
_FORM_BYTES = 10_000  # around an uploaded file
_UNCLAIMED_UPLOADS = 20


class _Refused(Exception):
    def __init__(self, status: int, reason: str) -> None:
        self.response = JSONResponse({"detail": reason}, status)


@dataclass(frozen=True)
class Gate:
    app: ASGIApp
    backend: Backend
    endpoints: Mapping[str, Endpoint]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        request = Request(scope)
        try:
            self._check_address(request)
            app, most = self._admit(request)
            await RequestBodyLimitMiddleware(app, most)(scope, receive, send)
        except _Refused as refused:
            await refused.response(scope, receive, send)

    def _check_address(self, request: Request) -> None:
        # A request to any other host name came through a proxy or a tunnel, or from a site whose name points here.
        if not self.backend.public and not is_loopback(request.url.hostname or ""):
            raise _Refused(403, "This page is for its own machine. To serve other addresses, start it with --public.")
        _, found, route = request.scope["path"].partition(_GRADIO_API)
        if found and not _USED_ROUTES.fullmatch(route):
            raise _Refused(404, "This page does not offer that.")

    def _admit(self, request: Request) -> tuple[ASGIApp, int]:
        """What is to read the body, and the most bytes that it may have."""
        limits, stated = self.backend.limits, int(request.headers.get("content-length", 0))
        if request.scope["path"].partition(_GRADIO_API)[2].rstrip("/") != "upload":
            if stated > limits.request_bytes:
                reason = f"That is too long: this page takes texts of up to {limits.characters:,} characters"
                raise _Refused(413, f"{reason}, and lists of up to {limits.words:,} words.")
            return self._without_urls, limits.request_bytes
        if stated > limits.upload_bytes + _FORM_BYTES:
            raise _Refused(
                413, f"That is too large: this page takes files of up to {limits.upload_bytes // MEGABYTE} MB."
            )
        if self.backend.visitors.sweep() > _UNCLAIMED_UPLOADS * limits.upload_bytes:
            raise _Refused(429, "Too many uploads are under way. Try again in a few minutes.")
        return self.app, limits.upload_bytes + _FORM_BYTES

    async def _without_urls(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Gradio would download any `{"path": URL}`, given as the value of any control."""
        body = await Request(scope, receive).body()
        try:
            sent = json.loads(body or b"{}", object_hook=_refuse_url)
        except (ValueError, RecursionError):
            raise _Refused(400, "The request is not JSON.") from None
        if scope["method"] == "POST" and (call := _CALL.fullmatch(scope["path"].partition(_GRADIO_API)[2])):
            try:
                _check_call(
                    Request(scope), self.endpoints, call[2], sent if body else None, by_name=call[1] == "call/v2"
                )
            except InputError as error:
                raise _Refused(422, str(error)) from None
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def receive_again() -> Message:
            return unread.pop() if unread else await receive()

        await self.app(scope, receive_again, send)


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"


def _check_call(request: Request, named: Mapping[str, Endpoint], endpoint: str, sent: object, *, by_name: bool) -> None:
    """Gradio answers a wrong endpoint or parameter with a bare status 500."""
    check_choice("endpoint", endpoint, tuple(named))
    parameters = signature(named[endpoint]).parameters
    if not isinstance(sent, dict) or "json" not in request.headers.get("content-type", ""):
        raise InputError("Send a JSON object, with the header Content-Type: application/json.")
    if not by_name:
        if not isinstance(sent.get("data"), list) or len(sent["data"]) > len(parameters):
            raise InputError(f'Send {{"data": [{", ".join(parameters)}]}}, or name them at call/v2/{endpoint}.')
        return
    for name in sent:
        check_choice("parameter", name, tuple(parameters))
    for name, parameter in parameters.items():
        if parameter.default is parameter.empty and name not in sent:
            raise InputError(f"The parameter {name} is missing.")


def _refuse_url(value: dict[str, Any]) -> dict[str, Any]:
    if "://" in str(value.get("path")):
        raise _Refused(400, "This page fetches no URL. Upload the file.")
    return value
