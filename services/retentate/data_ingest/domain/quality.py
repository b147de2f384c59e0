"""A historian's verdict on each reading.

The codes are those of OPC DA, OPC UA, AVEVA (Wonderware) Historian, Ignition 8 and WinCC.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import pyarrow as pa
import pyarrow.compute as pc

from retentate.core.encoding import labels
from retentate.core.names import listed, matching_columns, quoted
from retentate.core.options import option
from retentate.core.roles import words_of
from retentate.core.table import Column, Table
from retentate.data_ingest.domain.cells import MISSING
from retentate.data_ingest.domain.text_bytes import flags
from retentate.data_ingest.domain.times import is_clock

_WORD = r"(?:opc[ _]?(?:da|ua)?[ _]?)?(?:quality(?:[ _]?(?:code|detail))?|status[ _]?code)|validity|qualität"
_FLAG = r"(?:is.?)?(?:good|valid|questionable)|dataintegrity"
# These may be a plant's own, so what they hold decides.
_LOOSE_WORD = r"status|q"
QUALITY_NAME = rf"(?i).*(?:{_WORD}).*|{_FLAG}|{_LOOSE_WORD}"
_KIND = re.compile(rf"(?i){_WORD}|(?<![a-z])(?:{_FLAG}|(?P<loose>{_LOOSE_WORD}))(?![a-z])")
_GOOD_WORD = re.compile(r"(?i)(?<![a-z])(?<!no )(?<!not )good|^(ok|true|valid|gut)$")
_BAD_WORD = re.compile(
    r"(?i)bad|uncertain|doubtful|questionable|stale|invalid|fail|error|fault|^false$|schlecht|^[EUSD]$"
)
_MARK = "Bad quality"
# More values than this are readings, such as a permeate's conductivity, and not codes.
_MAX_CODES = 30
# Where 0 and 1 could mean either, a code is taken as good if this share of readings has it.
_USUAL_SHARE = 0.75


@dataclass(frozen=True)
class _Scheme:
    """One maker's codes. `name` matches the columns that surely hold them."""

    name: str
    knows: Callable[[int], bool]
    is_good: Callable[[int], bool]


_ZERO_IS_GOOD = _Scheme(r"(?!)", {0, 1, 16, 133}.__contains__, {0, 133}.__contains__)  # AVEVA
_ONE_IS_GOOD = _Scheme(r"valid|good", {0, 1, 2}.__contains__, {1}.__contains__)  # WinCC, and flags
# The first that knows all of a table's codes, and calls one of them good, is taken.
_SCHEMES = (
    _Scheme(r"opc(?!.?ua)(?!.*status)|integrity", lambda n: 0 <= n < 256, lambda n: n >= 192),
    _ZERO_IS_GOOD,
    _ONE_IS_GOOD,
    # OPC UA has the verdict in the top two of 32 bits, and its reason in the next fourteen.
    _Scheme(
        r"status.?code",
        lambda n: n % 2**16 & ~0xC7FF == 0 and n % 256 < 32 and not 0 < n < 1024,
        lambda n: 0 <= n < 2**30,
    ),
    # Ignition has it in the low ten, and may repeat it at the top.
    _Scheme(r"(?!)", lambda n: n in (0, 2) or 192 <= n % 2**30 < 1024, lambda n: 0 <= n < 256),
)


def judged(table: Table, subjects: Mapping[str, Sequence[str]], good_codes: Sequence[str]) -> Table:
    """Puts a status word in place of each reading that is bad or uncertain.

    Args:
        table: The readings and their verdicts.
        subjects: The columns of readings that each column of verdicts is about.
        good_codes: What the user says is good, if anything.
    """
    # Columns of one kind share their codes, of which each may show only some.
    kinds = defaultdict[str, list[str]](list)
    for name in subjects:
        kinds[match[0].casefold() if (match := _KIND.search(name)) else name].append(name)
    for kind, names in kinds.items():
        # A detail refines another column, in codes that each maker chooses.
        if "detail" not in kind or len(kinds) == 1:
            table = _judged_by(table, {name: subjects[name] for name in names}, good_codes)
    return table


def _judged_by(
    table: Table, subjects: Mapping[str, Sequence[str]], good_codes: Sequence[str]
) -> Table:
    verdicts = {name: labels(table.columns[name]) for name in subjects}
    counts = sum(map(_counts, verdicts.values()), Counter[str]())
    bad, note = _bad_codes(counts, list(verdicts), good_codes)
    for name, codes in verdicts.items():
        where = flags(pc.is_in(codes, pa.array(bad or [], pa.string())))
        for subject in subjects[name]:
            column = table.columns[subject]
            if bad is None and len(_counts(codes)) > 1:
                column = replace(column, problem=column.problem or note)
            elif where.any() and column.type in ("text", "number"):
                written = labels(column)
                filled = flags(written.is_valid())
                column = replace(column, values=pc.if_else(where & filled, _MARK, written))
                if filled.any() and where[filled].all():
                    column = replace(
                        column, problem=f"Every reading of {quoted(subject)} is marked bad. {note}"
                    )
            table = table.with_columns({subject: column})
    return table.noting(note if bad else "")


def with_verdicts(table: Table, needed: Sequence[str], good_codes: Sequence[str]) -> Table:
    """Applies a wide table's columns of verdicts.

    One such as `TMP quality` is about the column that it names. A lone `Quality` is about its whole
    row, and each of several is about the columns before it.
    """
    used = {name for wanted in needed for name in matching_columns(wanted, list(table.columns))}
    verdicts = [
        n for n, column in table.columns.items() if n not in used and _holds_verdicts(n, column)
    ]
    if not verdicts:
        return table
    readings = [n for n in table.columns if n not in verdicts and not is_clock(table, n)]
    by_tag = {_tag_of(name): name for name in reversed(readings) if _tag_of(name)}
    bare = [name for name in verdicts if not _tag_of(name)]
    subjects = {name: [by_tag[_tag_of(name)]] for name in verdicts if _tag_of(name) in by_tag}
    # `Quality, OPCQuality` stand together, and are about the same columns.
    runs = [list(names) for _, names in groupby(table.columns, verdicts.__contains__)]
    places = [place for place, names in enumerate(runs) if not set(bare).isdisjoint(names)]
    for place in places:
        about = readings if len(places) == 1 else [n for n in runs[place - 1] if n in readings]
        subjects |= {name: about for name in runs[place] if name in bare}
    return judged(table, subjects, good_codes)


def _tag_of(name: str) -> str:
    """Returns `tmp` for `TMP.Value`, `TMP (Quality)` and `Quality TMP`, and nothing for `Quality.1`."""
    bare = re.sub(r"^#\d+ |\.\d+$", "", name)
    return re.sub(r" (value|val|pv)$", "", words_of(_KIND.sub("", bare)))


def _holds_verdicts(name: str, column: Column) -> bool:
    """A plant's own status, or a flow called Q, is no verdict unless it is in a historian's words."""
    if not (kind := _KIND.search(name)):
        return False
    codes = pc.unique(labels(column)).drop_null()[: _MAX_CODES + 1].to_pylist()
    good, bad = (any(map(word.search, codes)) for word in (_GOOD_WORD, _BAD_WORD))
    if kind["loose"]:
        is_opc = "192" in codes and _counts(labels(column)).most_common(1)[0][0] == "192"
        return len(codes) <= _MAX_CODES and ((good and bad) or is_opc or "Good" in codes)
    return len(codes) <= _MAX_CODES and (good or bad or any(_number(c) is not None for c in codes))


def _counts(codes: pa.Array) -> Counter[str]:
    found = pc.value_counts(codes.drop_null())[:1000].to_pylist()
    return Counter({c["values"]: c["counts"] for c in found if c["values"].lower() not in MISSING})


def _number(code: str) -> int | None:
    if re.fullmatch(r"(?i)0x[0-9a-f]{1,8}", code):
        return int(code, 16)
    whole = re.fullmatch(r"(-?\d{1,10})(?:[.,]0+)?", code)
    return int(whole[1]) if whole else None


def _bad_codes(
    counts: Counter[str], names: list[str], good_codes: Sequence[str]
) -> tuple[list[str] | None, str]:
    """Returns the codes that are not good, and a note; or else None, and the question to ask."""
    if good_codes:
        given = {
            c.casefold() if _number(c) is None else _number(c) for c in map(str.strip, good_codes)
        }
        return [c for c in counts if not {c.casefold(), _number(c)} & given], ""
    numbers = {code: n for code in counts if (n := _number(code)) is not None}
    words = [code for code in counts if code not in numbers]
    # Beside a word for good, any other word is bad.
    good = set(filter(_GOOD_WORD.search, words))
    bad = [word for word in words if word not in good and (good or _BAD_WORD.search(word))]
    if "questionable" in names[0].casefold():
        return [code for code in counts if code.casefold() in ("true", "1")], ""
    if not numbers:
        return bad, ""
    if not (scheme := _scheme_of(Counter({n: counts[code] for code, n in numbers.items()}), names)):
        return None, (
            f"It is not clear which of the codes {listed(sorted(numbers))} in {quoted(names[0])} mean a "
            f"good reading. Give each good one, as in {option('good_quality', counts.most_common(1)[0][0])}."
        )
    bad += [code for code, n in numbers.items() if not scheme.is_good(n)]
    return bad, (
        f"In {listed(names, 2)}, these codes were taken as bad or uncertain: {listed(sorted(bad))}. "
        f"If that is wrong, name the good codes with {option('good_quality')}."
    )


def _scheme_of(counts: Counter[int], names: list[str]) -> _Scheme | None:
    knowing = [scheme for scheme in _SCHEMES if all(map(scheme.knows, counts))]
    named = [s for s in knowing if any(re.search(s.name, name, re.IGNORECASE) for name in names)]
    fitting = named or [scheme for scheme in knowing if any(map(scheme.is_good, counts))]
    if fitting[:2] == [_ZERO_IS_GOOD, _ONE_IS_GOOD]:
        usual, count = counts.most_common(1)[0]
        return fitting[usual] if count >= _USUAL_SHARE * counts.total() else None
    return next(iter(fitting), None)
