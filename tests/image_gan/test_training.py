import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.spatial import KDTree

from retentate.core.errors import InputError, StorageError
from retentate.core.progress import ignore_progress
from retentate.image_gan.domain import configuration, crops, denoising, similarity, training
from retentate.image_gan.domain.crops import SourceImage
from retentate.image_gan.domain.generator import GeneratorConfig
from retentate.image_gan.domain.layout import Pattern, fit_layout
from retentate.image_gan.domain.painter import Painter
from retentate.image_gan.domain.training import Budget, TrainingError, train
from retentate.imaging import precision
from retentate.simulate.micrographs import deposit, micrograph

IMAGES = [(c, micrograph(c, seed, (160, 160))) for c in (0, 8) for seed in range(2)]
SOURCES = [
    SourceImage(c, np.column_stack([i.centres, np.full(len(i.centres), 8)]), lambda i=i: i.pixels)
    for c, i in IMAGES
]


@pytest.fixture(autouse=True)
def one_core(monkeypatch):
    monkeypatch.setattr("retentate.image_gan.domain.distributed.core_count", lambda: 1)


@pytest.fixture(scope="module")
def config():
    return configuration.configure("default", SOURCES, [(160, 160)] * 4, 8, 0, ignore_progress)


def within(points, size):
    return points[np.all((points >= 0) & (points < size), axis=1)]


def test_the_layout_keeps_the_mean_spread_and_contacts_even_between_conditions():
    rng, size = np.random.default_rng(0), np.array([160, 120])
    patterns = [
        Pattern(within(deposit(c, (960, 1280), rng) / 8, size), size, c)
        for c in (0, 2, 8)
        for _ in range(12)
    ]
    model = fit_layout(patterns, 0, ignore_progress)
    for condition, tolerance in ((2, 0.06), (5, 0.12), (8, 0.06)):
        real = [within(deposit(condition, (200, 200), rng) / 8, 25) for _ in range(1000)]
        process = model.at(condition, model.density_at(condition))
        own = [within(process.sample(25, rng), 25) for _ in range(1000)]
        counts = [list(map(len, tiles)) for tiles in (own, real)]
        assert np.mean(counts[0]) == pytest.approx(np.mean(counts[1]), rel=tolerance)
        if condition != 5:
            assert np.std(counts[0]) == pytest.approx(np.std(counts[1]), rel=0.2)
            gaps = [
                np.concatenate([KDTree(p).query(p, 2)[0][:, 1] for p in t[:300]])
                for t in (own, real)
            ]
            assert (gaps[0] < 1.3).mean() == pytest.approx((gaps[1] < 1.3).mean(), abs=0.05)


def test_a_bend_that_the_images_show_is_kept():
    rng, size = np.random.default_rng(0), np.array([60, 60])
    means = {1: 100, 2: 300, 3: 320}
    patterns = [
        Pattern(rng.random((rng.poisson(n), 2)) * size, size, c)
        for c, n in means.items()
        for _ in range(10)
    ]
    model = fit_layout(patterns, 0, ignore_progress)
    assert [3600 * model.density_at(c) for c in means] == pytest.approx(
        list(means.values()), rel=0.06
    )


def test_whole_images_are_withheld_from_every_condition():
    conditions = np.repeat([0, 2, 5, 8], [14, 3, 2, 1])
    assert conditions[configuration.withheld(conditions, 0)].tolist() == [0, 0, 2]


def test_training_is_repeatable_and_resumes(config):
    def trained(steps, resume=None):
        saved = []
        generator, run = train(
            config,
            SOURCES,
            Budget(steps=steps),
            0,
            ignore_progress,
            resume=resume,
            save=lambda data, *_: saved.append(data),
        )
        return generator.tile(8, 50, [1])[0], run, saved

    tile, run, saved = trained(6)
    assert np.array_equal(tile, trained(6)[0])
    assert np.array_equal(tile, trained(6, saved[-1])[0])
    assert trained(9, saved[-1])[1].losses[:7:5] == run.losses[::5]


def test_two_processes_share_their_gradients(config):
    def weights(processes):
        generator, run = train(
            config, SOURCES, Budget(steps=10), 0, ignore_progress, processes=processes
        )
        assert run.steps == 10
        return generator.network.final.paint.weight

    shared = weights(2)
    assert shared.isfinite().all()
    assert not torch.equal(shared, weights(1))
    assert not torch.distributed.is_initialized()


def test_divergence_is_reported(config):
    with pytest.raises(TrainingError, match="diverged"):
        train(replace(config, grey=(0, 1e-6)), SOURCES, Budget(steps=5), 0, ignore_progress)


def test_collapse_is_reported(config, monkeypatch):
    monkeypatch.setattr(denoising.DenoiserTrainer, "step", lambda *_: (1.0,))
    monkeypatch.setattr(Painter, "forward", lambda self, layouts, *_: 0 * layouts)
    with pytest.raises(training.TrainingError, match="collapsed"):
        train(config, SOURCES, Budget(steps=1), 0, ignore_progress)


def test_a_copied_tile_is_told_from_a_fresh_one():
    image, other = (micrograph(5, seed, (300, 400)).pixels for seed in (0, 1))
    # The copy lies an odd number of pixels along, and has new grain.
    copy = image[37:137, 91:191] + np.random.default_rng(0).normal(0, 6, (100, 100))
    tiles = [copy, other[:100, :100], *similarity.mirrored([copy])]
    copied, fresh, chance = similarity.nearest_matches(tiles, [image])
    assert max(fresh, chance) < 0.5 < similarity.copy_limit(chance) < 0.85 < copied


def test_the_painter_draws_the_distribution_of_an_exact_denoiser():
    """For independent normal pixels, the best estimate is known."""
    painter, mean, sd = Painter(), 0.4, 0.7
    for denoiser in (painter.final, painter.early):
        denoiser.forward = lambda noisy, level, *_: mean + (noisy - mean) / (1 + (level / sd) ** 2)
    torch.manual_seed(0)
    drawn = painter(torch.zeros(1, 1, 200, 200), None, lambda shape: torch.randn(1, *shape))
    assert (float(drawn.mean()), float(drawn.std())) == pytest.approx((mean, sd), rel=0.08)


def test_texture_is_that_of_the_membrane_between_the_particles():
    membrane = IMAGES[0][1].pixels
    fouled = micrograph(20, 0, background=membrane / np.float32(255))
    particles = np.column_stack([fouled.centres, np.full(len(fouled.centres), 8)])
    layout = crops.layout_map(particles, 0, 0, 160)
    clean = crops.texture(membrane, 0 * layout)
    assert crops.texture(fouled.pixels, layout) == pytest.approx(clean, rel=0.03, abs=0.1)
    assert fouled.pixels.mean() > 1.06 * clean[0]


def test_a_tile_takes_the_texture_of_its_own_condition(config):
    own, rng = [list(row[1:]) for row in config.textures if row[0] == 8], np.random.default_rng(0)
    assert all(config.texture(7, rng) in own for _ in range(20))


def test_the_smallest_images_are_learnt_from():
    small = [replace(source, read=lambda s=source: s.read()[:70, :150]) for source in SOURCES]
    config = configuration.configure("default", small, [(70, 150)] * 4, 8, 0, ignore_progress)
    generator, _ = train(config, small, Budget(steps=2), 0, ignore_progress)
    assert generator.tile(8, 33, [0])[0].shape == (33, 33)


def test_a_generator_of_a_later_release_is_refused(config):
    assert GeneratorConfig.from_json(config.to_json()).textures == config.textures
    with pytest.raises(StorageError, match="Upgrade"):
        GeneratorConfig.from_json(replace(config, format_version=3).to_json())


def test_the_training_code_needs_no_transport():
    script = (
        "import sys, retentate.image_gan.domain.training; print({'grpc', 'nats', 'minio'} & "
        "set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


def test_one_deeper_image_among_many_is_refused():
    deep = replace(SOURCES[0], read=lambda: IMAGES[0][1].pixels.astype(np.uint16))
    sources = [SOURCES[0], deep, *SOURCES * 5]
    with pytest.raises(InputError, match="8-bit and 16-bit"):
        configuration.configure(
            "default", sources, [(160, 160)] * len(sources), 8, 0, ignore_progress
        )


def test_muon_takes_the_same_step_without_emulated_half_precision(monkeypatch):
    gradient, steps = torch.randn(16, 48, generator=torch.Generator().manual_seed(0)), []
    for has_it in (True, False):
        monkeypatch.setattr(precision, "has_bfloat16", lambda _, has_it=has_it: has_it)
        weights = torch.zeros_like(gradient, requires_grad=True)
        weights.grad = gradient.clone()
        with precision.no_emulation("cpu"):
            torch.optim.Muon([weights], lr=1).step()
        steps.append(weights.detach())
    assert [step.equal(step.bfloat16().float()) for step in steps] == [True, False]
    assert (steps[0] - steps[1]).norm() < 0.05 * steps[1].norm()
