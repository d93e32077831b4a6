"""The report, in real browsers. `visit` also fails on any console error or request."""

import re
import shutil
import subprocess
from dataclasses import replace
from functools import cache
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.actions.wheel_input import ScrollOrigin
from selenium.webdriver.support.select import Select

import treecc
from support import EXAMPLES, require
from support.browser import DESKTOP, PHONE, eventually
from support.random_models import SHAPES, random_model, random_rows
from support.sample_models import (
    ODD_NAMES,
    ages,
    balanced,
    deep,
    grouped,
    many_classes,
    named,
    only_root,
    overridden,
    smoothed,
    stump,
    wide,
    with_cutoff,
)
from treecc._support.text import visible
from treecc.backends import compile_model
from treecc.backends.diagram.palette import WARM, channels
from treecc.explain.leaf_rules import leaf_rules
from treecc.ir import HeldOut, Origin, ParseOptions, Unit
from treecc.ir.interpreter import interpret

TYPE_RECORD = """
    const [cells] = arguments;
    document.querySelectorAll("#fields input").forEach((input, i) => (input.value = cells[i]));
    document.getElementById("record").requestSubmit();
    const leaf = document.querySelector("[aria-selected=true]").dataset.node;
    return [document.querySelector("#answer > *").textContent, Number(leaf)];
"""
CUSTOMER = {"contract": "two years", "tenure_months": "30", "satisfaction": "9"}
in_one_browser = pytest.mark.parametrize("browser", ["chromium"])


@pytest.fixture(params=["chromium", "firefox"])
def browser(request):
    return request.param


@pytest.fixture
def show(visit):
    def open_report(model, size=DESKTOP, **options):
        page = visit(compile_model(model, "html", **options), size=size)
        page.bring_into_view("#viewport")
        return page

    return open_report


@cache
def churn(**options):
    return treecc.train(EXAMPLES / "churn.csv", **{"algorithm": "cart", **options}).ir


def shown(page, selector=".node"):
    return sorted(page.each(f"#world {selector}", "Number(element.dataset.node)"))


def selected(page):
    (node_id,) = shown(page, "[aria-selected=true]")
    return node_id


def frame_of(node_id):
    return f"#node-{node_id} .frame"


def middle(box):
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def click_at(page, selector):
    point = middle(page.box(selector))
    page.stroke("mouse", (point, point))


def is_in_view(page, selector):
    window, box = page.box("#viewport"), page.box(selector)
    return all(window[near] <= box[near] for near in ("left", "top")) and all(
        box[far] <= window[far] for far in ("right", "bottom")
    )


def enter(page, **cells):
    for name, text in cells.items():
        position = page.texts("#fields label").index(name) + 1
        page.fill(page.find(f".field:nth-child({position}) input"), text)


def marked(page, kind):
    names, messages = (page.texts(f".field.{kind} {part}") for part in ("label", ".message"))
    return dict(zip(names, messages, strict=True))


def search(page, text):
    page.fill(page.find("#search"), text)


def table(page, selector):
    return page.each(f"{selector} tr", "[...element.cells].map((cell) => cell.textContent)")


def test_the_report_opens_with_the_held_out_score(show):
    held_out = HeldOut("5-fold cross-validation", 20, 0.8, 0.65, 0.9, ((12, 1), (3, 4)))
    page = show(replace(ages(), held_out=held_out))
    assert page.text("h1") == "Predicting answer"
    assert [" ".join(text.split()) for text in page.texts(".score")] == [
        "80.0% right on rows that it had not seen",
        "65.0% right by always answering no",
    ]
    assert "finds 57% of the rows that are yes. When it answers yes, it is right 80%" in page.text(
        "#quality"
    )
    assert table(page, "#confusion tbody") == [["no", "12", "1", "92%"], ["yes", "3", "4", "57%"]]


def test_figures_from_training_rows_say_so(show):
    text = show(ages()).text("#quality")
    assert "on new rows is not known" in text
    assert "85.0% right on its own training rows" in text
    assert "had not seen" not in text


def test_a_tree_that_imitates_a_model_claims_no_accuracy():
    origin = Origin(teacher="372e6b36", teacher_agreement=0.93)
    text = compile_model(replace(ages(), origin=origin), "html")
    assert "the same answer as its teacher on 93% of held-out rows" in text
    assert "right on its own training rows" not in text


def test_segments_are_ranked_by_rate_and_lead_to_their_leaves(show):
    page = show(ages())
    assert table(page, "#segments tbody") == [
        ["leaf 3", "30 < age ≤ 45", "yes", "75%", "75.0% 6 of 8 rows", "40%"],
        ["leaf 4", "age > 45", "no", "25%", "25.0% 1 of 4 rows", "20%"],
        ["leaf 1", "(age ≤ 30 or missing)", "no", "0%", "0.0% 0 of 8 rows", "40%"],
    ]
    page.click("a[data-leaf='4']")
    assert selected(page) == 4
    page.press(Keys.LEFT)  # the focus has moved to the tree
    assert selected(page) == 3
    page = show(churn(max_leaves=30))
    page.click("#more-segments button")
    assert sum(page.each(".segment", "!element.hidden")) == 30


def test_the_columns_that_are_not_used_are_listed(show):
    model = churn(max_depth=1)
    page = show(model)
    assert table(page, "#importances") == [["contract", "", "100%"]]
    assert all(name in page.text("#unused") for name in {*model.feature_named} - {"contract"})


def test_a_split_shows_how_its_rows_lie_around_the_threshold(show):
    frame = pd.DataFrame({"x": np.arange(100), "y": ["low"] * 70 + ["high"] * 30})
    page = show(treecc.train(frame, algorithm="cart").ir)
    assert page.texts("#details .threshold") == ["69.5"]
    assert page.texts("#details .bin") == ["10 rows: low"] * 7 + ["10 rows: high"] * 3
    assert table(page, ".branch-table") == [["≤ 69.5", "", "70 rows"], ["> 69.5", "", "30 rows"]]


def test_an_unknown_category_is_warned_of_at_its_field(show):
    page = show(churn(max_leaves=12))
    enter(page, contract="weekly")
    assert marked(page, "warning") == {
        "contract": "Training never saw this. It knows monthly, one year, two years."
    }
    assert "training saw no such contract" in page.text("#answer")
    enter(page, contract="Two years")
    assert marked(page, "warning") == {}


def test_a_bad_number_is_marked_even_off_the_path(show):
    page = show(churn(max_leaves=12))
    enter(page, **CUSTOMER)
    assert "monthly_fee" not in page.text("#answer")
    enter(page, monthly_fee="abc")
    assert marked(page, "error") == {
        "monthly_fee": "This is not a number. Training saw 16.01 to 103.97."
    }
    assert (page.text("#answer"), shown(page, ".on-path")) == (
        "No answer: correct monthly_fee.",
        [],
    )
    enter(page, monthly_fee="n/a", tenure_months="-5")
    assert marked(page, "error") == {}
    assert marked(page, "warning") == {"tenure_months": "Training saw only 1 to 72."}


def test_a_date_is_checked_against_the_calendar_and_training(show):
    frame = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=60).date})
    page = show(treecc.train(frame.assign(y=["a"] * 30 + ["b"] * 30), algorithm="cart").ir)
    enter(page, day="2024-02-30")
    assert [*marked(page, "error")] == ["day"]
    enter(page, day="2024-03-01")
    assert marked(page, "warning") == {"day": "Training saw only 2024-01-01 to 2024-02-29."}
    enter(page, day="2024-02-29")
    assert (marked(page, "warning"), page.text(".prediction")) == ({}, "y = b")


def test_the_records_answer_stays_apart_from_the_node_browsed(show):
    page = show(ages())
    enter(page, age="40")
    answer = page.text("#answer")
    assert answer.splitlines()[:2] == ["answer = yes", "yes: 75% · no: 25%"]
    for browse, leaf in ((lambda: click_at(page, frame_of(1)), 1), (lambda: search(page, "4"), 4)):
        browse()
        assert page.text("#details h3") == f"Selected: leaf {leaf} answers no"
        assert page.text("#answer") == answer
        assert table(page, ".reasons tbody") == [["30 < age ≤ 45", "40"]]
        assert shown(page, ".on-path") == [0, 2, 3]


def test_a_small_leaf_has_one_probability_and_a_count(show):
    page = show(smoothed())
    enter(page, x="5")
    for text in (page.text("#answer"), page.text("#details"), page.texts("#node-2")[0]):
        assert "yes: 63%" in text and "2 of 2 rows" in text and "100%" not in text


def test_a_deep_leafs_reasons_are_merged_and_its_path_is_in_view(show):
    page = show(deep(40))
    enter(page, x="16")
    assert table(page, ".reasons tbody") == [["15.5 < x ≤ 16.5", "16"]]
    assert page.text(".prediction") == "answer = no"
    assert all(is_in_view(page, frame_of(node)) for node in (26, 28, 30, 32, 33))
    assert page.each("#overview .route", "element.getAttribute('d').split('M').length") == [18]


def test_a_value_between_a_threshold_and_its_rounding_is_told_the_exact_one(show):
    page = show(stump(2.718281828, (2.5, 2.9)))
    enter(page, x="2.7181")
    assert page.texts(".reasons small") == ["the exact threshold is 2.718281828"]


def test_a_forest_says_that_its_trees_vote_and_offers_the_others(show):
    model = churn(algorithm="forest", trees=20, max_depth=3)
    page = show(model)
    assert page.text("#ensemble").startswith("20 trees vote, and one is shown.")
    enter(page, **CUSTOMER)
    leaves = interpret(model, dict.fromkeys(model.feature_named) | CUSTOMER).leaves
    for number in (0, 13):
        Select(page.find("#tree-number")).select_by_value(str(number))
        assert page.text(".place").startswith(
            f"This is the vote of 20 trees. In tree {number}, the one shown, "
            f"the record reaches leaf {leaves[number]}, so that tree alone answers"
        )
        assert selected(page) == leaves[number]


def test_a_huge_forests_page_is_small_and_says_what_it_leaves_out(visit):
    model = balanced(12)
    text = compile_model(replace(model, trees=model.trees * 100), "html")
    assert len(text) < 1_000_000
    said = visit(text).text("#explorer")
    assert "this page holds 2 of them" in said
    assert "leaves the model's code out: its 409,600 leaves" in said
    assert "only the largest branches are drawn" in said


def test_fit_shows_the_whole_of_a_large_tree_with_an_overview(show):
    page = show(balanced(9))
    page.click("#expand")
    page.click("#fit")
    assert is_in_view(page, "#world .sketch")
    assert page.box("#world .sketch")["height"] > 300
    for view in ("#world", "#overview"):
        assert (
            sum(page.each(f"{view} .boxes", "element.getAttribute('d').match(/z/g).length")) == 1023
        )
    point = middle(page.box("#overview"))
    page.stroke("mouse", (point, point))
    assert shown(page)


@pytest.mark.parametrize("text", ["543", "leaf 543"])
def test_a_leaf_that_is_searched_for_is_centred_and_stays_in_view(show, text):
    page = show(balanced(9))
    page.click("#expand")
    search(page, text)
    assert selected(page) == 543
    assert middle(page.box(frame_of(543))) == pytest.approx(middle(page.box("#viewport")), abs=2)
    assert page.box(frame_of(543))["width"] > 100
    page.stroke("mouse", ((500, 400), (300, 330)))
    for button in ["#zoom-in"] * 3 + ["#zoom-out"] * 5:
        page.click(button)
        assert is_in_view(page, frame_of(543))


def test_search_opens_the_way_to_each_match(show):
    page = show(deep(200))
    assert 301 not in shown(page)
    search(page, "150.5")
    assert (selected(page), page.text("#matches")) == (301, "1 of 2")
    page.press(Keys.ENTER)
    assert selected(page) == 302
    search(page, "nowhere")
    assert page.text("#matches") == "no match"


def test_a_click_selects_a_split_and_only_its_sign_closes_it(show):
    page = show(ages())
    click_at(page, frame_of(2))
    assert (selected(page), shown(page)) == (2, [0, 1, 2, 3, 4])
    click_at(page, "#node-2 .toggle")
    assert shown(page) == [0, 1, 2]
    click_at(page, frame_of(2))
    assert shown(page) == [0, 1, 2, 3, 4]
    page.click("#collapse")
    assert shown(page) == [0]
    page.click("#expand")
    assert shown(page) == [0, 1, 2, 3, 4]
    assert page.texts("#legend li")[:2] == ["no", "yes"]


def test_many_classes_come_largest_first_whole_and_in_their_own_colours(show):
    model = many_classes()
    page, largest_first = show(model), list(model.output.labels[::-1])
    assert page.texts("#legend li") == largest_first
    assert len(set(page.each("#legend i", "element.style.background"))) == 19
    assert [text.split(":")[0] for text in page.texts("#node-0 .mix")][:3] == largest_first[:3]
    frame = page.box(frame_of(0))
    for line in page.boxes("#node-0 .mix"):
        assert frame["left"] < line["left"] and line["right"] < frame["right"]


def test_printing_gives_the_report_and_the_whole_tree_in_colour(show):
    require(shutil.which("pdftotext"), "Poppler")
    model = churn(max_leaves=40)
    pdf = show(model).printed()

    def poppler(*command):
        return subprocess.run(command, input=pdf, capture_output=True, check=True).stdout

    report, _, tree = poppler("pdftotext", "-layout", "-", "-").decode().partition("The tree\n")
    assert all(part in report for part in ("How good is it?", "Segments", "Approved by"))
    assert "Try a record" not in report + tree
    assert set(map(int, re.findall(r"leaf (\d+)", tree))) == set(leaf_rules(model))
    for number in map(str, (1, report.count("\f") + 1)):
        pixels = poppler("pdftoppm", "-r", "100", "-f", number, "-l", number, "-")
        assert bytes(channels(WARM)) * 5 in pixels


def test_buttons_save_the_picture(show):
    page = show(ages())
    picture = ElementTree.fromstring(page.saved("#save-svg", "tree.svg"))
    assert len(picture.findall(".//*[@data-node]")) == 5
    assert {"Tree for answer", "leaf 3 · 8 rows"} <= {t.text for t in picture.findall(".//{*}text")}
    png = page.saved("#save-png", "tree.png")
    assert png.startswith(b"\x89PNG")
    assert int.from_bytes(png[16:20]) == 2 * int(picture.get("width"))


def test_on_a_phone_two_fingers_zoom_and_one_scrolls(show, browser):
    page = show(ages(), PHONE)
    assert page.run("return document.documentElement.scrollWidth") <= PHONE[0]
    before = page.box(frame_of(2))
    x, y = middle(before)
    page.stroke("touch", ((x - 30, y), (x - 60, y)), ((x + 30, y), (x + 60, y)))
    assert page.box(frame_of(2))["width"] == pytest.approx(2 * before["width"], rel=0.2)
    place, scrolled = (
        page.each("#world", "element.getAttribute('transform')"),
        page.run("return scrollY"),
    )
    page.stroke("touch", ((200, y - 100), (200, y + 100)))
    assert page.each("#world", "element.getAttribute('transform')") == place
    if browser == "chromium":  # Firefox's simulated fingers reach the page, but never scroll it
        eventually(lambda: page.run("return scrollY") < scrolled - 100)


def test_dragging_never_leaves_the_window_blank(show):
    page = show(deep(40))
    page.click("#expand")
    search(page, "0")
    for _ in range(4):
        page.stroke("mouse", ((900, 400), (100, 400)))
    window = page.box("#viewport")
    assert any(
        box["right"] > window["left"] and box["top"] < window["bottom"]
        for box in page.boxes(".node")
    )


@pytest.mark.parametrize("key", [Keys.SPACE, Keys.DOWN], ids=["space", "down"])
def test_keys_in_the_side_panel_scroll_it(show, key):
    page = show(ages())
    page.run("document.getElementById('fields').style.height = '3000px'")
    page.click("#panel h3")
    page.press(key)
    eventually(lambda: page.each("#panel", "element.scrollTop") != [0])
    assert (selected(page), shown(page)) == (0, [0, 1, 2, 3, 4])


def test_dragging_pans_and_the_wheel_zooms(show):
    page = show(ages())
    before = page.box(frame_of(0))
    x, y = before["x"] + 10, before["y"] + 10
    page.stroke("mouse", ((x, y), (x + 60, y + 30)))
    after = page.box(frame_of(0))
    assert (after["x"] - before["x"], after["y"] - before["y"]) == pytest.approx((60, 30), abs=1)
    origin = ScrollOrigin.from_element(page.find("#viewport"))
    ActionChains(page.driver).scroll_from_origin(origin, 0, -200).perform()
    eventually(lambda: page.box(frame_of(0))["width"] > 1.2 * before["width"])
    page.click("#fit")
    assert page.box(frame_of(0)) == pytest.approx(before, abs=0.1)


def test_the_keyboard_reaches_everything(show):
    page = show(ages())
    page.run("document.getElementById('viewport').focus()")
    for key, node_id in [("DOWN", 1), ("RIGHT", 2), ("DOWN", 3), ("RIGHT", 4), ("UP", 2)]:
        page.press(getattr(Keys, key))
        assert selected(page) == node_id
    page.press(Keys.ENTER)
    assert shown(page) == [0, 1, 2]
    width = page.box(frame_of(0))["width"]
    page.press("-")
    assert page.box(frame_of(0))["width"] < width
    page.press("/leaf 4")
    assert selected(page) == 4


def test_what_a_person_put_in_force_is_said(show):
    page = show(with_cutoff(ages(), 0.2))
    assert "In force: a cut-off of 20% for yes." in page.text("header")
    enter(page, age="50")
    assert page.text("#answer").splitlines()[:2] == ["answer = yes", "no: 75% · yes: 25%"]
    assert "a cut-off of 20% for yes" in page.text("#answer")


def test_an_override_is_marked_wherever_its_leaf_is(show):
    page = show(overridden(ages(), 3, "no"))
    enter(page, age="40")
    for place in (".segment", "#node-3", "#details", "#answer"):
        assert "set by hand" in page.texts(place)[0]


def test_the_form_reads_a_number_as_the_model_does_and_says_so(show, save):
    rows = [f"{amount},52;{'low' if amount < 1000 else 'high'}" for amount in range(100, 990, 30)]
    rows += [f"{thousands}.860,52;high" for thousands in range(1, 30)]
    model = treecc.train(save("\n".join(["amount;y", *rows])), algorithm="cart")
    page = show(model.ir)
    for typed, reading in (("2.500", "2500"), ("250,5", "250.5")):
        enter(page, amount=typed)
        (answer,) = model.predict(save(f"amount;y\n{typed};", "new.csv"))
        assert page.text(".prediction") == f"y = {answer}"
        assert page.text(".message") == f"Read as {reading}."
    enter(page, amount="2.5")
    assert marked(page, "error") == {
        "amount": "This is not a number. Training saw 100,52 to 29860,52."
    }


def test_a_date_in_the_files_format_is_checked_and_shown(show, save):
    days = pd.date_range("2024-01-01", periods=60).strftime("%d/%m/%Y")
    text = pd.DataFrame({"day": days, "y": ["a"] * 30 + ["b"] * 30}).to_csv(index=False)
    page = show(treecc.train(save(text), algorithm="cart").ir)
    assert page.each("#fields input", "element.placeholder") == ["DD/MM/YYYY"]
    enter(page, day="30/02/2024")
    assert marked(page, "error")["day"].startswith("This is not a date such as DD/MM/YYYY.")
    enter(page, day="03/04/2024")
    assert marked(page, "warning") == {
        "day": "Read as 3 April 2024. Training saw only 2024-01-01 to 2024-02-29."
    }


def test_a_number_is_answered_in_its_unit_and_a_percentage_is_read_out(show):
    frame = pd.DataFrame({"rate": [0.05, 0.1] * 10, "price": [1000.5, 3818.902655] * 10})
    model = treecc.train(frame, algorithm="cart", task="regression").ir
    rate = replace(model.features[0], parsing=ParseOptions(unit=Unit(suffix="%")))
    page = show(replace(model, features=(rate,), output=replace(model.output, unit=Unit("$"))))
    enter(page, rate="8.9%")
    assert (page.text(".prediction"), page.text(".message")) == ("price = $3,819", "")
    enter(page, rate="8.9")
    assert marked(page, "warning") == {"rate": "Read as 890%. Training saw only 5% to 10%."}


@in_one_browser
@pytest.mark.parametrize("algorithm", ["forest", "boosting"])
@pytest.mark.parametrize("target", ["churned", "plan", "monthly_fee"])
def test_an_ensembles_reasons_are_the_shap_values_of_its_answer(show, customers, algorithm, target):
    model = treecc.Model(churn(target=target, algorithm=algorithm, trees=4, max_depth=4))
    page, names = show(model.ir), [feature.name for feature in model.ir.tested_features]
    rows = customers[:6].assign(payment=["barter", *customers["payment"][1:6]])
    for position, answer in enumerate(model.predict(rows)):
        row = rows[position : position + 1]
        page.run(TYPE_RECORD, ["" if row[n].isna().item() else str(row[n].item()) for n in names])
        wanted = model.contributions(row, label=answer if model.labels else None).iloc[0, :-1]
        shown = {
            reason.split(" is ")[0]: float(effect)
            for reason, effect in table(page, ".reasons tbody")
        }
        assert list(shown)[:2] == wanted.abs().nlargest(2).index.tolist()
        assert shown == pytest.approx(wanted[list(shown)].to_dict(), rel=0.01)


def test_clear_and_panning_leave_the_tree_in_view(show):
    page = show(deep(40))
    enter(page, x="16")
    page.click("#record [type=reset]")
    assert (selected(page), page.text("#answer")) == (0, "")
    page.click("#expand")
    search(page, "0")
    page.run("document.getElementById('viewport').focus()")
    keys = ActionChains(page.driver).key_down(Keys.SHIFT).send_keys(Keys.RIGHT * 30)
    keys.key_up(Keys.SHIFT).perform()
    window = page.box("#viewport")
    assert any(
        box["right"] > window["left"] and box["top"] < window["bottom"]
        for box in page.boxes(".node")
    )


def test_a_png_that_nobody_could_read_points_to_svg(show):
    page = show(balanced(10))
    page.click("#expand")
    page.click("#save-png")
    assert "Use Save SVG" in page.text("#not-saved")


def test_a_printed_record_shows_what_was_typed(show):
    require(shutil.which("pdftotext"), "Poppler")
    page = show(churn(max_leaves=12))
    enter(page, **CUSTOMER, monthly_fee="77.25")
    printed = subprocess.run(
        ["pdftotext", "-layout", "-", "-"], input=page.printed(), capture_output=True, check=True
    )
    assert re.search(r"monthly_fee +77\.25", printed.stdout.decode())


@in_one_browser  # Firefox does not report the text of an `attr()`
def test_on_a_phone_each_figure_of_a_segment_is_named(show):
    page = show(ages(), PHONE)
    names = page.each(".segment:first-child td", "getComputedStyle(element, '::before').content")
    assert names[1:] == ['"Answer"', '"Probability of yes"', '"In training: yes"', '"Size"']


@in_one_browser
@pytest.mark.parametrize("shape", SHAPES)
def test_the_form_gives_the_models_answers(show, shape):
    model = random_model(7, shape, splits=20)
    number = len(model.trees) - 1
    page = show(model, tree=number)
    for row in random_rows(model, 7, 25):
        cells = [row[feature.name] for feature in model.tested_features]
        typed = ["" if cell is None else visible(str(cell)) for cell in cells]
        prediction, leaf = page.run(TYPE_RECORD, typed)
        expected = interpret(model, row)
        assert leaf == expected.leaves[number]
        text = prediction.removeprefix("target = ")
        if model.output.is_classifier:
            assert text == visible(str(expected.prediction))
        else:
            (exact,) = page.each(".prediction", "Number(element.title)")
            assert exact == pytest.approx(expected.prediction, rel=1e-9)
            assert float(text.replace(",", "")) == pytest.approx(exact, rel=1e-3)


@in_one_browser
def test_names_are_shown_as_typed(show):
    for name in [*ODD_NAMES, "__proto__", "<img src=x onerror=alert(1)>"]:
        page = show(named(name))
        assert page.texts(".box .title").count(name) == 2
        assert page.driver.title == f"Predicting {name}"
        assert page.run(TYPE_RECORD, [name])[0] == f"{name} = {name}"


def test_a_long_list_is_shortened_and_spelt_out_below(show):
    values = [f"city {number:02}" for number in range(31)]
    page = show(grouped(values))
    assert page.texts("#node-1 .label text")[-2:] == ["+21 more", "see note 1"]
    assert page.texts("#node-1 .label title") == [", ".join(values[:-1])]
    assert f"Note 1. city: {', '.join(values[:-1])}" in page.texts("#notes p")


def test_a_record_stops_at_a_depth_cut(show):
    page = show(ages(), max_depth=1)
    assert page.texts("#node-2 .cut") == ["+ 2 leaves not shown"]
    assert page.run(TYPE_RECORD, ["40"]) == ["answer = yes", 2]


def test_a_tree_that_is_only_a_root(show):
    assert show(only_root()).run(TYPE_RECORD, []) == ["answer = yes", 0]


@in_one_browser
@pytest.mark.parametrize(
    ("make", "size", "cell", "leaf"),
    [(deep, 3_000, "2999", 5_999), (wide, 10_000, "v09000", 9_001)],
)
def test_a_huge_tree_keeps_few_elements(show, make, size, cell, leaf):
    page = show(make(size))
    assert len(shown(page)) < 40
    page.click("#expand")
    assert len(page.texts("#world *")) < 300
    assert page.run(TYPE_RECORD, [cell])[1] == leaf
    assert is_in_view(page, frame_of(leaf))
