"""`selfdebias space`: the page as a Hugging Face Space."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from selfdebias.core.defaults import DEFAULT_MODEL
from selfdebias.core.errors import InputError

from .options import LendKeys, Offer


def space(
    folder: Annotated[Path, Argument(metavar="FOLDER", help="A new or empty folder, or one staged before.")],
    hardware: Annotated[
        str | None,
        Option(metavar="zerogpu|cpu", help="For --push. A new Space gets zerogpu unless given; cpu needs a paid plan."),
    ] = None,
    model: Annotated[str, Option(metavar="NAME", help="A model's Hub name.")] = DEFAULT_MODEL,
    offer: Offer = None,
    lend_keys: LendKeys = False,
    push: Annotated[str | None, Option(metavar="OWNER/NAME", help="Create or update this Space on the Hub.")] = None,
    private: Annotated[bool, Option("--private", help="For --push: only its owner can see the Space.")] = False,
) -> None:
    """Stage the page as a Hugging Face Space, and upload it with --push."""
    from selfdebias.demo.space.staging import space_files, stage
    from selfdebias.demo.space.upload import check_target, upload

    check_target(push, hardware)
    if private and push is None:
        raise InputError("--private needs --push OWNER/NAME.")
    files = space_files(model, offer or (), lend_keys=lend_keys)
    stage(folder, files)
    print(f"Staged {len(files)} files in {folder}.", flush=True)
    if lend_keys:
        print("Visitors may spend the keys that you add as secrets in the Space's settings. No key is staged.")
    if push is not None:
        print(f"Space: {upload(push, files, hardware, private=private)}")
