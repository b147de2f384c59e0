"""Units as engineers write them, and conversions between them."""

import functools
import math
import re
import unicodedata
from typing import TYPE_CHECKING, Any, TypeVar

from retentate.core.arrays import Floats
from retentate.core.errors import InputError
from retentate.core.names import quoted, split_suffix

if TYPE_CHECKING:
    import pint

Magnitude = TypeVar("Magnitude", float, Floats)

# Lower-case spellings for each of pint's names. Logs rarely respect SI's letter case.
_SPELLINGS = {
    "millisecond": "ms msec millisecond milliseconds",
    "second": "s sec secs second seconds 秒 с сек",
    "minute": "min mins minute minutes 分 分钟 мин",
    "hour": "h hr hrs hour hours std ч",
    "day": "d day days",
    "milligram": "mg",
    "microgram": "ug μg",
    "gram": "g gram grams 克 г",
    "kilogram": "kg кг",
    "pound": "lb lbs",
    "microliter": "ul μl",
    "milliliter": "ml cc мл",
    "liter": "l liter liters litre litres л",
    "gallon": "gal",
    "nanometer": "nm",
    "micrometer": "um μm",
    "millimeter": "mm",
    "centimeter": "cm",
    "meter": "m м",
    "inch": "in",
    "foot": "ft",
    "pascal": "pa",
    "kilopascal": "kpa",
    "megapascal": "mpa",
    "millibar": "mbar",
    "bar": "bar barg бар",
    "psi": "psi psig psid",
    "atmosphere": "atm",
    "degC": "c °c oc degc celsius",
    "degF": "f °f degf fahrenheit",
    "kelvin": "k",
    "percent": "% pct percent",
    "liter/meter**2/hour": "lmh",
    "gallon/foot**2/day": "gfd",
    "gallon/minute": "gpm",
    "liter/minute": "lpm",
    "ppm": "ppm",
    "rpm": "rpm",
    "volt": "v",
}
_PINT_NAMES = {word: name for name, words in _SPELLINGS.items() for word in words.split()}
# Here the letter case does matter.
_CASE_SENSITIVE = {"mS", "uS", "μS", "mPa", "mM", "M"}
_FACTOR = re.compile(r"([^\W\d_]+|°[^\W\d_]|%)(?:\^?(-?[1-4]))?[\s.·⋅*×()]*")
_QUANTITY = re.compile(r"([-+]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eE][-+]?\d+)?)\s*(.*)", re.DOTALL)
# Endings of snake_case headers. Single letters that are often mere labels are left out.
_HEADER_ENDING = re.compile(
    r"[_ /](?:in )?(lmh[_/]bar|[mu]?[gl][_/](?:min|s|h|l)|m3[_/]h|l[_/]m2(?:[_/]?h)?|m[_/]s|lmh"
    r"|gfd|gpm|s|sec|seconds|min|minutes|h|hr|hours|days|g|grams|kg|mg|ml|l|m3|bar|mbar|psi|kpa"
    r"|mpa|pa|°c|degc|degf|pct)$|(?<=temp)(?:erature)?_(c|f|k)$"
    r"|^(seconds|minutes|hours|days|grams|lmh)$",
    re.IGNORECASE,
)


def _factors(unit: str) -> list[tuple[str, int]] | None:
    """Splits a unit into words and powers. All after a slash divides, as in `L/m2 h`."""
    text = unicodedata.normalize("NFKC", unit).replace("−", "-").replace("**", "^")
    text = re.sub(r"(?i)(deg\.?|°)\s+", r"\1", text).replace("deg.", "deg")
    text = re.sub(r"(?i)\b(l|kg|hr?)(?=m\^?-?2)", r"\1 ", text)  # Lm-2h-1, L/hm2
    factors = []
    for position, part in enumerate(text.split("/")):
        part = part.strip(" ()")
        if len(part) > 40 or not part or _FACTOR.sub("", part):
            return None
        sign = -1 if position else 1
        factors += [(word, sign * int(power or 1)) for word, power in _FACTOR.findall(part)]
    return factors


def is_common_unit(text: str) -> bool:
    """Whether `text` is made only of units that are usual in a filtration lab."""
    factors = _factors(text)
    return factors is not None and all(word.lower() in _PINT_NAMES for word, _ in factors)


def unit_in_header(header: str) -> str:
    """Returns the unit in `Flux (LMH)`, `flux_lmh` or `t/min`, or nothing."""
    stem, suffix = split_suffix(header)
    if suffix:
        return suffix if _factors(suffix) or re.fullmatch(r"(?i)[hms:]+", suffix) else ""
    match = _HEADER_ENDING.search(stem)
    return next(filter(None, match.groups())).replace("_", "/") if match else ""


@functools.cache
def _registry() -> "pint.UnitRegistry[Any]":
    import pint

    return pint.UnitRegistry()


def _pint_unit(unit: str) -> Any:
    """Builds the unit word by word, since pint would evaluate arithmetic in a user's text."""
    if re.fullmatch(r"ML\s*/\s*d(ay)?", unit):
        return _registry().Unit("megaliter/day")
    factors = _factors(unit)
    if not factors:
        return None
    names = [
        word if word in _CASE_SENSITIVE else _PINT_NAMES.get(word.lower(), word)
        for word, _ in factors
    ]
    try:
        parts = [_registry().Unit(name) ** f[1] for name, f in zip(names, factors, strict=True)]
    except (AttributeError, ValueError):  # pint's UndefinedUnitError is an AttributeError
        return None
    return functools.reduce(lambda left, right: left * right, parts)


def convertible(unit: str, target: str) -> bool:
    source = _pint_unit(unit)
    return source is not None and bool(source.is_compatible_with(_pint_unit(target)))


def convert(values: Magnitude, unit: str, target: str, what: str) -> Magnitude:
    """Converts values to `target`. `what` names them in messages."""
    if unit == target:
        return values
    if _pint_unit(target) is None or not convertible(unit, target):
        raise InputError(f"{what} is in {quoted(unit)}, which cannot be converted to {target}.")
    return _registry().convert(values, _pint_unit(unit), _pint_unit(target))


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
        raise InputError(f'{what} {quoted(text)} needs a unit, as in "{number:g} {target}".')
    return convert(number, unit, target, f"{what} {quoted(text)}")


def positive_quantity(text: str, target: str, what: str) -> float:
    value = quantity(text, target, what)
    if value <= 0:
        raise InputError(f"{what} {quoted(text)} must be greater than zero.")
    return value
