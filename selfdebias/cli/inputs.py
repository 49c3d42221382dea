from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from selfdebias.core.errors import InputError
from selfdebias.core.text import check_text
from selfdebias.evaluation.data.reading import read_rows
from selfdebias.evaluation.data.text_files import file_name


@dataclass(frozen=True)
class Inputs:
    """One text from the command line, or a file's. `places` say where each stands, for messages."""

    texts: list[str]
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
            inputs.texts.append(row.text)
            inputs.places.append(f"{file_name(file)}, line {row.line}: ")
        return inputs

    def __iter__(self) -> Iterator[str]:
        return iter(self.texts)

    def __len__(self) -> int:
        return len(self.texts)

    def check(self, check_one: Callable[[str], object]) -> None:
        """Finds a bad line before the work starts, so that no work is lost to it."""
        for text, place in zip(self.texts, self.places, strict=True):
            try:
                check_one(text)
            except InputError as error:
                raise InputError(f"{place}{error}") from None
