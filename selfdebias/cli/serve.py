from typing import Annotated

from typer import Option

from selfdebias.core.settings import DEFAULT_MODEL, DEFAULT_PRECISION

from .options import Model, Precision


def serve(
    model: Model = DEFAULT_MODEL,
    precision: Precision = DEFAULT_PRECISION,
    host: Annotated[str | None, Option(help="The address to listen on; loopback unless given.")] = None,
    port: Annotated[int | None, Option(min=1, max=65535, help="The first free one from 7860 unless given.")] = None,
) -> None:
    """Start the page."""
    from selfdebias.demo.server import launch

    launch(model=model, precision=precision, host=host, port=port)
