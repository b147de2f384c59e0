"""A trained generator: what is stored of it, and how it draws a tile."""

import json
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import asdict, dataclass

import numpy as np
import safetensors.torch
import torch
from torch import nn

from retentate.core.arrays import Floats, Pixels
from retentate.core.errors import InputError, StorageError
from retentate.core.wording import joined
from retentate.image_gan.domain.acgan import LATENT_SIZE, Acgan, PaperGenerator
from retentate.image_gan.domain.crops import layout_map
from retentate.image_gan.domain.denoiser import CELL_PX
from retentate.image_gan.domain.denoising import DenoiserTrainer
from retentate.image_gan.domain.layout import LayoutModel
from retentate.image_gan.domain.painter import Painter
from retentate.image_gan.domain.renderer import MARGIN_PX, Renderer
from retentate.image_gan.domain.trainer import Trainer
from retentate.imaging.paper import TILE_PX
from retentate.imaging.precision import fast_precision

# In version 1 the default model was a Renderer, and since then it is a Painter.
_FORMAT_VERSION = 2


@dataclass(frozen=True)
class GeneratorConfig:
    """Everything that is stored of a generator except its weights.

    Attributes:
        preset: default or paper.
        values: The condition's values in training, which are the paper's classes.
        grey: The middle and the spread of the training images' grey levels.
        white: Their highest possible level.
        diameters_px: Evenly spaced quantiles of the particles' diameters.
        profile: The mean particle's shading, which only a Renderer has.
        blank: Whether the condition 0 has no particles, so that any found there are false.
        background: The density that the detector finds in generated membrane with no particles.
        gains: For some values of the condition, the particles to lay for each that is to be counted.
        textures: Of some training patches: the condition, and then the measures of `crops.texture`.
        crop_px: The side of the pictures that it is trained on.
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
    textures: Sequence[Sequence[float]] = ()
    crop_px: int = TILE_PX
    format_version: int = _FORMAT_VERSION

    @property
    def diameter_px(self) -> float:
        return float(np.median(self.diameters_px))

    def network(self) -> nn.Module:
        if self.preset == "paper":
            return PaperGenerator(len(self.values))
        if self.format_version == 1:
            return Renderer(4 if self.diameter_px <= 16 else 5, self.profile)
        return Painter()

    def trainer(self, device: torch.device) -> Trainer:
        return (
            Acgan(len(self.values), device) if self.preset == "paper" else DenoiserTrainer(device)
        )

    def coded(self, conditions: Floats) -> Pixels:
        """Codes rows of a condition and its texture, if it has one, for the networks.

        The condition becomes a class number, or -1 to 1 clipped to the trained range.
        """
        if self.preset == "paper":
            classes = np.abs(conditions - self.values).argmin(axis=1, keepdims=True)
            return np.asarray(classes, np.float32)
        coded = np.interp(conditions[:, :1], [self.values[0], self.values[-1]], [-1, 1])
        if self.textures:
            known = np.array(self.textures)[:, 1:]
            scores = (conditions[:, 1:] - known.mean(axis=0)) / (known.std(axis=0) + 0.01)
            coded = np.hstack([coded, scores])
        return coded.astype(np.float32)

    def texture(self, condition: float, rng: np.random.Generator) -> list[float]:
        """The texture of a random training patch, from the quarter that is nearest in condition."""
        if not self.textures:
            return []
        distances = np.abs(np.array(self.textures)[:, 0] - condition)
        near = np.flatnonzero(distances <= np.quantile(distances, 0.25, method="lower"))
        return list(self.textures[rng.choice(near)][1:])

    def check(self, condition: float, size_px: int) -> None:
        if self.preset == "paper" and not np.isclose(condition, self.values).any():
            raise InputError(
                "The paper's model draws only the values that it was trained on: "
                f"{joined(f'{v:g}' for v in self.values)}."
            )
        if self.preset == "paper" and size_px != TILE_PX:
            raise InputError(
                f"The paper's model draws only tiles of {TILE_PX} by {TILE_PX} pixels."
            )

    def to_json(self) -> bytes:
        return json.dumps(asdict(self)).encode()

    @classmethod
    def from_json(cls, data: bytes) -> "GeneratorConfig":
        fields = json.loads(data)
        if fields["format_version"] > _FORMAT_VERSION:
            raise StorageError("A newer Retentate stored this generator. Upgrade to open it.")
        return cls(**fields | {"layout": fields["layout"] and LayoutModel(**fields["layout"])})


@dataclass(frozen=True)
class Generator:
    config: GeneratorConfig
    network: nn.Module

    @classmethod
    def load(cls, config: GeneratorConfig, weights: bytes) -> "Generator":
        network = config.network()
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
        self,
        condition: float,
        size_px: int,
        seed: Sequence[int],
        *,
        bare: bool = False,
        quick: bool = False,
    ) -> tuple[Pixels, Floats]:
        """Returns the pixels and the particles that were laid. The seed alone decides them.

        Args:
            bare: Lay no particles.
            quick: For statistics. Half precision is used where it is quicker, so that the grey levels
                depend a little on the processor.
        """
        config, rng = self.config, np.random.default_rng(seed)
        device = next(self.network.parameters()).device
        particles = np.empty((0, 3)) if bare else self.particles(condition, size_px, rng)
        asked = np.array([[condition, *config.texture(condition, rng)]])
        coded = torch.from_numpy(config.coded(asked)).to(device)

        def layout(cell_px: int, margin_px: int) -> torch.Tensor:
            side = size_px + -size_px % cell_px + 2 * margin_px
            domes = layout_map(particles, -margin_px, -margin_px, side)
            return torch.from_numpy(domes)[None, None].to(device)

        def noise(shape: tuple[int, ...]) -> torch.Tensor:
            return torch.from_numpy(rng.standard_normal((1, *shape), dtype=np.float32)).to(device)

        with torch.inference_mode():
            if isinstance(self.network, Painter):
                with fast_precision(device.type) if quick else nullcontext():
                    picture = self.network(layout(CELL_PX, 0), coded, noise)
            elif isinstance(self.network, Renderer):
                picture = self.network(layout(4, MARGIN_PX), coded[:, 0], noise)
            else:
                picture = self.network.eval()(noise((LATENT_SIZE,)), coded[:, 0].long())
        shades = picture[0, 0, :size_px, :size_px].cpu().numpy() * config.grey[1] + config.grey[0]
        pixels = np.rint(np.nan_to_num(shades).clip(0, config.white)).astype(
            np.min_scalar_type(config.white)
        )
        return pixels, particles[
            np.all(np.abs(particles[:, :2] + 0.5 - size_px / 2) < size_px / 2, axis=1)
        ]
