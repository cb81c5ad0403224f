"""Runs a BERT-family sentence-transformers model without torch.

Nearly every model is published as safetensors, but few as int8 ONNX, so the ONNX graph is built here from the weights.
Importing onnx also teaches numpy the bfloat16 type, in which some weights are stored.
"""

import json
from collections.abc import Callable
from hashlib import blake2b
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from safetensors import safe_open
from tokenizers import Tokenizer, Truncation

from agents_app.routing.index.passages import Floats

MAX_TOKENS = 128
# The position number that each architecture gives to a text's first token.
FIRST_POSITION = {"bert": 0, "xlm-roberta": 2}
# Each block of this many weights gets its own int8 scale. With one scale for a whole matrix, ranking is worse.
BLOCK = 128


class Encoder:
    """Turns text into a vector of length 1. `model` is a folder, or a name on the Hugging Face hub."""

    def __init__(self, model: str) -> None:
        config = json.loads(_file(model, "config.json").read_bytes())
        if config["model_type"] not in FIRST_POSITION:
            raise ValueError(f"The model is a {config['model_type']}; only {' and '.join(FIRST_POSITION)} can be run.")
        pooling = json.loads(_file(model, "1_Pooling/config.json").read_bytes())
        self._first_token_pools = pooling.get("pooling_mode_cls_token")

        tokenizer = Tokenizer.from_file(str(_file(model, "tokenizer.json")))
        tokenizer.truncation, tokenizer.padding = Truncation(MAX_TOKENS), None
        self._tokenizer = tokenizer.compile()

        self._weights = safe_open(_file(model, "model.safetensors"), framework="numpy")
        # The vocabulary is most of the file. It stays on disk, and only the rows in use are ever read.
        self._words = self._weights.get_slice("embeddings.word_embeddings.weight")
        positions = self._weight("embeddings.position_embeddings.weight")[FIRST_POSITION[config["model_type"]] :]
        self._positions = positions + self._weight("embeddings.token_type_embeddings.weight")[0]
        # These weights differ between any two trained models, so their digest identifies the model.
        self.identity = blake2b(self._positions.tobytes(), digest_size=16).hexdigest()

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(_Graph(self._weight, config).build(), options)

    def encode(self, text: str) -> Floats:
        """Embed one text. A batch would need padding, and be no faster."""
        ids = self._tokenizer.encode(text).ids
        words = np.concatenate([self._words[token : token + 1] for token in ids]).astype(np.float32)
        states = self._session.run(None, {"tokens": (words + self._positions[: len(ids)])[None]})[0][0]
        vector: Floats = states[0] if self._first_token_pools else states.mean(axis=0)
        return vector / np.linalg.norm(vector)

    def _weight(self, name: str) -> Floats:
        return np.asarray(self._weights.get_tensor(name), dtype=np.float32)


def _file(model: str, name: str) -> Path:
    """One of the model's files. A cached one is never refreshed, so a restart needs no network."""
    if Path(model).is_absolute() or Path(model).is_dir():
        return Path(model, name)
    cached = try_to_load_from_cache(model, name)
    return Path(cached if isinstance(cached, str) else hf_hub_download(model, name))


class _Graph:
    """The transformer's layers as ONNX, with every matrix quantised to int8."""

    def __init__(self, weight: Callable[[str], Floats], config: dict[str, Any]) -> None:
        self.weight = weight
        self.config = config
        self.nodes: list[Any] = []
        self.constants: list[TensorProto] = []

    def build(self) -> bytes:
        states = self.normalise("tokens", "embeddings.LayerNorm")
        for number in range(self.config["num_hidden_layers"]):
            states = self.layer(states, f"encoder.layer.{number}")
        shape: list[int | str] = [1, "length", self.config["hidden_size"]]
        ends = [[helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)] for name in ("tokens", states)]
        graph = helper.make_graph(self.nodes, "encoder", ends[0], ends[1], self.constants)
        opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
        return bytes(helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString())

    def layer(self, states: str, name: str) -> str:
        parts = [self.dense(states, f"{name}.attention.self.{part}") for part in ("query", "key", "value")]
        attended = self.node("MultiHeadAttention", parts, "com.microsoft", num_heads=self.config["num_attention_heads"])
        states = self.residual(states, attended, f"{name}.attention.output")
        widened = self.node("Gelu", [self.dense(states, f"{name}.intermediate.dense")], "com.microsoft")
        return self.residual(states, widened, f"{name}.output")

    def residual(self, states: str, update: str, name: str) -> str:
        return self.normalise(self.node("Add", [states, self.dense(update, f"{name}.dense")]), f"{name}.LayerNorm")

    def dense(self, states: str, name: str) -> str:
        matrix = self.weight(f"{name}.weight")
        rows, columns = matrix.shape
        blocks = matrix.reshape(rows, -1, BLOCK)
        scales = np.maximum(np.abs(blocks).max(axis=2), 1e-9) / 127
        quantised = (np.round(blocks / scales[..., None]) + 128).astype(np.uint8)
        bias = self.constant(self.weight(f"{name}.bias"))
        inputs = [states, self.constant(quantised), self.constant(scales), "", "", bias]
        shape = {"K": columns, "N": rows, "bits": 8, "block_size": BLOCK}
        return self.node("MatMulNBits", inputs, "com.microsoft", accuracy_level=4, **shape)

    def normalise(self, states: str, name: str) -> str:
        learned = [self.constant(self.weight(f"{name}.{part}")) for part in ("weight", "bias")]
        return self.node("LayerNormalization", [states, *learned], epsilon=self.config["layer_norm_eps"])

    def constant(self, value: NDArray[Any]) -> str:
        self.constants.append(numpy_helper.from_array(value, f"constant{len(self.constants)}"))
        return self.constants[-1].name

    def node(self, operator: str, inputs: list[str], domain: str = "", **attributes: Any) -> str:
        output = f"value{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [output], domain=domain, **attributes))
        return output
