"""The gan commands."""

from collections.abc import Sequence
from pathlib import Path
from typing import Unpack

from retentate.client.batches import Batches, Images
from retentate.client.datasets import Data, Datasets
from retentate.client.jobs import Jobs, job_options
from retentate.client.requests import build
from retentate.client.result import Result, Stored, reference_of
from retentate.client.sem import DetectionOptions, split_detection
from retentate.core.encoding import labels
from retentate.core.errors import InputError
from retentate.core.names import quoted
from retentate.runtime.channels import Channels
from retentate.v1 import image_gan_pb2
from retentate.v1.image_gan_pb2_grpc import ImageGanServiceStub


class Gan:
    def __init__(
        self, channels: Channels, datasets: Datasets, batches: Batches, jobs: Jobs
    ) -> None:
        self._channels = channels
        self._datasets = datasets
        self._batches = batches
        self._jobs = jobs

    def train(
        self,
        images: Images,
        *,
        condition: str,
        minutes: float | None = None,
        steps: int = 0,
        preset: str = "",
        processes: int = 0,
        name: str = "",
        seed: int = 0,
        **options: Unpack[DetectionOptions],
    ) -> Result:
        """Stores a generator of these images, which follows the numeric column `condition`."""
        detection, reading = split_detection(options)
        request = build(
            image_gan_pb2.TrainGeneratorRequest,
            job=job_options(name, seed),
            condition=condition,
            detection=detection,
            minutes=minutes,
            steps=steps,
            preset=preset,
            processes=processes,
        )
        request.batch = self._batches.reference(images, reading)
        return self._jobs.run(self._stub.TrainGenerator, request)

    def generate(
        self,
        model: Stored,
        *,
        condition: float | str,
        count: int,
        size_px: int = 0,
        name: str = "",
        seed: int = 0,
    ) -> Result:
        """Stores tiles as a batch. The result's `write` saves them under `tiles/`."""
        request = build(
            image_gan_pb2.GenerateTilesRequest,
            job=job_options(name, seed),
            models=reference_of(model),
            condition=condition,
            count=count,
            size_px=size_px,
        )
        return self._jobs.run(self._stub.GenerateTiles, request)

    def evaluate(
        self,
        model: Stored,
        *,
        real: "Images | None" = None,
        count: int = 0,
        name: str = "",
        seed: int = 0,
    ) -> Result:
        """Compares generated tiles with the images that training withheld, or with `real`."""
        request = build(
            image_gan_pb2.EvaluateGeneratorRequest,
            job=job_options(name, seed),
            models=reference_of(model),
            count=count,
        )
        request.real_batch = "" if real is None else self._batches.reference(real, {})
        return self._jobs.run(self._stub.EvaluateGenerator, request)

    def quiz(
        self, model: Stored, folder: str | Path, *, count: int = 0, name: str = "", seed: int = 0
    ) -> Result:
        """Writes quiz.html, which is safe to send out. The result holds the answer key."""
        from retentate.report.folder import write_quiz

        request = build(
            image_gan_pb2.CreateQuizRequest,
            job=job_options(name, seed),
            models=reference_of(model),
            count=count,
        )
        quiz = self._jobs.run(self._stub.CreateQuiz, request)
        pictures, examples = (
            {code: quiz.read(f"quiz/{code}.png") for code in codes}
            for codes in (
                [entry["picture"] for entry in quiz.summary["key"]],
                ("real", "generated"),
            )
        )
        write_quiz(pictures, examples, Path(folder))
        return quiz

    def score(self, quiz: Stored, answers: Sequence[Data], *, name: str = "") -> Result:
        """Scores tables with the columns `picture` and `answer`, such as the quiz page saves."""
        request = image_gan_pb2.ScoreQuizRequest(job=job_options(name, 0), quiz=reference_of(quiz))
        for data in answers:
            table = self._datasets.table(data, ["picture", "answer"], {})
            columns = (labels(table.column(column)).to_pylist() for column in ("picture", "answer"))
            for row, picture, answer in zip(table.rows, *columns, strict=True):
                if answer and answer.lower() not in ("real", "generated"):
                    raise InputError(
                        f"Row {row} of {table.source} has {quoted(answer)}, not real or generated."
                    )
                if answer:
                    request.answers.add(picture=picture, real=answer.lower() == "real")
        return self._jobs.run(self._stub.ScoreQuiz, request)

    @property
    def _stub(self) -> ImageGanServiceStub:
        return ImageGanServiceStub(self._channels.to("image-gan"))
