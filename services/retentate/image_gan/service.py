"""The image-gan service."""

from google.longrunning.operations_pb2 import Operation

from retentate.runtime.platform import Platform
from retentate.runtime.registry import Service, imported_when_run
from retentate.v1 import image_gan_pb2 as messages


class GanApi:
    def __init__(self, platform: Platform) -> None:
        self._start = platform.start

    def train_generator(self, request: messages.TrainGeneratorRequest) -> Operation:
        return self._start("TrainGenerator", request, suffix="generator")

    def generate_tiles(self, request: messages.GenerateTilesRequest) -> Operation:
        return self._start("GenerateTiles", request, suffix="tiles")

    def evaluate_generator(self, request: messages.EvaluateGeneratorRequest) -> Operation:
        return self._start("EvaluateGenerator", request, suffix="evaluation")

    def create_quiz(self, request: messages.CreateQuizRequest) -> Operation:
        return self._start("CreateQuiz", request, suffix="quiz")

    def score_quiz(self, request: messages.ScoreQuizRequest) -> Operation:
        return self._start("ScoreQuiz", request, suffix="quiz-score")


def create(platform: Platform) -> Service:
    jobs = "retentate.image_gan.jobs"
    return Service(
        handlers=(GanApi(platform),),
        jobs={
            "TrainGenerator": imported_when_run(f"{jobs}.training", "train_generator"),
            "GenerateTiles": imported_when_run(f"{jobs}.generation", "generate_tiles"),
            "EvaluateGenerator": imported_when_run(f"{jobs}.evaluation", "evaluate_generator"),
            "CreateQuiz": imported_when_run(f"{jobs}.quiz", "create_quiz"),
            "ScoreQuiz": imported_when_run(f"{jobs}.quiz", "score_quiz"),
        },
    )
