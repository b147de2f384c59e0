"""A quiz's answer key."""

from retentate.core.wording import figure
from retentate.declared.results import QuizResult
from retentate.report.page import Conclusion, Grid, KeyFigure, Section, Tables, key_figure

TITLE = "Quiz key"


def key_figures(result: QuizResult) -> list[KeyFigure]:
    return key_figure("Pictures", len(result.key))


def conclusion(result: QuizResult) -> Conclusion:
    return Conclusion([], ["Do not show this key to the people who take the quiz."])


def sections(result: QuizResult, tables: Tables) -> list[Section]:
    rows = [[entry.picture, entry.truth, figure(entry.condition)] for entry in result.key]
    return [Section("Key", [Grid(["Picture", "Truth", "Condition"], rows)])]
