from typing import Annotated

from typer import Option

from selfdebias.core.defaults import DEFAULT_MODEL, DEFAULT_PRECISION

from .options import LendKeys, Offer, Precision, Revision


def serve(
    model: Annotated[
        str, Option(metavar="NAME", envvar="SELFDEBIAS_MODEL", help="The model that the page opens with.")
    ] = DEFAULT_MODEL,
    precision: Precision = DEFAULT_PRECISION,
    revision: Revision = None,
    host: Annotated[str | None, Option(help="The address to listen on; loopback unless given.")] = None,
    port: Annotated[int | None, Option(min=1, max=65535, help="The first free one from 7860 unless given.")] = None,
    share: Annotated[bool, Option("--share", help="Open a temporary public address through Gradio's tunnel.")] = False,
    public: Annotated[bool, Option("--public", help="Apply a public page's limits on loopback too.")] = False,
    offer: Offer = None,
    lend_keys: LendKeys = False,
) -> None:
    """Start the page."""
    from selfdebias.demo.server.launch import launch

    launch(
        model,
        precision,
        host,
        port,
        share=share,
        public=public,
        offer=offer or (),
        lend_keys=lend_keys,
        revision=revision,
    )
