"""`result.chart`, as E2B's unmodified SDK reads it."""

import pytest
from e2b_code_interpreter import Sandbox as E2BSandbox
from e2b_code_interpreter import charts
from support.serving import serving

from workings import Sandbox

IMPORTS = "import matplotlib.pyplot as plt, numpy as np, pandas as pd\nplt.rc('figure', dpi=30)\n"


@pytest.fixture
def box(monkeypatch):
    with serving() as server:
        for name in ("E2B_API_URL", "E2B_SANDBOX_URL"):
            monkeypatch.setenv(name, server.url)
        monkeypatch.setenv("E2B_API_KEY", server.key)
        monkeypatch.setenv("E2B_DOMAIN", "localhost")
        with E2BSandbox.create() as box:
            yield box


def drawn(box, *figures):
    execution = box.run_code(IMPORTS + "".join(f"{code}\nplt.show()\n" for code in figures))
    assert execution.error is None, execution.error.traceback
    assert all(result.png for result in execution.results)
    return [result.chart for result in execution.results]


def series(chart):
    return {each.label: each.points for each in chart.elements}


def bars(chart):
    return [(each.group, each.label, each.value) for each in chart.elements]


def test_lines_and_points(box):
    line, named, dated, monthly = drawn(
        box,
        "plt.plot([1, 2, 3], [10, np.nan, 1000], label='cost'); plt.plot([1, 2], [5, 6]); plt.axhline(7)\n"
        "plt.title('Costs'); plt.xlabel('Time (s)'); plt.ylabel('Cost [EUR]'); plt.yscale('log')",
        "plt.scatter(['a', 'b'], [1, 2]); plt.scatter(['b'], [3]); plt.legend(['old', 'new'])",
        "plt.plot(np.array(['2024-01-01', '2024-03-05T12:00'], 'datetime64'), [1, 2])",
        "pd.Series([1, 2, 3], pd.date_range('2024-01-01', periods=3, freq='MS')).plot()",
    )
    assert (type(line), line.title) == (charts.LineChart, "Costs")
    assert series(line) == {"cost": [(1, 10), (3, 1000)], "Line 1": [(1, 5), (2, 6)]}
    assert (line.x_label, line.x_unit, line.y_unit) == ("Time (s)", "s", "EUR")
    assert (line.x_scale, line.y_scale, 100 in line.y_ticks) == ("linear", "log", True)
    assert (type(named), named.title, named.x_scale) == (charts.ScatterChart, None, "categorical")
    assert series(named) == {"old": [("a", 1), ("b", 2)], "new": [("b", 3)]}
    assert (named.x_ticks, named.x_tick_labels) == ([0, 1], ["a", "b"])
    assert series(dated) == {"Line 0": [("2024-01-01T00:00:00", 1), ("2024-03-05T12:00:00", 2)]}
    assert (dated.x_scale, dated.x_ticks[0][:5]) == ("datetime", "2024-")
    assert series(monthly) == {"Line 0": [(f"2024-0{n}-01T00:00:00", n) for n in (1, 2, 3)]}


def test_bars_pies_and_boxes(box):
    grouped, lying, histogram, pie, boxes = drawn(
        box,
        "pd.DataFrame({'old': [1, -2], 'new': [3, 4]}, ['N', 'S']).plot.bar(stacked=True)",
        "plt.barh(['a', 'b'], [5, 5], xerr=1, capsize=2); plt.xlabel('Mass (kg)')",
        "plt.hist([0, 1, 1, 3], bins=2)",
        "plt.pie([1, 3], labels=['few', 'many'], radius=2)",
        "plt.boxplot([[1, 2, 3, 4, 100], [], [6, 7, 8]], positions=[3, 2, 1], tick_labels=['x', 'none', 'y'])",
    )
    assert bars(grouped) == [("old", "N", 1), ("old", "S", -2), ("new", "N", 3), ("new", "S", 4)]
    assert (bars(lying), lying.y_unit) == ([("Group 0", "a", 5), ("Group 0", "b", 5)], "kg")
    assert bars(histogram) == [("Group 0", "0.75", 3), ("Group 0", "2.25", 1)]
    assert [(each.label, each.angle, each.radius) for each in pie.elements] == [
        ("few", 90, 2),
        ("many", 270, 2),
    ]
    assert [tuple(vars(each).values()) for each in boxes.elements] == [
        ("y", 6, 6.5, 7, 7.5, 8, []),
        ("x", 1, 2, 3, 4, 4, [100]),
    ]


def test_subplots_and_mixed_kinds_are_super_charts(box):
    (chart,) = drawn(
        box,
        "import seaborn as sns\nfigure, (a, b, c, d) = plt.subplots(1, 4); figure.suptitle('All')\n"
        "df = pd.DataFrame({'k': list('ppqq') * 2, 'h': list('uv') * 4, 'n': range(8)})\n"
        "sns.barplot(df, x='k', y='n', hue='h', ax=a); sns.boxplot(df, y='k', x='n', ax=b)\n"
        "c.scatter([1, 2], [1, 3]); c.plot([1, 2], [1, 2]); c.set_title('Fit'); plt.colorbar(d.imshow([[1]]))",
    )
    assert (type(chart), chart.title) == (charts.SuperChart, "All")
    hued, boxes, mixed, picture = chart.elements
    assert bars(hued) == [("u", "p", 2), ("u", "q", 4), ("v", "p", 3), ("v", "q", 5)]
    assert [(each.label, each.median) for each in boxes.elements] == [("p", 2.5), ("q", 4.5)]
    assert (mixed.title, [each.type for each in mixed.elements]) == ("Fit", ["line", "scatter"])
    assert (picture.type, picture.elements) == ("unknown", [])


def test_a_huge_plot_has_its_picture_and_no_data(box):
    huge, *large = drawn(
        box,
        "plt.plot(np.arange(50_001)); plt.title('Huge')",
        *(f"plt.plot(np.arange(50_000) + {n}); plt.axis('off'); plt.title('{n}')" for n in range(5)),
    )
    assert (huge.type, huge.title, huge.elements) == ("unknown", "Huge", [])
    assert [sum(len(each.points) for each in chart.elements) for chart in large] == [*[50_000] * 4, 0]
    failed = box.run_code("plt.plot([4, 2]); 1 / 0")
    assert (failed.error.name, series(failed.results[0].chart)) == (
        "ZeroDivisionError",
        {"Line 0": [(0, 4), (1, 2)]},
    )


def test_other_sandboxes_do_none_of_this():
    with Sandbox() as box:
        box.run(f"{IMPORTS}plt.plot([1, 2]); plt.show()")
        loaded = "import sys; [name for name in sys.modules if name.endswith(('.chart_data', '.checking.drawing'))]"
        assert box.run(loaded).data == []
