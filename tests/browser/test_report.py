import re
from itertools import combinations

import pytest

import causalmerge
from causalmerge.commands import COMMANDS
from causalmerge.result.links import links_of
from causalmerge.text import printable
from tests.results import AWKWARD, chain, overlapping


def rows(page, within):
    return [" ".join(text.split()) for text in page.locator(f"{within} tbody tr").all_inner_texts()]


def edges(page):
    return set(page.locator("#drawing .edge title").all_text_contents())


def boxes(page):
    return page.eval_on_selector_all("#drawing .node rect", "all => all.map(box => box.getBoundingClientRect())")


def click_edge(page, title):
    """With the mouse, at the middle of the line."""
    line = page.locator("#drawing .edge", has_text=title).locator(".line")
    line.scroll_into_view_if_needed()
    middle = "path => path.getPointAtLength(path.getTotalLength() / 2).matrixTransform(path.getScreenCTM())"
    page.mouse.click(*line.evaluate(f"path => (({{x, y}}) => [x, y])(({middle})(path))"))


def test_the_page_has_the_warnings_the_coverage_the_overruled_tests_and_the_settings(report):
    page = report(overlapping())
    assert page.inner_text("#warnings li") == "Rows repeat in north."
    south = page.locator("#coverage tr", has_text="south").locator("td.measured")
    assert [square.get_attribute("title") for square in south.all()] == ["B: measured", "C: measured", "E: measured"]
    assert rows(page, "section:has(h2:text('Overruled'))") == ["A C B independent 1.5 north"]
    assert "test.alpha 0.01" in rows(page, "#settings")


def test_marks_and_statuses_differ_in_shape_and_not_only_in_colour(report):
    page = report(overlapping())

    def look(title):
        edge = page.locator("#drawing .edge", has_text=title)
        dashes = edge.locator(".line").evaluate("line => getComputedStyle(line).strokeDasharray")
        return edge.locator("circle").count(), edge.locator("polygon").count(), dashes != "none"

    assert list(map(look, ("A o-> C", "C --> D", "A o-o E"))) == [(1, 1, False), (0, 1, False), (2, 0, True)]
    page.uncheck("#open")
    assert edges(page) == {"A o-> C: present", "B o-> C: present", "C --> D: present"}


def test_a_clicked_edge_shows_its_evidence(report):
    page = report(overlapping())
    click_edge(page, "A o-> C")
    assert "C does not cause A" in page.inner_text("#evidence")
    assert rows(page, "#evidence") == [
        "A C adjacent present",
        "A C ancestor unknown",
        "C A ancestor absent",
        "north 200",
        "A C B independent 1.5 north",
    ]
    click_edge(page, "D o-> E")
    assert "in 3 of 4 listed graphs" in page.inner_text("#evidence")
    assert "Never measured together" in page.inner_text("#evidence")


def test_a_removed_edge_shows_its_separating_set(report, sample_result):
    page = report(sample_result("pc"))
    page.select_option("#first", label="soil_moisture")
    page.select_option("#second", label="grain_yield")
    assert "No edge joins" in page.inner_text("#evidence")
    assert any(row.startswith("grain_yield soil_moisture leaf_area") for row in rows(page, "#evidence"))


def test_the_status_table_filters(report):
    page = report(overlapping())
    page.select_option("#status", "unknown")
    page.select_option("#relation", "adjacent")
    assert len(rows(page, "#status-rows")) == 3
    page.fill("#query", "C")
    assert rows(page, "#status-rows") == ["C E adjacent unknown"]
    page.select_option("#status", "absent")
    page.fill("#query", "B")
    assert rows(page, "#status-rows") == ["A B adjacent absent", "B D adjacent absent", "B E adjacent absent"]
    page.locator("#status-rows tbody tr").first.press("Enter")
    assert "No edge joins A and B" in page.inner_text("#evidence")


def test_the_member_graphs_keep_their_places(report):
    page = report(overlapping())
    places = [(box["x"], box["y"]) for box in boxes(page)]
    for _ in range(3):
        page.click("#next")
    assert edges(page) == {f"{edge}: present" for edge in ("A o-> C", "B o-> C", "C --> D", "D <-> E")}
    assert [(box["x"], box["y"]) for box in boxes(page)] == places


def test_names_stay_text(report):
    page = report(chain(AWKWARD))
    assert page.locator("#drawing .node text").all_text_contents() == list(map(printable, AWKWARD))
    for edge in page.locator("#drawing .edge").all():
        edge.press("Enter")
        assert page.locator("img, #evidence b b").count() == 0


def test_fifty_variables_do_not_overlap_and_the_tables_turn_pages(report, tmp_path):
    spec = causalmerge.simulate(tmp_path, causalmerge.Design(variables=50, degree=3, confounders=5))
    result = causalmerge.run("fci", spec)
    page = report(result)
    assert (len(boxes(page)), len(edges(page))) == (50, len(result.graphs[0].edges))
    for a, b in combinations(boxes(page), 2):
        assert a["right"] < b["left"] or b["right"] < a["left"] or a["bottom"] < b["top"] or b["bottom"] < a["top"]
    page.click("#status-rows button:text('Next')")
    row = result.statuses[25]
    assert rows(page, "#status-rows")[0] == f"{row.source} {row.target} {row.relation} {row.status}"


def test_a_large_graph_is_shown_around_one_variable(report):
    page = report(chain([f"V{number}" for number in range(1000)]))
    page.select_option("#focus", label="V500")
    page.locator("#drawing .node", has_text="V502").click()
    assert set(page.locator("#drawing .node text").all_text_contents()) == {f"V{n}" for n in range(500, 505)}


@pytest.mark.parametrize("name", COMMANDS)
def test_every_commands_report_is_whole_and_fits_a_phone(name, report, sample_result):
    result = sample_result(name)
    page = report(result)
    assert len(edges(page)) == len(links_of(result))
    for edge in page.locator("#drawing .edge").all():
        edge.press("Enter")
        assert not re.search(r"undefined|NaN|\[object", page.inner_text("#evidence"))
    assert not re.search(r"undefined|NaN|\[object", page.inner_text("main"))
    page.set_viewport_size({"width": 400, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 400
