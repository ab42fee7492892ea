"""From one file format to another."""

import json
from random import Random

from workings.evals.suites.data import REGIONS, Row, amount, as_csv, as_xlsx, as_zip, days, ledger
from workings.evals.suites.making import Parts, parts, task


@task
def csv_to_excel(rng: Random) -> Parts:
    rows = ledger(rng, "item,aisle,price", ("bakery", "dairy", "frozen"), 1, 15, 25)
    return parts(
        'Convert prices.csv to an Excel workbook, prices.xlsx, with one sheet named "Prices" and the same '
        "columns and rows.",
        files={"prices.csv": as_csv(rows)},
        checks=[
            {"table": "prices.xlsx", "rows": rows, "exact_columns": True},
            {"file": "prices.xlsx", "sheets": ["Prices"]},
        ],
        code='pd.read_csv("prices.csv").to_excel("prices.xlsx", sheet_name="Prices", index=False)',
        answer="The workbook is prices.xlsx.",
    )


@task
def nested_json_to_csv(rng: Random) -> Parts:
    orders: list[Row] = [
        {
            "order_id": f"A{number}",
            "customer": {"name": rng.choice(("Amara", "Bo", "Chidi", "Dana")), "region": rng.choice(REGIONS)},
            "items": [
                {"product": product, "quantity": rng.randint(1, 9)}
                for product in rng.sample(("lamp", "desk", "chair", "shelf"), rng.randint(1, 3))
            ],
        }
        for number in range(101, 116)
    ]
    lines = [
        {"order_id": order["order_id"], "customer_name": order["customer"]["name"], **item}
        for order in orders
        for item in order["items"]
    ]
    return parts(
        "Flatten orders.json into lines.csv, with a row for each item of each order and exactly the columns "
        "order_id, customer_name, product and quantity.",
        files={"orders.json": json.dumps(orders, indent=1)},
        checks=[{"table": "lines.csv", "rows": lines, "exact_columns": True}],
        code="""
            import json
            with open("orders.json") as file:
                lines = pd.json_normalize(json.load(file), "items", ["order_id", ["customer", "name"]], sep="_")
            lines[["order_id", "customer_name", "product", "quantity"]].to_csv("lines.csv", index=False)
        """,
        answer="The order lines are in lines.csv.",
    )


@task
def sheets_to_parquet(rng: Random) -> Parts:
    sheets = {
        depot: [{"part": f"P{number}", "stock": rng.randint(0, 500)} for number in range(201, 211)]
        for depot in ("Leeds", "Cardiff", "Dundee")
    }
    stacked = [{"depot": depot, **row} for depot, rows in sheets.items() for row in rows]
    return parts(
        "stock.xlsx has a sheet for each depot. Stack them into one Parquet file, stock.parquet, with the "
        "columns depot (the sheet's name), part and stock.",
        files={"stock.xlsx": as_xlsx(sheets)},
        checks=[{"table": "stock.parquet", "rows": stacked}],
        code="""
            sheets = pd.read_excel("stock.xlsx", sheet_name=None)
            stacked = pd.concat(rows.assign(depot=depot) for depot, rows in sheets.items())
            stacked[["depot", "part", "stock"]].to_parquet("stock.parquet", index=False)
        """,
        answer="The stacked sheets are in stock.parquet.",
    )


@task
def zip_to_json(rng: Random) -> Parts:
    rows = [{"meter": f"M{number}", "kwh": amount(rng, 2, 60)} for number in range(101, 125)]
    members = {f"{day}.csv": as_csv(rows[index::3]) for index, day in enumerate(days("2024-05-06", 3))}
    return parts(
        "Combine the rows of all the CSV files in meters.zip into meters.json: one JSON array of objects, each "
        "with the keys meter and kwh (a number).",
        files={"meters.zip": as_zip(members)},
        checks=[{"table": "meters.json", "rows": rows}],
        code="""
            import zipfile
            with zipfile.ZipFile("meters.zip") as archive:
                readings = pd.concat([pd.read_csv(archive.open(name)) for name in archive.namelist()])
            readings.to_json("meters.json", orient="records")
        """,
        answer="The readings are in meters.json.",
    )
