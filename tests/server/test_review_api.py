"""The review routes, called without a socket."""

import json
import re
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import date, datetime
from typing import get_args

import openpyxl
import pytest

from re3sum import InputError, Summarizer
from re3sum.corpus.layout import Layout
from re3sum.corpus.reading import stream_texts
from re3sum.corpus.writing import open_writer
from re3sum.rewrite.base import ReviewReason
from re3sum.server.support_marks import mark_unsupported_spans
from re3sum.storage.review_store import InputRow, ReviewStore
from tests.pipeline.file_search import find_files_containing
from tests.server.clients import (
    CORRECTION,
    TEXTS,
    create_client,
    list_summaries,
    request_json,
    upload_file,
    wait_for_suggestions,
)


@pytest.fixture
def client(small_work):
    with create_client(small_work, max_bytes=2_000, max_upload_bytes=20_000, max_upload_rows=20) as client:
        yield client


def upload_texts(client, texts=TEXTS, **options):
    return wait_for_suggestions(client, upload_file(client, "texts.txt", "\n".join(texts), **options))


def open_row(client, path, reviewer="first", **body):
    return request_json(client, "POST", f"{path}/open", {"reviewer": reviewer, **body})


def save_decision(client, path, number, summary, revision=0):
    return client.put(f"{path}/rows/{number}", json={"summary": summary, "revision": revision})


def download_rows(client, path):
    return request_json(client, "GET", f"{path}/download?format=json")


def test_only_decided_rows_enter_the_archive_and_others_follow(client, small_work):
    path = upload_texts(client)
    assert not (small_work / "journal.jsonl").exists()
    assert save_decision(client, path, 1, CORRECTION["summary"]).json()["status"] == "edited"
    assert list_summaries(client) == [CORRECTION["summary"]]
    assert request_json(client, "GET", path)["counts"]["stale"] == 2
    request_json(client, "POST", f"{path}/refresh")
    rows = download_rows(client, wait_for_suggestions(client, path))
    assert [row["review_status"] for row in rows] == ["edited", "pending", "pending"]
    assert [row["summary"] for row in rows] == [
        item.text for item in Summarizer.load(small_work).summarize(TEXTS)
    ]
    assert rows[1]["summary"] == "Ombrey Works sales leap 7 per cent"


def test_acceptance_counts_each_row_once_and_outlasts_the_upload(client, small_work):
    path = upload_texts(client, controls='{"alternatives": 3}')
    suggestion = open_row(client, path, number=3)["row"]["suggestion"]
    assert save_decision(client, path, 3, suggestion["summary"]).json()["status"] == "accepted"
    with closing(sqlite3.connect(small_work / "review.sqlite3")) as database, database:
        database.execute("UPDATE decisions SET decided_at = '2020-01-15T12:00:00Z'")
    suggestion = open_row(client, path, number=1)["row"]["suggestion"]
    save_decision(client, path, 1, suggestion["summary"])
    save_decision(client, path, 1, suggestion["alternatives"][1]["summary"], revision=1)
    save_decision(client, path, 2, "Written by the reviewer")
    assert client.delete(path).status_code == 204
    assert (client.get(path).status_code, len(list_summaries(client))) == (404, 3)
    days = request_json(client, "GET", "/api/acceptance")["days"]
    assert days[0].pop("date").startswith("2020-01-1") and days[1].pop("date") > "2021"
    assert [list(day.values()) for day in days] == [[1, 0, 0, 1], [0, 1, 1, 0]]
    assert upload_texts(client) != path


@pytest.mark.parametrize("extension", ["xlsx", "parquet", "csv.gz", "tsv", "jsonl"])
def test_download_keeps_the_format_and_cells_of_the_upload(client, small_work, tmp_path, extension):
    rows = [
        {"id": "invented-1", "text": TEXTS[0], "due": datetime(2024, 5, 6, 7, 8), "note": "=1+1", "pages": 2},
        {"id": "b", "text": None, "due": None, "note": "Zürich 東京", "pages": 3},
        {"id": "c", "text": TEXTS[2], "due": datetime(2024, 5, 7, 9), "note": "a\nb", "pages": None},
    ]
    with open_writer(input_path := tmp_path / f"Neue Texte ü.{extension}") as writer:
        writer.write(rows)
    path = wait_for_suggestions(client, upload_file(client, input_path.name, input_path.read_bytes()))
    save_decision(client, path, 1, "=Sales")
    response = client.get(f"{path}/download")
    assert response.headers["content-disposition"].endswith(f"Neue%20Texte%20%C3%BC-reviewed.{extension}")
    (output_path := tmp_path / f"output.{extension}").write_bytes(response.content)
    (uploaded,), (downloaded,) = (
        stream_texts([str(name)], Layout(), 9) for name in (input_path, output_path)
    )
    for expected, actual in zip(uploaded.columns, downloaded.columns, strict=True):
        assert {column: actual[column] for column in expected} == expected
    assert [row["review_status"] for row in downloaded.columns] == ["edited", "empty", "pending"]
    assert downloaded.columns[0]["summary"] == "=Sales"
    assert request_json(client, "GET", "/api/model")["pairs"] == 61  # The row's id replaced no archived pair.
    if extension == "xlsx":
        assert isinstance(openpyxl.load_workbook(output_path).active["C2"].value, date)
        assert Summarizer.load(small_work).add(output_path) == ["invented-1"]  # Without the pending row.


@pytest.mark.parametrize(
    ("name", "content", "options", "status_code", "message"),
    [
        ("a.csv", "one,two\nx,y", {}, 422, "Choose with the upload option source=COLUMN"),
        ("a.csv", "text\nZürich".encode("cp1252"), {}, 422, "a.csv, line 2: the bytes are not utf-8"),
        ("a.xlsx", "not a workbook", {}, 422, "Cannot read a.xlsx"),
        ("a.txt", "\n\n", {}, 422, "a.txt has no texts"),
        ("../a.txt", "text", {}, 422, "name: "),
        ("a.txt", "A text", {"controls": "{"}, 422, "controls is not JSON"),
        ("a.txt", "A text", {"controls": '{"where": ["desk=sport"]}'}, 422, "desk"),
        ("a.txt", "A text\n" * 21, {}, 413, "limit of 20 rows"),
        ("a.txt", "A" * 20_001, {}, 413, "--max-upload-bytes"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_invalid_upload_names_the_cause(shared_client, name, content, options, status_code, message):
    response = shared_client.post("/api/uploads", params={"name": name, **options}, content=content)
    assert (response.status_code, message in response.json()["detail"]) == (status_code, True), response.text
    assert request_json(shared_client, "GET", "/api/uploads") == {"uploads": []}


@pytest.fixture(scope="module")
def shared_client(_small_work_template):
    """For requests that change nothing."""
    with create_client(
        _small_work_template, max_bytes=2_000, max_upload_bytes=20_000, max_upload_rows=20
    ) as client:
        yield client
    assert not (_small_work_template / "review.sqlite3").exists()


def test_upload_options_select_columns_and_controls(client):
    content = f"lead,desk\n{TEXTS[0]},Münze:\n{TEXTS[2]},\n".encode("cp1252")
    controls = json.dumps({"prefix": "News:", "max_characters": 40})
    options = {"source": "lead", "prefix": "desk", "encoding": "cp1252", "controls": controls}
    rows = download_rows(
        client, wait_for_suggestions(client, upload_file(client, "a.csv", content, **options))
    )
    assert [row["summary"].split()[0] for row in rows] == ["Münze:", "News:"]
    assert max(len(row["summary"]) for row in rows) <= 40


def test_failing_row_does_not_stop_the_upload(client, monkeypatch):
    summarize = Summarizer.summarize

    def fail_on_pipes(self, texts, *arguments, **options):
        if TEXTS[2] in texts:
            raise InputError("The endpoint refused the text.")
        return summarize(self, texts, *arguments, **options)

    monkeypatch.setattr(Summarizer, "summarize", fail_on_pipes)
    path = upload_texts(client)
    first, *others = (row["suggestion"] for row in request_json(client, "GET", f"{path}/rows")["rows"])
    assert first["error"] == "The endpoint refused the text." and all(item["summary"] for item in others)
    monkeypatch.undo()
    assert open_row(client, path)["row"]["suggestion"]["summary"]


def test_two_reviewers_get_different_rows_and_lose_nothing(client, small_work):
    path = upload_texts(client)
    numbers = [open_row(client, path, reviewer)["row"]["number"] for reviewer in "abc"]
    assert numbers == [row["number"] for row in request_json(client, "GET", f"{path}/rows")["rows"]]
    assert open_row(client, path, "d")["is_open_elsewhere"]
    assert open_row(client, path, "d", skip=numbers)["row"] is None
    with create_client(small_work) as other_server, ThreadPoolExecutor(4) as pool:
        requests = [
            (client, 1, "One A"),
            (other_server, 1, "One B"),
            (client, 2, "Two"),
            (other_server, 3, "Three"),
        ]
        responses = list(pool.map(lambda item: save_decision(item[0], path, *item[1:]), requests))
    saved, refused = sorted(responses[:2], key=lambda response: response.status_code)
    summary = saved.json()["summary"]
    assert refused.status_code == 409 and summary in refused.json()["detail"]
    assert sorted(list_summaries(client)) == [summary, "Three", "Two"]
    assert [row["summary"] for row in download_rows(client, path)] == [summary, "Two", "Three"]
    assert save_decision(client, path, 1, summary).json()["revision"] == 1  # A repeated request.


def test_restart_resumes_the_suggestions(small_work, monkeypatch):
    monkeypatch.setattr("re3sum.server.review_queue.ReviewQueue.schedule_generation", lambda _: None)
    with create_client(small_work) as client:
        path = upload_file(client, "texts.txt", "\n".join(TEXTS))
        save_decision(client, path, 3, "Pipe Splits")
        assert client.get(f"{path}/download").status_code == 409
    monkeypatch.undo()
    with create_client(small_work) as client:
        lines = client.get(f"{wait_for_suggestions(client, path)}/download").text.splitlines()
    assert len(lines) == 3 and all(lines) and lines[2] == "Pipe Splits"


def test_kill_during_a_write_keeps_the_committed_state(tmp_path):
    store, row = ReviewStore(tmp_path), InputRow("1", "A text " * 1_000, "", "", "{}", "")
    upload_id = store.create_upload("a.txt", "txt", "{}", [row] * 1_000)
    store.save_decision(upload_id, 1, 0, "Committed", lambda _: None)
    # The change exceeds SQLite's page cache, so it reaches the file before the kill.
    script = """import os, pathlib, sys
from re3sum.storage.review_database import open_transaction
with open_transaction(pathlib.Path(sys.argv[1])) as database:
    database.execute("UPDATE rows SET summary = 'Uncommitted', source = upper(source)")
    os.kill(os.getpid(), 9)"""
    assert subprocess.run([sys.executable, "-c", script, tmp_path]).returncode == -9
    assert b"Uncommitted" in (tmp_path / "review.sqlite3").read_bytes()
    (rows,) = store.iterate_row_batches(upload_id)
    assert [row.summary for row in rows] == ["Committed"] + [""] * 999


def test_newer_or_corrupt_database_is_refused_and_left_unchanged(client, small_work):
    upload_texts(client)
    with closing(sqlite3.connect(path := small_work / "review.sqlite3")) as database:
        assert database.execute("PRAGMA user_version").fetchone() == (1,)
        database.execute("PRAGMA user_version = 2")
    for content, message in [
        (path.read_bytes(), "Upgrade re3sum"),
        (b"corrupt" * 99, "restore or delete it"),
    ]:
        path.write_bytes(content)
        assert message in client.post("/api/uploads?name=a.txt", content="A text").json()["detail"]
        assert path.read_bytes() == content
        request_json(client, "POST", "/api/summarize", {"texts": "A text"})


def test_exports_omit_uploads_and_clean_erases_removed_pairs(client, small_work, pipeline, tmp_path):
    secret = "Sales at Zorvex Works rose by 12 per cent in the year to June."
    content = f"text,note\n{secret},plimbo\n{TEXTS[1]},retained\n{secret.upper()},\n{TEXTS[2]},\n"
    path = wait_for_suggestions(client, upload_file(client, "a.csv", content))
    save_decision(client, path, 4, "Pipe Splits")
    save_decision(client, path, 1, "Zorvex Works sales skyrocket 12 per cent")
    assert "skyrocket" in open_row(client, path, number=2)["row"]["suggestion"]["summary"]
    pipeline("export", tmp_path / "export", work=small_work)
    assert find_files_containing(tmp_path / "export", "ombrey works rose by 7") == []
    pipeline(
        "remove", request_json(client, "GET", "/api/corrections")["corrections"][0]["id"], work=small_work
    )
    assert (
        "Would erase the text of removed pairs from 2 rows"
        in pipeline("clean", "--dry-run", work=small_work).output
    )
    needles = ("zorvex", "plimbo", "skyrocket")
    assert all("review.sqlite3" in find_files_containing(small_work, needle) for needle in needles)
    pipeline("run", work=small_work)
    pipeline("clean", work=small_work)
    assert find_files_containing(small_work, *needles) == []
    rows = download_rows(client, wait_for_suggestions(client, path))
    assert [row["review_status"] for row in rows] == ["erased", "pending", "erased", "edited"]
    assert rows[1]["note"] == "retained" and rows[1]["summary"] and rows[3]["summary"] == "Pipe Splits"


def test_page_describes_every_review_reason(shared_client):
    described_reasons = re.findall(r"(?m)^  (\w+): ", shared_client.get("/static/reasons.js").text)
    assert sorted(described_reasons) == sorted(get_args(ReviewReason))


def test_unsupported_spans_are_marked():
    text = "Ombrey's sales rose 12 pct to $5 million, says libfoo/bar.so 2.4.1."
    summary = "Ombrey  sales not rising 120 pct to $5 in v9 😀 pct"
    (spans,) = mark_unsupported_spans([summary], text)
    assert "".join(span for span, _ in spans) == summary
    assert [span for span in spans if span[1]] == [
        ("not", "new_word"),
        ("rising", "new_word"),
        ("120 pct", "unsupported"),
        ("$5", "cut"),
        ("v9", "unsupported"),
    ]
