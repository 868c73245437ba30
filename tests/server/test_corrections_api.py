"""The correction routes, and the access rules of all writing routes."""

import shutil

import pytest

from tests.server.clients import (
    CORRECTION,
    TEXTS,
    TOKEN,
    create_client,
    list_summaries,
    request_json,
)


@pytest.fixture
def client(small_work):
    with create_client(small_work) as client:
        yield client


def test_corrections_are_added_searched_removed_and_restored(client, small_work, pipeline):
    other = {"id": "a/b", "source": TEXTS[2], "query": "Where?", "summary": "Straße Floods"}
    ids = request_json(client, "POST", "/api/corrections", {"corrections": [CORRECTION, other]})["ids"]
    assert (
        list_summaries(client, "search=STRASSE+pipe")
        == list_summaries(client, "count=1")
        == [other["summary"]]
    )
    for body, status_code in [
        ({"ids": [ids[0], "invented-1"]}, 404),
        ({"ids": ids}, 204),
        ({"ids": ids}, 404),
    ]:
        assert client.post("/api/corrections/remove", json=body).status_code == status_code
    assert (list_summaries(client), len(list_summaries(client, "status=removed"))) == ([], 2)
    assert client.post("/api/corrections/restore", json={"ids": ids[:1]}).status_code == 204
    pipeline("clean", work=small_work)
    assert client.post("/api/corrections/restore", json={"ids": ["a/b"]}).status_code == 404
    (summary,) = request_json(client, "POST", "/api/summarize", {"texts": TEXTS[0]})["summaries"]
    assert [summary["summary"]] == list_summaries(client) == [CORRECTION["summary"]]
    response = client.post("/api/corrections", json={"corrections": [other, other | {"summary": " "}]})
    assert "corrections[1]: the summary is empty" in response.json()["detail"]


def test_style_rules_are_listed_and_applied(work, read_rows):
    *rows, new_row = [row for row in read_rows(work / "example/train.jsonl") if "Facelift" in row["summary"]][
        :4
    ]
    corrections = [
        {"source": row["source"], "summary": row["summary"].replace("Facelift", "Refit")} for row in rows
    ]
    with create_client(work) as client:
        ids = request_json(client, "POST", "/api/corrections", {"corrections": corrections})["ids"]
        (rule,) = request_json(client, "GET", "/api/style-rules")["rules"]
        (summary,) = request_json(client, "POST", "/api/summarize", {"texts": new_row["source"]})["summaries"]
    assert "Refit" in rule["description"] and sorted(rule["pair_ids"]) == sorted(ids)
    assert "Refit" in summary["summary"]


CROSS_ORIGIN_HEADERS = [{"Origin": "http://other.invalid"}, {"Sec-Fetch-Site": "same-site"}]


@pytest.mark.parametrize(
    ("options", "header_sets", "status_code"),
    [
        ({}, [*CROSS_ORIGIN_HEADERS, {"Host": "other.invalid"}, {"X-Forwarded-For": "192.0.2.1"}], 403),
        ({"read_only": True}, [{}], 403),
        ({"token": TOKEN}, [{}], 401),
        (
            {"token": TOKEN},
            [{"Authorization": f"Bearer {TOKEN}", **item} for item in CROSS_ORIGIN_HEADERS],
            403,
        ),
    ],
)
def test_every_writing_route_is_guarded(_small_work_template, options, header_sets, status_code):
    with create_client(_small_work_template, **options) as client:
        routes = [
            (method, path.format(upload_id=1, number=1))
            for path, methods in client.app.openapi()["paths"].items()
            for method in methods
            if method != "get" and path not in ("/api/summarize", "/api/templates")
        ]
        for headers in header_sets:
            assert [client.request(*route, headers=headers).status_code for route in routes] == [
                status_code
            ] * 8


def test_token_holder_can_write_through_a_proxy(small_work):
    headers = {
        "Authorization": f"Bearer {TOKEN}",
        "X-Forwarded-For": "192.0.2.1",
        "Origin": "https://team.invalid",
    }
    with create_client(small_work, TOKEN) as client:
        for extra in ({"Sec-Fetch-Site": "same-origin"}, {"Host": "team.invalid"}):
            response = client.post(
                "/api/corrections", json={"corrections": [CORRECTION]}, headers=headers | extra
            )
            assert response.status_code == 200


def test_missing_directory_gives_503_until_it_is_back(client, small_work, tmp_path):
    requests = [
        ("POST", "/api/summarize", {"texts": "A text"}),
        ("POST", "/api/corrections", {"corrections": [CORRECTION]}),
        *(("GET", f"/api/{name}", None) for name in ("model", "examples", "uploads", "corrections")),
    ]
    request_json(client, *requests[1])
    for path, affected_requests in [(small_work, requests), (small_work / "journal.jsonl", requests[:3])]:
        shutil.move(path, tmp_path / "moved")
        for method, url, body in affected_requests:
            response = client.request(method, url, json=body)
            assert (response.status_code, "retry-after" in response.headers) == (503, True), url
        assert not path.exists()
        shutil.move(tmp_path / "moved", path)
        for request in requests:
            request_json(client, *request)
