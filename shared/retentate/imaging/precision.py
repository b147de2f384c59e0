"""Half precision for training, where the processor makes it quicker."""

import torch


def fast_precision(device_type: str) -> torch.autocast:
    """Autocasts to bfloat16 only where the hardware has it, since emulation is slower than float32."""
    native = (
        torch.cuda.is_bf16_supported(including_emulation=False)
        if device_type == "cuda"
        else torch.cpu._is_avx512_bf16_supported()
    )
    return torch.autocast(device_type, torch.bfloat16, enabled=native)
