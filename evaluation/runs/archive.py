"""The zip of a run, as the page gives it."""

import zlib
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from selfdebias.core.errors import InputError

MOST_BYTES, _MOST_FILES = 2**30, 1000


def unpack(archive: Path, into: Path) -> None:
    """zipfile keeps every name inside `into`, makes no links, and reads no more of a file than its stated size."""
    try:
        with ZipFile(archive) as packed:
            files = packed.infolist()
            if len(files) > _MOST_FILES or sum(file.file_size for file in files) > MOST_BYTES:
                raise InputError(
                    f"{archive} holds more than {MOST_BYTES / 2**30:g} GB or {_MOST_FILES:,} files."
                    " Unpack it, and name the run's folder."
                )
            packed.extractall(into)
    except (BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(f"{archive} is neither a run's folder nor a zip that can be read: {error}.") from None
    except OSError as error:
        raise InputError(f"Cannot unpack {archive}: {error.strerror or error}.") from None
