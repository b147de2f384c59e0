"""The network: the first three stages of a ResNet-18 (He and others, 2016), with a thin U-Net decoder."""

import safetensors.torch
from torch import Tensor, nn
from torch.nn import functional

from retentate.core.formats import FORMAT_VERSION


def _layer(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs))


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
    """From (images, 1, rows, columns) to (images, channels, rows, columns)."""

    def __init__(self, channels: int) -> None:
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
        self.enlarge: nn.Module = nn.Upsample(scale_factor=2)
        self.head = nn.Conv2d(32, channels * 4, 3, padding=1)

    def forward(self, images: Tensor) -> Tensor:
        return functional.pixel_shuffle(self.quarters(images).contiguous(), 2)

    def quarters(self, images: Tensor) -> Tensor:
        """Gives each square of four pixels as four channels."""
        skips = [self.stem(images).relu_()]
        features = functional.max_pool2d(skips[0], 3, 2, 1)
        for stage in self.stages:
            skips.append(features := stage(features))
        for narrow, side, merge, skip in zip(
            self.narrow, self.skips, self.merge, skips[-2::-1], strict=True
        ):
            wider = self.enlarge(narrow(features))
            features = merge(wider.add_(side(skip)).relu_()).relu_()
        found: Tensor = self.head(features)
        return found

    def to_bytes(self) -> bytes:
        weights = {
            name: (value.half() if value.ndim > 1 else value).contiguous()
            for name, value in self.state_dict().items()
        }
        return safetensors.torch.save(weights, {"format_version": str(FORMAT_VERSION)})
