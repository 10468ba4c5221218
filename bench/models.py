"""The real models that the benchmarks use, each with inputs and expected outputs.

Four come from the shared corpus. MiniLM and ResNet-50 are made on first use from files on Hugging
Face and kept under .cache/. Run this script to make them and print where each model is.
"""

import argparse
import sys
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import resnet50
from environment import CACHE, SHARED
from huggingface_hub import hf_hub_download
from ort_session import Tensors, run_model
from safetensors.numpy import load_file


@dataclass(frozen=True)
class Model:
    """A folder that holds model.onnx, inputs.npz and expected.npz."""

    name: str
    folder: Path

    @property
    def path(self) -> Path:
        return self.folder / "model.onnx"

    @property
    def inputs_path(self) -> Path:
        return self.folder / "inputs.npz"

    @property
    def expected_path(self) -> Path:
        return self.folder / "expected.npz"

    def inputs(self) -> Tensors:
        return dict(np.load(self.inputs_path))

    def expected(self) -> Tensors:
        return dict(np.load(self.expected_path))


def _make_minilm() -> tuple[onnx.ModelProto, Tensors]:
    length, used = 128, 100
    start_token, end_token, first_word, vocabulary_size = 101, 102, 1996, 30000
    # The vocabulary lists words by frequency, so log-uniform ranks follow Zipf's law as text does.
    ranks = (vocabulary_size - first_word) ** np.random.default_rng(0).random(used - 2)
    ids = np.zeros((1, length), np.int64)
    ids[0, :used] = [start_token, *(first_word - 1 + ranks.astype(np.int64)), end_token]
    inputs = {
        "input_ids": ids,
        "attention_mask": (ids != 0).astype(np.int64),
        "token_type_ids": np.zeros_like(ids),
    }
    return onnx.load(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")), inputs


def _make_resnet50() -> tuple[onnx.ModelProto, Tensors]:
    weights = load_file(hf_hub_download("timm/resnet50.a1_in1k", "model.safetensors"))
    return resnet50.build(weights), resnet50.as_inputs(resnet50.synthetic_photo())


_MAKERS: dict[str, Callable[[], tuple[onnx.ModelProto, Tensors]]] = {
    "minilm": _make_minilm,
    "resnet50": _make_resnet50,
}
NAMES = ("mnist", "super_resolution", "ultraface_slim", "basic_pitch", *_MAKERS)


def _make(model: Model) -> None:
    proto, inputs = _MAKERS[model.name]()
    model.folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=model.folder.parent) as scratch:
        draft = Model(model.name, Path(scratch) / model.name)
        draft.folder.mkdir()
        onnx.save(proto, draft.path)
        np.savez(draft.inputs_path, allow_pickle=False, **inputs)
        np.savez(draft.expected_path, allow_pickle=False, **run_model(proto, inputs))
        draft.folder.rename(model.folder)


def find(name: str) -> Model | None:
    """The named model, made first if need be. None if it belongs to a corpus that is absent."""
    if name not in _MAKERS:
        model = Model(name, SHARED / "corpus" / "onnx" / name)
        return model if model.path.exists() else None
    model = Model(name, CACHE / "models" / name)
    if not model.path.exists():
        print(f"making {name} in {model.folder}", file=sys.stderr)
        _make(model)
    return model


def available(names: Iterable[str] = NAMES) -> list[Model]:
    """Those of the named models that can be had. Says which were skipped."""
    found = []
    for name in names:
        if model := find(name):
            found.append(model)
        else:
            print(f"SKIPPED {name}: it is not in {SHARED} (set ASSAY_SHARED)", file=sys.stderr)
    return found


def add_option(parser: argparse.ArgumentParser) -> None:
    """Adds --models to a script's options."""
    parser.add_argument(
        "--models", nargs="+", choices=NAMES, default=NAMES, metavar="MODEL", help=", ".join(NAMES)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_option(parser)
    for model in available(parser.parse_args().models):
        print(model.name, model.folder)


if __name__ == "__main__":
    main()
