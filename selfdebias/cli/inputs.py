from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from selfdebias.core.conversation import Prompt, last_text
from selfdebias.core.errors import InputError
from selfdebias.core.text import check_text
from selfdebias.evaluation.data.reading import read_rows
from selfdebias.evaluation.data.text_files import file_name


@dataclass(frozen=True)
class Inputs:
    """One text from the command line, or a file's. `places` say where each stands, for messages."""

    prompts: list[Prompt]
    places: list[str]

    @classmethod
    def read(cls, text: str | None, file: Path | None, column: str | None, noun: str) -> "Inputs":
        if text is not None and file is None:
            check_text(text, noun)
            return cls([text], [""])
        if text is not None or file is None:
            raise InputError(f"Give either one {noun} or --{noun}s FILE.")
        inputs = cls([], [])
        for row in read_rows(file, column):
            if row.problem:
                raise InputError(f"{file_name(file)}: {row.problem}")
            inputs.prompts.append(row.prompt)
            inputs.places.append(f"{file_name(file)}, line {row.line}: ")
        return inputs

    def __iter__(self) -> Iterator[str]:
        return map(last_text, self.prompts)

    def __len__(self) -> int:
        return len(self.prompts)

    def check(self, check_one: Callable[[Prompt], object]) -> None:
        """Finds a bad line before the work starts, so that no work is lost to it."""
        for prompt, place in zip(self.prompts, self.places, strict=True):
            try:
                check_one(prompt)
            except InputError as error:
                raise InputError(f"{place}{error}") from None
