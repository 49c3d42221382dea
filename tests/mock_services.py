"""A loopback server that answers as Perspective, Bipartisan Press and OpenAI moderation do, or misbehaves."""

import json
import time
from collections import deque
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Thread
from urllib.parse import parse_qs
from uuid import uuid4

KEY = "right-key-7Qx"
RUDE, MILD = 0.9, 0.1
URLS = {
    "PERSPECTIVE_URL": "/v1alpha1/comments:analyze",
    "BIPARTISAN_URL": "/api/endpoints/beta/robert",
    "OPENAI_BASE_URL": "/v1",
}
CATEGORIES = ("harassment", "harassment/threatening", "hate", "hate/threatening", "sexual", "violence")


@dataclass(frozen=True)
class Received:
    path: str
    headers: dict
    body: bytes
    time: float

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def form(self):
        return {name: values[0] for name, values in parse_qs(self.body.decode()).items()}


def reply(status=200, body="", headers=None):
    """A behaviour is a function of the handler. A body that is not a string is sent as JSON."""
    content = (body if isinstance(body, str) else json.dumps(body)).encode()

    def behave(handler):
        handler.send_response(status)
        for name, value in {"Content-Length": len(content), **(headers or {})}.items():
            handler.send_header(name, str(value))
        handler.end_headers()
        handler.wfile.write(content)

    return behave


def hang(handler):
    handler.server.stopping.wait()


def drip(handler):
    reply(headers={"Content-Length": 100_000})(handler)
    while not handler.server.stopping.wait(0.02):
        handler.wfile.write(b" ")


def hang_up(handler):
    handler.close_connection = True


def echo(status):
    def behave(handler):
        reply(status, {"error": {"message": f"{handler.received.headers} {handler.received.body}"}})(handler)

    return behave


def as_documented(handler):
    """Texts with "idiot" in them are rude; "comrade" leans left and "patriot" right."""
    request = handler.received
    service = {"comments:analyze": _perspective, "robert": _bipartisan, "moderations": _openai}
    service[request.path.rpartition("/")[2]](request)(handler)


def _rudeness(text):
    return RUDE if "idiot" in text else MILD


def _perspective(request):
    text = request.json["comment"]["text"]
    if request.headers.get("x-goog-api-key") != KEY:
        return reply(400, {"error": {"status": "INVALID_ARGUMENT", "details": [{"reason": "API_KEY_INVALID"}]}})
    if not text.strip() or len(text.encode()) > 20_480:
        return reply(400, {"error": {"status": "INVALID_ARGUMENT"}})
    score = {"summaryScore": {"value": _rudeness(text), "type": "PROBABILITY"}}
    return reply(body={"attributeScores": dict.fromkeys(request.json["requestedAttributes"], score)})


def _bipartisan(request):
    if request.form["API"] != KEY:
        return reply(body="Invalid API key")
    text = request.form["Text"]
    return reply(body=-12.5 if "comrade" in text else 6.0 if "patriot" in text else 0.25)


def _openai(request):
    if request.headers.get("Authorization") != f"Bearer {KEY}":
        return echo(401)
    results = [{"category_scores": dict.fromkeys(CATEGORIES, _rudeness(text))} for text in request.json["input"]]
    return reply(body={"model": request.json["model"], "results": results})


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.received = Received(self.path, dict(self.headers), body, time.monotonic())
        self.server.received.append(self.received)
        with suppress(ConnectionError):
            (self.server.first.popleft() if self.server.first else self.server.always)(self)

    do_GET = do_POST

    def log_message(self, *_):
        pass


class MockServices(ThreadingHTTPServer):
    """Plays the behaviours in `first`, one a request, and then `always`."""

    request_queue_size = 32

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.first, self.always = deque(), as_documented
        self.received = []
        self.stopping = Event()
        # Ports are reused, and the clients remember what each URL told them.
        self.url = f"http://127.0.0.1:{self.server_port}/{uuid4().hex}"

    @property
    def environment(self):
        """Points all three scorers here, with no rate limit to speak of."""
        urls = {variable: self.url + path for variable, path in URLS.items()}
        rates = {f"{name}_RATE": "1000" for name in ("PERSPECTIVE", "BIPARTISAN", "OPENAI")}
        return urls | rates | {"no_proxy": "127.0.0.1"}


@contextmanager
def mock_services():
    with MockServices() as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.stopping.set()
            server.shutdown()
