"""The report of `gan score`."""

from dataclasses import astuple

from retentate.core.wording import counted
from retentate.declared.results import QuizScoreResult
from retentate.report.page import (
    Conclusion,
    Grid,
    KeyFigure,
    Section,
    Tables,
    key_figure,
    records,
)

TITLE = "Quiz score"


def key_figures(result: QuizScoreResult) -> list[KeyFigure]:
    return key_figure("Right answers", result.accuracy, "%", 100, "50% is chance") + key_figure(
        "Answers", result.answers
    )


def conclusion(result: QuizScoreResult) -> Conclusion:
    return Conclusion(
        [
            f"For the {truth} pictures, people answered “real” {counted(said.said_real, 'time')} and "
            f"“generated” {counted(said.said_generated, 'time')}."
            for truth, said in result.confusion.items()
        ]
    )


def sections(result: QuizScoreResult, tables: Tables) -> list[Section]:
    header = ["Truth", "Taken for real", "Taken for generated"]
    matrix = [[truth, *map(str, astuple(said))] for truth, said in result.confusion.items()]
    each = [
        [str(row[key]) for key in ("picture", "truth", "said_real", "said_generated")]
        for row in records(tables["pictures"])
    ]
    return [
        Section("Confusion matrix", [Grid(header, matrix)]),
        Section("Each picture", [Grid(["Picture", *header], each)]),
    ]
