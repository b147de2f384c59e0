"""Half precision for training, where the processor makes it quicker."""

import torch


def has_bfloat16(device_type: str) -> bool:
    if device_type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return torch.cpu._is_avx512_bf16_supported()


def fast_precision(device_type: str) -> torch.autocast:
    """Autocasts to bfloat16 only where the hardware has it, since emulation is slower than float32."""
    return torch.autocast(device_type, torch.bfloat16, enabled=has_bfloat16(device_type))
