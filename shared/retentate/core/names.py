"""The names of stored things, and the matching of column names as users type them."""

import difflib
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from retentate.core.errors import InputError

MAX_NAME_LENGTH = 100  # characters, which fits in a file's name
_NAME_PUNCTUATION = " _.+-()"
FACTOR_LETTER = re.compile(r"(?:Factor \d+ )?([A-Z]|R\d+): ?(.+)")
_BRACKETED_SUFFIX = re.compile(r"(?:\[([^\[\]]*)\]|\(((?:[^()]|\([^()]*\))*)\))$")


@dataclass(frozen=True)
class Reference:
    """A stored thing: `name` for its latest version, or `name@3`."""

    name: str
    version: int | None = None

    @classmethod
    def parse(cls, text: str) -> "Reference":
        name, at, version = text.partition("@")
        if at and not re.fullmatch(r"[1-9][0-9]{0,7}", version):
            raise InputError(f"{quoted(text)} does not name a stored thing. Write NAME or NAME@3.")
        return cls(checked_name(name), int(version) if at else None)

    def __str__(self) -> str:
        return self.name if self.version is None else f"{self.name}@{self.version}"


def quoted(text: str, limit: int = 80) -> str:
    """Returns a user's text fit for a message: short, on one line and without control codes."""
    return repr(text if len(text) <= limit else text[:limit] + "…")


def printable(text: str) -> str:
    """Makes any space a plain one, and drops what cannot be shown or is not valid Unicode."""
    return "".join(filter(str.isprintable, re.sub(r"\s", " ", text)))


def checked_name(text: str) -> str:
    """Returns the canonical spelling of a name, or raises InputError."""
    name = unicodedata.normalize("NFC", text.strip())
    if not 0 < len(name) <= MAX_NAME_LENGTH or name[0] in ".-" or not all(map(_allowed, name)):
        raise InputError(
            f"{quoted(text)} cannot be a name. Use up to {MAX_NAME_LENGTH} letters, digits, "
            "spaces and _ . + - ( ), not starting with a dot or a dash."
        )
    return name


def name_from_file(file_name: str) -> str:
    return name_from_text(file_name.rsplit(".", 1)[0]) or "table"


def name_from_text(text: str) -> str:
    """Derives a valid name, or nothing, from any text."""
    letters = (letter if _allowed(letter) else "_" for letter in unicodedata.normalize("NFC", text))
    return "".join(letters).lstrip(" .-")[:MAX_NAME_LENGTH].strip()


def _allowed(letter: str) -> bool:
    return letter in _NAME_PUNCTUATION or unicodedata.category(letter)[0] in "LMN"


def split_suffix(header: str) -> tuple[str, str]:
    """Splits `Weight [g]` into `Weight` and `g`. The second is empty if there are no brackets."""
    text = unicodedata.normalize("NFKC", header).strip()
    match = _BRACKETED_SUFFIX.search(text)
    if not match or not match.start():
        return text, ""
    return text[: match.start()].strip(), (match[1] or match[2] or "").strip()


def _folded(header: str) -> str:
    # The apostrophe is the guard that our own CSV files put before a formula sign.
    return " ".join(unicodedata.normalize("NFKC", header).casefold().lstrip("'").split())


def _stem(header: str) -> str:
    return _folded(split_suffix(header)[0])


def matching_columns(wanted: str, columns: Sequence[str]) -> list[str]:
    """Returns the columns that `wanted` could mean, by the strictest rule that finds any."""
    return (
        [name for name in columns if name == wanted]
        or [name for name in columns if _folded(name) == _folded(wanted)]
        or [name for name in columns if split_suffix(name)[0] == wanted.strip()]
        or [name for name in columns if _stem(name) == _folded(wanted)]
        or [name for name in columns if _folded(name) == _stem(wanted)]
        # A header may be written as a comment, as `%time`.
        or [name for name in columns[:1] if _stem(name).lstrip("#%/ ") == _folded(wanted)]
        or _by_factor_letter(wanted, columns)
    )


def _by_factor_letter(wanted: str, columns: Sequence[str]) -> list[str]:
    """Design-Expert calls a factor `A:Temp`, which people shorten to `Temp` or `A`."""
    lettered = {name: match for name in columns if (match := FACTOR_LETTER.fullmatch(name))}
    if not lettered and (own := FACTOR_LETTER.fullmatch(wanted)):
        return [name for name in columns if _stem(name) == _stem(own[2])]
    return [name for name, match in lettered.items() if _stem(match[2]) == _folded(wanted)] or [
        name for name, match in lettered.items() if match[1] == wanted.strip()
    ]


def find_column(wanted: str, columns: Sequence[str], where: str, *, any_unit: bool = False) -> str:
    """Returns the one column that `wanted` names.

    Args:
        wanted: The name as typed. Letter case, outer spaces and a bracketed suffix are optional.
        columns: The names to choose from.
        where: What holds the columns, for messages.
        any_unit: Let `P (bar)` find `P (psi)`. The caller must convert.
    """
    found = matching_columns(wanted, columns)
    if not found and any_unit:
        found = matching_columns(split_suffix(wanted)[0], columns)
    if len(found) > 1:
        raise InputError(
            f"{quoted(wanted)} could mean {listed(found)} in {where}. Give the full name."
        )
    if not found:
        raise InputError(
            f"There is no column {quoted(wanted)} in {where}.{suggestion(wanted, columns)} "
            f"Its columns are {listed(columns)}."
        )
    return found[0]


def suggestion(wanted: str, known: Iterable[str]) -> str:
    """Returns " Did you mean ...?" if a known name is close, else nothing."""
    spellings = {fold(name): name for name in known for fold in (_stem, _folded)}
    nearest = difflib.get_close_matches(_folded(wanted[:200]), spellings, n=1)
    return f" Did you mean {quoted(spellings[nearest[0]])}?" if nearest else ""


def listed(names: Sequence[str], limit: int = 12) -> str:
    more = f" and {len(names) - limit} more" if len(names) > limit else ""
    return ", ".join(map(quoted, names[:limit])) + more
