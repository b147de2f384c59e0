"""Names an option in a message, for each front end to word as a flag, a keyword or a form's input."""

import re
from collections.abc import Callable

# Private-use characters, which `quoted` escapes in a user's text.
_MENTION = re.compile("\ue000(\\w+)\ue001([^\ue000-\ue002]*)\ue002")


def option(keyword: str, example: object = "") -> str:
    """Stands for the option with this keyword, and perhaps a value to give it."""
    return f"\ue000{keyword}\ue001{example}\ue002"


def options_in(text: str) -> list[str]:
    return list(dict.fromkeys(keyword for keyword, _ in _MENTION.findall(text)))


def worded(text: str, word: Callable[[str, str], str]) -> str:
    """Replaces each option by what `word` makes of its keyword and example."""
    return _MENTION.sub(lambda mention: word(*mention.groups()), text)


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
