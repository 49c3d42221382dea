"""Telling a tab that has lost its connection from one that is gone."""

import asyncio
import re
from collections.abc import Callable

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

AWAY_SECONDS = 600.0
_ROUTES = re.compile(r".*/(?:gradio_api/(heartbeat|queue/data)|selfdebias/(leave))(?:/([^/]+))?")


class Presence:
    """Calls `leave` with a session when its tab closes, or has had no heartbeat for `away_seconds`."""

    def __init__(self, app: ASGIApp, leave: Callable[[str], None], away_seconds: float = AWAY_SECONDS) -> None:
        self._app, self._leave, self._away_seconds = app, leave, away_seconds
        self._streams: dict[asyncio.Future[Message], tuple[str, str]] = {}
        self._departures: dict[str, asyncio.TimerHandle] = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        found = _ROUTES.fullmatch(scope["path"]) if scope["type"] == "http" else None
        if not found:
            return await self._app(scope, receive, send)
        route, session = found[1] or found[2], found[3] or Request(scope).query_params.get("session_hash", "")
        if route == "leave":
            self._depart(session)
            return await Response(status_code=204)(scope, receive, send)
        if route == "heartbeat":
            self._arrive(session)
        cut: asyncio.Future[Message] = asyncio.Future()
        self._streams[cut] = (session, route)

        async def receive_until_cut() -> Message:
            received = asyncio.ensure_future(receive())
            try:
                await asyncio.wait([received, cut], return_when=asyncio.FIRST_COMPLETED)
                return cut.result() if cut.done() else received.result()
            finally:
                received.cancel()

        try:
            await self._app(scope, receive_until_cut, send)
        finally:
            del self._streams[cut]
            if route == "heartbeat" and (session, route) not in self._streams.values():
                self._departures[session] = cut.get_loop().call_later(self._away_seconds, self._depart, session)

    def _arrive(self, session: str) -> None:
        """Ends the old streams of a tab that has reconnected, since its next run's frames would be sent to them."""
        self._call_off(session)
        streams = [cut for cut, (owner, _) in self._streams.items() if owner == session and not cut.done()]
        for cut in streams if (session, "heartbeat") in self._streams.values() else ():
            cut.set_result({"type": "http.disconnect"})

    def _depart(self, session: str) -> None:
        self._call_off(session)
        asyncio.get_running_loop().run_in_executor(None, self._leave, session)

    def _call_off(self, session: str) -> None:
        if departure := self._departures.pop(session, None):
            departure.cancel()
