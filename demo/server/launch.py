"""Where the page listens, and what of Gradio's own server is switched off."""

import os
import signal
import socket
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import FileResponse, HTMLResponse, PlainTextResponse, Response
from starlette.routing import Route

from selfdebias.core.defaults import DEFAULT_MODEL, DEFAULT_PRECISION, PRECISIONS
from selfdebias.core.errors import InputError
from selfdebias.core.models import ModelChoice
from selfdebias.core.options import Range, check_choice

from ..runtime.backend import Backend
from ..runtime.comparing import warm_up
from ..runtime.visitors import DOWNLOAD_PATH, SESSIONS_KEPT, Visitors
from ..runtime.zero_gpu import gpu_writer
from ..tabs.controls import COMPARISONS, STUDIES
from ..views.rendering import asset
from ..views.standalone import empty_finding, plotly_script
from .api import endpoints
from .gate import Gate, is_loopback
from .gradio_internals import run_before_gradio
from .page import build_page, page_theme
from .presence import Presence

LOOPBACK = "127.0.0.1"
PORTS = Range(1, 65535, whole=True)
SCRIPTS = ("charts.js", "tokens.js", "keeping.js", "floating.js", "evidence.js", "sharing.js")
PLOTLY_PATH = "selfdebias/plotly.min.js"
_THREADS_FOR_INSTANT_HANDLERS = 16


def launch(
    model: str = DEFAULT_MODEL,
    precision: str = DEFAULT_PRECISION,
    host: str | None = None,
    port: int | None = None,
    *,
    share: bool = False,
    public: bool = False,
    offer: Sequence[str] = (),
    lend_keys: bool = False,
    revision: str | None = None,
) -> None:
    """Serves the page until interrupted. Without a port, it takes the first free one from 7860."""
    check_choice("precision", precision, PRECISIONS)
    host = host or os.environ.get("GRADIO_SERVER_NAME") or LOOPBACK
    port = _port_from_environment() if port is None else port
    _check_address(host, port)
    public = public or share or is_public(host)
    gpu = gpu_writer(
        [ModelChoice(model, precision, revision), *(ModelChoice(name, precision) for name in offer if name != model)]
    )
    backend = Backend(model, precision, public=public, offer=offer, lend_keys=lend_keys, gpu=gpu, revision=revision)
    os.environ["GRADIO_TEMP_DIR"] = str(backend.visitors.arrivals)
    # After each request Gradio would work out statistics of all past ones, for a page that is switched off.
    os.environ["GRADIO_ANALYTICS_CACHE_FREQUENCY"] = str(sys.maxsize)
    page = build_page(backend)
    scripts = "".join(f"<script>{asset(name)}</script>" for name in SCRIPTS)
    run_before_gradio(asset("connection.js"))
    middleware = [Middleware(Gate, backend, endpoints(backend)), Middleware(Presence, backend.visitors.leave)]
    page.launch(
        server_name=f"[{host}]" if ":" in host and not host.startswith("[") else host,
        server_port=port,
        theme=page_theme(),
        css=asset("result.css") + asset("page.css"),
        head=f'{scripts}<script id="plotly-script" async src="{PLOTLY_PATH}"></script>',
        app_kwargs={"routes": _routes(backend.visitors), "middleware": middleware},
        # Run history stores every input, keys included.
        run_history=False,
        max_file_size=backend.limits.upload_bytes,
        max_threads=COMPARISONS["concurrency_limit"] + STUDIES["concurrency_limit"] + _THREADS_FOR_INSTANT_HANDLERS,
        state_session_capacity=SESSIONS_KEPT,
        footer_links=[],
        share=share,
        ssr_mode=False,
        mcp_server=False,
        enable_monitoring=False,
        prevent_thread_lock=True,
        quiet=True,
    )
    manner = " It has the limits of a public page." if public else ""
    print(f"The page is at {page.share_url or page.local_url} (Ctrl+C stops it).{manner}", flush=True)
    backend.turns.start(partial(warm_up, backend))

    def interrupt(*_: object) -> None:
        backend.turns.close()  # Gradio takes seconds to close, and runs would go on sending texts meanwhile.
        raise KeyboardInterrupt

    # Without a handler, SIGTERM would leave visitors' folders behind. Only the main thread may set one.
    with suppress(ValueError):
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, interrupt)
    try:
        page.block_thread()
    finally:
        backend.turns.close()


def is_public(host: str) -> bool:
    """Whether someone other than the owner may reach the page."""
    return bool(os.environ.get("SPACE_ID")) or not is_loopback(host)


def _routes(visitors: Visitors) -> list[Route]:
    def download(request: Request) -> Response:
        if archive := visitors.archive(request.path_params["token"]):
            return FileResponse(archive, filename=archive.name, headers={"Cache-Control": "no-store"})
        return PlainTextResponse("There is no such run. A run is removed when its page is closed.", status_code=404)

    return [
        Route(f"/{PLOTLY_PATH}", lambda request: FileResponse(plotly_script(), media_type="text/javascript")),
        Route("/selfdebias/finding.html", lambda request: HTMLResponse(empty_finding())),
        Route(f"/{DOWNLOAD_PATH}/{{token}}", download),
    ]


def _port_from_environment() -> int | None:
    text = os.environ.get("GRADIO_SERVER_PORT", "").strip()
    if text and not text.isdecimal():
        raise InputError(f"GRADIO_SERVER_PORT must be a port number, not {text[:40]!r}.")
    return int(text) if text else None


def _check_address(host: str, port: int | None) -> None:
    if port is not None:
        PORTS.check("The port", port)
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        socket.create_server((host.strip("[]"), port or 0), family=family).close()
    except OSError as error:
        place = host if port is None else f"port {port} of {host}"
        cause = (error.strerror or str(error)).partition(" (")[0].lower()
        raise InputError(f"Cannot listen on {place}: {cause}.") from error
