"""The network of generators that releases up to 0.2 stored. It still draws, and is no longer trained."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from retentate.image_gan.domain.crops import DOME_WIDTH
from retentate.image_gan.domain.painter import Noise

# Channels at 1/2, 1/4, ... of the resolution, few enough to train on a CPU.
_WIDTHS = (32, 48, 64, 64, 64)
_NOISE_CHANNELS = 6  # at each level, from which texture is made
_STYLE_CHANNELS = 5  # for what is the same throughout a picture
_LAYOUT_LEVELS = 2  # the finest ones, in which a particle still shows
_SLOPE = 0.2  # of the leaky rectifier, as is usual in GANs
# The layout must reach this far beyond the picture.
MARGIN_PX = 16
_EDGE_HEIGHT = 1 - DOME_WIDTH**-2  # of a particle's dome


def _middle(maps: Tensor, height: int, width: int) -> Tensor:
    top, left = (maps.shape[2] - height) // 2, (maps.shape[3] - width) // 2
    return maps[:, :, top : top + height, left : left + width]


def _activated(features: Tensor) -> Tensor:
    return functional.leaky_relu(features, _SLOPE, inplace=True)


class _Level(nn.Module):
    """Each cell takes noise, the coarser level and, at the finest levels, its pixels of the layout."""

    def __init__(self, level: int, levels: int) -> None:
        super().__init__()
        width, pixels = _WIDTHS[level], 4 ** (level + 1) * (level < _LAYOUT_LEVELS)
        self.take = nn.Conv2d(_NOISE_CHANNELS + pixels, width, 1)
        self.style = nn.Linear(_STYLE_CHANNELS + 1, width)
        self.lift = nn.Conv2d(_WIDTHS[level + 1], width, 1) if level + 1 < levels else None
        self.first, self.second = nn.Conv2d(width, width, 3), nn.Conv2d(width, width, 3)

    def forward(self, inputs: Tensor, style: Tensor, coarser: Tensor | None) -> Tensor:
        taken = self.take(inputs.contiguous(memory_format=torch.channels_last))
        taken = taken + self.style(style)[:, :, None, None]
        if self.lift:
            lifted = functional.interpolate(self.lift(coarser), scale_factor=2, mode="bilinear")
            taken = 0.4 * taken + _middle(lifted, *taken.shape[2:])
        return _activated(self.second(_activated(self.first(taken))))


class Renderer(nn.Module):
    """Turns noise at every scale into membrane, and paints a particle wherever the layout has one.

    No convolution is padded, so no place differs from another and any size can be drawn.
    """

    def __init__(self, levels: int, profile: Sequence[float]) -> None:
        """`profile` is the mean real particle's shade, as a polynomial in the layout's height."""
        super().__init__()
        self._profile = list(profile)
        self.levels = nn.ModuleList(_Level(level, levels) for level in range(levels))
        self.paint = nn.Conv2d(_WIDTHS[0], 3 * 4, 3)

    def forward(self, layouts: Tensor, conditions: Tensor, noise: Noise) -> Tensor:
        """`layouts` is the picture's size, a multiple of 4, plus MARGIN_PX all round."""
        size = layouts.shape[2] - 2 * MARGIN_PX
        sides = [size // 2 + 6]
        for _ in range(len(self.levels) - 1):
            sides.append((sides[-1] + 1) // 2 + 6)
        sides[1] = size // 4 + 2 * (MARGIN_PX // 4)
        style = torch.cat([noise((_STYLE_CHANNELS, 1, 1)).flatten(1), conditions[:, None]], 1)
        features = None
        for level in reversed(range(len(self.levels))):
            inputs = noise((_NOISE_CHANNELS, sides[level], sides[level]))
            if level < _LAYOUT_LEVELS:
                cells = functional.pixel_unshuffle(4 * layouts, 2 ** (level + 1))
                inputs = torch.cat([inputs, _middle(cells, sides[level], sides[level])], 1)
            features = self.levels[level](inputs, style, features)
        painted = functional.pixel_shuffle(self.paint(features), 2).float()
        membrane, detail, grain = painted.chunk(3, dim=1)
        heights, particle = _middle(layouts, size, size), 0.0 * detail
        for coefficient in self._profile:
            particle = particle * heights + coefficient
        cover = ((heights - _EDGE_HEIGHT) / 0.35 + 0.5).clamp(0, 1)
        shade = torch.lerp(membrane, particle + 0.3 * detail, cover)
        # The detector's shot noise, whose strength may follow the picture.
        return shade + 0.2 * functional.softplus(grain) * noise((1, size, size))
