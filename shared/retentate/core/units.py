"""Units as engineers write them, and conversions between them."""

import functools
import math
import re
import unicodedata
from collections import Counter
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar, cast

from retentate.core.arrays import Floats
from retentate.core.errors import InputError
from retentate.core.names import quoted, split_suffix
from retentate.core.spellings import CASED_MEANINGS, MEANINGS, SI_SYMBOL, ambiguity, plain_spelling

if TYPE_CHECKING:
    import pint

Magnitude = TypeVar("Magnitude", float, Floats)

_MAX_UNIT_LENGTH = 100  # characters; longer text is no unit
_ZERO_K = {"degC": 273.15, "degF": 459.67 / 1.8}
_PRESSURE = {"gram": 1, "meter": -1, "second": -2}
# Pint takes a fifth of a second to load, which a command in everyday units is spared. A test
# holds these to Pint's own.
COMMON_ROOTS: dict[str, tuple[float, dict[str, int]]] = {
    "second": (1, {"second": 1}),
    "minute": (60, {"second": 1}),
    "hour": (3600, {"second": 1}),
    "day": (86_400, {"second": 1}),
    "milligram": (1e-3, {"gram": 1}),
    "gram": (1, {"gram": 1}),
    "kilogram": (1e3, {"gram": 1}),
    "centimeter": (1e-2, {"meter": 1}),
    "meter": (1, {"meter": 1}),
    "milliliter": (1e-6, {"meter": 3}),
    "liter": (1e-3, {"meter": 3}),
    "kilopascal": (1e6, _PRESSURE),
    "bar": (1e8, _PRESSURE),
    "degC": (1, {"kelvin": 1}),
    "percent": (0.01, {}),
    "liter/meter**2/hour": (1e-3 / 3600, {"meter": 1, "second": -1}),
}
_FACTOR = re.compile(r"([^\W\d_]+|°[^\W\d_]|%)(?:\^?(-?[1-4]))?[\s.·⋅*×()]*")
_QUANTITY = re.compile(r"([-+]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eE][-+]?\d+)?)\s*(.*)", re.DOTALL)
# Endings of snake_case headers. Single letters that are often mere labels are left out.
_HEADER_ENDING = re.compile(
    r"[_ /](?:in )?(lmh[_/]bar|[kmu]?[gl][_/](?:min|s|hr?|l)|m3[_/][hd]|l[_/]m2(?:[_/]?h)?|m[_/]s|lmh"
    r"|gfd|gp[mhd]|mgd|mld|lp[smh]|psi[gad]|bar[ga]|[cm]?mh2o|mwc|kg[_/]cm2|gr"
    r"|s|sec|seconds|min|minutes|h|hr|hours|days|g|grams|kg|mg|ml|l|m3|bar|mbar|psi|kpa"
    r"|mpa|pa|°c|degc|degf|pct)$|(?<=temp)(?:erature)?_(c|f|k)$"
    r"|^(seconds|minutes|hours|days|grams|lmh)$",
    re.IGNORECASE,
)
_PRESSURE_ENDING = re.compile(r"(?i)[_ /](m?bar|psi|[km]?pa|kg/cm2)$")


@dataclass(frozen=True)
class Quantity:
    """An option's number and unit, where the data decides what to convert it to. The unit may be empty."""

    value: float
    unit: str

    def __str__(self) -> str:
        return f"{self.value:.12g} {self.unit}".strip()


@dataclass(frozen=True)
class _Unit:
    """A value in this unit is `value * size + zero` in Pint's root units.

    Attributes:
        dimension: The power of each root unit. Turns are one, so that hertz is not taken for rpm.
        reference: For a pressure, `gauge` or `absolute` if its spelling says so.
    """

    size: float
    dimension: frozenset[tuple[str, float]]
    zero: float = 0.0
    reference: str = ""


@functools.lru_cache(4096)
def _factors(unit: str) -> tuple[tuple[str, int], ...]:
    """Splits a unit into words and powers. All after a slash divides, as in `L/m2 h`."""
    if len(unit) > _MAX_UNIT_LENGTH:
        return ()
    factors: list[tuple[str, int]] = []
    parts = plain_spelling(unit)[0].split("/")
    for position, part in enumerate(part.strip(" ()") for part in parts):
        if part == "1" and not position and len(parts) > 1:
            continue
        if len(part) > 40 or not part or _FACTOR.sub("", part):
            return ()
        sign = -1 if position else 1
        factors += [(word, sign * int(power or 1)) for word, power in _FACTOR.findall(part)]
    return tuple(factors)


def is_common_unit(text: str) -> bool:
    """Whether `text` is made only of units that are usual in a filtration lab or plant."""
    words = [word for word, _ in _factors(text)]
    return bool(words) and not text[:1].isdigit() and all(map(_field_meaning, words))


def _field_meaning(word: str) -> str | None:
    return CASED_MEANINGS.get(word) or MEANINGS.get(word.lower())


def unit_in_header(header: str) -> str:
    """Returns the unit in `Flux (LMH)`, `flux_lmh` or `t/min`, or nothing."""
    stem, suffix = split_suffix(header)
    if re.fullmatch(r"(?i)g|a|abs", suffix) and (pressure := _PRESSURE_ENDING.search(stem)):
        return f"{pressure[1]}({suffix})"  # TMP bar(g)
    if suffix:
        return suffix if _factors(suffix) or re.fullmatch(r"(?i)[hms:]+", suffix) else ""
    match = _HEADER_ENDING.search(stem)
    return next(filter(None, match.groups())).replace("_", "/") if match else ""


def without_unit(header: str) -> str:
    """Returns `Flux` for `Flux (LMH)`, and `flux` for `flux_lmh`."""
    stem, suffix = split_suffix(header)
    return stem if suffix else _HEADER_ENDING.sub("", stem) or stem


@functools.cache
def _registry() -> "pint.UnitRegistry[Any]":
    import pint

    return pint.UnitRegistry()


def _meaning(word: str) -> str | None:
    """Beyond the field's spellings, takes SI symbols and any unit that is written out in full."""
    if meaning := _field_meaning(word):
        return meaning
    is_symbol = SI_SYMBOL.fullmatch(word)
    spelled = word if is_symbol else re.sub(r"(?<=met|lit)re(?=s?$)", "er", word.lower())
    for prefix, name, _ in _registry().parse_unit_name(spelled):
        if is_symbol or prefix + name in (spelled, spelled.removesuffix("s")):
            return prefix + name
    return None


@functools.lru_cache(4096)
def _unit(text: str) -> _Unit | None:
    """Builds the unit word by word, since Pint would evaluate arithmetic in a user's text."""
    factors = _factors(text)
    if not factors:
        return None
    plain, reference = plain_spelling(text)
    meanings = [_meaning(word) for word, _ in factors]
    if ambiguity(plain) or None in meanings:
        return None
    size, dimension = 1.0, Counter[str]()
    for meaning, (_, power) in zip(map(str, meanings), factors, strict=True):
        if not (root := COMMON_ROOTS.get(meaning) or root_units(meaning)):
            return None
        size *= root[0] ** power
        dimension.update({name: power * own for name, own in root[1].items()})
    # Alone, a degree is a point on its scale. Within another unit it is a difference.
    zero = _ZERO_K.get(str(meanings[0]), 0.0) if [power for _, power in factors] == [1] else 0.0
    powers = frozenset(entry for entry in dimension.items() if entry[1])
    return _Unit(float(f"{size:.15g}"), powers, zero, reference) if 0 < size < math.inf else None


def root_units(meaning: str) -> tuple[float, dict[str, int]] | None:
    """Returns the size of one of Pint's units in its root units, and their powers."""
    import pint

    try:
        one = _registry().parse_expression(f"delta_{meaning}" if meaning in _ZERO_K else meaning)
        if (0 * one).to_root_units().magnitude:  # a logarithmic or an offset scale
            return None
        root = one.to_root_units()
    except pint.PintError:
        return None
    return float(root.magnitude), cast(dict[str, int], dict(root.unit_items()))


def convertible(unit: str, target: str) -> bool:
    source, wanted = _unit(unit), _unit(target)
    return source is not None and wanted is not None and source.dimension == wanted.dimension


def same_unit(unit: str, other: str) -> bool:
    """Whether two spellings mean one unit."""
    return unit == other or (_unit(unit) is not None and _unit(unit) == _unit(other))


def is_absolute_pressure(unit: str) -> bool:
    return bool(_factors(unit)) and plain_spelling(unit)[1] == "absolute"


def require_unambiguous(unit: str, what: str) -> None:
    if _factors(unit) and (meanings := ambiguity(plain_spelling(unit)[0])):
        raise InputError(f"{what} is in {quoted(unit)}, which could mean {meanings}.")


def shown(target: str) -> str:
    """Returns a target as a message suggests it: a user's plain `bar` suits either reference."""
    return target.removesuffix("(g)").removesuffix("(a)")


def convert(values: Magnitude, unit: str, target: str, what: str) -> Magnitude:
    """Converts values to `target`. `what` names them in messages.

    Between a gauge and an absolute pressure, such as `psia` and `bar(g)`, lies one standard
    atmosphere. A pressure that does not say which it is, is taken to be like the other.
    """
    if unit in (target, shown(target)):
        return values
    source, wanted = _unit(unit), _unit(target)
    if source is None or wanted is None or source.dimension != wanted.dimension:
        require_unambiguous(unit, what)
        advice = "" if source else " Retentate does not know that unit. Write it out in full."
        raise InputError(
            f"{what} is in {quoted(unit)}, which cannot be converted to {shown(target)}.{advice}"
        )
    shift = source.zero - wanted.zero
    if {source.reference, wanted.reference} == {"gauge", "absolute"}:
        atmosphere = convert(1.0, "atm", "g/m/s2", what)
        shift = atmosphere if source.reference == "gauge" else -atmosphere
    # Rounding drops the dust of going through root units, so that 250 mL is 0.25 L exactly.
    scale, offset = (float(f"{term / wanted.size:.14g}") for term in (source.size, shift))
    return values * scale + offset


def is_quantity(text: str) -> bool:
    return _QUANTITY.fullmatch(text.strip()) is not None


def split_quantity(text: str, what: str) -> tuple[float, str]:
    """Splits `3.77 cm2` into its number and its unit, which may be empty."""
    match = _QUANTITY.fullmatch(unicodedata.normalize("NFKC", text).strip())
    if not match or not math.isfinite(number := float(match[1].replace(",", "."))):
        raise InputError(f"{what} {quoted(text)} is not a number followed by a unit.")
    if re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", match[1]):
        raise InputError(
            f"In {what} {quoted(text)} the comma could be a thousands mark or a decimal mark. "
            "Write the number with a point, or with no mark."
        )
    return number, match[2]


def quantity(text: str, target: str, what: str) -> float:
    """Reads a quantity such as `45 psi`, in the unit `target`."""
    number, unit = split_quantity(text, what)
    if not unit:
        number *= 100 if target == "%" and number < 1 else 1
        raise InputError(f'{what} {quoted(text)} needs a unit, as in "{number:g} {shown(target)}".')
    return convert(number, unit, target, f"{what} {quoted(text)}")


def positive_quantity(text: str, target: str, what: str) -> float:
    value = quantity(text, target, what)
    if value <= 0:
        raise InputError(f"{what} {quoted(text)} must be greater than zero.")
    return value
