"""The report of `flux diafilter`."""

from itertools import accumulate

from retentate.core.wording import figure
from retentate.declared.results import DiafiltrationPlan
from retentate.report.charts.plot import (
    MEASURED,
    MINUTES,
    SKY,
    Axis,
    Chart,
    Look,
    Plot,
    with_looks,
)
from retentate.report.page import (
    Conclusion,
    Grid,
    KeyFigure,
    Section,
    Tables,
    assumptions_section,
    key_figure,
    labelled,
)

TITLE = "Concentration and diafiltration"


def key_figures(result: DiafiltrationPlan) -> list[KeyFigure]:
    return [
        *key_figure("Time", result.time_min, "min"),
        *key_figure("Area", result.area_m2, "m²"),
        *key_figure("Diafilter at", result.diafilter_at, result.concentration_unit),
        *key_figure(f"Buffer, {figure(result.diavolumes.value)} diavolumes", result.buffer_l, "L"),
        *key_figure("Yield", result.product_yield, "%", 100),
    ]


def column_units(result: DiafiltrationPlan) -> dict[str, str]:
    names = ["concentration", *(f"concentration of {solid.name}" for solid in result.components)]
    return dict.fromkeys(names, result.concentration_unit)


def conclusion(result: DiafiltrationPlan) -> Conclusion:
    product = result.components[0]
    reached = (
        f"{result.purity:.1%} of its solids are product"
        if result.purity
        else f"the small solute's concentration is down by {figure(100 * result.removal, 5)}%"
    )
    finding = (
        f"The batch ends as {figure(result.final_l)} L at "
        f"{f'{figure(product.final_concentration)} {result.concentration_unit}'.rstrip()}, "
        f"and {reached}. The yield is {result.product_yield.value:.1%}."
    )
    return Conclusion([finding], result.cautions)


def sections(result: DiafiltrationPlan, tables: Tables) -> list[Section]:
    unit = result.concentration_unit
    note = (
        "The diavolumes and the yield are calculated from the rejections alone, so they are only "
        "as exact as the rejections that you gave."
    )
    steps = [
        [
            s.name.capitalize(),
            *map(figure, (s.time_min, s.permeate_l, s.volume_l, s.concentration, s.flux_lmh)),
        ]
        for s in result.steps
    ]
    header = [
        "Step",
        "Minutes",
        "Permeate (L)",
        "Tank after (L)",
        labelled("Product after", unit),
        "Mean flux (LMH)",
    ]
    solids = [
        [
            c.name,
            f"{c.rejection:.1%}",
            figure(c.feed_concentration),
            figure(c.final_concentration),
            f"{figure(100 * c.kept)}%",
        ]
        for c in result.components
    ]
    return [
        Section("Step by step", [Grid(header, steps), _chart(result, tables), note]),
        Section(
            "Composition",
            [
                Grid(
                    ["Solid", "Rejection", labelled("Feed", unit), labelled("Final", unit), "Kept"],
                    solids,
                )
            ],
        ),
        assumptions_section(result.roles),
    ]


def _chart(result: DiafiltrationPlan, tables: Tables) -> Chart:
    course, solids = tables["course"], labelled("Concentration", result.concentration_unit)
    plots = [Plot(MINUTES, Axis(title, 0), 120) for title in ("Tank (L)", "Flux (LMH)", solids)]
    plots[0].line(course.time_min, course.volume_l, look=MEASURED)
    plots[1].line(course.time_min, course.flux_lmh, look=MEASURED)
    for (number, solid), look in with_looks(enumerate(result.components)):
        column = f"concentration of {solid.name}" if number else "concentration"
        plots[2].line(course.time_min, course[column], solid.name, look)
    for step, end in zip(result.steps, accumulate(s.time_min for s in result.steps), strict=True):
        for plot in plots if step.name == "diafilter" else ():
            plot.box("Diafiltration", Look(SKY), x=end - step.time_min, x2=end)
    return Chart(
        "course", "The tank's volume, the flux and the concentrations during the batch.", plots
    )
