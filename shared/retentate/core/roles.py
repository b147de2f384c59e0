"""What a column is, from its name and its unit together, and never from its place.

This one vocabulary serves the analyses, the workbench's forms and the manual's table of terms.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import IntEnum

from retentate.core import units
from retentate.core.names import split_suffix


class Claim(IntEnum):
    """How surely a column has a role. One that is only POSSIBLE is the right kind of quantity."""

    NONE, POSSIBLE, NAMED, CERTAIN = range(4)


@dataclass(frozen=True)
class Role:
    """The patterns are searched for in a name's `words_of`.

    Attributes:
        units: Those that it may be in. A log holds it in the first that the column converts to.
        usual, look_alikes: Headers that have the role and that do not. A test holds both to that.
        quantity: Says what kind of quantity a column is, where its unit does not.
        named, certain: What such a quantity needs for each claim.
        unlike: Marks another quantity of that kind.
        vague_units: Those of `units` that other quantities have too.
    """

    meaning: str
    units: tuple[str, ...]
    usual: tuple[str, ...]
    look_alikes: tuple[str, ...]
    quantity: str
    named: str = ""
    certain: str = "(?!)"
    unlike: str = "(?!)"
    vague_units: tuple[str, ...] = ()


_FEED, _PERMEATE = r"feed|inlet|\braw\b|zulauf", r"\bperm(?!eab|eance)|filtra|product|collect"
_RETENTATE = r"retent|concentrate|\bconc\b|brine|reject\b"
_ELSEWHERE = r"\bamb|\bair\b|aera|room|outside|motor|baro|back ?(wash|flush)|\bcip\b|valve|\btare\b"
# What the rig was told or has worked out may stand in for a reading, but is not offered as one.
_INDIRECT = r"set ?point|\bsp\b|pump|limit|norm"
_PRESSURE, _FLOW = r"press|druck|\btmp\b|trans ?membr|\b(d|δ|delta )?p\b", r"flux|flow|^rate$|^q\b"
_SALT = r"tds|dissolved solids|cond|sali|salt|nacl|\bec\b"
_SALT_UNITS = ("mg/L", "ppm", "uS/cm", "uS")
_NOT_PERMEATE = (
    rf"{_FEED}|{_RETENTATE}|cross|recirc|tank|buffer|reserv|blood|\bq ?b\b|\b[rw]as\b|dos"
)
_OF_LIQUID = "feed|water|liquid|solution|tank|cell|inlet|process|influent|ras"
_FLUX_UNITS = ("LMH", "kg/m2/h", "L/h", "kg/h")
RUN_COLUMN = re.compile(
    r"(?i)(train|skid|module|membrane|run|channel|cell|line|stream|rack|replicate|coupon|filter|cassette)"
    r"[ _]?(no\.?|nr\.?|id|name|number|#)?"
)


def _gauge(stream: str, words: str, usual: str, look_alike: str) -> Role:
    return Role(
        f"The pressure of the {stream}", ("bar(g)",), (usual,), (look_alike,), _PRESSURE, words
    )


def _salinity(stream: str, words: str, usual: str, look_alike: str) -> Role:
    meaning = f"The dissolved solids or conductivity of the {stream}"
    return Role(
        meaning, _SALT_UNITS, (usual,), (look_alike,), _SALT, words, vague_units=_SALT_UNITS[:2]
    )


ROLES = {
    "time": Role(
        "The time of a reading",
        ("min",),
        ("Time (min)", "Elapsed (s)", "t (h)"),
        ("T (°C)",),
        quantity=r"time|elapsed|zeit|^t$",
        named=r"time|elapsed|zeit|^t$",
        certain=r"^(time\b|elapsed)",
    ),
    "flux": Role(
        "The permeate's flux, or its flow",
        _FLUX_UNITS,
        ("Flux (LMH)", "J (gfd)", "Permeate flow (L/h)"),
        ("CFV (m/s)", "Feed flow (L/h)", "Flux recovery"),
        quantity=rf"{_FLOW}|^j ?[pvwn]?( j ?0)?$|^q ?p$",
        named=rf"{_PERMEATE}|^q ?p$",
        certain=r"flux|^j ?[pvwn]?( j ?0)?$",
        unlike=rf"{_NOT_PERMEATE}|\bcf[vr]?\b|veloc|blow|scour|spar|declin|ratio\b|recovery",
    ),
    "mass": Role(
        "The permeate's mass so far",
        ("kg", "kg/m2"),
        ("Weight (g)", "Permeate mass (kg)"),
        ("Tare (g)",),
        quantity=r"mass|weight|balance|gewicht",
        named=r"mass|weight|balance|gewicht",
        certain=_PERMEATE,
    ),
    "volume": Role(
        "The permeate's volume so far",
        ("L", "L/m2"),
        ("Volume (mL)", "Filtrate (L)"),
        ("Tank volume (L)", "Batch volume (L)"),
        quantity=r"vol|^v$",
        named=r"vol|^v$",
        certain=_PERMEATE,
        unlike=f"{_NOT_PERMEATE}|batch",
    ),
    "feed_left": Role(
        "The feed that is left on a balance",
        ("kg", "L"),
        ("Feed (g)", "Reservoir (mL)"),
        ("Permeate (g)",),
        quantity="",
        named=rf"{_FEED}|{_RETENTATE}|reserv|tank|supply|vorlage",
    ),
    "pressure": Role(
        "The transmembrane pressure",
        ("bar(g)",),
        ("TMP (bar)", "Pressure (psi)", "Delta P"),
        ("Permeate pressure (bar)", "TMP setpoint (bar)"),
        quantity=rf"{_PRESSURE}|\bndp\b",
        named=r"^(pressure|druck|(d|δ|delta )?p)( (?!feed|in$)\w{1,4})?$",
        certain=r"\btmp\b|trans ?membr|\bndp\b|driving",
        unlike=rf"^(?!.*(tmp|trans)).*({_PERMEATE}|{_RETENTATE}|\bout|drop|back|osmo)",
    ),
    "pressure_drop": _gauge(
        "feed minus that of the retentate", r"drop|diff|\b(d|δ|delta )p\b", "dP (bar)", "P (bar)"
    ),
    "feed_pressure": _gauge("feed", f"{_FEED}|^p ?f$", "Feed pressure (bar)", "Feed valve (%)"),
    "concentrate_pressure": _gauge(
        "concentrate or retentate", f"{_RETENTATE}|outlet|^p ?[cr]$", "Brine (psi)", "Brine (m3/h)"
    ),
    "permeate_pressure": _gauge(
        "permeate", f"{_PERMEATE}|^p ?p$", "Permeate (kPa)", "Backwash (bar)"
    ),
    "permeate_flow": Role(
        "The permeate's flow from an RO stage",
        ("L/h", "kg/h", "LMH"),
        ("Permeate flow (m3/h)",),
        ("Permeate TDS (mg/L)",),
        quantity=_FLOW,
        named="flux",
        certain=rf"{_PERMEATE}|^q ?p\b",
    ),
    "concentrate_flow": Role(
        "The concentrate's flow",
        ("L/h", "kg/h"),
        ("Reject (gpm)",),
        ("Feed (gpm)",),
        _FLOW,
        rf"{_RETENTATE}|^q ?[cr]$",
    ),
    "feed_flow": Role(
        "The feed's flow",
        ("L/h", "kg/h"),
        ("Feed flow (m3/h)",),
        ("Reject (gpm)",),
        _FLOW,
        rf"{_FEED}|^q ?f$",
    ),
    "recovery": Role(
        "The permeate flow divided by the feed flow",
        ("%",),
        ("Recovery (%)",),
        ("Level (%)",),
        "recovery",
        "^recovery",
    ),
    "feed_salinity": _salinity(
        "feed", _FEED, "Feed conductivity (uS/cm)", "Feed antiscalant (mg/L)"
    ),
    "permeate_salinity": _salinity(
        "permeate", _PERMEATE, "Permeate TDS (mg/L)", "Permeate TOC (mg/L)"
    ),
    "concentrate_salinity": _salinity(
        "concentrate", _RETENTATE, "Brine conductivity (mS/cm)", "Brine silica (mg/L)"
    ),
    "interstage_salinity": _salinity(
        "feed to the next stage", r"inter ?stage", "Interstage EC (uS/cm)", "Interstage (bar)"
    ),
    "temperature": Role(
        "The temperature of the liquid",
        ("degC",),
        ("T (°C)", "Water temperature (°F)"),
        ("CPU temp", "Temperature (chiller) [°C]", "TT101 (°C)"),
        quantity=r"\btemp",
        # A rig has many thermometers, so every word must be one that a liquid's would have.
        named=rf"^(\b(t|temp\w*|perm\w*|retentate|{_OF_LIQUID})\b ?)+$",
        certain=rf"^(?=.*({_OF_LIQUID}))(\b(t|temp\w*|{_OF_LIQUID})\b ?)+$",
        unlike=r"chiller|bath|jacket|cpu|balance|cabinet|board|bearing",
    ),
    "rejection": Role(
        "The share of a solute that is held back",
        ("%",),
        ("Rejection (%)", "R"),
        ("Recovery (%)",),
        quantity=r"rejection|retention|^r( ?obs)?$",
        named=r"rejection|retention|^r( ?obs)?$",
    ),
    "molar_mass": Role(
        "A solute's molar mass",
        ("Da", "g/mol"),
        ("MW (kDa)", "Molar mass (g/mol)"),
        ("Mass (g)",),
        quantity=r"mol(ar|ecular) (mass|weight)|^mw$",
        named=r"mol(ar|ecular) (mass|weight)|^m ?[wrn]?$",
    ),
    "phase": Role(
        "What is being filtered",
        (),
        ("Phase", "Step"),
        ("Operator",),
        quantity=r"phase|step|stage|feed|solution|fluid|medium",
        named=r"^(phase|step|stage)$",
    ),
    "timer": Role(
        "A controller's clock, which starts again with each cycle",
        ("min",),
        ("Filtration timer", "Cycle time (min)"),
        ("Time (min)",),
        quantity=r"timer|(filtration|cycle) time",
        named=r"timer|(filtration|cycle) time",
    ),
    "status": Role(
        "What the plant was doing",
        (),
        ("State", "Active program number"),
        ("Valve state",),
        quantity=r"\b(status|state|mode|program|step|phase)\b",
        named=r"\b(status|state|mode|program|step|phase)\b",
    ),
    "group": Role(
        "Which run or train a row is from",
        (),
        ("Run", "Module no."),
        ("Run time",),
        quantity=f"^{RUN_COLUMN.pattern.removeprefix('(?i)')}$",
        certain=r"^(run|replicate)",
    ),
}


def words_of(name: str) -> str:
    """Returns `feed pressure` for `feedPressure (bar)`."""
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", split_suffix(name)[0])
    return re.sub(r"[\W_]+", " ", spaced.casefold()).strip()


def unit_for(role: str, unit: str) -> str:
    """Returns the role's unit to which a column's `unit` converts, or nothing."""
    return next((own for own in ROLES[role].units if units.convertible(unit, own)), "")


def claim(role: str, name: str, unit: str) -> Claim:
    """Says how surely the column `name`, which is in `unit` or in none, has a role of ROLES."""
    known, fixed = ROLES[role], unit_for(role, unit)
    # Brackets may hold a place, as in `Temperature (chiller)`, and not a unit.
    bare = units.without_unit(name) if units.is_common_unit(units.unit_in_header(name)) else name
    words = words_of(re.sub(r"[][()]", " ", bare))

    def says(pattern: str) -> bool:
        return bool(re.search(pattern, words))

    # A flux in m/s or cm/s must say so, since those are the units of a cross-flow.
    is_speed = fixed == "LMH" and units.convert(1.0, unit, fixed, name) > 1000
    unit_tells = fixed and fixed not in known.vague_units and not is_speed
    if (unit and not fixed and (known.units or units.is_common_unit(unit))) or not (
        unit_tells or says(known.quantity)
    ):
        return Claim.NONE
    if says(_ELSEWHERE) or says(known.unlike):
        return Claim.NONE
    if says(_INDIRECT):
        return Claim.POSSIBLE
    if says(known.certain) or (unit_tells and fixed == "LMH" and role == "flux"):
        return Claim.CERTAIN
    return Claim.NAMED if says(known.named) else Claim.POSSIBLE


def best_for(
    role: str,
    columns: Iterable[tuple[str, str]],
    least: Claim = Claim.NAMED,
    chosen: Mapping[str, str] | None = None,
) -> list[str]:
    """Of `columns`, as names and units, returns those with the best claim, if it is at `least` that.

    `chosen` has the roles that the user gave, by column, which outrank any claim.
    """
    chosen = chosen or {}
    meant = "flux" if role == "permeate_flow" else role
    if said := [name for name, own in chosen.items() if own == meant]:
        return sorted(said)
    claims = {name: claim(role, name, unit) for name, unit in columns if name not in chosen}
    best = max([least, *claims.values()])
    return sorted(name for name, own in claims.items() if own == best)
