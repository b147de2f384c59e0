"""The default model: a small U-Net that takes the noise out of a picture, and so can draw one.

It is a diffusion model, scaled as by Karras and others (2022). Shades and noise are in
standard deviations of the training images' grey levels.
"""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from retentate.image_gan.domain.crops import TEXTURE_MEASURES

# Channels at 1/2, 1/4, ... of the resolution, few enough to train on a CPU.
_WIDTHS = (32, 64, 96, 96)
_CODE_WIDTH = 64  # for what is the same throughout a picture
_FREQUENCIES = (0.25, 0.5, 1.0, 2.0)  # at which the noise level's logarithm is coded
# A picture's side must be a multiple of this.
CELL_PX = 2 ** len(_WIDTHS)


class _Convolution(nn.Module):
    """Its weights are kept as a matrix, which is what the Muon optimizer takes."""

    def __init__(self, inputs: int, outputs: int, side: int, *, silent: bool = False) -> None:
        """A side of 3 keeps the resolution, and 2 halves it. A `silent` one starts from zero."""
        super().__init__()
        self._side, bound = side, 0 if silent else (inputs * side**2) ** -0.5
        self.weight = nn.Parameter(torch.empty(outputs, side**2 * inputs).uniform_(-bound, bound))
        self.bias = None if silent else nn.Parameter(torch.zeros(outputs))

    def kernel(self) -> Tensor:
        return self.weight.view(len(self.weight), self._side, self._side, -1).permute(0, 3, 1, 2)

    def forward(self, features: Tensor) -> Tensor:
        stride, padding = (1, 1) if self._side == 3 else (2, 0)
        return functional.conv2d(features, self.kernel(), self.bias, stride, padding)


class _Doubling(_Convolution):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(outputs, inputs, 2)
        self.bias = None

    def forward(self, features: Tensor) -> Tensor:
        return functional.conv_transpose2d(features, self.kernel(), stride=2)


class _Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = _Convolution(width, width, 3)
        self.second = _Convolution(width, width, 3, silent=True)
        self.gain = nn.Linear(_CODE_WIDTH, width)

    def forward(self, features: Tensor, code: Tensor) -> Tensor:
        gain = 1 + self.gain(code)[:, :, None, None]
        change: Tensor = self.second(functional.silu(self.first(features) * gain))
        return features + change


class Denoiser(nn.Module):
    """It is fully convolutional and is never told where it is, so it draws any size."""

    def __init__(self) -> None:
        super().__init__()
        self.code = nn.Sequential(
            nn.Linear(2 * len(_FREQUENCIES) + 1 + TEXTURE_MEASURES, _CODE_WIDTH),
            nn.SiLU(),
            nn.Linear(_CODE_WIDTH, _CODE_WIDTH),
            nn.SiLU(),
        )
        self.take = _Convolution(2 * 4, _WIDTHS[0], 3)
        self.down, self.up = (nn.ModuleList(map(_Block, _WIDTHS)) for _ in range(2))
        self.halve = nn.ModuleList(_Convolution(a, b, 2) for a, b in pairwise(_WIDTHS))
        self.enlarge = nn.ModuleList(_Doubling(b, a) for a, b in pairwise(_WIDTHS))
        self.paint = _Convolution(_WIDTHS[0], 4, 3, silent=True)

    def matrices(self) -> list[nn.Parameter]:
        """The weights of the convolutions, except the last."""
        inner = (module for module in self.modules() if module is not self.paint)
        return [module.weight for module in inner if isinstance(module, _Convolution)]

    def forward(self, noisy: Tensor, levels: Tensor, layouts: Tensor, conditions: Tensor) -> Tensor:
        """Estimates the clean pictures.

        Args:
            noisy: Pictures with noise added, (n, 1, rows, columns).
            levels: The standard deviation of each one's noise, (n,).
            layouts: Their particles' domes, shaped as `noisy`.
            conditions: The coded condition and texture of each, (n, 1 + TEXTURE_MEASURES).
        """
        angles = levels.log()[:, None] * levels.new_tensor(_FREQUENCIES)
        code = self.code(torch.cat([angles.sin(), angles.cos(), conditions], 1))
        level = levels[:, None, None, None]
        scale = (1 + level**2).rsqrt()
        cells = functional.pixel_unshuffle(torch.cat([scale * noisy, 2 * layouts], 1), 2)
        features, finer = self.take(cells.contiguous(memory_format=torch.channels_last)), []
        for block, halve in zip(self.down, self.halve, strict=False):
            finer.append(block(features, code))
            features = halve(finer[-1])
        features = self.up[-1](self.down[-1](features, code), code)
        for index in reversed(range(len(finer))):
            features = self.up[index](self.enlarge[index](features) + finer[index], code)
        painted = functional.pixel_shuffle(self.paint(features), 2).float()
        return scale**2 * noisy + level * scale * painted
