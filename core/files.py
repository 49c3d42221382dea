"""Writing a file whole or not at all, so that a full disk leaves the old one as it was."""

import secrets
from pathlib import Path

from .errors import InputError


def write_whole(path: Path, content: str | bytes) -> None:
    target = path.resolve()
    draft = target.with_name(f".draft-{secrets.token_hex(4)}")
    try:
        try:
            draft.write_bytes(content.encode() if isinstance(content, str) else content)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error
