"""Local models that turn text into vectors, or score a text against a query."""

import json
import logging
import os
from collections.abc import Callable, Iterator, Sequence, Sized
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from retold.agents.recall.terms import listed, words
from retold.schemas.errors import Unavailable

log = logging.getLogger(__name__)

Vector = NDArray[np.float32]

MAX_TOKENS = 256
_MAX_CHARACTERS = 8 * MAX_TOKENS
_LETTERS_A_PIECE = 6
_ONNX_FILES = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
_NO_TELEMETRY = "ORT_DISABLE_TELEMETRY"
_EXTRA = "pip install '.[models]' in Retold's folder"


class Embedder(Protocol):
    """Safe to call from several threads."""

    @property
    def name(self) -> str: ...

    def embed(self, text: str) -> Vector:
        """Of length 1. One text at a time: a quantised model's result would depend on the others in a batch."""

    def knows_words_of(self, text: str) -> bool:
        """Whether the model reads half of its words or more without spelling them out in small pieces."""


def _has_words(text: str, pieces: Callable[[str], Sized]) -> bool:
    telling = [word for word in words(text) if word not in listed("stop")] or words(text)
    return 2 * sum(len(word) > _LETTERS_A_PIECE * (len(pieces(word)) - 1) + 1 for word in telling) >= len(telling) > 0


def open_embedder(name: str, cache: Path) -> Embedder:
    """From a folder or the Hugging Face hub: with ONNX files if it has them, else through the `models` extra."""
    files = _ModelFiles(name, cache)
    try:
        if weights := files.first(_ONNX_FILES):
            with _without_telemetry():
                return OnnxEmbedder(name, weights, files)
        if find_spec("sentence_transformers") is None:
            raise Unavailable(f"found no ONNX files of {name}; check the name and the network, or {_EXTRA}")
        return TorchEmbedder(name, cache)
    except Unavailable:
        raise
    except Exception as error:  # these libraries raise all kinds
        raise Unavailable(f"cannot load {name}: {type(error).__name__}") from error


@contextmanager
def _without_telemetry() -> Iterator[None]:
    """ONNX Runtime reads this once, as it loads. Its telemetry thread calls out, and hangs a forked child's exit."""
    unset = _NO_TELEMETRY not in os.environ
    os.environ.setdefault(_NO_TELEMETRY, "1")
    try:
        yield
    finally:
        if unset:
            os.environ.pop(_NO_TELEMETRY, None)


class _ModelFiles:
    def __init__(self, name: str, cache: Path) -> None:
        self._name, self._cache, self._folder = name, cache / "models", Path(name).expanduser()

    def first(self, paths: Sequence[str], *, fetch: bool = True) -> Path | None:
        if self._folder.is_dir():
            return next((self._folder / path for path in paths if (self._folder / path).is_file()), None)
        # The hub's own layout, read directly: importing its client takes longer than a search.
        snapshots = self._cache / f"models--{self._name.replace('/', '--')}" / "snapshots"
        cached = next((found for path in paths for found in sorted(snapshots.glob(f"*/{path}"))), None)
        return cached or (self._download(paths) if fetch else None)

    def _download(self, paths: Sequence[str]) -> Path | None:
        from huggingface_hub import errors, get_hf_file_metadata, hf_hub_download, hf_hub_url

        for path in paths:
            try:
                # Asked first because it fails at once with no network, where a download keeps trying.
                get_hf_file_metadata(hf_hub_url(self._name, path), timeout=10)
            except errors.EntryNotFoundError:
                continue
            except errors.HfHubHTTPError:
                return None
            log.info("Fetching %s of %s into %s (once)", path, self._name, self._cache)
            return Path(hf_hub_download(self._name, path, cache_dir=self._cache))
        return None


class OnnxEmbedder:
    def __init__(self, name: str, weights: Path, files: _ModelFiles) -> None:
        import onnxruntime
        from tokenizers import Tokenizer

        if (vocabulary := files.first(["tokenizer.json"])) is None:
            raise Unavailable(f"{name} has no tokenizer.json")
        tokenizer = Tokenizer.from_file(str(vocabulary))
        tokenizer.no_padding()
        tokenizer.enable_truncation(MAX_TOKENS)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 3
        self.name, self._tokenizer = name, tokenizer
        self._session = onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])
        self._inputs = [node.name for node in self._session.get_inputs()]
        pooling = files.first(["1_Pooling/config.json"], fetch=False)
        self._first_token = bool(pooling and json.loads(pooling.read_bytes()).get("pooling_mode_cls_token"))

    def embed(self, text: str) -> Vector:
        ids = np.array([self._tokenizer.encode(text[:_MAX_CHARACTERS]).ids], dtype=np.int64)
        known = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        tokens = self._session.run(None, {name: known[name] for name in self._inputs})[0][0]
        return _unit(tokens if tokens.ndim == 1 else tokens[0] if self._first_token else tokens.mean(axis=0))

    def knows_words_of(self, text: str) -> bool:
        return _has_words(text, lambda word: self._tokenizer.encode(word, add_special_tokens=False).ids)


class TorchEmbedder:
    def __init__(self, name: str, cache: Path) -> None:
        from sentence_transformers import SentenceTransformer

        self.name, self._model = name, SentenceTransformer(name, cache_folder=str(cache / "models"), device="cpu")

    def embed(self, text: str) -> Vector:
        return _unit(self._model.encode(text[:_MAX_CHARACTERS], show_progress_bar=False))

    def knows_words_of(self, text: str) -> bool:
        return _has_words(text, self._model.tokenizer.tokenize)


def _unit(vector: Any) -> Vector:
    return np.asarray(vector / (np.linalg.norm(vector) or 1), dtype=np.float32)


class Reranker:
    """A cross-encoder, which reads the query and a text together."""

    def __init__(self, name: str, cache: Path) -> None:
        if find_spec("sentence_transformers") is None:
            raise Unavailable(f"a reranker needs an extra: {_EXTRA}")
        from sentence_transformers import CrossEncoder

        try:
            self._model = CrossEncoder(name, cache_folder=str(cache / "models"), device="cpu", max_length=MAX_TOKENS)
        except Exception as error:
            raise Unavailable(f"cannot load {name}: {type(error).__name__}") from error

    def scores(self, query: str, texts: Sequence[str]) -> Vector:
        pairs = [(query, text[:_MAX_CHARACTERS]) for text in texts]
        return np.asarray(self._model.predict(pairs, show_progress_bar=False), dtype=np.float32)
