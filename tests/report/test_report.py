"""The report, as a file and in headless Chromium."""

import base64
import html
import io
import os
import re
import shutil

import numpy as np
import pytest
import seuil
from cohort import make_cohort
from PIL import Image, PngImagePlugin

MARKUP_NAME = '</script><img src=x onerror="document.title=1">$\\x$'
VALIDATION, TEST = make_cohort(300, seed=1), make_cohort(300, seed=2)
for table in (VALIDATION, TEST):
    table[MARKUP_NAME] = table["robust"]
    table["hospital"] = np.where(table["hospital"] == "North", MARKUP_NAME, table["hospital"])
    table["image"] = np.char.add(table["image"], "<i>")
RESULT = seuil.evaluate(
    VALIDATION,
    TEST,
    scores=[MARKUP_NAME, "shortcut"],
    rule=seuil.Cost(fn=10, fp=1),
    id="image",
    patient="patient",
    site="hospital",
    prevalence=[0.01],
)
SMALL = seuil.evaluate(
    {"label": [0, 1], "score": [-1, 7]}, {"label": [1, 1], "score": [0, 1]}, rule=seuil.Youden()
)


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    RESULT.to_html(
        path, title=MARKUP_NAME, images=np.zeros((len(TEST["label"]), 8, 8)), max_errors=3
    )
    return path


@pytest.fixture(scope="module")
def browser(report):
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and driver):
        assert not os.environ.get("SEUIL_REQUIRE_BROWSER")
        pytest.skip("needs chromium and chromedriver")
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    for flag in (
        "--headless",
        "--no-sandbox",
        "--disable-dev-shm-usage",
        "--disable-background-networking",
    ):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        browser.get(report.as_uri())
        yield browser


def test_report_contains_only_displayed_rows_and_no_external_links(report):
    content = report.read_text("utf-8")
    displayed_ids = {
        id
        for m in RESULT.models.values()
        for rows in (m.missed, m.false_alarms)
        for id in rows.ids[:3]
    }
    assert {match + "<i>" for match in re.findall(r"scan-\d+-\d+", content)} == displayed_ids
    assert not any(str(patient) in content for patient in TEST["patient"])
    assert not re.search(r'(src|href)="(?!data:)|https?:', content)


def test_markup_is_escaped_and_all_resources_load(browser):
    assert browser.title == MARKUP_NAME
    assert (
        f"its {MARKUP_NAME} score is {RESULT.models[MARKUP_NAME].threshold!r} or more"
        in browser.find_element("css selector", ".lead").text
    )
    assert browser.execute_script("return [...document.images].every(i => i.naturalWidth > 0)")
    assert browser.execute_script(
        "return [document.scripts.length, document.querySelectorAll('i').length]"
    ) == [1, 0]
    assert browser.get_log("browser") == []


def test_sliders_update_only_the_explorer(browser):
    def get_other_sections():
        return [
            part.text for part in browser.find_elements("css selector", "main > :not(#explorer)")
        ]

    before, threshold = get_other_sections(), browser.find_element("id", "explored-threshold")
    assert float(threshold.text) == RESULT.models[MARKUP_NAME].threshold
    end, home = "\ue010", "\ue011"
    browser.find_element("id", "ratio").send_keys(end)
    browser.find_element("id", "prevalence").send_keys(home)
    policy = seuil.choose(
        VALIDATION, scores=MARKUP_NAME, rule=seuil.Cost(fn=1000, fp=1, prevalence=0.001)
    )
    expected = policy.validation[MARKUP_NAME]
    assert (
        float(threshold.text)
        == policy.thresholds[MARKUP_NAME]
        != RESULT.models[MARKUP_NAME].threshold
    )
    assert browser.find_element("id", "explored-ppv").text == f"{expected.ppv_at(0.001):.1%}"
    assert get_other_sections() == before


def test_report_fits_a_360_pixel_viewport_and_prints(browser):
    metrics = {"width": 360, "height": 700, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
    assert browser.execute_script("return document.documentElement.scrollWidth") <= 360
    assert base64.b64decode(browser.print_page()).startswith(b"%PDF")


def test_two_model_report_prints_on_at_most_6_pages_with_summary_header(browser):
    browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
    assert len(re.findall(rb"/Type /Page\b", base64.b64decode(browser.print_page()))) <= 6
    first_page = browser.find_element("css selector", "header").text
    assert all(part in first_page for part in ("Sensitivity", "Cost difference", "Methods: "))


def read_images(path):
    encoded_images = re.findall(
        r'<li><img src="data:image/png;base64,([^"]+)', path.read_text("utf-8")
    )
    return [Image.open(io.BytesIO(base64.b64decode(data))) for data in encoded_images]


def test_images_are_stripped_of_metadata_and_overlaid_with_heatmaps(tmp_path):
    private = PngImagePlugin.PngInfo()
    private.add_text("PatientName", "private")
    Image.fromarray(np.uint16([[0, 4000], [4000, 4000]])).save(
        tmp_path / "scan.png", pnginfo=private
    )
    images = [tmp_path / "scan.png", np.full((3, 5, 5), 0.5)]
    SMALL.to_html(tmp_path / "r.html", images=images, heatmaps={1: np.eye(2)})
    without_heatmap, with_heatmap = read_images(tmp_path / "r.html")
    assert (
        without_heatmap.info,
        without_heatmap.getpixel((0, 0)),
        without_heatmap.getpixel((255, 255)),
    ) == ({}, 0, 255)
    assert with_heatmap.getpixel((255, 0)) == (128, 128, 128) != with_heatmap.getpixel((0, 0))


def test_failed_write_preserves_the_existing_report(tmp_path):
    (tmp_path / "r.html").write_text("old")
    with pytest.raises(ValueError, match="3 items for 2 test rows"):
        SMALL.to_html(tmp_path / "r.html", images=np.zeros((3, 4, 4)))
    with pytest.raises(FileNotFoundError):
        SMALL.to_html(tmp_path / "r.html", images=["absent.png"] * 2)
    assert (tmp_path / "r.html").read_text() == "old"


def read_report_text(path):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", path.read_text("utf-8"))).split())


def test_report_starts_with_findings_and_embeds_the_csv(report, tmp_path):
    text = read_report_text(report)
    assert RESULT.findings
    for finding in RESULT.findings:
        assert text.index(finding.statement) < text.index("Performance on the test data")
    RESULT.to_csv(tmp_path / "t.csv")
    download = re.search(r'href="data:text/csv[^,]*,([^"]+)', report.read_text("utf-8"))[1]
    assert base64.b64decode(download) == (tmp_path / "t.csv").read_bytes()


@pytest.mark.parametrize(
    ("make_result", "expected_phrases", "absent_phrases"),
    [
        (
            lambda t: seuil.measure(
                0.0, t, scores=["score", "reader"], site="g", missing="exclude"
            ),
            ["supplied by the user", "decisions of reader were analysed as given", "(1 test row)"],
            ["validation set", "Exploratory"],
        ),
        (
            lambda t: seuil.cross_evaluate(t, fold="fold", rule=seuil.Youden(), missing="exclude"),
            ["lay in 2 folds", "selection procedure", "(1 row)"],
            ["test set", "Tango"],
        ),
    ],
)
def test_methods_section_matches_the_run_with_extreme_names_and_scores(
    tmp_path, make_result, expected_phrases, absent_phrases
):
    table = {
        "label": [0, 1, 0, 1, 1, 0, 1],
        "score": [-1.7e308, 1.7e308, -1e308, 1e308, 2, 3, None],
        "reader": [0, 1, 1, 1, 0, 0, 0],
        "g": ["\ud800", "\ud800", "b", "b", None, None, "b"],
        "fold": [1, 1, 2, 2, 1, 2, 1],
    }
    make_result(table).to_html(tmp_path / "r.html")
    text = read_report_text(tmp_path / "r.html")
    assert [
        phrase for phrase in expected_phrases + absent_phrases if phrase in text
    ] == expected_phrases
