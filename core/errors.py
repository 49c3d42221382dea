import re
from collections.abc import Mapping

# Unicode keeps these two characters for a program's own use, so no user's text has them.
_FLAG = re.compile("\ufdd0(.*?)\ufdd1")


def flag(name: str) -> str:
    """Stands for an option in a message, so that the command line and the page can each name it in their own way."""
    return f"\ufdd0{name}\ufdd1"


def worded(text: str, names: Mapping[str, str] | None = None) -> str:
    """Each `flag` as `names` has it, or else as it is typed on the command line."""
    return _FLAG.sub(lambda found: (names or {}).get(found[1], f"--{found[1]}"), text)


class InputError(ValueError):
    """Something the user can put right. The message is one line that names the cause."""

    def worded(self, names: Mapping[str, str]) -> str:
        return worded(super().__str__(), names)

    def __str__(self) -> str:
        return self.worded({})
