"""The `prompted` preset and its two back ends, on a tiny local model."""

import json
import shutil
import threading

import pytest
import torch
from fastapi.testclient import TestClient

from re3sum import InputError, Summarizer
from re3sum.rewrite.prompted import local_backend
from re3sum.rewrite.prompted.base import ChatRequest
from re3sum.rewrite.prompted.local_backend import LocalBackend
from re3sum.rewrite.prompted.server_backend import ServerBackend
from re3sum.server.access import API_PREFIX
from re3sum.server.app import create_app
from re3sum.server.limits import ServerLimits
from tests.pipeline.file_search import find_files_containing
from tests.tiny_chat_model import make_completion, make_tiny_chat_model, serve_chat_model

REPLY, API_KEY = "Road Shut", "key-for-this-server"
TEXT = "The coast road was shut on Monday after a landslip."
REQUEST = ChatRequest([{"role": "user", "content": TEXT}], 12, 1)
SETTINGS = {"retrieval.dense": False, "rerank.model": "none", "decode.beam": 2, "prompt.example_words": 10}
PAIRS = [
    {"id": f"pair-{index}", "source": f"The {name} road was shut on Friday.", "summary": f"{name} Road Shut"}
    for index, name in enumerate(["Plimbo", "Marlpike", "Quarn", "Brindle", "Yarrel", "Oster"])
]
HELD_OUT = [{"source": TEXT, "summary": "Coast Road Shut"}, {"source": "A road is shut.", "summary": REPLY}]


@pytest.fixture(scope="module")
def model_directory(tmp_path_factory):
    return make_tiny_chat_model(tmp_path_factory.mktemp("chat"), REPLY)


@pytest.fixture
def server(model_directory, monkeypatch):
    with serve_chat_model(LocalBackend(model_directory)) as server:
        monkeypatch.setenv("RE3SUM_CHAT_URL", server.url)
        monkeypatch.setenv("RE3SUM_CHAT_API_KEY", API_KEY)
        yield server


def train(work, **settings):
    settings = SETTINGS | {f"prompt.{name}": value for name, value in settings.items()}
    return Summarizer.train(PAIRS, HELD_OUT, HELD_OUT, work=work, preset="prompted", settings=settings)


def test_shared_prefill_gives_the_result_of_plain_beam_search(tmp_path, monkeypatch):
    monkeypatch.setattr(local_backend, "supports_bfloat16", lambda device: False)
    backend = LocalBackend(make_tiny_chat_model(tmp_path))
    choices = backend.complete_chat(REQUEST._replace(max_output_tokens=5, choice_count=3)).choices
    ids = torch.tensor([backend._encode_messages(REQUEST.messages)], device=backend._model.device)
    expected = backend._model.generate(
        ids,
        num_beams=3,
        num_return_sequences=3,
        max_new_tokens=5,
        length_penalty=0.0,
        return_dict_in_generate=True,
        output_scores=True,
    )
    assert [choice.log_probability for choice in choices] == pytest.approx(
        expected.sequences_scores.tolist(), abs=1e-4
    )
    sampled = REQUEST._replace(choice_count=3, is_sampled=True)
    assert backend.complete_chat(sampled) == backend.complete_chat(sampled)
    assert len({choice.text for choice in backend.complete_chat(sampled).choices}) == 3


def test_local_model_summarises_offline_from_an_export(model_directory, server, pipeline, tmp_path):
    work, source_directory = tmp_path / "work", shutil.copytree(model_directory, tmp_path / "chat")
    train(work, model=str(source_directory)).export(tmp_path / "export")
    comparison = json.loads(pipeline("compare", "--json", work=work).stdout)
    assert list(comparison["examples"]) == ["none", "random", "first", "top", "set", "max"]
    assert comparison["examples"]["set"]["rouge1"] == comparison["rewritten"]["rerank"]["rouge1"] == 90
    assert "Nearest neighbours" in pipeline("compare", "--format", "csv", work=work).stdout
    shutil.rmtree(source_directory)
    summarizer = Summarizer.load(tmp_path / "export")
    summary, unsupported, empty = summarizer.summarize([TEXT, "Tickets for the fair sold out.", ""])
    assert (summary.text, empty.text) == (REPLY, "") and unsupported.needs_review
    assert find_files_containing(tmp_path / "export", str(tmp_path).lower()) == [] and not server.requests
    assert "[HIDDEN]" in summarizer._engine.generator.rewriter.get_backend().special_tokens


def test_model_without_a_chat_template_is_refused(model_directory, tmp_path):
    (shutil.copytree(model_directory, tmp_path / "chat") / "chat_template.jinja").unlink()
    with pytest.raises(InputError, match="no chat template"):
        train(tmp_path / "work", model=str(tmp_path / "chat"))


def test_server_run_stores_no_endpoint_key_or_removed_text(server, pipeline, tmp_path, monkeypatch, caplog):
    work = tmp_path / "work"
    with caplog.at_level("INFO", "re3sum"):
        summarizer = train(work, server_model="tiny")
    assert f"sent to {server.url.removesuffix('/v1')}" in caplog.text and API_KEY not in caplog.text
    assert "Prompts: 2. Tokens: " in caplog.text and f"{2 * len(REPLY)} output" in caplog.text
    summarizer.add([("The coast road was blocked on Monday after a landslip.", "Landslip Blocks Coast Road")])
    summarizer.remove("pair-0")
    server.requests.clear()
    summarizer.summarize("A landslip has left the Plimbo road shut, say the coast guards.")
    examples = [message["content"] for message in server.requests[0]["messages"][2::2]]
    assert "Landslip Blocks Coast Road" in examples and PAIRS[0]["summary"] not in examples
    summarizer.summarize(TEXT, templates="Lane Shut For Weeks")
    assert "Lane Shut For Weeks" in server.requests[-1]["messages"][0]["content"]
    for arguments in (["run"], ["clean"], ["export", work / "export"]):
        pipeline(*arguments, work=work)
    assert find_files_containing(work, "plimbo", API_KEY, "127.0.0.1") == []

    monkeypatch.delenv("RE3SUM_CHAT_URL")
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    server.requests.clear()
    assert Summarizer.load(work / "export").templates(TEXT)[0]
    assert "RE3SUM_CHAT_URL is not set" in pipeline("summarize", "--text", TEXT, work=work, code=2).output
    assert not server.requests


def test_interrupted_run_repeats_no_request(server, tmp_path, monkeypatch):
    monkeypatch.setenv("RE3SUM_CHAT_CONCURRENCY", "1")
    server.intercept = lambda body: (404, {}) if len(server.requests) == 2 else None
    with pytest.raises(InputError, match="404"):
        train(tmp_path, server_model="tiny")
    train(tmp_path, server_model="tiny")
    first, failed, resumed = (request["messages"] for request in server.requests[:3])
    assert first != failed == resumed and not list(tmp_path.rglob("responses"))


def test_rewriter_recovers_from_server_faults(server, tmp_path):
    summarizer = train(tmp_path, server_model="tiny")
    barrier = threading.Barrier(3, timeout=60)  # Passed only by three concurrent requests.
    server.intercept = lambda body: barrier.wait() and None
    assert [summary.text for summary in summarizer.summarize([TEXT] * 3)] == [REPLY] * 3

    overflow = 400, {"error": {"code": "context_length_exceeded"}}
    server.intercept = lambda body: overflow if len(body["messages"]) > 8 else None
    assert summarizer.summarize(TEXT)[0].text == REPLY

    # An invented name and number fail the constraints, and a sample replaces them.
    invented = 200, make_completion("Zorbo Road Shut For 9 Days")
    server.intercept = lambda body: None if body["temperature"] else invented
    assert summarizer.summarize(TEXT)[0].text == REPLY and len(server.requests[-1]["messages"]) == 10

    server.intercept = lambda body: (400, {"error": {"code": "content_filter"}})
    assert "extractive_fallback" in summarizer.summarize(TEXT)[0].review_reasons

    with TestClient(create_app(tmp_path, {}, ServerLimits(), None), base_url="http://localhost") as client:
        server.intercept = lambda body: (404, {})
        response = client.post(f"{API_PREFIX}summarize", json={"texts": [TEXT]})
    assert response.status_code == 502 and "127.0.0.1" not in response.text


def test_openai_variables_do_not_reach_the_server(server, monkeypatch):
    for name in ("API_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "other-secret")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "Authorization: Bearer other-secret")
    ServerBackend("tiny").complete_chat(REQUEST)
    monkeypatch.delenv("RE3SUM_CHAT_API_KEY")
    ServerBackend("tiny").complete_chat(REQUEST)
    with_key, without_key = (request["headers"] for request in server.requests)
    assert API_KEY in with_key and "other-secret" not in with_key + without_key


def test_backend_adapts_to_a_reasoning_model(server):
    def intercept(body):
        if len(server.requests) < 3:
            return [429, 503][len(server.requests) - 1], {}
        for name in ("max_tokens", "temperature"):
            if name in body:
                return 400, {"error": {"message": f"Unsupported: '{name}'. Use 'max_completion_tokens'."}}
        return (200, make_completion(None, "length")) if body["max_completion_tokens"] < 100 else None

    server.intercept, backend = intercept, ServerBackend("tiny")
    assert backend.complete_chat(REQUEST).choices[0].text == REPLY
    server.requests[3:] = []
    assert backend.complete_chat(REQUEST).choices[0].text == REPLY and len(server.requests) == 4


@pytest.mark.parametrize(
    ("status", "payload", "message"),
    [
        (401, {"error": f"Wrong key {API_KEY}"}, "RE3SUM_CHAT_API_KEY"),
        (500, {"error": f"Crashed with {API_KEY}"}, "Crashed with"),
        (429, {}, "RE3SUM_CHAT_CONCURRENCY"),
        (404, {}, "prompt.server_model"),
        (307, {}, "307"),
        (200, {"detail": "Hello"}, "not a chat completion"),
        (200, {"choices": [None]}, "not a chat completion"),
    ],
)
def test_server_errors_name_the_remedy_and_not_the_key(server, status, payload, message):
    server.intercept = lambda body: (status, payload)
    with pytest.raises(InputError, match=message) as caught:
        ServerBackend("tiny").complete_chat(REQUEST)
    assert API_KEY not in str(caught.value)
    assert {request["path"] for request in server.requests} == {"/v1/chat/completions"}


@pytest.mark.parametrize(
    ("name", "value"), [("URL", "localhost"), ("CONCURRENCY", "0"), ("API_KEY", "two\nlines")]
)
def test_invalid_environment_is_refused(server, monkeypatch, name, value):
    monkeypatch.setenv(f"RE3SUM_CHAT_{name}", value)
    with pytest.raises(InputError, match=f"RE3SUM_CHAT_{name}"):
        ServerBackend("tiny")
