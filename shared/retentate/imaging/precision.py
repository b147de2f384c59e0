"""Half precision for training, where the processor makes it quicker."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch.overrides import TorchFunctionMode


def has_bfloat16(device_type: str) -> bool:
    if device_type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return torch.cpu._is_avx512_bf16_supported()


def fast_precision(device_type: str) -> torch.autocast:
    """Autocasts to bfloat16 only where the hardware has it, since emulation is slower than float32."""
    return torch.autocast(device_type, torch.bfloat16, enabled=has_bfloat16(device_type))


class _Float32Instead(TorchFunctionMode):
    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if func is torch.Tensor.bfloat16:
            return args[0].to(torch.float32, copy=True)
        return func(*args, **kwargs or {})


def no_emulation(device_type: str) -> AbstractContextManager[Any]:
    """Gives float32 to code that asks for bfloat16, as PyTorch's Muon does, if the hardware has none."""
    return nullcontext() if has_bfloat16(device_type) else _Float32Instead()
