"""Starting the application for a test, and calling its review routes."""

import threading
import time
from contextlib import contextmanager

from fastapi.testclient import TestClient

from re3sum.server.app import create_app
from re3sum.server.limits import ServerLimits
from re3sum.server.sockets import bind_socket, format_address, make_server

TOKEN = "a-token-for-tests-only"
SALES = "Sales at Ombrey Works rose by {} per cent in the year to June."
CORRECTION = {"source": SALES.format(12), "summary": "Ombrey Works sales leap 12 per cent"}
TEXTS = [SALES.format(12), SALES.format(7), "A pipe has split under Marlpike Street."]


def create_client(work, token=None, read_only=False, **limits):
    """Calls the application directly, with no socket."""
    app = create_app(work, {}, ServerLimits(**limits), token, read_only=read_only)
    return TestClient(app, base_url="http://localhost")


@contextmanager
def run_server(work, token=None, port=0, read_only=False):
    """Yield the server's URL."""
    with bind_socket("127.0.0.1", port) as listener:
        server = make_server(create_app(work, {}, ServerLimits(max_bytes=20_000), token, read_only=read_only))
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield format_address(listener)
        finally:
            server.should_exit = True
            thread.join()


def request_json(client, method, path, body=None):
    response = client.request(method, path, json=body)
    assert response.status_code == 200, response.text
    return response.json()


def upload_file(client, name, content, **options):
    """Return the path of the new upload."""
    response = client.post("/api/uploads", params={"name": name, **options}, content=content)
    assert response.status_code == 201, response.text
    return f"/api/uploads/{response.json()['id']}"


def wait_for_suggestions(client, path):
    for _ in range(1_200):
        if not request_json(client, "GET", path)["counts"]["queued"]:
            return path
        time.sleep(0.1)
    raise TimeoutError(f"{path} still has queued rows.")


def list_summaries(client, query=""):
    return [
        pair["summary"] for pair in request_json(client, "GET", f"/api/corrections?{query}")["corrections"]
    ]
