"""The report of `flux recovery`."""

from retentate.core.wording import figure, joined
from retentate.declared.results import Estimate, RecoveryResult
from retentate.report.charts.plot import (
    DOTTED,
    GREY,
    INK,
    LOOKS,
    MINUTES,
    MODEL,
    Axis,
    Chart,
    Look,
    Plot,
)
from retentate.report.page import (
    Conclusion,
    Grid,
    KeyFigure,
    Section,
    Tables,
    assumptions_section,
    key_figure,
    with_interval,
)

TITLE = "Flux recovery"


def key_figures(result: RecoveryResult) -> list[KeyFigure]:
    return [
        *key_figure("Flux recovery", result.flux_recovery, "%", 100),
        *key_figure("Reversible loss", result.reversible, "%", 100),
        *key_figure("Irreversible loss", result.irreversible, "%", 100),
    ]


def conclusion(result: RecoveryResult) -> Conclusion:
    shown = [
        f"{p.kind} from {figure(p.from_min)} min ({figure(p.flux_lmh)} LMH)" for p in result.phases
    ]
    findings = [
        f"The phases are {joined(shown, 7)}. All fluxes are corrected to the conditions of the "
        "first water phase."
    ]
    if len(result.cycles) > 1:
        findings.append(
            "Cycle by cycle, the recovery is "
            f"{joined(f'{c.flux_recovery.value:.1%}' for c in result.cycles)}."
        )
    waters = [phase for phase in result.phases if phase.kind != "rinse"]
    if [phase.kind for phase in waters[-2:]] == ["water", "water"]:
        gain = waters[-1].flux_lmh / waters[-2].flux_lmh * result.flux_recovery.value
        findings.append(
            f"In the last water phase, the recovery is {gain:.1%}."
            if waters[-3].kind == "foulant"
            else ""
        )
    return Conclusion([text for text in findings if text], result.cautions)


def sections(result: RecoveryResult, tables: Tables) -> list[Section]:
    def share(estimate: Estimate) -> str:
        value, interval = with_interval(estimate, "%", 100)
        return value + (f" ({interval})" if interval else "")

    cycles = [
        [str(number), *map(share, (c.flux_recovery, c.reversible, c.irreversible, c.own_recovery))]
        for number, c in enumerate(result.cycles, 1)
    ]
    note = (
        "The first three figures are shares of the first water flux. The last is a share of the "
        "water flux just before that cycle. The 95% intervals cover this run's readings, but not "
        "the differences between pieces of membrane."
    )
    header = ["Cycle", "Flux recovery", "Reversible", "Irreversible", "Recovery within the cycle"]
    found = [Section("The cycles", [_chart(result, tables), Grid(header, cycles), note])]
    if result.membrane_per_m:
        rows = [
            [
                str(n),
                *map(figure, (result.membrane_per_m, c.reversible_per_m, c.irreversible_per_m)),
            ]
            for n, c in enumerate(result.cycles, 1)
        ]
        found.append(
            Section(
                "Resistances (1/m)",
                [Grid(["Cycle", "Membrane", "Reversible", "Irreversible"], rows)],
            )
        )
    phases = [
        [p.kind.capitalize(), p.label, *map(figure, (p.from_min, p.until_min, p.flux_lmh))]
        for p in result.phases
    ]
    about = (
        "For water, the flux is the mean over the second half of the phase. For a foulant, it is "
        "the flux at the end."
    )
    header = ["Phase", "Label", "From (min)", "Until (min)", "Flux (LMH)"]
    return [
        *found,
        Section("The phases", [Grid(header, phases), about]),
        assumptions_section(result.roles),
    ]


def _chart(result: RecoveryResult, tables: Tables) -> Chart:
    flux, plot = tables["flux"], Plot(MINUTES, Axis("Flux (LMH)", 0))
    for kind, look in {
        "water": MODEL,
        "foulant": LOOKS[1],
        "rinse": Look(GREY, shape="cross"),
    }.items():
        own = flux[flux.phase == kind]
        plot.dots(own.time_min, own.corrected_flux_lmh, kind.capitalize(), look)
    for phase in (phase for phase in result.phases if phase.kind != "rinse"):
        plot.rule(
            "Value used", Look(INK, DOTTED), x=phase.from_min, x2=phase.until_min, y=phase.flux_lmh
        )
    caption = "The flux, corrected to the pressure and temperature of the first water phase."
    return Chart("recovery", caption, [plot])
