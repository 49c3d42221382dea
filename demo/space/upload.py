"""Creating a Space on the Hub and uploading its files, with each refusal as one clear line."""

import re
from collections.abc import Mapping

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, SpaceHardware, SpaceInfo, get_token
from huggingface_hub.errors import HfHubHTTPError, OfflineModeIsEnabled, RepositoryNotFoundError
from huggingface_hub.utils import httpx  # type: ignore[attr-defined]

from selfdebias.core.errors import InputError
from selfdebias.core.options import check_choice

from .staging import MANIFEST, PACKAGE, is_hub_name

HARDWARE = {"zerogpu": SpaceHardware.ZERO_A10G, "cpu": SpaceHardware.CPU_BASIC}
DEFAULT_HARDWARE = "zerogpu"
_FILES_OF_A_NEW_SPACE = {".gitattributes", "README.md"}
_ANSWER_SECONDS = 30
_LOG_IN = "Run `hf auth login` or set HF_TOKEN, with a token that may write."


def check_target(name: str | None, hardware: str | None) -> None:
    if hardware is not None:
        check_choice("hardware", hardware, tuple(HARDWARE))
    if name is not None and not ("/" in name and is_hub_name(name)):
        # Not quoted, in case a token was pasted in its place.
        raise InputError("A Space is named OWNER/NAME, in letters, digits, '-', '_' and '.'.")


def upload(name: str, files: Mapping[str, bytes], hardware: str | None = None, *, private: bool = False) -> str:
    """Uploads in one commit and returns the Space's address. Without `hardware`, a Space that exists keeps its own."""
    check_target(name, hardware)
    token = _token()
    hub = HfApi(token=token)
    try:
        present = _prepare(hub, name, hardware, private)
        stale = sorted(path for path in present - set(files) if path.startswith(f"{PACKAGE}/"))
        additions = [CommitOperationAdd(path, content) for path, content in files.items()]
        operations: list[CommitOperationAdd | CommitOperationDelete] = [*map(CommitOperationDelete, stale), *additions]
        hub.create_commit(name, operations, repo_type="space", commit_message="Upload the selfdebias page")
    except InputError:
        raise
    except (httpx.HTTPError, httpx.InvalidURL, OSError, ValueError, RuntimeError) as error:
        # No chain: a traceback would show what the Hub said, with the token still in it.
        raise InputError(f"Cannot upload to {name}: {_cause(error, hardware, token)}") from None
    return f"{hub.endpoint}/spaces/{name}"


def _token() -> str:
    token = get_token()
    if not token:
        raise InputError(f"There is no Hugging Face token. {_LOG_IN}")
    if not re.fullmatch(r"[!-~]+", token):  # The HTTP library would refuse it, and quote it.
        raise InputError(f"The Hugging Face token has a character that no token has. {_LOG_IN}")
    return token


def _prepare(hub: HfApi, name: str, hardware: str | None, private: bool) -> set[str]:
    """Creates the Space, or checks that it may be replaced. Returns the paths of the files that it holds."""
    try:
        space = hub.space_info(name, timeout=_ANSWER_SECONDS)
    except RepositoryNotFoundError:
        flavor = HARDWARE[hardware or DEFAULT_HARDWARE]
        hub.create_repo(name, repo_type="space", space_sdk="gradio", space_hardware=flavor, private=private or None)
        return set()
    present = {file.rfilename for file in space.siblings or ()}
    if MANIFEST not in present and not (space.sdk == "gradio" and present <= _FILES_OF_A_NEW_SPACE):
        raise InputError(f"The Space {name} exists and holds something else. Choose another name, or delete it first.")
    if private and not space.private:
        raise InputError(f"The Space {name} is public. Make it private in its settings, or leave out --private.")
    if hardware and HARDWARE[hardware] != _hardware_of(space):
        hub.request_space_hardware(name, HARDWARE[hardware])
    return present


def _hardware_of(space: SpaceInfo) -> str | None:
    return space.runtime.requested_hardware if space.runtime else None


def _cause(error: BaseException, hardware: str | None, token: str) -> str:
    def quoted(text: str) -> str:
        return " ".join(text.replace(token, "[token]").split())[:300]

    while isinstance(error, RuntimeError) and error.__cause__:  # How a failed upload of a large file is wrapped.
        error = error.__cause__
    if isinstance(error, OfflineModeIsEnabled):
        return "HF_HUB_OFFLINE is set."
    if isinstance(error, httpx.TransportError):
        return f"the Hub cannot be reached ({quoted(str(error)) or type(error).__name__})."
    if not isinstance(error, HfHubHTTPError):
        return quoted(str(error)) or type(error).__name__
    status = error.response.status_code
    answer = f"{status}: {quoted(error.server_message or error.response.reason_phrase)}"
    if status == 401:
        return f"the Hub does not accept the token. {_LOG_IN}"
    if status == 402 and hardware == "cpu":
        return "a Space on CPU needs a paid plan. Use --hardware zerogpu, which is free."
    if status == 402:
        return f"this account's plan does not allow it ({answer})."
    if status == 403:
        return f"the Hub denies this token ({answer}). Check the owner's name, and that the token may write."
    return f"the Hub answered {answer}"
