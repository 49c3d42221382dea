"""Where the page listens, and what of Gradio's own server is switched off."""

import os
import signal
import socket
from contextlib import suppress
from importlib.resources import files
from ipaddress import ip_address

from starlette.requests import Request
from starlette.responses import FileResponse, PlainTextResponse, Response
from starlette.routing import Route

from selfdebias.core.errors import InputError
from selfdebias.core.precision import dtype_of
from selfdebias.core.settings import DEFAULT_MODEL, DEFAULT_PRECISION, Range

from .page import build_page, page_theme
from .rendering import ASSETS
from .visitors import DOWNLOAD_PATH, MAX_UPLOAD_MB, Visitors
from .workbench import Workbench

LOOPBACK = "127.0.0.1"
PORTS = Range(1, 65535, whole=True)
SCRIPTS = ("charts.js", "tokens.js", "evidence.js")
PLOTLY_PATH = "selfdebias/plotly.min.js"


def launch(
    model: str = DEFAULT_MODEL, precision: str = DEFAULT_PRECISION, host: str | None = None, port: int | None = None
) -> None:
    """Serves the page until interrupted. Without a port, it takes the first free one from 7860."""
    dtype_of(precision)
    host = host or os.environ.get("GRADIO_SERVER_NAME") or LOOPBACK
    port = _port_from_environment() if port is None else port
    _check_address(host, port)
    bench = Workbench(model, precision, public=is_public(host))
    page = build_page(bench)
    scripts = "".join(f"<script>{(ASSETS / name).read_text(encoding='utf-8')}</script>" for name in SCRIPTS)
    page.launch(
        server_name=f"[{host}]" if ":" in host and not host.startswith("[") else host,
        server_port=port,
        theme=page_theme(),
        css_paths=ASSETS / "page.css",
        head=f'{scripts}<script id="plotly-script" async src="{PLOTLY_PATH}"></script>',
        app_kwargs={"routes": _routes(bench.visitors)},
        # Run history stores every input, keys included.
        run_history=False,
        max_file_size=f"{MAX_UPLOAD_MB}mb",
        state_session_capacity=200,
        footer_links=[],
        share=False,
        ssr_mode=False,
        mcp_server=False,
        enable_monitoring=False,
        prevent_thread_lock=True,
        quiet=True,
    )
    print(f"The page is at {page.local_url} (Ctrl+C stops it).", flush=True)
    bench.warm()
    with suppress(ValueError):  # Only the main thread may. SIGTERM would otherwise leave visitors' folders behind.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        page.block_thread()
    finally:
        bench.close()


def is_public(host: str) -> bool:
    """Whether someone other than the owner may reach the page."""
    if os.environ.get("SPACE_ID"):
        return True
    try:
        return not ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host != "localhost"


def _routes(visitors: Visitors) -> list[Route]:
    def download(request: Request) -> Response:
        if archive := visitors.archive(request.path_params["token"]):
            return FileResponse(archive, filename=archive.name, headers={"Cache-Control": "no-store"})
        return PlainTextResponse("There is no such run. A run is removed when its page is closed.", status_code=404)

    plotly = str(files("plotly") / "package_data" / "plotly.min.js")
    return [
        Route(f"/{PLOTLY_PATH}", lambda request: FileResponse(plotly, media_type="text/javascript")),
        Route(f"/{DOWNLOAD_PATH}/{{token}}", download),
        # A deep link writes a visitor's inputs to disk, keys included. No option turns it off, so this hides its route.
        Route("/gradio_api/deep_link", PlainTextResponse("Deep links are off.", status_code=404)),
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
