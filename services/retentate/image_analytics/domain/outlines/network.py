"""The network: the first three stages of a ResNet-18 (He and others, 2016), with a thin U-Net decoder."""

from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn import functional

from retentate.core.arrays import Pixels
from retentate.core.formats import FORMAT_VERSION

SHIPPED = Path(__file__).with_name("weights.safetensors")
BLOCK_PX = 16  # an image's sides must be multiples of this
# Its channels, for each pixel: is it in a particle of a size that suits this scale; how deep in it; on
# its outline; the logarithm of its diameter over BEST_PX; and is it under a continuous layer.
FITS, DEPTH, EDGE, SIZE, CAKE = range(5)
BEST_PX = 22.0  # the diameter at which outlines are best
_LEAST_SPREAD = 12  # grey levels, so that a blank image's noise is not magnified


def levels(pixels: Pixels) -> tuple[float, float]:
    """Returns the centre and spread by which an 8-bit image is standardised."""
    sample = pixels[:: len(pixels) // 512 + 1, :: pixels.shape[1] // 512 + 1]
    low, high = np.percentile(sample, [0.1, 99.9])
    return float(sample.mean()), max(float(high - low) / 4, _LEAST_SPREAD)


def _layer(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs))


def _pooled(features: Tensor) -> Tensor:
    """`max_pool2d(features, 3, 2, 1)` for even sides, which on a CPU takes three times as long."""
    rows = torch.maximum(features[:, :, ::2], features[:, :, 1::2])
    rows[:, :, 1:].clamp_(min=features[:, :, 1:-1:2])
    pooled = torch.maximum(rows[..., ::2], rows[..., 1::2])
    pooled[..., 1:].clamp_(min=rows[..., 1:-1:2])
    return pooled


class _Block(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.first, self.second = _layer(inputs, outputs, 3, stride), _layer(outputs, outputs)
        self.downsample = _layer(inputs, outputs, 1, stride) if stride > 1 else nn.Identity()

    def forward(self, features: Tensor) -> Tensor:
        change: Tensor = self.second(self.first(features).relu_())
        return change.add_(self.downsample(features)).relu_()


class OutlineNetwork(nn.Module):
    """From (images, 1, rows, columns) to (images, 5, rows, columns)."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = _layer(1, 64, 7, 2)
        self.stages = nn.ModuleList(
            nn.Sequential(_Block(inputs, outputs), _Block(outputs, outputs))
            for inputs, outputs in ((64, 64), (64, 128), (128, 256))
        )
        widths = ((256, 128, 96), (96, 64, 48), (48, 64, 32))
        self.narrow = nn.ModuleList(_layer(deep, width, 1) for deep, _, width in widths)
        self.skips = nn.ModuleList(_layer(skip, width, 1) for _, skip, width in widths)
        self.merge = nn.ModuleList(_layer(width, width) for *_, width in widths)
        self.head = nn.Conv2d(32, 5 * 4, 3, padding=1)

    def forward(self, images: Tensor) -> Tensor:
        skips = [self.stem(images).relu_()]
        features = _pooled(skips[0])
        for stage in self.stages:
            skips.append(features := stage(features))
        for narrow, side, merge, skip in zip(
            self.narrow, self.skips, self.merge, skips[-2::-1], strict=True
        ):
            wider = functional.interpolate(narrow(features), scale_factor=2)
            features = merge(wider.add_(side(skip)).relu_()).relu_()
        return functional.pixel_shuffle(self.head(features).contiguous(), 2)

    def to_bytes(self) -> bytes:
        weights = {
            name: (value.half() if value.ndim > 1 else value).contiguous()
            for name, value in self.state_dict().items()
        }
        return safetensors.torch.save(weights, {"format_version": str(FORMAT_VERSION)})

    @classmethod
    def from_bytes(cls, data: bytes) -> "OutlineNetwork":
        """Folds the batch normalisation into the convolutions, so the result cannot be trained."""
        network = cls()
        network.load_state_dict(safetensors.torch.load(data))
        for block in network.eval().modules():
            match list(block.children()):
                case [nn.Conv2d() as convolution, nn.BatchNorm2d() as norm]:
                    block.add_module("0", nn.utils.fuse_conv_bn_eval(convolution, norm))
                    block.add_module("1", nn.Identity())
        return network.to(memory_format=torch.channels_last)  # type: ignore[call-overload,no-any-return]
