"""Totals, rankings, pivots and joins."""

from random import Random

from workings.evals.suites.data import REGIONS, Row, amount, as_csv, column, dealt, grouped, ledger
from workings.evals.suites.making import Parts, near, parts, task, winner


@task
def totals_table(rng: Random) -> Parts:
    rows = ledger(rng, "order_id,region,revenue", REGIONS, 20, 900)
    groups = grouped(rows, "region", "revenue")
    totals = [{"region": region, "revenue": sum(values)} for region, values in groups.items()]
    return parts(
        "From sales.csv, save the total revenue of each region as totals.csv, with the columns region and "
        "revenue (2 decimals).",
        files={"sales.csv": as_csv(rows)},
        checks=[{"table": "totals.csv", "rows": totals, "tolerance": 0.01}],
        code='pd.read_csv("sales.csv").groupby("region")["revenue"].sum().round(2).to_csv("totals.csv")',
        answer="The totals are in totals.csv.",
    )


@task
def top_group(rng: Random) -> Parts:
    farms = ("Ashgrove", "Birchwood", "Cedarhill", "Dunmore", "Elmstead")
    rows = ledger(rng, "load_id,farm,tonnes", farms, 4, 30, 90)
    totals = {farm: sum(loads) for farm, loads in grouped(rows, "farm", "tonnes").items()}
    best = max(totals, key=totals.__getitem__)
    # One more load for the leader, so that there is never a tie.
    rows.append({"load_id": "L1091", "farm": best, "tonnes": amount(rng, 4, 30)})
    return parts(
        "Which farm in harvest.csv delivered the most tonnes in total? Give only that farm, and its total to "
        "2 decimals.",
        files={"harvest.csv": as_csv(rows)},
        checks=[winner(best, farms), near(sum(column(rows, "tonnes", farm=best)))],
        code="""
            totals = pd.read_csv("harvest.csv").groupby("farm")["tonnes"].sum()
            print(f"{totals.idxmax()}: {totals.max():.2f} tonnes")
        """,
    )


@task
def pivot(rng: Random) -> Parts:
    wards, shifts = ("Cardiology", "Maternity", "Oncology"), ("day", "evening", "night")
    rows = [
        {"ward": ward, "shift": shift, "hours": amount(rng, 4, 12, 1)}
        for ward in wards
        for shift in shifts
        for _ in range(rng.randint(4, 9))
    ]
    rng.shuffle(rows)
    expected = [
        {"ward": ward, **{shift: sum(column(rows, "hours", ward=ward, shift=shift)) for shift in shifts}}
        for ward in wards
    ]
    return parts(
        "Make a pivot table of the total hours in rota.csv, with a row for each ward and a column for each "
        "shift, and no grand totals. Save it as pivot.csv with the columns ward, day, evening and night.",
        files={"rota.csv": as_csv(rows)},
        checks=[{"table": "pivot.csv", "rows": expected, "tolerance": 0.01}],
        code="""
            rota = pd.read_csv("rota.csv")
            rota.pivot_table("hours", "ward", "shift", aggfunc="sum").round(1).to_csv("pivot.csv")
        """,
        answer="The pivot table is in pivot.csv.",
    )


@task
def joined_margin(rng: Random) -> Parts:
    costs = {f"SKU-{letter}": amount(rng, 5, 30) for letter in "ABCDEFGH"}
    statuses = dealt(rng, ("shipped", "shipped", "shipped", "cancelled"), 120)
    rows: list[Row] = [
        {"sku": sku, "quantity": rng.randint(1, 12), "unit_price": amount(rng, 32, 60), "status": status}
        for sku, status in zip(dealt(rng, list(costs), 120), statuses, strict=True)
    ]
    shipped = [row for row in rows if row["status"] == "shipped"]
    profit = sum(row["quantity"] * (row["unit_price"] - costs[row["sku"]]) for row in shipped)
    revenue = sum(row["quantity"] * row["unit_price"] for row in shipped)
    return parts(
        "Using orders.csv and the unit costs in products.csv, what is the overall gross margin on shipped "
        "orders? That is total revenue minus total cost, as a percentage of total revenue. Give 2 decimals.",
        files={
            "orders.csv": as_csv(rows),
            "products.csv": as_csv([{"sku": sku, "unit_cost": cost} for sku, cost in costs.items()]),
        },
        checks=[near(100 * profit / revenue, unit="%")],
        code="""
            orders = pd.read_csv("orders.csv").merge(pd.read_csv("products.csv")).query("status == 'shipped'")
            revenue = (orders["quantity"] * orders["unit_price"]).sum()
            cost = (orders["quantity"] * orders["unit_cost"]).sum()
            print(f"Gross margin: {100 * (revenue - cost) / revenue:.2f}%")
        """,
    )
