"""The review page, in Chromium."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from support.server_process import ServerProcess
from support.synthetic_citations import make_documents

XSS_PAYLOAD = "<img src=x onerror=alert(1)> 🙂"
ASTHMA_DOCUMENT = next(
    d for d in make_documents(50, seed=1) if "D01" in d.labels and len(d.labels) == 3
)
CSV_TEXT = (
    "id,title,abstract\n"
    f"certain,{ASTHMA_DOCUMENT.title},{ASTHMA_DOCUMENT.text}\n"
    f"uncertain,{XSS_PAYLOAD} pallor,\n"
)
CHROMIUM_FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]

expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    path = next(
        filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
    )
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=CHROMIUM_FLAGS)


@pytest.fixture
def open_page(browser):
    """Fail the test on a script error, or on a request to a host other than loopback."""
    violations = []
    with browser.new_context(permissions=["clipboard-read", "clipboard-write"]) as context:

        def open_url(url):
            page = context.new_page()
            page.on("pageerror", violations.append)
            page.on(
                "request", lambda r: r.url.startswith("http://127.0.0.1:") or violations.append(r)
            )
            page.goto(url)
            return page

        yield open_url
    assert not violations


def upload_file(page, name, content):
    page.get_by_label("Add a file").set_input_files(
        {"name": name, "mimeType": "", "buffer": content}
    )
    link = page.get_by_role("link", name=f"Review {name}")
    return {"id": int(link.get_attribute("href").rpartition("/")[2])}


def open_new_review(open_page, server):
    page = open_page(f"{server.url}/#invented/batches")
    name = f"batch {page.evaluate('Date.now()')}.csv"
    expect(page.get_by_label("In use")).to_have_value("0")
    upload_file(page, name, CSV_TEXT.encode())
    page.get_by_role("link", name=f"Review {name}").click()
    expect(page.get_by_role("heading", name="Record 1 of 2")).to_be_visible()
    return page


def get_pressed_button(page, name):
    return page.get_by_role("button", name=name, exact=True, pressed=True)


def test_typing_shows_headings_evidence_and_a_pubmed_query(open_page, starter_server):
    page = open_page(starter_server.url)
    page.get_by_label("Title").fill(f"{XSS_PAYLOAD} Malaria in Kenya")
    page.get_by_label("Abstract").press_sequentially("We gave chloroquine.")
    page.get_by_label("Search for Chloroquine", exact=True).check()
    page.get_by_label("Search for Kenya").check()
    kenya_button = page.get_by_role("button", name="Kenya")
    kenya_button.click()
    expect(kenya_button).to_contain_text("Africa")
    expect(page.get_by_role("button", name="Malaria major topic")).to_be_visible()
    expect(page.get_by_role("button", name="Humans")).not_to_contain_text("major topic")
    expect(page.locator("mark.phrase")).to_have_text(["Kenya"])
    assert page.locator("main img").count() == 0
    assert set(page.locator("#query").inner_text().split(" AND ")) == {
        '"Kenya"[mh]',
        '"Chloroquine"[mh]',
    }

    page.get_by_label("Join with").select_option("OR")
    page.get_by_label("Include narrower").uncheck()
    page.get_by_label("Major topics").check()
    page.get_by_role("button", name="Copy").click()
    expect(page.locator("#status")).to_have_text("Copied the search")
    clipboard_text = page.evaluate("navigator.clipboard.readText()")
    assert set(clipboard_text.split(" OR ")) == {'"Kenya"[majr:noexp]', '"Chloroquine"[majr:noexp]'}
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_batch_can_be_reviewed_by_keyboard_and_learned_from(open_page, model_directory, tmp_path):
    with ServerProcess(tmp_path, "--model", model_directory) as server:
        page = open_new_review(open_page, server)
        expect(page.locator("#record-title")).to_have_text(f"{XSS_PAYLOAD} pallor")
        page.keyboard.type("nar")  # faster than the server responds
        expect(page.locator("[aria-pressed=true]")).to_have_text(["✓", "✕"])
        page.keyboard.type("/danio\n")
        expect(get_pressed_button(page, "Accept Zebrafish")).to_be_visible()
        page.keyboard.type("puu")
        expect(page.locator("[aria-pressed=true]")).to_have_text(["✓"])
        expect(page.locator("#queue-position")).to_have_text("Record 2 of 2")
        page.keyboard.press("Shift+A")
        expect(page.locator("[aria-pressed=true]")).to_have_text(["✓", "✓", "✓"])
        page.set_viewport_size({"width": 360, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") <= 360

        with page.expect_download() as download:
            page.get_by_role("link", name="Download", exact=True).click()
        assert "accepted_headings" in download.value.path().read_text()
        page.get_by_role("link", name="Review files").click()
        page.get_by_role("button", name="Learn from").click()
        expect(page.get_by_label("In use")).to_have_value("1")
        page.get_by_label("In use").select_option("0")
        expect(page.locator("#status")).to_have_text("The original model is in use")

        page.go_back()
        expect(page.locator("#queue-position")).to_have_text("Record 1 of 2")
        server.kill()
        page.keyboard.type("a")
        expect(page.get_by_role("alert")).to_contain_text("nothing was saved")
        expect(page.locator("[aria-pressed=true]")).to_have_count(0)


def test_conflicting_decision_in_a_second_tab_is_rejected(open_page, server):
    first_tab = open_new_review(open_page, server)
    second_tab = open_page(first_tab.url)
    for page in first_tab, second_tab:
        expect(page.locator("#queue-position")).to_have_text("Record 1 of 2")
        page.get_by_role("button", name="Next").click()
        expect(page.locator("#queue-position")).to_have_text("Record 2 of 2")
    first_tab.get_by_label("Accept Asthma").click()
    expect(get_pressed_button(first_tab, "Accept Asthma")).to_be_visible()
    second_tab.get_by_label("Reject Asthma").click()
    expect(second_tab.locator("#error")).to_contain_text("changed elsewhere")
    expect(get_pressed_button(second_tab, "Accept Asthma")).to_be_visible()


def test_delete_confirms_decisions_made_in_another_tab(open_page, server):
    page = open_page(f"{server.url}/#invented/batches")
    prompts = []
    expect(page.get_by_label("In use")).to_have_value("0")
    batch = upload_file(page, "shared.csv", CSV_TEXT.encode())
    row = page.get_by_role("listitem").filter(has_text="shared.csv")
    expect(row).to_contain_text("0 of 2")

    def click_delete(handle_dialog):
        page.once("dialog", lambda dialog: (prompts.append(dialog.message), handle_dialog(dialog)))
        page.get_by_label("Delete shared.csv").click()

    def decide_then_accept(dialog):
        server.submit_decisions(batch, 1, 0, D03=True)
        dialog.accept()

    server.submit_decisions(batch, 0, 0, D01=True)
    click_delete(lambda dialog: dialog.dismiss())
    expect(row).to_contain_text("1 of 2")
    click_delete(decide_then_accept)
    expect(page.locator("#error")).to_contain_text("so it was not deleted")
    expect(row).to_contain_text("2 of 2")
    click_delete(lambda dialog: dialog.accept())
    expect(row).to_have_count(0)
    assert prompts == [
        f"Delete shared.csv, with the decisions on {count}?"
        for count in ("1 record", "1 record", "2 records")
    ]

    upload_file(page, "unreviewed.csv", CSV_TEXT.encode())
    page.get_by_label("Delete unreviewed.csv").click()  # Playwright would dismiss a prompt
    expect(page.locator("#status")).to_have_text("Deleted unreviewed.csv")


def test_encoding_applies_to_one_upload(open_page, server):
    page = open_page(f"{server.url}/#invented/batches")
    table = "title\nMénière disease\n"
    expect(page.get_by_label("In use")).to_have_value("0")
    page.get_by_label("Saved as").select_option("cp1252")
    batches = [upload_file(page, f"{name}.csv", table.encode(name)) for name in ("cp1252", "utf-8")]
    titles = [server.get_record(batch)["document"]["title"] for batch in batches]
    assert titles == ["Ménière disease"] * 2

    page.get_by_label("Saved as").select_option("utf-16")
    page.get_by_role("link", name="Review utf-8.csv").click()
    page.get_by_role("link", name="Review files").click()
    expect(page.get_by_label("Saved as")).to_have_value("utf-8")


def test_lone_surrogate_does_not_shift_highlights(open_page, server):
    page = open_page(server.url)
    expect(page.locator("#paste-notice")).to_have_text("Headings appear as you type.")
    page.get_by_label("Abstract").evaluate(
        r"(input) => { input.value = 'wheeze\ud83d 🙂 with asthma'; input.oninput(); }"
    )
    page.get_by_role("button", name="Asthma").click()
    expect(page.locator("mark.phrase")).to_have_text(["asthma"])


def test_notes_view_shows_tagged_sentences_and_rules(open_page, server):
    page = open_page(server.url)
    page.get_by_label("Model").select_option("notes")
    page.get_by_label("Clinical note").fill(f"{XSS_PAYLOAD} Lungs are clear. He has diabetes.")
    expect(page.locator("#note-highlights mark")).to_have_text(["He has diabetes."])
    expect(page.locator("#sentences")).to_contain_text("DIABETES")
    expect(page.locator("#sentences code").first).to_contain_text("Rule for")


def test_cross_origin_page_can_neither_read_nor_write(open_page, server, starter_server):
    page = open_page(f"{starter_server.url}/health")
    url = f"{server.url}/api/projects/invented/batches"
    original_batches = server.http.get(url).json()
    with page.context.new_page() as other_page:
        other_page.route("**/other", lambda route: route.fulfill(body="<p>Another page"))
        other_page.goto(f"{starter_server.url}/other")
        fetch_script = "([url, options]) => fetch(url, options).then((r) => r.text(), () => '')"
        assert other_page.evaluate(fetch_script, [url, {}]) == ""
        other_page.evaluate(
            fetch_script,
            [f"{url}?name=a.csv", {"method": "POST", "mode": "no-cors", "body": CSV_TEXT}],
        )
    assert server.http.get(url).json() == original_batches


def test_text_in_another_language_is_marked(open_page, server, starter_server):
    title = "Le mal de dos au travail"
    page = open_page(starter_server.url)
    page.get_by_label("Title").fill(title)
    expect(page.locator("#paste-notice")).to_contain_text("not in the model's language")
    batch = starter_server.upload_batch("french.csv", f"title\n{title}\n".encode(), "mesh")
    page = open_page(f"{starter_server.url}/#mesh/review/{batch['id']}")
    expect(page.locator("#record-notice")).to_contain_text("not in the model's language")

    page = open_page(f"{server.url}/#notes")
    page.get_by_label("Clinical note").fill("El paciente niega el consumo de alcohol y de tabaco.")
    expect(page.locator("#note-labels")).to_contain_text("not in the model's language")
    expect(page.locator("#sentences")).to_contain_text("Not in the model's language")
