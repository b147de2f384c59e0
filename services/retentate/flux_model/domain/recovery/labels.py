"""What the labels of a protocol's phases mean."""

import re

from retentate.core.errors import InputError
from retentate.core.names import listed
from retentate.flux_model.domain.logs.phases import FOULANT, RINSE, WATER

_EITHER = "water or a foulant"
_WATER = (
    r"\w*water|\w*wasser|eau|agua|h2o|buffer|di|dw|ddw|upw|pwf|cwf|nwp|pbs|jw|milli ?q|mq|baseline"
    r"|recover\w*|initial|final|pure|clean|deioni[sz]ed|distilled|ultrapure|tap|flux|run|cycle|test"
)
_DIRTY = (
    r"waste|(sea|river|lake|surface|raw|produced|grey|gray|oily|ground|feed) ?water|foul|abwasser"
)
_RINSE = (
    r"rin[sçc]|wash|flush|cleaning|clean$|\bcip\b|soak|naoh|naocl|relax|pause|compaction|sp[uü]e?l"
    r"|reinig|enjuag|lava[dg]|caustic|bleach|hypochlor|^(citric|oxalic|nitric)|^hcl$|^edta$|^acid$"
)
_AFTER = r"after|post|following|before|\bpre\b|rinsed|cleaned|washed|\bnach\b|\bvor\b"
_EARLY = r"before|initial|first|pristine|virgin|\bpre\b|\bvor\b"
_LATE = r"after|post|final|second|recover|rinsed|cleaned|washed|\bnach\b"


def kind_of(label: str) -> str:
    text = re.sub(r"[\W_]+|(?<!h)\d+", " ", label.casefold()).strip()
    head = re.split(_AFTER, text)[0].strip()
    if re.search(_RINSE, head):
        return RINSE
    rest = re.sub(rf"\b({_WATER})\b", "", head).strip()
    if re.search(_DIRTY, head) or rest == text:
        return FOULANT
    return _EITHER if rest else WATER


def in_protocol_order(labels: list[str]) -> list[int]:
    """Files come in the alphabet's order. Where their names tell two waters apart, the rest go between."""
    order, kinds = list(range(len(labels))), list(map(kind_of, labels))
    waters = [index for index in order if kinds[index] in (WATER, _EITHER)]
    if len(waters) != 2 or all(label[:1].isdigit() for label in labels):
        return order

    def turn(index: int) -> tuple[int, list[int]]:
        text = labels[index].casefold()
        is_late, is_early = (bool(re.search(words, text)) for words in (_LATE, _EARLY))
        return is_late - is_early, [int(number) for number in re.findall(r"\d{1,9}", text)]

    first, last = sorted(waters, key=turn)
    between = sorted((n for n in order if n not in waters), key=lambda n: kinds[n] == RINSE)
    return [first, *between, last]


def kinds_of(labels: list[str], what: str) -> list[str]:
    """Labels that name no water, such as 1, 2, 3, are taken as water and foulant in turn."""
    kinds = list(map(kind_of, labels))
    others = [index for index, kind in enumerate(kinds) if kind != RINSE]
    # `BSA in buffer` follows water, and `compacted water` does not.
    for before, index in zip([None, *others], others, strict=False):
        if kinds[index] == _EITHER:
            kinds[index] = FOULANT if before is not None and kinds[before] == WATER else WATER
    if WATER not in kinds or (kinds.count(WATER) == 1 and kinds[-1] != RINSE and len(others) % 2):
        if len(others) % 2 == 0 and RINSE not in kinds:
            raise InputError(
                f"{what} has {listed(labels)}, and it is not clear which of these are water. Put "
                "`water` in the names of the water phases, and `rinse` in the names of rinses."
            )
        for turn, index in enumerate(others):
            kinds[index] = FOULANT if turn % 2 else WATER
    # A rinse that no water follows is itself the water's measurement.
    is_fouled = False
    for index, kind in enumerate(kinds):
        if kind == RINSE and is_fouled and kinds[index + 1 : index + 2] in ([], [FOULANT]):
            kinds[index] = WATER
        is_fouled = kinds[index] == FOULANT or (is_fouled and kinds[index] == RINSE)
    return kinds
