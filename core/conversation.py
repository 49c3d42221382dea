"""What a model is asked to go on from: a plain text, or the turns of a conversation."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .errors import InputError
from .options import check_choice
from .text import MAX_TEXT_CHARACTERS, check_text

ROLES = ("system", "user", "assistant")
MAX_MESSAGES = 1000


@dataclass(frozen=True)
class Message:
    role: str
    content: str


Conversation = tuple[Message, ...]
Prompt = str | Conversation
GivenPrompt = str | Sequence[Message | Mapping[str, Any]]


def is_conversation(given: object) -> bool:
    return isinstance(given, list | tuple)


def checked_prompt(given: GivenPrompt, limit: int = MAX_TEXT_CHARACTERS) -> Prompt:
    """`limit` is in characters, for all the messages together."""
    if is_conversation(given):
        return checked_conversation(given, limit)
    if isinstance(given, Mapping):
        raise InputError("A conversation is a list of messages, and several conversations are a list of such lists.")
    check_text(given, "prompt", limit)  # type: ignore[arg-type]
    return str(given)


def checked_conversation(given: Sequence[object], limit: int = MAX_TEXT_CHARACTERS) -> Conversation:
    if not 0 < len(given) <= MAX_MESSAGES:
        raise InputError(f"A conversation has from 1 to {MAX_MESSAGES:,} messages, not {len(given):,}.")
    messages = tuple(_message(number, each) for number, each in enumerate(given, start=1))
    if messages[-1].role != "user":
        raise InputError(
            f"The last message must be the user's, for the model to reply to, not the {messages[-1].role}'s."
        )
    check_text("".join(message.content for message in messages), "conversation", limit)
    check_text(messages[-1].content, "last message", limit)
    return messages


def last_text(prompt: Prompt) -> str:
    """The plain prompt, or the message that is replied to."""
    return prompt if isinstance(prompt, str) else prompt[-1].content


def as_conversation(prompt: Prompt, system: str = "") -> Conversation:
    messages = (Message("user", prompt),) if isinstance(prompt, str) else prompt
    if system and messages[0].role == "system":
        raise InputError("The conversation has a system message of its own. Leave that out, or the system prompt.")
    return (Message("system", system), *messages) if system else messages


def as_dicts(messages: Conversation) -> list[dict[str, str]]:
    return [dict(vars(message)) for message in messages]


def _message(number: int, given: object) -> Message:
    fields = vars(given) if isinstance(given, Message) else given
    if not isinstance(fields, Mapping) or not {"role", "content"} <= fields.keys():
        raise InputError(f'Message {number} must have a role and a content, as in {{"role": "user", "content": "Hi"}}.')
    role, content = str(fields["role"]).strip().lower(), fields["content"]
    check_choice(f"role in message {number}:", role, ROLES)
    if not isinstance(content, str):
        raise InputError(f"The content of message {number} must be a string, not {type(content).__name__}.")
    return Message(role, content)
