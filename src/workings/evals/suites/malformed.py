"""Files that a plain reader refuses or misreads."""

import json
from random import Random
from statistics import fmean

from workings.evals.suites.data import as_csv, column, ledger
from workings.evals.suites.making import Parts, near, parts, task


@task
def european_export(rng: Random) -> Parts:
    rows = ledger(rng, "Beleg,Filiale,Umsatz", ("Köln", "München", "Zürich"), 400, 9_000)
    swapped = str.maketrans(",.", ".,")
    written = [row | {"Umsatz": f"{row['Umsatz']:,.2f}".translate(swapped)} for row in rows]
    return parts(
        "umsatz.csv comes from our German accounting system. What is the total Umsatz of the München branch? "
        "Write it with a decimal point and 2 decimals.",
        files={"umsatz.csv": as_csv(written, ";").replace("\n", "\r\n").encode("cp1252")},
        checks=[near(sum(column(rows, "Umsatz", Filiale="München")))],
        code="""
            sales = pd.read_csv("umsatz.csv", sep=";", decimal=",", thousands=".", encoding="cp1252")
            print(f"Total: {sales.loc[sales['Filiale'] == 'München', 'Umsatz'].sum():.2f}")
        """,
    )


@task
def titles_and_totals(rng: Random) -> Parts:
    rows = ledger(rng, "shipment,carrier,weight_kg", ("air", "rail", "road"), 30, 800, 45)
    weights = column(rows, "weight_kg")
    report = f"Freight report\nPrinted by the dispatch office\n\n{as_csv(rows)}Total,,{sum(weights):.2f}\n"
    return parts(
        "What is the mean weight of a shipment in freight.csv, in kilograms to 2 decimals?",
        files={"freight.csv": report},
        checks=[near(fmean(weights))],
        code="""
            shipments = pd.read_csv("freight.csv", skiprows=3).query("shipment != 'Total'")
            print(f"Mean weight: {shipments['weight_kg'].mean():.2f} kg")
        """,
    )


@task
def broken_lines(rng: Random) -> Parts:
    rows = ledger(rng, "request,route,latency_ms", ("/cart", "/login", "/search"), 15, 900, 120)
    broken = set(rng.sample(range(3, len(rows)), 9))
    lines = [json.dumps(row)[: rng.randint(8, 40) if n in broken else None] for n, row in enumerate(rows)]
    return parts(
        "Some lines of requests.jsonl were cut short in a crash. Skipping the lines that are not valid JSON, "
        "what is the mean latency_ms of the /search route, to 2 decimals?",
        files={"requests.jsonl": "\n".join(lines) + "\n"},
        checks=[
            near(
                fmean(
                    column((r for n, r in enumerate(rows) if n not in broken), "latency_ms", route="/search")
                )
            )
        ],
        code="""
            import json
            with open("requests.jsonl") as file:
                requests = pd.DataFrame([json.loads(line) for line in file if line.rstrip().endswith("}")])
            print(f"Mean latency: {requests.loc[requests['route'] == '/search', 'latency_ms'].mean():.2f} ms")
        """,
    )
