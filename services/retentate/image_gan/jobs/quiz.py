"""The paper's check by people: a real-or-generated quiz, and its score."""

import io

import numpy as np
from PIL import Image

from retentate.core.errors import InputError
from retentate.core.names import quoted
from retentate.core.options import option
from retentate.core.table import columns_of
from retentate.core.wording import counted
from retentate.declared.options import CreateQuizOptions, ScoreQuizOptions
from retentate.declared.results import AnswerCounts, QuizPicture, QuizResult, QuizScoreResult
from retentate.image_gan.jobs.real_tiles import RealTiles
from retentate.image_gan.jobs.stored import StoredGenerator
from retentate.imaging.png import eight_bit
from retentate.runtime.job import Job, Outcome
from retentate.v1.catalog_pb2 import KIND_RESULT


def create_quiz(options: CreateQuizOptions, job: Job) -> Outcome:
    if (count := options.count) % 2:
        raise InputError(f"{option('count')} must be an even number.")
    stored = StoredGenerator.open(options.models, job)
    real = RealTiles.for_model(stored, stored.origin.batch, job.name, job)
    # The model is in the seed, so that one quiz's key says nothing of another's.
    rng = np.random.default_rng([job.seed, count, *options.models.encode()])
    pool = [(value, tile) for value in real.by_condition for tile in real.at(value, count, rng)]
    if len(pool) <= count // 2:
        raise InputError(
            f"The images that were kept out of training give only {len(pool)} tiles, and this quiz needs "
            f"{count // 2 + 1}. Give a smaller {option('count')}, or train on more images."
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
        key.append(QuizPicture(code, *tiles[index][:2]))
        files[f"quiz/{code}.png"] = pngs[index]
    headline = f"A quiz of {count} pictures, half of them generated. This is its answer key."
    return Outcome(QuizResult(key=key), headline, {"key": columns_of(key)}, files=files)


def score_quiz(options: ScoreQuizOptions, job: Job) -> Outcome:
    if (quiz := job.item(KIND_RESULT, options.quiz)).type != "quiz":
        raise InputError(f"{quiz.name} is not a quiz. Make one with `gan quiz`.")
    rows = {
        e.picture: vars(e) | {"said_real": 0, "said_generated": 0} for e in job.details(quiz).key
    }
    for answer in options.answers:
        if answer.picture not in rows:
            raise InputError(
                f"The picture {quoted(answer.picture)} is not in the quiz {quiz.name}@{quiz.version}."
            )
        rows[answer.picture]["said_real" if answer.real else "said_generated"] += 1
    said = {
        truth: AnswerCounts(
            *(
                sum(r[s] for r in rows.values() if r["truth"] == truth)
                for s in ("said_real", "said_generated")
            )
        )
        for truth in ("real", "generated")
    }
    count = len(options.answers)
    result = QuizScoreResult(
        (said["real"].said_real + said["generated"].said_generated) / count, count, said
    )
    headline = (
        f"{result.accuracy:.1%} of {counted(count, 'answer')} were right. Guessing gives 50%."
    )
    return Outcome(
        result, headline, {"pictures": columns_of(list(rows.values()))}, {"answers": count}
    )
