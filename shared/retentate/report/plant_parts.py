"""What the reports on plants share: a time axis with dates, and cleanings."""

from collections.abc import Sequence
from math import inf, isfinite
from statistics import median

from retentate.core.calendar import Calendar, duration
from retentate.core.wording import counted, figure, joined, span_of
from retentate.declared.results import CleaningEvent, LimitBacktest, PlantEvent
from retentate.report.charts.plot import (
    DOTTED,
    GREEN,
    LEFT_OUT,
    ORANGE,
    Axis,
    Look,
    Plot,
)
from retentate.report.page import Grid, Section, Tables

_SOURCES = {
    "given": "Given",
    "found": "Found",
    "lower flux": "Perhaps only a lower flux",
    "replacement": "Replacement",
}


def time_plot(
    calendar: Calendar,
    up: Axis,
    cleanings: Sequence[CleaningEvent],
    events: Sequence[PlantEvent] = (),
) -> Plot:
    """Returns a plot against the log's dates or days, with cleanings and other events marked."""
    plot = Plot(Axis("" if calendar.has_dates else "Time (days)", is_time=True), up, 170)
    days = calendar.moments([cleaning.time_min / 1440 for cleaning in cleanings])
    notes = [f"{_source(c)}: {c.removed_pct:.0f}% of the resistance removed" for c in cleanings]
    plot.rule(
        "Cleaning",
        Look(ORANGE, DOTTED),
        x=days,
        note=[note.partition(": nan")[0] for note in notes],
    )
    days = calendar.moments([event.time_min / 1440 for event in events[-300:]])
    plot.rule("Event", Look(GREEN, DOTTED), x=days, note=[_named(event) for event in events[-300:]])
    return plot


def _source(cleaning: CleaningEvent) -> str:
    stages = f", stage {joined(cleaning.stages)}" if cleaning.stages else ""
    return _SOURCES[cleaning.source] + stages


def _named(event: PlantEvent) -> str:
    return event.event + (f" (stage {event.stage})" if event.stage else "")


def events_sections(events: Sequence[PlantEvent], calendar: Calendar) -> list[Section]:
    rows = [[calendar.said(event.time_min / 1440), _named(event)] for event in events[-100:]]
    return [Section("Events", [Grid(["When", "Event"], rows)])] if rows else []


def _days(days: float | None) -> str:
    return duration(days) if days is not None and isfinite(days) else "no date"


def line_finding(days: float | None) -> str:
    return "" if days is None else f" A straight line through the run gives {_days(days)}."


def _held(trial: LimitBacktest) -> bool:
    return trial.days.low <= trial.actual_days and not trial.days.high < trial.actual_days


def record_finding(trials: Sequence[LimitBacktest]) -> list[str]:
    def off(answers: list[float | None]) -> str:
        errors = (
            abs(days / t.actual_days - 1) if days is not None and isfinite(days) else inf
            for days, t in zip(answers, trials, strict=True)
        )
        return (
            f"was off by a median of {error:.0%}"
            if isfinite(error := median(errors))
            else "mostly gave no date"
        )

    if not trials:
        return []
    # Release 0.2.0 stored no line.
    by_line = [trial.line_days for trial in trials]
    line = (
        f", and a straight line {off(by_line)}" if any(days is not None for days in by_line) else ""
    )
    return [
        f"In {counted(len(trials), 'test')} on earlier parts of this log, the forecast "
        f"{off([t.days.value for t in trials])}{line}. "
        f"The forecast's interval contained the true time in {counted(sum(map(_held, trials)), 'test')}."
    ]


def record_section(trials: Sequence[LimitBacktest], calendar: Calendar) -> Section:
    title = "How far to trust the forecast"
    if not trials:
        return Section(
            title,
            ["The forecast could not be tested, because no run in this log fouled clearly enough."],
        )
    rows = [
        [
            calendar.said(trial.made_min / 1440),
            _days(trial.days.value),
            span_of(trial.days.low, trial.days.high),
            _days(trial.line_days),
            duration(trial.actual_days),
            "yes" if _held(trial) else "no",
        ]
        for trial in trials
    ]
    note = (
        "Each test used the log only up to the day shown. It forecast when the run would reach its "
        "final level. No forecast can predict a jump that has not begun."
    )
    header = [
        "Made on",
        "Forecast",
        "95% interval",
        "Straight line",
        "True time",
        "In the interval",
    ]
    return Section(title, [Grid(header, rows), note])


def mark_set_aside(plot: Plot, tables: Tables, calendar: Calendar) -> None:
    if "set_aside" in tables:
        rows = tables["set_aside"].iloc[:: len(tables["set_aside"]) // 600 + 1]
        notes = [f"{name}: {why}" for name, why in zip(rows.column, rows.reason, strict=True)]
        plot.ticks(calendar.moments(rows.day), "Set aside", LEFT_OUT, notes)


def cleanings_finding(cleanings: Sequence[CleaningEvent]) -> list[str]:
    if not (real := [c for c in cleanings if c.source in ("found", "given")]):
        return []
    last = real[-1]
    count = f"There were {len(real)} cleanings. The last" if len(real) > 1 else "The one cleaning"
    lasting = (
        f"a lasting loss of {figure(100 - last.after_pct, 2)}% of the log's first permeability"
        if last.after_pct < 99
        else "no lasting loss"
    )
    removed = f"{figure(last.removed_pct, 2)}%" if last.removed_pct >= 0.5 else "none"
    return [f"{count}, on {last.time}, removed {removed} of the resistance, and left {lasting}."]


def cleanings_section(cleanings: Sequence[CleaningEvent]) -> Section:
    most = 30  # the latest cleanings that are listed
    if not cleanings:
        return Section(
            "Cleanings",
            [
                "No cleaning was found. The log has no sudden, lasting gain that is larger than its noise."
            ],
        )
    header = [
        "When",
        "Source",
        "Before",
        "After",
        "Removed",
        "Recovered",
        "Lasting loss",
    ]
    rows = [
        [
            c.time,
            _source(c),
            *(
                f"{v:z.1f}%".replace("nan%", "–")
                for v in (
                    c.before_pct,
                    c.after_pct,
                    c.removed_pct,
                    c.recovered_pct,
                    100 - c.after_pct,
                )
            ),
        ]
        for c in cleanings[-most:]
    ]
    note = (
        "Before, after and the lasting loss are shares of the permeability at the start of the log. "
        "Removed is a share of the resistance. Recovered is a share of the permeability that was lost "
        "since the previous cleaning."
    )
    return Section(
        "Cleanings",
        [
            Grid(header, rows),
            note + (f" These are the last {most}." if len(cleanings) > most else ""),
        ],
    )
