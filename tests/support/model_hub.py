"""A loopback stand-in for the Hugging Face hub, and a tiny random model that llama.cpp can really run."""

import hashlib
import json
from pathlib import Path

import numpy as np
from support.model_servers import LoopbackServer, QuietHandler

COMMIT = "a" * 40
CHAT_TEMPLATE = (
    "{% for m in messages %}<|im_start|>{{ m['role'] }}\n{{ m['content'] }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


class ModelHub(LoopbackServer):
    def __init__(self):
        super().__init__(_Handler)
        self.repositories: dict[str, dict[str, bytes]] = {}
        self.requests: list[tuple[str, str]] = []
        self.user_agents: set[str] = set()
        self.before_download = lambda name: None
        """Called with each file's name. It may block, or give an HTTP status to refuse with."""

    def stand_in(self, monkeypatch):
        """For this process and its children."""
        from huggingface_hub import constants

        monkeypatch.setenv("HF_ENDPOINT", self.url)
        monkeypatch.setenv("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        template = self.url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "ENDPOINT", self.url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)

    def downloads(self):
        return [
            path.rpartition("/")[2] for method, path in self.requests if method == "GET" and COMMIT in path
        ]


class _Handler(QuietHandler):
    def do_GET(self):
        hub = self.server.owner
        path = self.path.partition("?")[0]
        hub.requests.append((self.command, path))
        hub.user_agents.add(self.headers["user-agent"])
        repository, _, name = path.removeprefix("/api/models")[1:].partition(f"/resolve/{COMMIT}/")
        files = hub.repositories.get(repository)
        if files is None:
            return self.start(404, {"content-length": "0"})
        listing = {"id": repository, "sha": COMMIT, "siblings": [{"rfilename": file} for file in files]}
        content = files[name] if name else json.dumps(listing).encode()
        if name and self.command == "GET" and (status := hub.before_download(name)):
            return self.start(status, {"content-length": "0"})
        etag = hashlib.sha256(content).hexdigest()
        self.start(200, {"content-length": str(len(content)), "etag": etag, "x-repo-commit": COMMIT})
        if self.command == "GET":
            self.wfile.write(content)
        return None

    do_HEAD = do_GET


def tiny_llama_files(chat_template=CHAT_TEMPLATE) -> dict[str, bytes]:
    """The files of a one-layer model with seeded random weights, which reads and writes one byte a token."""
    special = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
    printable = [*range(33, 127), *range(161, 173), *range(174, 256)]  # the rest are spelled from U+0100 on
    tokens = [*special, *map(chr, printable), *(chr(256 + n) for n in range(256 - len(printable))), "qq"]
    width = 64
    config = {
        "model_type": "llama",
        "vocab_size": len(tokens),
        "max_position_embeddings": 8192,
        "hidden_size": width,
        "intermediate_size": width,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
        "num_key_value_heads": 2,
        "rope_theta": 10000,
        "rms_norm_eps": 1e-5,
    }
    tokenizer = {
        "added_tokens": [{"id": i, "content": token, "special": True} for i, token in enumerate(special)],
        "model": {"vocab": {token: i for i, token in enumerate(tokens)}, "merges": ["q q"]},
    }
    options = {"bos_token": special[1], "eos_token": special[2], "chat_template": chat_template}
    shapes = {"embed_tokens": (len(tokens), width), "norm": (width,)}
    shapes |= {f"layers.0.{name}_layernorm": (width,) for name in ("input", "post_attention")}
    shapes |= {f"layers.0.self_attn.{name}_proj": (width, width) for name in "qkvo"}
    shapes |= {f"layers.0.mlp.{name}_proj": (width, width) for name in ("gate", "up", "down")}
    texts = {"config.json": config, "tokenizer.json": tokenizer, "tokenizer_config.json": options}
    files = {name: json.dumps(content).encode() for name, content in texts.items()}
    return files | {"model.safetensors": _random_safetensors(shapes)}


def write_tiny_llama(path: Path, chat_template=CHAT_TEMPLATE) -> Path:
    from workings.models.local.convert import convert

    source = path.with_suffix(".source")
    source.mkdir()
    for name, content in tiny_llama_files(chat_template).items():
        (source / name).write_bytes(content)
    convert(source, path, "Q8_0", lambda size: None)
    return path


def _random_safetensors(shapes):
    random, header, data = np.random.default_rng(0), {}, b""
    for name, shape in shapes.items():
        values = random.normal(scale=0.5, size=shape).astype(np.float32)
        raw = (values.view(np.uint32) >> 16).astype("<u2").tobytes()
        span = [len(data), len(data) + len(raw)]
        header[f"model.{name}.weight"] = {"dtype": "BF16", "shape": shape, "data_offsets": span}
        data += raw
    encoded = json.dumps(header).encode()
    return len(encoded).to_bytes(8, "little") + encoded + data
