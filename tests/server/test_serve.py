import asyncio
import json
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from re3sum import Summarizer
from re3sum.errors import InputError
from re3sum.server.app import create_app
from re3sum.server.batching import RequestBatcher
from re3sum.server.limits import ServerLimits
from tests.server.clients import TOKEN, create_client


@pytest.fixture(scope="module")
def client(example_work):
    with create_client(example_work, max_bytes=20_000, max_texts=5) as client:
        yield client


@pytest.fixture(scope="module")
def rows(example_work):
    return list(map(json.loads, (example_work / "example/test.jsonl").read_text().splitlines()))


@pytest.fixture(scope="module")
def texts(rows):
    return [row["source"] for row in rows[:4]]


def request_summaries(client, **body):
    answer = client.post("/api/summarize", json=body)
    assert answer.status_code == 200, answer.text
    return answer.json()["summaries"]


def test_answers_equal_the_summarizers(client, example_work, texts):
    summarizer, user_templates = Summarizer.load(example_work), ["", "Library shut for repairs", "", "", ""]
    expected = summarizer.summarize([*texts, ""], "what?", user_templates)
    results = request_summaries(client, texts=[*texts, ""], queries="what?", templates=user_templates)
    assert [(item["summary"], item["confidence"]) for item in results] == [
        (item.text, item.confidence) for item in expected
    ]
    assert [item["templates"] for item in results] == [list(map(vars, item.templates)) for item in expected]
    listed = client.post("/api/templates", json={"texts": texts[0]}).json()["templates"]
    assert listed == [list(map(vars, summarizer.templates(texts[0])[0]))]
    assert request_summaries(client, texts=[]) == []


def test_controls_apply_to_each_text(client, example_work, texts):
    controls = [{"alternatives": 3}, {"prefix": "Local:", "max_words": 4}]
    expected = Summarizer.load(example_work).summarize(texts[:2], controls=controls)
    first, second = request_summaries(client, texts=texts[:2], controls=controls)
    assert [tuple(item.values()) for item in first["alternatives"]] == expected[0].alternatives != []
    assert second["summary"] == expected[1].text and second["summary"].startswith("Local:")


def test_explanations_come_on_request(client, texts):
    assert request_summaries(client, texts=texts[0])[0]["explanation"] is None
    explanation = request_summaries(client, texts=texts[0], explain=True)[0]["explanation"]
    assert len(explanation["written"][0]["attention"]) == len(explanation["read"])


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("{", "JSON object"),
        ("[]", "JSON object"),
        ("{}", "texts: Field required"),
        ('{"texts": ["a", 3]}', "texts[1]"),
        ('{"texts": "a", "querys": "b"}', "querys"),
        ('{"texts": ["a", "b"], "queries": ["c"]}', "2 texts but 1 queries"),
        ('{"texts": ["a", "\\ud800"]}', "texts[1]"),
        ('{"texts": "a", "controls": {"max_words": 0}}', "controls.max_words: "),
        ('{"texts": "a", "controls": [{"require": "b", "forbid": "b"}]}', "controls[0]: 'b' is required"),
        ('{"texts": "a", "controls": {"require": "b", "forbid": "b"}}', "controls: 'b' is required"),
        (json.dumps({"texts": "a", "templates": "b" * 10_001}), "at most 10000"),
    ],
    ids=lambda value: value[:20],
)
def test_invalid_requests_get_an_error_message(client, body, message):
    answer = client.post("/api/summarize", content=body, headers={"Content-Type": "application/json"})
    assert (answer.status_code, message in answer.json()["detail"]) == (422, True), answer.text


def test_large_requests_get_413(client):
    assert client.post("/api/summarize", json={"texts": "a" * 20_000}).status_code == 413
    assert client.post("/api/templates", json={"texts": ["a"] * 6}).status_code == 413


def run_with_client(app, scenario):
    async def run():
        async with httpx.AsyncClient(
            transport=httpx.ASGITransport(app), base_url="http://localhost"
        ) as client:
            await asyncio.wait_for(scenario(client), 60)

    asyncio.run(run())


def test_endless_or_stalled_uploads_are_aborted(example_work):
    async def send_forever():
        while True:
            yield b" " * 300

    async def send_and_stall():
        yield b"{"
        await asyncio.Event().wait()

    async def scenario(client):
        assert (await client.post("/api/summarize", content=send_forever())).status_code == 413
        assert (await client.post("/api/summarize", content=send_and_stall())).status_code == 408

    run_with_client(
        create_app(example_work, {}, ServerLimits(max_bytes=1_000, upload_seconds=0.2), None), scenario
    )


def test_a_full_queue_gets_503_while_the_model_is_busy(example_work, texts, monkeypatch):
    app, release = create_app(example_work, {}, ServerLimits(max_queue=2), None), threading.Event()
    summarize = Summarizer.summarize
    monkeypatch.setattr(
        Summarizer,
        "summarize",
        lambda *user_templates, **named: release.wait(60) and summarize(*user_templates, **named),
    )

    async def scenario(client):
        requests_in_flight = [
            asyncio.create_task(client.post("/api/summarize", json={"texts": text})) for text in texts[:3]
        ]
        refused = await next(asyncio.as_completed(requests_in_flight))
        assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")
        assert (await client.get("/health")).json() == {"status": "ok"}
        release.set()
        assert sorted(answer.status_code for answer in await asyncio.gather(*requests_in_flight)) == [
            200,
            200,
            503,
        ]
        assert (await client.post("/api/summarize", json={"texts": "again"})).status_code == 200

    run_with_client(app, scenario)


def test_requests_share_a_batch_but_not_a_failure():
    batches = []

    def process_batch(items):
        batches.append(items)
        if "bad" in items:
            raise InputError("bad")
        return [item.upper() for item in items]

    async def submit_requests(*requests):
        with ThreadPoolExecutor(1) as executor:
            batcher = RequestBatcher(process_batch, executor)
            requests_in_flight = [
                batcher.submit(item, lambda item=item: asyncio.sleep(0, item == ["left"]))
                for item in requests
            ]
            return await asyncio.gather(*requests_in_flight, return_exceptions=True)

    first, failure, _, last = asyncio.run(submit_requests(["a", "b"], ["bad"], ["left"], ["c"]))
    assert batches[0] == ["a", "b", "bad", "c"]
    assert (first, type(failure), last) == (["A", "B"], InputError, ["C"])


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "127.0.0.1:8000", "Origin": "http://127.0.0.1:8000", "Sec-Fetch-Site": "same-origin"}, 200),
        ({"Host": "[::1]:8000"}, 200),
        ({"Host": "other.invalid"}, 403),
        ({"Host": "localhost.invalid"}, 403),
        ({"Host": "["}, 403),
        ({"Origin": "http://other.invalid"}, 403),
        ({"Origin": "http://localhost:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
    ],
)
def test_without_a_token_only_this_machine_is_served(client, headers, status):
    assert client.get("/api/examples", headers=headers).status_code == status


def test_a_token_guards_all_data(example_work):
    with create_client(example_work, TOKEN) as client:
        paths = client.get("/openapi.json").json()["paths"]
        guarded = [(method, path) for path in paths for method in paths[path] if path != "/health"]
        assert len(guarded) == 19
        for value in (b"", b"Bearer", f"Bearer {TOKEN}x".encode(), "Bearer é".encode(), TOKEN.encode()):
            for method, path in guarded:
                assert client.request(method, path, headers={"Authorization": value}).status_code == 401
        headers = {"Authorization": f"Bearer {TOKEN}", "Host": "team.invalid"}
        assert client.get("/api/model", headers=headers).json() == {
            "pairs": 600,
            "templates_read": 3,
            "confidence_calibrated": True,
            "read_only": False,
        }
        assert [client.get(path).status_code for path in ("/", "/health", "/docs")] == [200] * 3


def test_the_docs_describe_every_route_and_load_nothing(client):
    page = client.get("/docs")
    assert all(path in page.text for path in client.get("/openapi.json").json()["paths"])
    assert "20,000 bytes or 5 texts" in page.text
    assert "//" not in page.text
    assert "default-src 'self'" in page.headers["content-security-policy"]


def test_removed_pairs_disappear_immediately(work, pipeline):
    with create_client(work) as client:
        row, other = client.get("/api/examples").json()["rows"][:2]
        top = request_summaries(client, texts=row["source"])[0]["templates"][0]
        assert row["choices"][1]["template"]["text"] == top["summary"]
        summarizer = Summarizer.load(work)
        pipeline("remove", top["id"], *summarizer.add([(other["source"], other["reference"])]), work=work)
        listed = client.post("/api/templates", json={"texts": row["source"]}).json()["templates"][0]
        assert top["id"] not in [item["id"] for item in listed]
        example_rows = client.get("/api/examples?count=100").json()["rows"]
        assert example_rows[0]["choices"][1] == {
            "kind": "rerank",
            "oracle": False,
            "template": None,
            "summary": None,
        }
        assert other["id"] not in [item["id"] for item in example_rows]


def test_new_model_is_reloaded_and_a_corrupt_one_is_not(work, pipeline, small_files, tiny, texts):
    with create_client(work) as client:
        assert client.get("/api/examples").json()["total"] == 40
        files = [word for split, path in small_files.items() for word in (f"--{split}", path)]
        pipeline("run", *files, work=work, settings=tiny)
        assert client.get("/api/model").json()["pairs"] == 60
        assert client.get("/api/examples").json()["total"] == 8
        before = request_summaries(client, texts=texts)
        (work / "current-model.json").write_text("{")
        assert request_summaries(client, texts=texts) == before


def test_the_command_refuses_unsafe_or_impossible_starts(pipeline, example_work, tmp_path, monkeypatch):
    monkeypatch.delenv("RE3SUM_TOKEN", raising=False)
    (tmp_path / "empty").touch()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = ("--port", taken.getsockname()[1])
        assert "is in use" in pipeline("serve", *port, work=example_work, code=2).output
        # With no model in the directory, nothing is bound even if a check fails.
        for arguments, message in [
            (("--host", "0.0.0.0"), "needs a token"),
            (("--token", "short"), "16 or more"),
            (("--token-file", tmp_path / "empty"), "16 or more"),
            ((), "holds no model"),
        ]:
            assert message in pipeline("serve", *port, *arguments, work=tmp_path, code=2).output


def test_the_command_serves_an_export_until_interrupted(pipeline, example_work, tmp_path, texts, monkeypatch):
    pipeline("export", tmp_path / "export", work=example_work)
    monkeypatch.setenv("RE3SUM_TOKEN", TOKEN)
    command = [sys.executable, "-m", "re3sum", "serve", "--port", "0", "--work", "export"]
    # A test run in the background ignores Ctrl-C, and so would its children.
    with subprocess.Popen(
        command,
        cwd=tmp_path,
        stdout=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as server:
        try:
            address = server.stdout.readline().split()[3]
            assert address.startswith("http://127.0.0.1:")
            with httpx.Client(base_url=address, trust_env=False, timeout=60) as client:
                assert client.get("/api/model").status_code == 401
                client.headers["Authorization"] = f"Bearer {TOKEN}"
                expected = pipeline("summarize", "--text", texts[0], work=example_work).stdout.strip()
                assert request_summaries(client, texts=texts[0])[0]["summary"] == expected
                assert client.get("/api/examples").status_code == 404
                assert client.post("/api/summarize", content=iter([b" " * 1_000_001] * 2)).status_code == 413
            server.send_signal(signal.SIGINT)
            assert server.wait(60) == 0
        finally:
            server.kill()
