"""Charts, checked by what was really plotted."""

from random import Random

from workings.evals.suites.data import MONTHS, amount, as_csv, column, grouped, ledger
from workings.evals.suites.making import Parts, parts, task


@task
def line(rng: Random) -> Parts:
    rows = [{"month": month, "visitors": rng.randint(1_200, 9_000)} for month in MONTHS]
    return parts(
        "Draw a line chart of visitors by month from museum.csv, in the file's order, with the title "
        '"Monthly visitors". Save it as visitors.png.',
        files={"museum.csv": as_csv(rows)},
        checks=[
            {
                "chart": "line",
                "series": [column(rows, "visitors")],
                "title": "Monthly visitors",
                "file": "visitors.png",
            }
        ],
        code="""
            museum = pd.read_csv("museum.csv")
            plt.plot(museum["month"], museum["visitors"])
            plt.title("Monthly visitors")
            plt.savefig("visitors.png")
        """,
        answer="The chart is in visitors.png.",
    )


@task
def histogram(rng: Random) -> Parts:
    # No value lies on an edge, where libraries differ over the bin.
    minutes = [int(rng.triangular(0, 60, 20)) + amount(rng, 0.1, 0.9, 1) for _ in range(240)]
    counts = [sum(edge < value < edge + 10 for value in minutes) for edge in range(0, 60, 10)]
    return parts(
        "Plot a histogram of the minutes in commutes.csv, showing counts, with bin edges at 0, 10, 20, 30, 40, "
        '50 and 60. Label the x axis "Minutes" and save it as commutes.png.',
        files={"commutes.csv": as_csv([{"trip": n, "minutes": value} for n, value in enumerate(minutes, 1)])},
        checks=[{"chart": "histogram", "series": [counts], "x_label": "Minutes", "file": "commutes.png"}],
        code="""
            plt.hist(pd.read_csv("commutes.csv")["minutes"], bins=range(0, 61, 10))
            plt.xlabel("Minutes")
            plt.savefig("commutes.png")
        """,
        answer="The histogram is in commutes.png.",
    )


@task
def heatmap(rng: Random) -> Parts:
    stations, quarters = ("Airport", "Central", "Docks"), ("Q1", "Q2", "Q3", "Q4")
    rows = [
        {"station": station, "quarter": quarter, "rentals": rng.randint(100, 900)}
        for station in stations
        for quarter in quarters
        for _ in range(3)
    ]
    rng.shuffle(rows)
    cells = [[sum(column(rows, "rentals", station=s, quarter=q)) for q in quarters] for s in stations]
    return parts(
        "From bikes.csv, draw a heatmap of total rentals with a row for each station (alphabetical, from the "
        "top) and a column for each quarter (in order). Name the rows and columns on the axes, and save it as "
        "rentals.png.",
        files={"bikes.csv": as_csv(rows)},
        checks=[
            {"chart": "heatmap", "series": cells, "labels": [*stations, *quarters], "file": "rentals.png"}
        ],
        code="""
            cells = pd.read_csv("bikes.csv").pivot_table("rentals", "station", "quarter", aggfunc="sum")
            plt.imshow(cells)
            plt.xticks(range(len(cells.columns)), cells.columns)
            plt.yticks(range(len(cells.index)), cells.index)
            plt.savefig("rentals.png")
        """,
        answer="The heatmap is in rentals.png.",
    )


@task
def bar(rng: Random) -> Parts:
    departments = ("Design", "Finance", "Legal", "Research", "Support")
    rows = ledger(rng, "receipt,department,cost", departments, 10, 600)
    totals = [round(sum(costs), 2) for costs in grouped(rows, "department", "cost").values()]
    return parts(
        "Make a bar chart of the total cost for each department in expenses.csv, with the departments named "
        "in alphabetical order, and give it a title. Save it as costs.png.",
        files={"expenses.csv": as_csv(rows)},
        checks=[
            {
                "chart": "bar",
                "series": [totals],
                "labels": list(departments),
                "title": True,
                "file": "costs.png",
                "tolerance": 0.01,
            }
        ],
        code="""
            totals = pd.read_csv("expenses.csv").groupby("department")["cost"].sum()
            plt.bar(totals.index, totals)
            plt.title("Cost by department")
            plt.savefig("costs.png")
        """,
        answer="The chart is in costs.png.",
    )


@task
def scatter(rng: Random) -> Parts:
    weights = rng.sample(range(900, 2_300), 30)
    litres = [round(weight / 220 + rng.gauss(0, 0.6), 1) for weight in weights]
    rows = [{"weight_kg": x, "litres_per_100km": y} for x, y in zip(weights, litres, strict=True)]
    labels = {"x_label": "Weight", "y_label": "Fuel use"}
    return parts(
        'Make a scatter plot from cars.csv with weight_kg on the x axis, labelled "Weight", and '
        'litres_per_100km on the y axis, labelled "Fuel use". Save it as cars.png.',
        files={"cars.csv": as_csv(rows)},
        checks=[{"chart": "scatter", "series": [litres], "x": weights, **labels, "file": "cars.png"}],
        code="""
            cars = pd.read_csv("cars.csv")
            plt.scatter(cars["weight_kg"], cars["litres_per_100km"])
            plt.xlabel("Weight")
            plt.ylabel("Fuel use")
            plt.savefig("cars.png")
        """,
        answer="The plot is in cars.png.",
    )
