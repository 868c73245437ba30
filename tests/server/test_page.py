"""The inspector, the API docs and the report in Chromium, against a server on a free loopback port."""

import json

import pytest
from playwright.sync_api import expect

from re3sum import Summarizer
from tests.server.clients import run_server
from tests.server.pages import DISPLAYS, assert_accessible


@pytest.fixture(scope="module")
def server_url(example_work):
    with run_server(example_work) as url:
        yield url


@pytest.fixture(scope="module")
def text(example_work):
    return json.loads((example_work / "example/test.jsonl").read_text().splitlines()[0])["source"]


def submit_text(page, text):
    page.fill("#text", text)
    page.press("#text", "Control+Enter")
    expect(page.locator("#result")).to_have_attribute("aria-busy", "false")


def test_text_is_inspected_by_keyboard(open_page, server_url, example_work, text):
    page, summarizer = open_page(server_url), Summarizer.load(example_work)
    (summary,), (templates,) = summarizer.summarize(text, explain=True), summarizer.templates(text)
    expect(page.locator("#text")).to_be_focused()
    page.keyboard.insert_text(text)
    page.keyboard.press("Control+Enter")
    expect(page.locator("#summary")).to_have_text(summary.text)
    expect(page.locator("#templates button .text")).to_have_text([template.summary for template in templates])
    expect(page.locator("#templates li").first).to_contain_text(templates[0].source)
    expect(page.locator("#templates li.read")).to_have_count(3)
    options, words = page.locator("#summary span"), summary.explanation.written
    origins = options.evaluate_all("nodes => nodes.map(node => node.dataset.origin)")
    assert origins == [word.origin for word in words]

    attention_title = page.locator("#attention-title")
    for key in ("Enter", "Space"):
        options.nth(1).press(key)
        expect(attention_title).to_contain_text(f"“{words[1].text}”")
        page.keyboard.press(key)
        expect(attention_title).to_contain_text("whole summary")
    page.keyboard.press("End")
    expect(attention_title).to_contain_text(words[-1].text)
    weights = [int(label.strip("%")) / 100 for label in page.locator("#attention .gauge").all_inner_texts()]
    assert weights == pytest.approx(words[-1].sentence_attention, abs=0.006)

    last_button = page.locator("#templates button").last
    last_button.press("Enter")
    expect(page.locator("#attention .label")).to_have_text(["Sentence 1", "Template 1"])
    expected_summary = summarizer.summarize(text, None, templates[-1].summary)[0].text
    expect(page.locator("#summary")).to_have_text(expected_summary)
    expect(last_button).to_be_focused()
    page.click("#reset")
    expect(page.locator("#templates li.read")).to_have_count(3)


def test_form_survives_reload_and_template_applies_to_one_text(open_page, server_url, text):
    page = open_page(server_url)
    page.fill("#template", "A typed template")
    page.fill("#query", "Which road?")
    submit_text(page, text)
    page.reload()
    expect(page.locator("#text")).to_have_value(text)
    expect(page.locator("#attention")).to_contain_text("A typed template")
    expect(page.locator("#attention")).to_contain_text("Which road?")
    page.fill("#text", "The pool will close.")
    expect(page.locator("#template")).to_have_value("")
    page.reload()
    expect(page.locator("#text")).to_have_value("The pool will close.")
    expect(page.locator("#text")).to_be_visible()
    page.press("#text", "Control+Enter")
    expect(page.locator("#templates li.read")).to_have_count(3)


def test_long_text_has_a_notice_and_an_error_clears_the_result(open_page, server_url, text):
    page = open_page(server_url)
    submit_text(page, " ".join(f"Road {number} will close for repairs." for number in range(100)))
    page.click("text=longer than the model reads")
    assert 300 < len(page.inner_text("#excerpt").split()) <= 400
    submit_text(page, text)
    expect(page.locator("#summary")).to_be_visible()
    expect(page.locator("#excerpt-notice")).to_be_hidden()
    submit_text(page, "word " * 5_000)
    expect(page.get_by_role("alert")).to_contain_text("over 20,000 bytes")
    expect(page.locator("#summary")).to_be_hidden()
    expect(page.locator("#templates li")).to_have_count(0)


def test_controls_apply_and_review_reasons_are_shown(open_page, server_url, example_work, text):
    page = open_page(server_url, width=390)
    page.click("#inspect-controls summary")
    page.fill("#inspect-controls [name=alternatives]", "3")
    page.fill("#inspect-controls [name=prefix]", "Local:")
    page.fill("#inspect-controls [name=min_similarity]", "1")
    submit_text(page, text)
    page.reload()
    controls = {"alternatives": 3, "prefix": "Local:", "min_similarity": 1}
    (summary,) = Summarizer.load(example_work).summarize(text, controls=controls)
    expect(page.locator("#summary")).to_have_text(summary.text)
    expect(page.locator("#alternatives .text")).to_have_text([item.text for item in summary.alternatives[1:]])
    expect(page.locator("#reasons")).to_contain_text("No archived text passed the filters.")
    expect(page.locator("#reasons li")).to_have_count(len(summary.review_reasons))
    assert_accessible(page)


def test_archive_markup_is_escaped_behind_a_token(open_page, work, text):
    source, summary = f"<NWA> {text} <img src=x>", "<script>document.title = 1</script> <NWA> <b>closed</b>"
    Summarizer.load(work).add([{"id": "<i>1</i>", "source": source, "summary": summary}])
    with run_server(work, "a-token-for-tests-only") as url:
        page = open_page(url)
        page.fill("#token", "wrong")
        page.press("#token", "Enter")
        expect(page.get_by_role("alert")).to_have_text("That token is wrong.")
        page.fill("#token", "a-token-for-tests-only")
        page.press("#token", "Enter")
        submit_text(page, source)
        for expected_text in (source, summary, "<i>1</i>"):
            expect(page.locator("#templates")).to_contain_text(expected_text)
        expect(page.locator("#no-explanation")).to_be_visible()  # The summary is the added pair's.
        expect(page.locator("#summary")).to_contain_text("<NWA>")
        page.locator("#templates button", has_text="<script>").click()
        expect(page.locator("#attention")).to_contain_text("<b>closed</b>")
        assert page.locator("main :is(script, img, nwa, b, i)").count() == 0


@DISPLAYS
def test_browse_state_survives_back_and_reload(open_page, server_url, width, color_scheme):
    page = open_page(server_url, width=width, color_scheme=color_scheme)
    page.click("text=Test set")
    expect(page.locator("article").first.locator("h3")).to_have_text(
        ["First", "Rerank (this model)", "Max (oracle)", "Optimal (oracle)"]
    )
    for term in ("ROUGE-1", "Template", "Rewritten", "First", "Rerank", "Max", "Optimal", "Oracle"):
        expect(page.locator("#score-legend dt", has_text=term)).to_be_visible()
    page.select_option("#order", "worst")
    page.dblclick("#next")
    rows = page.request.get(f"{server_url}/api/examples?order=worst&start=20").json()["rows"]
    expected_headings = [f"Row {row['id']}" for row in rows]
    expect(page.locator("article h2")).to_have_text(expected_headings)
    assert_accessible(page)
    button = page.locator("article button").nth(6)
    button.scroll_into_view_if_needed()
    expected_scroll = page.evaluate("scrollY")
    assert expected_scroll > 500
    button.click()
    expect(page.locator("#text")).to_have_value(rows[6]["source"])
    expect(page.locator("#attention")).to_be_visible()
    assert_accessible(page)
    for navigate in (page.go_back, page.reload):
        navigate()
        expect(page.locator("#examples")).to_be_visible()
        expect(page.locator("#examples")).to_have_attribute("aria-busy", "false")
        expect(page.locator("article h2")).to_have_text(expected_headings)
        expect(page.locator("#order")).to_have_value("worst")
        assert page.evaluate("scrollY") == expected_scroll


def test_page_number_is_clamped_for_fast_clicks_and_urls(open_page, server_url):
    page = open_page(server_url, "/#browse?page=99")
    page_range = page.locator("#page-range")
    expect(page_range).to_have_text("31 to 40 of 40 test rows")
    # All clicks of one call happen before the first response.
    click_repeatedly = "(button, count) => { while (count--) button.click(); }"
    for button, click_count, expected_range in [
        ("#previous", 9, "1 to 10"),
        ("#next", 2, "21 to 30"),
        ("#next", 9, "31 to 40"),
        ("#previous", 1, "21 to 30"),
    ]:
        page.locator(button).evaluate(click_repeatedly, click_count)
        expect(page_range).to_have_text(f"{expected_range} of 40 test rows")


def test_api_docs_describe_every_field(open_page, server_url):
    page = open_page(server_url, "/docs", width=390)
    descriptions = page.locator("section[id] td:last-child").all_inner_texts()
    assert len(descriptions) > 40 and all(description.strip() for description in descriptions)
    assert_accessible(page)


@pytest.fixture(scope="module")
def report_url(pipeline, example_work, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    pipeline("report", "-o", path, "--examples", 1, work=example_work)
    return path.as_uri()


@DISPLAYS
def test_report_states_conclusions_and_marks_the_model(open_page, report_url, width, color_scheme):
    page = open_page(report_url, width=width, color_scheme=color_scheme)
    expect(page.locator("#conclusions h3")).to_contain_text(["good enough", "templates help", "try next"])
    model_row = page.locator("#comparison tr.model")
    expect(model_row.locator("th")).to_have_text("Rerank (this model)")
    rouge1 = float(model_row.locator("td").first.inner_text())
    conclusions = page.inner_text("#conclusions")
    assert float(conclusions.partition("it scores ")[2].split()[0]) == pytest.approx(rouge1, abs=0.06)
    red, *_ = page.evaluate(r"getComputedStyle(document.body).backgroundColor.match(/\d+/g).map(Number)")
    assert (red < 128) == (color_scheme == "dark")
    page.click("summary")
    assert_accessible(page)
