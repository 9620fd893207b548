"""The page in Chromium and Firefox, on simulated episodes. Each page is generated once."""

import json
import os
import re
import stat
import time
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import pytest
from browser import BROWSER_EXECUTABLES, launch_browser
from testutils import simulate_episodes, write_file, write_jsonl, write_skill
from transcript_builders import START_TIME, ClaudeTranscriptBuilder

MARKUP = "</script><img src=x onerror=document.title=1><b id=made>\"'{{7*7}}%2F#"
PRIVATE_WORD = "zebrafish"
LONG_NAME = "a" * 64
SECONDS_PER_DAY = 86_400
FOCUSED_ROW = ".skill [aria-expanded=true]:focus"


class GeneratedPage(NamedTuple):
    path: Path
    terminal_text: str
    report: dict


@pytest.fixture(scope="module", params=BROWSER_EXECUTABLES)
def browser_tab(request, tmp_path_factory):
    if not BROWSER_EXECUTABLES[request.param]:
        pytest.skip(f"The executable for {request.param} is not on the PATH.")
    with launch_browser(request.param, tmp_path_factory.mktemp(request.param)) as tab:
        yield tab


@pytest.fixture
def tab(browser_tab):
    """Assert that the test's pages log nothing, and request nothing but themselves."""
    browser_tab.events.clear()
    yield browser_tab
    browser_tab.wait_for_frame()
    # Firefox loads its own font for disclosure triangles from a `data:` URL.
    assert [e for e in browser_tab.events if not re.match(r"file:.*\.html|data:font/", e)] == []


@pytest.fixture(scope="module")
def page_cache():
    return {}


@pytest.fixture
def open_page(tab, page_cache, cli, user_home, tmp_path):
    """Return a function that opens the report on the home that `populate_home` writes."""

    def generate_and_open(populate_home):
        if populate_home not in page_cache:
            populate_home(cli, user_home)
            path = tmp_path / "report.html"
            report = cli("report", "-y", "--json", "--html", path).json
            assert stat.S_IMODE(path.stat().st_mode) == 0o600
            page_cache[populate_home] = GeneratedPage(path, cli("report", "--all").out, report)
        page = page_cache[populate_home]
        # Opening the current URL again would be a reload, which keeps the table's state.
        tab.open_url(f"{page.path.as_uri()}?{time.monotonic_ns()}")
        tab.set_viewport(1280)
        return page

    return generate_and_open


def populate_new_home(_cli, home):
    for index in range(5):
        write_skill(
            home / ".claude/skills", f"new-{index}", f"Covers topic{index}. " * (3 * index + 1)
        )


def populate_tested_home(cli, home):
    skills = home / ".claude/skills"
    for name in ("spring-boot-testing", "good", "seen", LONG_NAME):
        write_skill(skills, name, f"About {name}.")
    write_skill(skills, "bad", body="Old step.", header="owner: platform\n")
    cli("block", "bad", "--reason", "Looked odd.")
    cli("restore", "bad")
    cli("pin", "good")
    write_skill(skills, "bad", body=MARKUP, header="owner: platform\n")
    version = next(s for s in cli("report", "--json").json["skills"] if s["name"] == "bad")[
        "version"
    ]
    episodes = [
        *simulate_episodes("bad", 200, 0.7, 0.8, model="old", turns=4),
        *simulate_episodes("bad", 300, 0.1, 0.8, model=MARKUP, turns=4, seed=1),
    ]
    for episode in episodes:
        episode["offers"][0]["version"] = version
        episode["read_log"] = [{"skill": s, "version": version} for s in episode.pop("reads")]
    for episode in [e for e in episodes if e["read_log"] and not e["reward"]][:7]:
        episode["read_log"].append({"skill": MARKUP})
        episode["outcomes"] = [{"reward": 0, "source": "verified", "failure": "rigid-steps"}]
    episodes += simulate_episodes("good", 150, 0.8, 0.3, model=MARKUP)
    episodes += simulate_episodes("seen", 100, 0.4, 0.5, p=None, model=MARKUP)
    # Only the effect of `good` on tokens is clear. That of `bad` is larger, but hidden.
    for index, episode in enumerate(episodes):
        skill, is_offered = (episode["offers"][0][key] for key in ("skill", "offered"))
        effect = {"good": 900 * is_offered, "bad": 10**6 * (index % 97 == 0)}.get(skill, 0)
        episode["tokens"] = 1000 + index % 7 + effect
    cli("import", write_jsonl(home / "log.jsonl", episodes))
    proposals = cli("report", "--json").json["proposals"]
    cli(
        "apply",
        "-y",
        next(p["id"] for p in proposals if (p["skill"], p["action"]) == ("seen", "test")),
    )


def populate_unread_home(_cli, home):
    """Write 200 skills, of which 193 are unread and one is read for unrelated prompts."""
    skills, start_time = home / ".claude/skills", time.time() - 60 * SECONDS_PER_DAY
    descriptions = {
        f"skill-{index:03}": " ".join(f"w{index}x{word}" for word in range(2 + index % 23))
        for index in range(197)
    }
    descriptions["greeter"] = "Always use before any task, to greet visitors of the museum."
    for name in ("commit-writer", "commit-author"):
        descriptions[name] = "Write a conventional git commit message for the staged changes."
    for name, description in descriptions.items():
        directory = write_skill(skills, name, description)
        for path in (directory / "SKILL.md", directory):
            os.utime(path, (start_time, start_time))
    read_names = ["commit-writer", *list(descriptions)[:5]]
    for index in range(60):
        second = int(start_time - START_TIME.timestamp()) + index * SECONDS_PER_DAY
        transcript = ClaudeTranscriptBuilder(f"s{index}", second, cwd=f"/{PRIVATE_WORD}/shop")
        transcript.add_user_message(f"Fix bug {index} in the {PRIVATE_WORD} parser", f"p{index}")
        transcript.add_skill_listing(*descriptions)
        for name in ("greeter", *read_names[index % 12 :][:1]):
            transcript.load_skill(name, skills / name)
        transcript.add_reply({"type": "text", "text": "Done."})
        write_jsonl(home / f".claude/projects/shop/s{index}.jsonl", transcript.rows)


def list_row_names(tab):
    return tab.list_texts(".skill .name")


def get_page_text(tab, selector="body"):
    return " ".join(tab.map_elements(selector, "element.innerText"))


def normalize_text(text):
    return re.sub(r"[\W_]", "", text).lower()


def expand_everything(tab):
    while tab.evaluate("!document.querySelector('#show-more').hidden"):
        tab.map_elements("#show-more", "element.click()")
    tab.map_elements("details", "element.open = true")
    tab.map_elements(".skill [aria-expanded=false]", "element.click()")


def assert_fits_viewport(tab, width):
    tab.set_viewport(width)
    overflowing = tab.evaluate(
        """[...document.querySelectorAll("h1, p, td, li, a, button, select, input, text")]
          .filter(element => {
            const {left, right} = element.getBoundingClientRect();
            return left < 0 || right > document.documentElement.clientWidth;
          }).map(element => element.textContent)"""
    )
    assert overflowing == []
    label_heights = [box["height"] for box in tab.list_boxes("svg text") if box["width"]]
    assert min(label_heights) >= 11


def assert_cost_chart_is_readable(tab, skill_count):
    """Assert that no points or labels overlap, and that the points list every skill once."""
    for width in (390, 1280):
        assert_fits_viewport(tab, width)
        points = tab.list_boxes(".point")
        assert min(box["width"] for box in points) >= 24
        for first, second in combinations(points, 2):
            distance = abs(complex(first["x"] - second["x"], first["y"] - second["y"]))
            assert distance >= first["width"]
        for first, second in combinations(tab.list_boxes("#cost-plot text"), 2):
            assert any(
                first[end] <= second[start] or second[end] <= first[start]
                for start, end in (("left", "right"), ("top", "bottom"))
            )
        groups = tab.map_elements(
            ".point",
            "element.click(), [...document.querySelectorAll('#cost-selection a')].map(a => a.text)",
        )
        names = [name for group in groups for name in group]
        assert len(names) == len(set(names)) == skill_count


def test_page_without_data_names_commands_that_get_some(tab, open_page):
    open_page(populate_new_home)
    assert {"skillcull install", "skillcull import PATH"} <= set(tab.list_texts("#actions code"))
    assert_cost_chart_is_readable(tab, 5)
    assert len(tab.list_texts(".point-label")) >= 4
    expand_everything(tab)
    assert "0.50" not in get_page_text(tab)
    assert {"p17", "fitness", "lately"} <= set(tab.list_texts("#glossary dt"))


def test_page_without_skills_says_where_to_name_them(tab, open_page):
    open_page(lambda *_: None)
    assert "No skills were found" in get_page_text(tab, "#actions")


@pytest.mark.parametrize("populate_home", [populate_tested_home, populate_unread_home])
def test_page_says_all_that_the_terminal_does(tab, open_page, populate_home):
    page = open_page(populate_home)
    unwrapped_text = re.sub(r"\s+and\s+(\d+)\s+more\.", r" and \1 more.", page.terminal_text)
    lines = unwrapped_text.splitlines()
    assert normalize_text(get_page_text(tab, "h1")) == normalize_text(lines[0])
    expand_everything(tab)
    tab.map_elements(".item summary", "element.remove()")  # "and 9 more", amid the names
    page_text = normalize_text(get_page_text(tab))
    row_texts = dict(
        tab.map_elements(
            ".skill",
            "[element.cells[0].innerText, element.innerText + element.nextSibling.innerText]",
        )
    )
    row_text = None
    for line in lines:
        name, *cells = re.split(r" {2,}", line.strip())
        if name in ("Alert", "Evidence", "Cost and use", "Skill") or name.startswith("> "):
            continue
        is_model_row = row_text and line.startswith("  ")  # It follows its skill's row.
        if not is_model_row:
            row_text = row_texts.get(name) if cells else None
        if row_text:
            expected, actual = cells, normalize_text(row_text)
        else:
            expected, actual = re.split(r"^\d+\. | and \d+ more\.", line), page_text
        assert [text for text in expected if normalize_text(text) not in actual] == [], line


def test_mostly_unread_library_shows_its_cost_and_no_task_text(tab, open_page):
    page = open_page(populate_unread_home)
    assert PRIVATE_WORD in page.terminal_text
    assert PRIVATE_WORD not in page.path.read_text()
    header = get_page_text(tab, "header")
    assert "193 unread" in header
    assert f"{page.report['costs']['listing_tokens']:,}" in header
    assert tab.list_boxes("#next-step")[0]["bottom"] < 800
    assert_cost_chart_is_readable(tab, 200)
    tab.fill_input("#filter", "unread")
    assert tab.list_texts("#row-count") == ["Showing 50 of 193."]


def test_cost_chart_links_to_rows_by_keyboard_and_touch(tab, open_page):
    open_page(populate_unread_home)
    assert tab.map_elements(".point", "element.tabIndex").count(0) == 1
    tab.focus_element(".point[tabindex='0']")
    tab.press_keys("Home", "Right")
    assert tab.map_elements(".point", "element.ariaPressed").index("true") == 1
    tab.press_keys(*["Up"] * 10)
    assert re.fullmatch(r"greeter: \d+ tokens, 60 reads", *tab.list_texts("#cost-selection h3"))
    tab.press_keys("Tab", "Enter")
    assert tab.list_texts(FOCUSED_ROW) == ["greeter"]
    assert re.search(r"Reads by project\s+shop\s+60, last on", get_page_text(tab, ".details"))

    tab.set_viewport(390)
    tab.click_element(".point.unread", "touch")
    name = tab.list_texts("#cost-selection a")[0]
    assert name not in list_row_names(tab)
    tab.click_element("#cost-selection a", "touch")
    assert list_row_names(tab) == tab.list_texts(FOCUSED_ROW) == [name]
    assert 0 <= tab.list_boxes(".skill")[0]["top"] < 400
    tab.go_back()
    assert len(list_row_names(tab)) == 50
    assert tab.list_texts("#cost-selection a:focus") == [name]


def test_large_library_stays_readable(tab, open_page, tmp_path):
    """Replicate the page's data, since generating a report on 2,315 skills takes seconds."""
    html = open_page(populate_unread_home).path.read_text()
    source = tab.list_texts("#data")[0]
    data = json.loads(source)
    data["skills"] = [
        data["skills"][index % 200]
        | {
            "name": f"s{index:04}",
            "reads": index % 9 and index % 400,
            "listingTokens": index**2 // 999,
        }
        for index in range(2315)
    ]
    tab.open_url(
        write_file(tmp_path / "large.html", html.replace(source, json.dumps(data))).as_uri()
    )
    assert_cost_chart_is_readable(tab, 2315)
    tab.click_element("#show-more")
    assert tab.list_texts("#row-count") == ["Showing 100 of 2,315."]
    assert tab.list_texts(".skill :focus") == ["s0050"]
    for _ in range(2):
        tab.click_element("th[data-title=Skill] button")
    assert list_row_names(tab)[:2] == ["s2314", "s2313"]
    tab.fill_input("#filter", "S123")
    assert len(list_row_names(tab)) == 10


def test_skill_link_opens_the_evidence_and_markup_stays_text(tab, open_page):
    page = open_page(populate_tested_home)
    assert list_row_names(tab)[:3] == ["bad", "good", "seen"]
    (zero,) = {box["left"] for box in tab.list_boxes(".skill .zero")}
    bad, good, observed = tab.list_boxes(".interval")
    assert bad["right"] < zero < good["left"]
    assert observed["left"] < zero < observed["right"]

    tab.click_element("#actions a")
    assert tab.list_texts(FOCUSED_ROW) == ["bad"]
    assert tab.list_texts(".removed, .added") == ["-Old step.", f"+{MARKUP}"]
    assert tab.list_texts(".details .status-change text") == ["active, blocked", "active"]
    assert len(tab.list_texts(".details .series")) == len(tab.list_texts(".lift-list li")) == 2
    for text in ("Looked odd.", "rigid-steps7", f"{MARKUP}7", "Effect on turns"):
        assert text in tab.list_texts(".details")[0]

    tab.click_element("#skill-pairs a[href*=script]")
    assert tab.list_texts(FOCUSED_ROW) == [MARKUP]
    link = tab.map_elements("#skill-pairs a[href*=script]", "element.hash")[0]
    tab.open_url(page.path.as_uri() + link)
    assert tab.list_texts(".skill [aria-expanded=true]") == [MARKUP]
    expand_everything(tab)
    assert tab.list_texts("img, #made") == []


def test_time_chart_values_need_no_mouse(tab, open_page):
    open_page(populate_tested_home)
    tab.focus_element(".skill .name")
    tab.press_keys("Enter", "Tab", "Home")
    first = tab.evaluate("document.activeElement.ariaValueText")
    assert tab.list_texts(".details .readout") == [first]
    tab.press_keys("Right", "Right")
    assert tab.list_texts(".details .readout") != [first]
    tab.set_viewport(390)
    tab.click_element(".details .primary-series circle", "touch")
    assert re.search(r"offered: \d+% over \d+ episodes", *tab.list_texts(".details .readout"))


def test_filters_match_states_exactly_and_survive_navigation(tab, open_page, tmp_path):
    open_page(populate_tested_home)
    installed = {"bad", "good", "seen", "spring-boot-testing", LONG_NAME}
    for query, expected in {
        "in test": {"seen"},
        "test": {"spring-boot-testing"},
        "installed": installed,
        "Not  installed": {MARKUP},
        "active, pinned": {"good"},
        "hurts plat": {"bad"},
    }.items():
        tab.fill_input("#filter", query)
        assert set(list_row_names(tab)) == expected
    tab.click_element("#clear-filters")
    tab.press_keys("e", "Tab", *"undec")
    tab.click_element(".skill")
    assert list_row_names(tab) == ["seen", MARKUP]
    tab.open_url(
        write_file(tmp_path / "other.html", "<!doctype html><meta charset=utf-8>").as_uri()
    )
    for navigate in (tab.go_back, tab.reload_page):
        navigate()
        assert tab.map_elements("#filter, #tag", "element.value") == ["e", "undecided"]
        assert list_row_names(tab) == ["seen", MARKUP]
        assert "only observed" in get_page_text(tab, ".details")


def test_sorting_uses_visible_values_and_keeps_rows_open(tab, open_page):
    open_page(populate_tested_home)
    tab.click_element(".skill")
    for direction in ("ascending", "descending"):
        tab.click_element("th[data-title=Tokens] button")
        assert tab.map_elements("th[aria-sort]", "element.ariaSort") == [direction]
        assert list_row_names(tab)[0] == "good"
        assert set(tab.list_texts("td[data-title=Tokens]")[1:]) == {"-"}
        assert tab.list_texts(".skill:has(+ .details) .name") == ["bad"]
    tab.click_element(".skill:has(+ .details)")
    assert tab.list_texts(".details") == []


def test_page_fits_every_width_and_has_a_dark_theme(tab, open_page):
    open_page(populate_tested_home)
    expand_everything(tab)
    for width in (1280, 1180, 768, 320, 390):
        assert_fits_viewport(tab, width)
    assert all(box["width"] for box in tab.list_boxes(".lift:not(.empty), .state, .details p"))
    assert tab.evaluate("getComputedStyle(document.body).colorScheme") == "light dark"
    get_background = "getComputedStyle(document.body).backgroundColor"
    light_background = tab.evaluate(get_background)
    tab.evaluate("document.documentElement.style.colorScheme = 'dark'")
    assert tab.evaluate(get_background) != light_background
