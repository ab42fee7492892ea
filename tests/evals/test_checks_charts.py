import dataclasses
import io

import pytest
from PIL import Image
from support.attempts import done_by, mistakes, problem, records, step

START = """
import os, numpy as np, pandas as pd, seaborn as sns, matplotlib.pyplot as plt
t = pd.DataFrame({"k": ["West", "East", "North"], "a": [3, 1, 2], "b": [5, 7, 6]})
v = [1, 1, 2, 3, 3, 3]
long = pd.DataFrame({"k": ["p"] * 3 + ["q"] * 3, "v": v})
"""
BARS = {"chart": "bar", "series": [[3, 1, 2]], "labels": ["West", "East", "North"]}
TWO = {"series": [[3, 1, 2], [5, 7, 6]]}
COUNTS = {"chart": "histogram", "series": [[2, 1, 3]], "total": 6}
POINTS = {"chart": "scatter", "x": [3, 1, 2], "series": [[5, 7, 6]]}
GRID = {"chart": "heatmap", "series": [[3, 5], [1, 7], [2, 6]]}
BOXES = {"chart": "box", "series": [[1, 3]], "labels": ["p", "q"]}
LINE = {"chart": "line", "series": [[3, 1, 2]]}
COMMON = [
    ("plt.bar(t.k, t.a)", BARS, None),
    ("plt.bar(t.k, t.a[::-1])", BARS, "wrong places"),
    ("plt.plot(t.k, t.a)", BARS, "drew line"),
    ("plt.hist(v, bins=3)", COUNTS, None),
    ("plt.figure()", LINE, "blank"),
]
OTHERS = [
    ("plt.imshow(t[['a', 'b']])", GRID, None),
    ("plt.plot(t.a); plt.title('Sales by day')", LINE | {"title": "sales"}, None),
    ("plt.plot(t.a)", LINE | {"y_label": True}, "no label on the y axis"),
    ("plt.gca()", LINE, "empty axes"),
    ("t.set_index('k').a.sort_values().plot.barh()", BARS, None),
    ("sns.barplot(t, x='k', y='a', hue='k')", BARS, None),
    ("sns.barplot(t, y='k', x='a')", BARS, None),
    ("plt.bar(range(3), t.a)", BARS, "no label"),
    ("plt.bar(t.k, t.b)", BARS, "no series"),
    ("t.plot.bar(x='k', stacked=True)", {"chart": "bar", **TWO, "labels": ["a", "b"]}, None),
    ("t.plot(x='k')", {"chart": "line", **TWO, "labels": ["b", "a"]}, "is labelled"),
    ("t.plot(x='k', subplots=True)", {"chart": "line", **TWO, "x_label": "k"}, None),
    ("plt.plot(t.a); plt.title('T'); plt.twinx().plot(t.b)", {"chart": "line", **TWO, "title": True}, None),
    ("pd.Series([3, 1, 2], pd.date_range('2024-01-01', periods=3)).plot()", LINE, None),
    ("sns.lineplot(x=pd.date_range('2024-01-01', periods=3), y=t.a)", LINE, None),
    ("plt.plot([1, 2, 3])", LINE, "wrong places"),
    ("sns.histplot(v, bins=3, kde=True)", COUNTS, None),
    ("plt.hist(v, bins=3, histtype='step')", COUNTS, None),
    ("pd.Series(v).plot.hist(bins=3, rwidth=0.8)", COUNTS, None),
    ("plt.stairs(*np.histogram(v, 3))", COUNTS, None),
    ("plt.hist(v[1:])", {"chart": "histogram", "total": 6}, "counts 5"),
    ("plt.bar([1, 2, 3], [2, 1, 3])", COUNTS, "drew bar"),
    ("plt.hist(v, bins=3)", {"chart": "bar"}, "drew histogram"),
    ("sns.scatterplot(t, x='a', y='b', hue='k')", POINTS, None),
    ("plt.plot(t.a, t.b, 'o')", POINTS, None),
    ("plt.scatter(t.a, t.b[::-1])", POINTS, "wrong places"),
    ("sns.heatmap(t.set_index('k'), annot=True)", GRID | {"labels": ["West", "b"]}, None),
    ("plt.pcolormesh(t[['a', 'b']].T); plt.colorbar()", GRID, None),
    ("plt.imshow([[3, 7], [1, 5], [2, 6]])", GRID, "not those expected"),
    ("t.set_index('k').a.plot.pie()", BARS | {"chart": "pie"}, None),
    ("plt.pie(t.a, labels=t.k[::-1])", BARS | {"chart": "pie"}, "no series"),
    ("sns.boxplot(long, y='k', x='v')", BOXES, None),
    ("long.boxplot(by='k')", BOXES, None),
    ("plt.boxplot(v)", {"chart": "line"}, "drew box"),
]


@pytest.mark.parametrize(
    "cases", [COMMON, pytest.param(OTHERS, marks=pytest.mark.slow)], ids=["common", "others"]
)
def test_charts_that_were_saved_and_closed(cases):
    steps = [
        f"{code}\nplt.savefig('{at}.png', dpi=30); plt.close('all')" for at, (code, _, _) in enumerate(cases)
    ]
    attempt, played = done_by(START, *steps)
    assert played.errors == []
    checks = [(spec | {"file": f"{at}.png"}, words) for at, (_, spec, words) in enumerate(cases)]
    assert mistakes(checks, attempt, played) == []


def test_a_chart_that_was_shown_is_drawn_again():
    attempt, _ = done_by(START + "plt.bar(t.k, t.a); plt.show()")
    assert mistakes([(BARS, None), (LINE, "drew bar")], attempt) == []


@pytest.mark.slow
def test_a_chart_must_have_been_delivered():
    saved = START + "plt.bar(t.k, t.a); plt.savefig('c.png'); plt.close()"
    attempt, played = done_by(saved)
    Image.new("RGB", (9, 9), "white").save(white := io.BytesIO(), "PNG")
    assert "blank" in problem(
        BARS, dataclasses.replace(attempt, files=records({"c.png": white.getvalue()})), played
    )
    assert "saved none" in problem(BARS, *done_by(saved, "os.remove('c.png')"))
    assert "drew line" in problem(BARS, *done_by(saved, "plt.plot(t.a); plt.savefig('c.png'); plt.close()"))
    assert problem(BARS | {"file": "d.png"}, *done_by(saved, "os.rename('c.png', 'd.png')")) is None


@pytest.mark.slow
def test_a_chart_drawn_by_a_script_in_the_shell():
    code = "import matplotlib.pyplot as plt; plt.plot([3, 1, 2]); plt.savefig('c.pdf')"
    attempt, played = done_by(step(f'python -c "{code}"', "shell"))
    assert mistakes([(LINE, None), (BARS, "drew line")], attempt, played) == []
