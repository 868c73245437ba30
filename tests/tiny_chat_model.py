"""A chat model that needs no download, and a loopback server for it."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

from re3sum.rewrite.prompted.base import ChatRequest

CONTROL_TOKENS = ["<|end|>", "<|system|>", "<|user|>", "<|assistant|>", "[HIDDEN]"]
CHAT_TEMPLATE = "{% for m in messages %}<|{{ m.role }}|>{{ m.content }}<|end|>{% endfor %}<|assistant|>"


def make_tiny_chat_model(directory, reply=None):
    """Write a random byte-level Llama. With `reply`, whose bytes must differ, it always answers that."""
    tokens = [*CONTROL_TOKENS, *sorted(pre_tokenizers.ByteLevel.alphabet())]
    backend = Tokenizer(models.BPE({token: token_id for token_id, token in enumerate(tokens)}, []))
    backend.pre_tokenizer, backend.decoder = (
        pre_tokenizers.ByteLevel(add_prefix_space=False),
        decoders.ByteLevel(),
    )
    backend.add_special_tokens(CONTROL_TOKENS)
    tokenizer = PreTrainedTokenizerFast(
        tokenizer_object=backend, eos_token="<|end|>", chat_template=CHAT_TEMPLATE
    )
    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 1}
    with torch.random.fork_rng(), torch.no_grad():
        torch.manual_seed(0)
        model = LlamaForCausalLM(
            LlamaConfig(vocab_size=len(tokens), eos_token_id=0, initializer_range=0.5, **sizes)
        )
        if reply:  # The next token then depends only on the last one.
            layer, embeddings = model.model.layers[0], model.model.embed_tokens.weight
            for weights in (layer.self_attn.o_proj.weight, layer.mlp.down_proj.weight, model.lm_head.weight):
                weights.zero_()
            for axis, (last, following) in enumerate(
                pairwise(tokenizer.encode(f"<|assistant|>{reply}<|end|>"))
            ):
                embeddings[last] = torch.eye(32)[axis]
                model.lm_head.weight[following, axis] = 4
    model.save_pretrained(directory)
    tokenizer.save_pretrained(directory)
    return directory


def make_completion(content, finish_reason="stop", usage=None):
    choice = {
        "index": 0,
        "message": {"role": "assistant", "content": content},
        "finish_reason": finish_reason,
    }
    return {"choices": [choice], "usage": usage}


@contextmanager
def serve_chat_model(backend):
    """Yield a server that records `requests`. `intercept(body)` may return (status, JSON) to send instead."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.requests.append({"path": self.path, "headers": str(self.headers), **body})
            status, payload = server.intercept(body) or (200, complete_chat(body))
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Retry-After-Ms", "1")
            self.send_header("Location", f"{server.url}/redirected")
            self.end_headers()
            self.wfile.write(json.dumps(payload).encode())

        def log_message(self, *_):
            pass

    def complete_chat(body):
        with lock:
            limit = body.get("max_tokens") or body["max_completion_tokens"]
            (choice,), input_count, output_count = backend.complete_chat(
                ChatRequest(body["messages"], limit, 1)
            )
        usage = {"prompt_tokens": input_count, "completion_tokens": output_count}
        return make_completion(choice.text, "stop" if choice.is_complete else "length", usage)

    lock = threading.Lock()
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        server.requests, server.intercept = [], lambda body: None
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
