"""SkillGate's per-token loss."""

import torch
from torch import Tensor

_MAX_KL = 10


def compute_token_losses(
    logps: Tensor,
    advantages: Tensor,
    old_logps: Tensor | None = None,
    ref_logps: Tensor | None = None,
    *,
    clip: tuple[float, float] = (0.2, 0.28),
    beta: float = 3e-5,
    correction: Tensor | float = 1.0,
) -> Tensor:
    """Return the clipped policy loss per token, plus a KL penalty if `ref_logps` is given.

    Args:
        advantages: Already multiplied by the token weights, which are positive.
        clip: The lower and upper clipping epsilon.
        beta: The coefficient of the KL penalty.
        correction: Importance weights for the difference between sampler and policy.
    """
    ratio = torch.exp(logps - (logps.detach() if old_logps is None else old_logps))
    clipped = ratio.clamp(1 - clip[0], 1 + clip[1])
    losses = -torch.min(ratio * advantages, clipped * advantages) * correction
    if ref_logps is None:
        return losses
    log_ratio = (ref_logps - logps).clamp(
        max=20
    )  # Keeps `exp` finite. The KL clamp below takes effect at a much lower value.
    return losses + beta * (torch.exp(log_ratio) - log_ratio - 1).clamp(max=_MAX_KL)
