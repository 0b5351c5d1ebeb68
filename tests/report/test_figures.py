"""What a chart's picture draws, read back from its SVG."""

import math
import re
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from eprofits.report._chart import BLUE, RED, Axis, Chart
from eprofits.report._html import _unbroken
from eprofits.report._scale import Scale
from eprofits.report._svg import svg
from eprofits.report._typesetting import ems, isolated, wrapped

SVG = "{http://www.w3.org/2000/svg}"
X = Axis("x", "Across")
Y = Axis("y", "Up")


def drawn(chart):
    return ElementTree.fromstring(svg(chart, legend=False))


def corners(picture, **look):
    """The points of each path that has this look."""
    paths = [path for path in picture.iter(f"{SVG}path") if look.items() <= path.attrib.items()]
    pairs = [re.findall(r"[ML](\S+) ([^ML]+)", path.get("d")) for path in paths]
    return [[(float(x), float(y)) for x, y in points] for points in pairs]


def label_places(picture, coordinate):
    return {text.text: float(text.get(coordinate)) for text in picture.iter(f"{SVG}text")}


def test_a_line_passes_the_ticks_of_its_values():
    chart = Chart(X, Y)
    chart.add("a", "a", [0, 20, 40, 50], [1000, 3000, math.nan, 5000])
    picture = drawn(chart)
    [[first, second, last]] = corners(picture, stroke=BLUE)
    across = label_places(picture, "x")
    up = label_places(picture, "y")
    assert [first[0], second[0], last[0]] == [across["0"], across["20"], across["50"]]
    assert first[1] - second[1] == pytest.approx(up["1,000"] - up["3,000"], abs=0.2)
    assert last[1] == pytest.approx(up["5,000"], abs=6)


@pytest.mark.parametrize(("layout", "along", "gain"), [("rows", 0, 1), ("plain", 1, -1)])
def test_a_loss_points_away_from_a_gain(layout, along, gain):
    chart = Chart(X, Y, layout=layout)
    chart.bars(RED, "Profit", ["gain", "loss"], [100, -300])
    up, down = corners(drawn(chart), fill=RED)
    assert up[0][along] == down[0][along]
    length = up[2][along] - up[0][along]
    assert length * gain > 0
    assert down[2][along] - down[0][along] == pytest.approx(-3 * length, abs=0.5)


def test_stacked_bars_stand_on_those_of_their_own_sign():
    chart = Chart(X, Y, stacked=True)
    for height in (5, -2, 3):
        chart.bars(RED, str(height), ["May"], [height])
    first, loss, second = corners(drawn(chart), fill=RED)
    assert loss[0][1] == first[0][1]
    assert second[0][1] == first[2][1]


def test_series_differ_in_more_than_colour():
    chart = Chart(X, Y)
    for rank in range(5):
        chart.model(rank, "line", "line", [0, 1], [0, rank])
        chart.rival(rank, "point", 1, rank)
    assert len({(series.dash, series.symbol) for series in chart.series}) == 10


def test_calibration_is_drawn_as_far_as_its_points_go(study):
    table = study.figures["calibration"].data
    diagonal = table.filter(series="Perfectly calibrated")
    points = table.filter(table["series"] != "Perfectly calibrated")
    assert diagonal["observed"].max() == max(points["observed"].max(), points["predicted"].max())


@pytest.mark.parametrize(
    "name",
    [
        "Входов за последние 30 дней: 0 to 19",
        "Durchschnittliche Nutzungsdauer pro Woche im letzten Quartal in Minuten: 0 to 19",
        "<b>&amp;解約予測モデル" * 6,
    ],
)
def test_a_label_is_written_whole(name):
    chart = Chart(X, Y, layout="rows")
    chart.bars(RED, "Risk", [name], [1])
    assert name.replace(" ", "") in "".join(drawn(chart).itertext()).replace(" ", "")


@pytest.mark.parametrize("name", ["כניסות ב-30 ימים (אחרונים)", "عدد مرات الدخول 2"])
def test_a_name_that_runs_from_right_to_left_leaves_its_range_alone(name):
    assert isolated(f"{name}: 0 to 19") == f"\u2067{name}\u2069: 0 to 19"
    assert _unbroken(f"<{name}: 0 to 19") == f"&lt;<bdi>{name}</bdi>: 0 to 19"


@given(st.text("aWi 解ש_", max_size=60), st.floats(1, 30))
def test_wrapped_lines_fit_and_lose_no_letter(text, room):
    lines = wrapped(text, room)
    assert all(ems(line) <= room for line in lines)
    assert "".join(lines).replace(" ", "") == text.replace(" ", "")


@given(st.lists(st.floats(-1e12, 1e12), max_size=4))
def test_an_axis_has_distinct_ticks_around_any_values(values):
    scale = Scale.covering(values, may_count=True)
    labels = Y.ticks(scale.ticks(most_steps=8))
    assert all(0 <= scale(value) <= 1 for value in values)
    assert 2 <= len(set(labels)) == len(labels) <= 9
