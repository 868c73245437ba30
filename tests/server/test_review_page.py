"""The review and archive views in Chromium, against a server on a free loopback port."""

import csv
import re
from urllib.parse import urlsplit

import httpx
import openpyxl
from playwright.sync_api import expect

from re3sum import Summarizer
from re3sum.corpus.writing import open_writer
from re3sum.server.review_queue import MAX_CHUNK_SIZE
from tests.server.clients import SALES, TOKEN, request_json, run_server, upload_file, wait_for_suggestions
from tests.server.pages import DISPLAYS, assert_accessible

HEADLINE = "Ombrey Works sales leap {} per cent"


def read_open_row(page):
    """Wait until the editor is idle, and return the row's number."""
    expect(page.locator("#editor")).to_have_attribute("aria-busy", "false")
    expect(page.locator("#decision")).to_be_focused()
    return int(page.inner_text("#row-title").split()[1])


def type_summary(page, summary):
    page.keyboard.press("ControlOrMeta+a")
    page.keyboard.insert_text(summary)


def download_file(page, directory):
    expect(page.locator("#download")).to_be_visible()  # `press` does not wait for that.
    with page.expect_download() as download:
        page.press("#download", "Enter")
    download.value.save_as(path := directory / download.value.suggested_filename)
    return path


@DISPLAYS
def test_loop_from_upload_to_changed_suggestion(open_page, small_work, tmp_path, width, color_scheme):
    texts = [SALES.format(percent) for percent in (12, 7, 31, 44)]
    with open_writer(input_path := tmp_path / "stories.xlsx") as writer:
        writer.write([{"desk": "business", "text": text} for text in texts])
    initial_summaries = Summarizer.load(small_work).summarize(texts)
    with run_server(small_work) as url:
        page = open_page(url, "/#review", width, color_scheme)
        page.set_input_files("#file", input_path)
        page.press("#upload-controls summary", "Enter")
        assert_accessible(page)
        page.press("#upload", "Enter")

        def read_headline():
            return HEADLINE.format(re.search(r"\d+", texts[read_open_row(page) - 1])[0])

        corrected_number, correction = read_open_row(page), read_headline()
        first = initial_summaries[corrected_number - 1]
        assert (not first.needs_review, first.confidence) == min(
            (not summary.needs_review, summary.confidence) for summary in initial_summaries
        )
        expect(page.locator("#decision")).to_have_value(first.text)
        expect(page.locator("#row-reasons li")).to_have_count(len(first.review_reasons))
        expect(page.locator("#queue li")).to_have_count(4)
        assert_accessible(page)
        type_summary(page, correction)
        page.reload()
        assert (read_open_row(page), page.input_value("#decision")) == (corrected_number, correction)
        page.keyboard.press("Enter")

        accepted_number, changed_suggestion = read_open_row(page), read_headline()
        assert (
            page.input_value("#decision") == changed_suggestion != initial_summaries[accepted_number - 1].text
        )
        expect(page.locator("#choices label").first.locator("mark")).to_have_text(["leap"])
        page.keyboard.press("Enter")
        third_number = read_open_row(page)
        page.keyboard.press("Alt+ArrowDown")
        alternative = page.locator("#choices .text").nth(1).text_content()
        expect(page.locator("#decision")).to_have_value(alternative)
        page.keyboard.press("PageDown")
        pending_number = read_open_row(page)
        page.keyboard.press("PageUp")
        assert (read_open_row(page), page.input_value("#decision")) == (third_number, alternative)
        page.keyboard.press("Enter")
        assert read_open_row(page) == pending_number
        expect(page.locator("#upload-counts")).to_contain_text("3 of 4 reviewed")

        output_path = download_file(page, tmp_path)
        header, *values = openpyxl.load_workbook(output_path).active.values
        rows = [dict(zip(header, row, strict=True)) for row in values]
        assert (output_path.name, [row["text"] for row in rows]) == ("stories-reviewed.xlsx", texts)
        assert {number: (row["review_status"], row["summary"]) for number, row in enumerate(rows, 1)} == {
            corrected_number: ("edited", correction),
            accepted_number: ("accepted", changed_suggestion),
            third_number: ("alternative", alternative),
            pending_number: ("pending", page.input_value("#decision")),
        }

        page.press("#archive-link", "Enter")
        expect(page.locator("#corrections strong")).to_have_text(
            [alternative, changed_suggestion, correction]
        )
        expect(page.locator("#acceptance li")).to_contain_text("1 accepted · 1 alternative · 1 edited33%")
        assert_accessible(page)
        page.fill("#search", correction.upper())
        expect(page.locator("#corrections strong", has_text=changed_suggestion)).to_have_count(0)
        page.locator("#corrections li", has_text=texts[corrected_number - 1]).locator("button").press("Enter")
        expect(page.locator("#archive-action")).to_contain_text("Removed")
        assert len(Summarizer.load(small_work)) == 62
        page.select_option("#correction-status", "removed")
        page.get_by_role("button", name="Restore").press("Enter")
        expect(page.locator("#correction-count")).to_contain_text("0 removed")
        assert Summarizer.load(small_work).summarize(texts[corrected_number - 1])[0].text == correction


def test_pasted_work_survives_a_conflict_and_a_restart(open_page, small_work, tmp_path):
    texts = ['=<b>A pipe</b>; it has "split", again.\nIt leaks.', "The pool will close."]
    with run_server(small_work, TOKEN) as url:
        page = open_page(url, "/#review")
        page.fill("#token", TOKEN)
        page.press("#token", "Enter")
        page.fill("#pasted", "\n\n".join(texts))
        page.select_option("#separator", "paragraph")
        page.press("#pasted", "Control+Enter")
        number = read_open_row(page)
        type_summary(page, "<i>Mine</i>")
        other_decision = {"summary": "Theirs", "revision": 0}
        headers = {"Authorization": f"Bearer {TOKEN}"}
        assert page.request.put(f"{url}/api/uploads/1/rows/{number}", data=other_decision, headers=headers).ok
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text("Another reviewer")
        expect(page.locator("#row-notice")).to_contain_text("Theirs")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("does not respond")
    with run_server(small_work, TOKEN, urlsplit(url).port):
        assert read_open_row(page) == number
        page.keyboard.press("Enter")
        assert read_open_row(page) == 3 - number
        page.keyboard.press("Enter")
        expect(page.locator("#finished-title")).to_have_text("Every row is reviewed")
        page.select_option("#queue-status", "reviewed")
        expect(page.locator("#queue")).to_contain_text("<i>Mine</i>")
        assert page.locator("main :is(b, i)").count() == 0
    with run_server(small_work, TOKEN, urlsplit(url).port, read_only=True):
        page.reload()
        expect(page.locator(".read-only-note")).to_be_visible()
        with download_file(page, tmp_path).open(encoding="utf-8-sig", newline="") as file:
            rows = list(csv.DictReader(file))
    assert [row["source"] for row in rows] == [
        f"'{texts[0]}",
        texts[1],
    ]  # The apostrophe disables the formula.
    assert rows[number - 1]["summary"] == "<i>Mine</i>"


def test_large_upload_leaves_the_page_and_the_api_responsive(open_page, small_work, tmp_path, monkeypatch):
    """A request waits for one model call at most, so the test bounds the calls' sizes rather than a time."""
    call_sizes, summarize = [], Summarizer.summarize

    def record_call(self, texts, *arguments, **options):
        call_sizes.append(1 if isinstance(texts, str) else len(texts))
        return summarize(self, texts, *arguments, **options)

    monkeypatch.setattr(Summarizer, "summarize", record_call)
    (input_path := tmp_path / "large.txt").write_text("\n".join(map(SALES.format, range(10_000))))
    with run_server(small_work) as url, httpx.Client(base_url=url, trust_env=False, timeout=60) as client:
        page = open_page(url, "/#review")
        page.set_input_files("#file", input_path)
        page.click("#upload")
        expect(page.locator("#generation")).to_contain_text("of 10,000 rows")
        page.press("#start", "Enter")
        read_open_row(page)
        page.keyboard.press("Enter")
        expect(page.locator("#upload-counts")).to_contain_text("1 of 10,000 reviewed")
        expect(page.locator("#queue li")).to_have_count(10)
        assert request_json(client, "POST", "/api/summarize", {"texts": "The pool will close."})["summaries"]
        wait_for_suggestions(client, upload_file(client, "small.txt", "The pool will close."))
        assert 5_000 < request_json(client, "GET", "/api/uploads/1")["counts"]["queued"] < 9_999
        page.click("#review-link")
        page.on("dialog", lambda dialog: dialog.accept())
        page.get_by_role("button", name="Delete large.txt").click()
        expect(page.locator("#uploads a")).to_have_text(["small.txt"])
    assert max(call_sizes) <= MAX_CHUNK_SIZE
