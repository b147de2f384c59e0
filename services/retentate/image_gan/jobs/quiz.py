"""The paper's check by people: a real-or-generated quiz, and its score."""

import io
import json

import numpy as np
from PIL import Image

from retentate.core.errors import InputError
from retentate.core.names import quoted
from retentate.core.wording import counted
from retentate.image_gan.jobs.real_tiles import RealTiles
from retentate.image_gan.jobs.stored import StoredGenerator
from retentate.imaging.png import eight_bit
from retentate.runtime.job import Job, Outcome, columns_of
from retentate.v1.catalog_pb2 import KIND_RESULT
from retentate.v1.image_gan_pb2 import CreateQuizRequest, ScoreQuizRequest

_MAX_PICTURES = 200


def create_quiz(request: CreateQuizRequest, job: Job) -> Outcome:
    if not 2 <= (count := request.count or 20) <= _MAX_PICTURES or count % 2:
        raise InputError(f"--count must be an even number from 2 to {_MAX_PICTURES}.")
    stored = StoredGenerator.open(list(request.models), job)
    real = RealTiles.for_model(stored, stored.origin.batch, request.job.name, job)
    # The model is in the seed, so that one quiz's key says nothing of another's.
    rng = np.random.default_rng([request.job.seed, count, *request.models[0].encode()])
    pool = [(value, tile) for value in real.by_condition for tile in real.at(value, count, rng)]
    if len(pool) <= count // 2:
        raise InputError(
            f"The withheld images give {len(pool)} tiles, and this quiz needs {count // 2 + 1}."
        )
    pairs = [pool[index] for index in rng.permutation(len(pool))[: count // 2 + 1]]
    tiles = [
        (
            truth,
            value,
            tile
            if truth == "real"
            else stored.generator.tile(value, real.side_px, [int(rng.integers(2**32))])[0],
        )
        for value, tile in pairs
        for truth in ("real", "generated")
    ]
    # With no metadata, which would give the answers away.
    pngs = []
    for pixels in eight_bit(np.array([tile for _, _, tile in tiles])):
        Image.fromarray(pixels).save(file := io.BytesIO(), "PNG")
        pngs.append(file.getvalue())
    key, files = [], {"quiz/real.png": pngs[0], "quiz/generated.png": pngs[1]}
    for number, index in enumerate(2 + rng.permutation(count), 1):
        code = f"q{number:03d}-{rng.integers(16**4):04x}"
        key.append({"picture": code, "truth": tiles[index][0], "condition": tiles[index][1]})
        files[f"quiz/{code}.png"] = pngs[index]
    headline = f"A quiz of {count} pictures, half of them generated. This is its answer key."
    return Outcome(
        "quiz", headline, {"key": key}, {"key": columns_of(key)}, {"count": count}, files
    )


def score_quiz(request: ScoreQuizRequest, job: Job) -> Outcome:
    if (quiz := job.item(KIND_RESULT, request.quiz)).type != "quiz":
        raise InputError(f"{quiz.name} is not a quiz. `gan quiz` makes one.")
    key = json.loads(job.repository.read(quiz, "result.json"))["key"]
    rows = {entry["picture"]: entry | {"said_real": 0, "said_generated": 0} for entry in key}
    for answer in request.answers:
        if answer.picture not in rows:
            raise InputError(
                f"The picture {quoted(answer.picture)} is not in the quiz {quiz.name}@{quiz.version}."
            )
        rows[answer.picture]["said_real" if answer.real else "said_generated"] += 1
    if not request.answers:
        raise InputError("There are no answers to score.")
    matrix = {
        truth: {
            said: sum(row[said] for row in rows.values() if row["truth"] == truth)
            for said in ("said_real", "said_generated")
        }
        for truth in ("real", "generated")
    }
    accuracy = (matrix["real"]["said_real"] + matrix["generated"]["said_generated"]) / len(
        request.answers
    )
    headline = f"{accuracy:.1%} of {counted(len(request.answers), 'answer')} were right; guessing gives 50%."
    summary = {"accuracy": accuracy, "answers": len(request.answers), "confusion": matrix}
    return Outcome(
        "quiz_score",
        headline,
        summary,
        {"pictures": columns_of(list(rows.values()))},
        {"answers": len(request.answers)},
    )
