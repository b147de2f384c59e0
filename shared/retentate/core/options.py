"""Names an option in a message, for each front end to word as a flag, a keyword or a form's input."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

# Private-use characters, which `quoted` escapes in a user's text.
_MENTION = re.compile("\ue000(\\w+)\ue001([^\ue000-\ue002]*)\ue002")
# A flag with the word after it, or else a name in quotes, which is the user's and stays as it is.
_FLAG = re.compile(
    r"""(?<!\w)'[^']*'|(?<![\w-])--(?P<flag>[a-z][a-z-]*)(?P<after> "[^"]*"| [\w.=:/-]*\w)?"""
)


# Makes the words for an option from its keyword and an example.
Wording = Callable[[str, str], str]


@dataclass(frozen=True)
class FormWording:
    """A wording for users of forms, who know an analysis by its title and not by its command."""

    word: Wording

    def __call__(self, keyword: str, example: str) -> str:
        return self.word(keyword, example)


def _titled(text: str, word: Wording) -> str:
    """For a form's user, replaces each command in backticks by the title of its analysis."""
    if not isinstance(word, FormWording) or "`" not in text:
        return text
    from retentate.declared.forms import ANALYSES

    titles = {analysis.command: f"“{analysis.title}”" for analysis in ANALYSES.values()}
    return re.sub(r"`(?:retentate )?([^`]+)`", lambda code: titles.get(code[1], code[0]), text)


def option(keyword: str, example: object = "") -> str:
    """Stands for the option with this keyword, and perhaps a value to give it."""
    return f"\ue000{keyword}\ue001{example}\ue002"


def options_in(text: str) -> list[str]:
    return list(dict.fromkeys(keyword for keyword, _ in _MENTION.findall(text)))


def worded(text: str, word: Wording) -> str:
    """Replaces each option by what `word` makes of its keyword and example."""
    return _MENTION.sub(lambda mention: word(*mention.groups()), _titled(text, word))


def reworded(stored: Any, word: Wording) -> Any:
    """Words the options in a stored text, or in all texts of stored JSON, where they stand as flags."""
    if isinstance(stored, dict):
        return {key: reworded(entry, word) for key, entry in stored.items()}
    if isinstance(stored, list):
        return [reworded(entry, word) for entry in stored]
    if not isinstance(stored, str) or " " not in stored or word is as_flag:
        return stored
    if "--" not in (stored := _titled(stored, word)):
        return stored
    from retentate.declared.forms import FIELDS

    options = {o.flag: o for own in FIELDS.values() for o in own if not o.hidden}

    def said(found: re.Match[str]) -> str:
        if not (known := options.get(found["flag"])):
            return found[0]
        after = found["after"] or ""
        is_example = after[1:] in known.choices or re.search(r'["=\d]', after)
        return (
            word(known.keyword, after.strip(' "'))
            if is_example
            else word(known.keyword, "") + after
        )

    return _FLAG.sub(said, stored)


def as_flag(keyword: str, example: str) -> str:
    from retentate.declared.forms import FIELDS

    flags = (
        o.flag
        for options in FIELDS.values()
        for o in options
        if o.keyword == keyword and not o.hidden
    )
    flag = f"--{next(flags, keyword.replace('_', '-'))}"
    if example in ("", "True"):
        return flag
    return f"{flag} {example}" if re.fullmatch(r"[\w.=:/-]+", example) else f'{flag} "{example}"'


def as_keyword(keyword: str, example: str) -> str:
    if keyword == "units" and example:
        return f"`units={dict([example.rpartition('=')[::2]])}`"
    return (
        f"`{keyword}={example if example == 'True' else repr(example)}`"
        if example
        else f"`{keyword}`"
    )
