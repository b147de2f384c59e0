"""Draws a picture from pure noise, by taking the noise out a little at a time."""

import math
from collections.abc import Callable
from itertools import pairwise

import torch
from torch import Tensor, nn

from retentate.image_gan.domain.denoiser import Denoiser

# Levels of noise, in standard deviations of the training images' grey levels.
_FIRST_LEVEL = 20.0  # which hides any picture
_LAST_LEVEL = 0.03  # which is below a microscope's grain
_GUIDED_LEVELS = (0.3, 6.0)  # at which shapes and their edges form
_GUIDANCE = 0.75  # of the difference between the two denoisers
_PASSES = 14  # through the denoiser; 24 gave no better tiles
_SPACING_POWER = 7  # which crowds the passes at the low levels

# Returns standard normal values of a shape that lacks the batch's dimension.
Noise = Callable[[tuple[int, ...]], Tensor]


class Painter(nn.Module):
    """A denoiser, and a copy of it from early in training.

    The early one makes the same mistakes more strongly, so each estimate is moved away from it.
    This is autoguidance (Karras and others, 2024).
    """

    def __init__(self) -> None:
        super().__init__()
        self.final, self.early = Denoiser(), Denoiser()

    def forward(self, layouts: Tensor, conditions: Tensor, noise: Noise) -> Tensor:
        """Draws one picture, by the second-order stochastic DPM-Solver++ (Lu and others, 2022)."""
        # After a short training, the two denoisers are the same.
        is_guided = not self.early.paint.weight.equal(self.final.paint.weight)

        def denoised(noisy: Tensor, level: float) -> Tensor:
            inputs = noisy, noisy.new_tensor([level]), layouts, conditions
            clean: Tensor = self.final(*inputs)
            if is_guided and _GUIDED_LEVELS[0] < level < _GUIDED_LEVELS[1]:
                clean = clean + _GUIDANCE * (clean - self.early(*inputs))
            return clean

        first, last = (level ** (1 / _SPACING_POWER) for level in (_FIRST_LEVEL, _LAST_LEVEL))
        levels = (torch.linspace(first, last, _PASSES) ** _SPACING_POWER).tolist()
        noisy = levels[0] * noise(layouts.shape[1:])
        clean = earlier = denoised(noisy, levels[0])
        earlier_step = 1.0
        for higher, level in pairwise(levels):
            step = math.log(higher / level)
            renewed = -math.expm1(-2 * step)  # the share of the noise's variance that is replaced
            aim = clean + step / (2 * earlier_step) * (clean - earlier)
            noisy = noisy.lerp(aim, renewed) + level * renewed**0.5 * noise(noisy.shape[1:])
            earlier, earlier_step = clean, step
            clean = denoised(noisy, level)
        return clean
