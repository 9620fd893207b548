"""Training settings, from a bundled recipe or a TOML file."""

import re
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from skillcull.core.config.settings import SettingsSection, read_settings_file
from skillcull.core.errors import NotFoundError
from skillcull.trainer.skillgate.credit import CreditArm

_RECIPE_DIRECTORY = Path(__file__).parents[1] / "recipes"
_OVERHEAD_GIGABYTES = 1.5


class TrainingRecipe(SettingsSection):
    model: str
    """A model id on the Hugging Face Hub, or a local directory."""
    mode: Literal["select", "full"] = "select"
    """`select` ends a rollout after the skill read. `full` runs complete tasks in sandboxes."""
    arm: CreditArm = "skillgate"
    lora_rank: int = Field(default=16, ge=0)
    """0 trains all weights instead of a LoRA adapter."""
    sft_steps: int = Field(default=50, ge=0)
    sft_batch: int = Field(default=8, ge=1)
    sft_rate: float = 2e-4
    steps: int = Field(default=100, ge=0)
    prompts: int = Field(default=16, ge=1)
    """Prompts per step, across all processes."""
    rollouts: int = Field(default=8, ge=2)
    """Rollouts per prompt."""
    rate: float = 1e-5
    reply_tokens: int = Field(default=64, ge=1)
    """The maximum number of generated tokens per turn."""
    turns: int = Field(default=20, ge=1)
    vllm: Literal["off", "colocate", "server"] = "off"
    held_out: int = Field(default=500, ge=1)
    """The maximum number of held-out examples to evaluate."""
    min_new_tasks: int = Field(default=100, ge=0)
    """Training is skipped with fewer new labelled tasks than this since the last run."""
    trl: dict[str, Any] = Field(default_factory=dict)
    """Additional arguments for `GRPOConfig`."""

    def estimate_memory_gigabytes(self) -> float | None:
        """Estimate total device memory from the weight files or the model name, if possible."""
        weight_bytes = sum(path.stat().st_size for path in Path(self.model).glob("*.safetensors"))
        size_match = re.search(r"(\d+(?:\.\d+)?)([BM])\b", self.model, re.IGNORECASE)
        if weight_bytes:
            weight_gigabytes = weight_bytes / 1e9
        elif size_match:  # Two bytes per parameter.
            weight_gigabytes = 2 * float(size_match[1]) / {"b": 1, "m": 1000}[size_match[2].lower()]
        else:
            return None
        # Full fine-tuning also needs gradients, Adam's two 32-bit moments and a reference model.
        copies = (1.5 if self.lora_rank else 9) + (2 if self.vllm == "colocate" else 0)
        return round(weight_gigabytes * copies + _OVERHEAD_GIGABYTES, 1)


def load_recipe(name: str) -> TrainingRecipe:
    """Load the bundled recipe or TOML file `name`. Raises `NotFoundError` if neither exists."""
    bundled_names = sorted(path.stem for path in _RECIPE_DIRECTORY.glob("*.toml"))
    recipe = read_settings_file(
        _RECIPE_DIRECTORY / f"{name}.toml" if name in bundled_names else Path(name), TrainingRecipe
    )
    if recipe is None:
        raise NotFoundError(
            f"{name} is neither a file nor one of the recipes {', '.join(bundled_names)}."
        )
    return recipe
