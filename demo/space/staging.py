"""The files of a Hugging Face Space, and writing them to a folder."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from importlib.metadata import distributions
from pathlib import Path

from huggingface_hub.errors import HFValidationError
from huggingface_hub.utils import validate_repo_id  # type: ignore[attr-defined]

import selfdebias
from selfdebias.core.errors import InputError

PACKAGE = "selfdebias"
MANIFEST = ".selfdebias-space"
"""Lists the staged files. It marks a folder or a Space as ours, and tells our files from the owner's."""

_TOP_FILES = ("README.md", "app.py", "requirements.txt", "LICENSE", MANIFEST)
_PACKAGE_FILES = ("*.py", "py.typed", "assets/**/*", "templates/*", "weights/*")
_APP = """\
# Written by `selfdebias space`, which replaces it each time it runs.
from selfdebias.cli import main

if __name__ == "__main__":
    main({arguments})
"""


def space_files(model: str, offer: Sequence[str] = (), *, lend_keys: bool = False) -> dict[str, bytes]:
    """The content of each file, by its path in the Space."""
    for name in (model, *offer):
        if not is_hub_name(name) or Path(name).is_dir():
            raise InputError(f"A Space loads its models from the Hub, and {name[:100]!r} is a folder or no Hub name.")
    arguments = ["serve", "--public", "--model", model]
    arguments += [word for name in offer for word in ("--offer", name)]
    arguments += ["--lend-keys"] if lend_keys else []

    home = Path(selfdebias.__file__).parent
    readme, requirements, licence = _project_texts(home.parent)
    head = readme[: readme.index("\n---\n")]
    body = (Path(__file__).parents[1] / "templates" / "space-readme.md").read_text(encoding="utf-8")
    texts = {
        "README.md": f"{head}\n---\n\n{body}",
        "app.py": _APP.format(arguments=json.dumps(arguments, ensure_ascii=False)),
        "requirements.txt": requirements,
        "LICENSE": licence,
    }
    files = {path: text.encode() for path, text in texts.items()} | dict(_package_files(home, PACKAGE))
    if not (home / "core").is_dir():
        for name in ("core", "demo", "evaluation"):
            files.update(_package_files(home.parent / name, f"{PACKAGE}/{name}"))
    return files | {MANIFEST: _listing({*files, MANIFEST})}


def stage(folder: Path, files: Mapping[str, bytes]) -> None:
    """Writes into a new, empty or staged folder. Only files that an earlier call wrote are replaced or removed."""
    try:
        earlier = _staged_in(folder)
        _check_room(folder, set(files), earlier)
        folder.mkdir(parents=True, exist_ok=True)
        # First, so that a folder left half written can be staged again.
        _replace(folder / MANIFEST, _listing({*earlier, *files}))
        for path in earlier - set(files):
            _remove(folder, path)
        for path in sorted(files, key=lambda path: path == MANIFEST):
            _replace(folder / path, files[path])
    except OSError as error:
        raise InputError(f"Cannot stage a Space in {folder}: {(error.strerror or str(error)).lower()}.") from error


def is_hub_name(name: str) -> bool:
    try:
        validate_repo_id(name)
    except HFValidationError:
        return False
    return True


def _project_texts(root: Path) -> tuple[str, str, str]:
    """README.md, requirements.txt and LICENSE: from a wheel's metadata, or else from beside the package."""
    for installed in distributions(name=PACKAGE, path=[str(root)]):
        if licence := installed.read_text("licenses/LICENSE"):
            readme = (installed.read_text("METADATA") or "").partition("\n\n")[2]
            requirements = "".join(f"{line}\n" for line in installed.requires or () if "extra ==" not in line)
            return readme, requirements, licence

    def read(name: str) -> str:
        try:
            return (root / name).read_text(encoding="utf-8")
        except OSError:
            raise InputError(f"This copy of selfdebias has no {name}. Install it again.") from None

    return read("README.md"), read("requirements.txt"), read("LICENSE")


def _package_files(source: Path, target: str) -> Iterator[tuple[str, bytes]]:
    """What a wheel holds, so that whatever else lies in a checkout stays there."""
    for file in sorted(file for pattern in _PACKAGE_FILES for file in source.glob(pattern)):
        path = file.relative_to(source)
        if file.is_file() and not any(part.startswith(".") or part == "__pycache__" for part in path.parts):
            yield f"{target}/{path.as_posix()}", file.read_bytes()
    for marker in sorted(source.glob("*/__init__.py")):
        yield from _package_files(marker.parent, f"{target}/{marker.parent.name}")


def _listing(paths: set[str]) -> bytes:
    return "".join(f"{path}\n" for path in sorted(paths)).encode()


def _staged_in(folder: Path) -> set[str]:
    if not (folder / MANIFEST).is_file():
        if folder.exists() and any(folder.iterdir()):
            raise InputError(f"{folder} is not empty and holds no staged Space. Name a new folder.")
        return set()
    lines = (folder / MANIFEST).read_text(encoding="utf-8", errors="replace").splitlines()
    # The list may have come from someone else's Space, so it is trusted only with paths that could be ours.
    return {MANIFEST, *(line for line in lines if line in _TOP_FILES or _in_package(line))}


def _in_package(path: str) -> bool:
    return (
        path.startswith(f"{PACKAGE}/") and path.isprintable() and not any(part[0] == "." for part in Path(path).parts)
    )


def _check_room(folder: Path, wanted: set[str], earlier: set[str]) -> None:
    for path in sorted(wanted | earlier):
        if link := next((parent for parent in Path(path).parents[:-1] if (folder / parent).is_symlink()), None):
            raise InputError(f"{folder / link} is a link, and staging would change what it points to. Remove it.")
        if path not in earlier and (folder / path).exists():
            raise InputError(f"{folder / path} was not staged, and the Space needs a file of that name. Move it.")


def _replace(file: Path, content: bytes) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.unlink(missing_ok=True)  # Writing would follow a link.
    file.write_bytes(content)


def _remove(folder: Path, path: str) -> None:
    (folder / path).unlink(missing_ok=True)
    with suppress(OSError):  # The first folder that is not empty ends it.
        for parent in Path(path).parents[:-1]:
            (folder / parent).rmdir()
