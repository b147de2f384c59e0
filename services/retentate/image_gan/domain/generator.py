"""A trained generator: what is stored of it, and how it draws a tile."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass

import numpy as np
import safetensors.torch
import torch
from torch import nn

from retentate.core.arrays import Floats, Pixels
from retentate.core.errors import InputError
from retentate.core.formats import FORMAT_VERSION
from retentate.core.wording import joined
from retentate.image_gan.domain.acgan import LATENT_SIZE, Acgan, PaperGenerator
from retentate.image_gan.domain.adversarial import AdversarialTrainer
from retentate.image_gan.domain.crops import layout_map
from retentate.image_gan.domain.layout import LayoutModel
from retentate.image_gan.domain.networks import Renderer
from retentate.image_gan.domain.rendering import RendererTrainer
from retentate.imaging.paper import TILE_PX


@dataclass(frozen=True)
class GeneratorConfig:
    """Everything that is stored of a generator except its weights.

    Attributes:
        preset: default or paper.
        values: The condition's values in training, which are the paper's classes.
        grey: The middle and the spread of the training images' grey levels.
        white: Their highest possible level.
        diameters_px: Evenly spaced quantiles of the particles' diameters.
        profile: The mean particle's shading, for the Renderer.
        blank: Whether the condition 0 has no particles, so that any found there are false.
        background: The density that the detector finds in generated membrane with no particles.
        gains: For some values of the condition, the particles to lay for each that is to be counted.
    """

    preset: str
    values: list[float]
    grey: tuple[float, float]
    white: int
    diameters_px: list[float]
    layout: LayoutModel | None = None
    profile: Sequence[float] = (0.0,)
    blank: bool = False
    background: float = 0.0
    gains: Sequence[Sequence[float]] = ((0.0, 1.0),)

    @property
    def diameter_px(self) -> float:
        return float(np.median(self.diameters_px))

    @property
    def levels(self) -> int:
        return 4 if self.diameter_px <= 16 else 5

    @property
    def crop_px(self) -> int:
        return TILE_PX if self.preset == "paper" else 4 * 2**self.levels

    def trainer(self, device: torch.device) -> AdversarialTrainer:
        return (
            Acgan(len(self.values), device)
            if self.preset == "paper"
            else RendererTrainer(self.levels, self.profile, device)
        )

    def coded(self, conditions: Floats) -> Pixels:
        """Codes conditions for the networks: a class number, or -1 to 1 clipped to the trained range."""
        if self.preset == "paper":
            return np.asarray(
                np.abs(conditions[:, None] - self.values).argmin(axis=1).astype(np.float32)
            )
        return np.interp(conditions, [self.values[0], self.values[-1]], [-1, 1]).astype(np.float32)

    def check(self, condition: float, size_px: int) -> None:
        if self.preset == "paper" and not np.isclose(condition, self.values).any():
            raise InputError(
                f"The paper's model knows only {joined(f'{v:g}' for v in self.values)}."
            )
        if self.preset == "paper" and size_px != TILE_PX:
            raise InputError(f"The paper's model draws only {TILE_PX} pixels square.")

    def to_json(self) -> bytes:
        return json.dumps({"format_version": FORMAT_VERSION, **asdict(self)}).encode()

    @classmethod
    def from_json(cls, data: bytes) -> "GeneratorConfig":
        fields = json.loads(data)
        del fields["format_version"]
        return cls(**fields | {"layout": fields["layout"] and LayoutModel(**fields["layout"])})


@dataclass(frozen=True)
class Generator:
    config: GeneratorConfig
    network: nn.Module

    @classmethod
    def load(cls, config: GeneratorConfig, weights: bytes) -> "Generator":
        paper = config.preset == "paper"
        network = (
            PaperGenerator(len(config.values)) if paper else Renderer(config.levels, config.profile)
        )
        network.load_state_dict(safetensors.torch.load(weights))
        return cls(config, network.to(memory_format=torch.channels_last))  # type: ignore[call-overload]

    def particles(self, condition: float, size_px: int, rng: np.random.Generator) -> Floats:
        """Samples (n, 3) rows of x, y and diameter in pixels, some of them just outside the tile."""
        config = self.config
        if config.layout is None or (config.blank and condition <= 0):
            return np.empty((0, 3))
        counted = max(config.layout.density_at(condition) - config.background, 0)
        process = config.layout.at(
            condition, counted * float(np.interp(condition, *np.transpose(config.gains)))
        )
        centres = process.sample(size_px / config.diameter_px, rng) * config.diameter_px - 0.5
        return np.column_stack([centres, rng.choice(config.diameters_px, len(centres))])

    def tile(
        self, condition: float, size_px: int, seed: Sequence[int], *, bare: bool = False
    ) -> tuple[Pixels, Floats]:
        """Returns the pixels and the particles that were laid. The seed alone decides them."""
        config, rng = self.config, np.random.default_rng(seed)
        device = next(self.network.parameters()).device
        coded = torch.from_numpy(config.coded(np.array([condition]))).to(device)
        particles = np.empty((0, 3)) if bare else self.particles(condition, size_px, rng)

        def noise(shape: tuple[int, ...]) -> torch.Tensor:
            return torch.from_numpy(rng.standard_normal((1, *shape), dtype=np.float32)).to(device)

        with torch.inference_mode():
            if config.preset == "paper":
                picture = self.network.eval()(noise((LATENT_SIZE,)), coded.long())
            else:
                layout = torch.from_numpy(layout_map(particles, 0, 0, size_px + -size_px % 4))
                picture = self.network(layout[None, None].to(device), coded, noise)
        shades = picture[0, 0, :size_px, :size_px].cpu().numpy() * config.grey[1] + config.grey[0]
        pixels = np.rint(np.nan_to_num(shades).clip(0, config.white)).astype(
            np.min_scalar_type(config.white)
        )
        return pixels, particles[
            np.all(np.abs(particles[:, :2] + 0.5 - size_px / 2) < size_px / 2, axis=1)
        ]
