"""Large models from Hugging Face."""

import models
import pytest
from huggingface_hub import hf_hub_download
from test_real_models import LEVELS, assert_runs_to

pytestmark = pytest.mark.heavy


@pytest.mark.parametrize("name", ["minilm", "resnet50"])
def test_float_model_matches_and_agrees_at_every_level(assay, name, tmp_path):
    model = models.find(name)
    args = [model.path, "--inputs", model.inputs_path]
    assert_runs_to(assay, args, model.expected_path, tmp_path)
    for level in LEVELS:
        backend = ["--backend", f"onnxruntime:level={level}"]
        assay.report("verify", *args, *backend)
        assay.report("verify", model.path, "--samples", 5, *backend)


@pytest.mark.parametrize(
    ("repository", "file"),
    [
        ("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx"),
        ("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"),
        ("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx"),
    ],
)
def test_hard_model_agrees_on_generated_inputs(assay, repository, file):
    assert assay.report("verify", hf_hub_download(repository, file))["nodes_checked"] > 400
