"""The sentence encoder, which matches tasks to skills that share no terms with them."""

import logging
import os
from pathlib import Path

import numpy as np

from skillcull.core.config.settings import SearchSettings
from skillcull.core.search.retrieval.postings import FloatArray
from skillcull.core.utils.text import replace_surrogates

logger = logging.getLogger(__name__)

MODEL_REPOSITORY = "Xenova/all-MiniLM-L6-v2"
MODEL_REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
MODEL_FILES = ("tokenizer.json", "onnx/model_quantized.onnx")

_MAX_TOKENS = 128
_MAX_CHARACTERS = 8 * _MAX_TOKENS


class SentenceEncoder:
    """A thread-safe ONNX embedding model."""

    def __init__(self, tokenizer: Path, model: Path) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # enabled by default, and starts on import
        import onnxruntime
        from tokenizers import Tokenizer

        self._tokenizer = Tokenizer.from_file(str(tokenizer))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(_MAX_TOKENS)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # a pool would spin while the server is idle
        options.enable_cpu_mem_arena = False
        self._session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])

    def encode(self, text: str) -> FloatArray:
        """Return the mean-pooled embedding of `text`, with unit norm."""
        encoding = self._tokenizer.encode(replace_surrogates(text[:_MAX_CHARACTERS]))
        token_ids = np.array([encoding.ids])
        inputs = {
            "input_ids": token_ids,
            "attention_mask": np.ones_like(token_ids),
            "token_type_ids": token_ids * 0,
        }
        pooled: FloatArray = self._session.run(None, inputs)[0][0].mean(axis=0)
        return pooled / np.linalg.norm(pooled)


def fetch_model_files(settings: SearchSettings, *, download: bool = True) -> list[Path] | None:
    """Return the paths of `MODEL_FILES`, or None if the model is disabled or unavailable.

    They are downloaded once. With `download` false, no request is made.
    """
    if not settings.meaning:
        return None
    if settings.model_folder:
        return [Path(settings.model_folder, name).expanduser() for name in MODEL_FILES]
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    from huggingface_hub import hf_hub_download

    try:
        paths = (
            hf_hub_download(
                MODEL_REPOSITORY,
                name,
                revision=MODEL_REVISION,
                token=False,
                local_files_only=not download,
            )
            for name in MODEL_FILES
        )
        return list(map(Path, paths))
    except Exception as error:
        logger.info(
            "Searching without embeddings: cannot fetch %s (%s).",
            MODEL_REPOSITORY,
            type(error).__name__,
        )
        return None


def load_encoder(files: list[Path] | None) -> SentenceEncoder | None:
    """Return None if `files` is None, or with a warning if they cannot be loaded."""
    try:
        return SentenceEncoder(*files) if files else None
    except Exception as error:  # both libraries raise plain exceptions
        logger.warning("Searching without embeddings: cannot load the sentence model (%s).", error)
        return None
