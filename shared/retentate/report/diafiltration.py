"""The report of `flux diafilter`."""

from itertools import accumulate, cycle

from retentate.core.wording import figure
from retentate.declared.results import DiafiltrationPlan
from retentate.report.charts import BLUE, LINES, SKY, new_panels
from retentate.report.page import (
    Chart,
    Conclusion,
    Grid,
    Section,
    Tables,
    assumptions_section,
    labelled,
    with_interval,
)

TITLE = "Concentration and diafiltration"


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
    rows = [
        ["Diafilter at", *with_interval(result.diafilter_at, unit)],
        ["Diavolumes", *with_interval(result.diavolumes)],
        ["Buffer", *with_interval(result.buffer_l, "L")],
        ["Time", *with_interval(result.time_min, "min")],
        ["Area", *with_interval(result.area_m2, "m²")],
        ["Yield", *with_interval(result.product_yield, "%", 100)],
    ]
    note = "Diavolumes and yield follow from the rejections alone, and are as exact as those are."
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
        Section("The plan", [Grid(["Quantity", "Value", "95% interval"], rows), note]),
        Section("Step by step", [Grid(header, steps), _chart(result, tables)]),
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
    course = tables["course"]
    chart, (volume, flux, solids) = new_panels(3, 3.0)
    volume.plot(course.time_min, course.volume_l, color=BLUE)
    flux.plot(course.time_min, course.flux_lmh, color=BLUE)
    for number, (solid, line) in enumerate(zip(result.components, cycle(LINES))):
        column = f"concentration of {solid.name}" if number else "concentration"
        solids.plot(course.time_min, course[column], label=f" {solid.name}", **line)
    labels = ("Tank (L)", "Flux (LMH)", labelled("Concentration", result.concentration_unit))
    for axes, label in zip((volume, flux, solids), labels, strict=True):
        for step, end in zip(
            result.steps, accumulate(s.time_min for s in result.steps), strict=True
        ):
            if step.name == "diafilter":
                axes.axvspan(end - step.time_min, end, color=SKY, alpha=0.15, linewidth=0)
        axes.set(xlabel="Time (min)", ylabel=label, xlim=(0, None), ylim=(0, None))
    if len(result.components) > 1:
        solids.legend(fontsize=8)
    return Chart("course", "The course of the batch. Diafiltration is shaded.", chart)
