"""Data that gives a wrong answer until it is cleaned."""

from random import Random
from statistics import fmean

from workings.evals.suites.data import REGIONS, amount, as_csv, column, days, grouped, ledger
from workings.evals.suites.making import Parts, near, parts, task


@task
def duplicates(rng: Random) -> Parts:
    rows = ledger(rng, "payment_id,method,amount", ("card", "cash", "transfer"), 8, 400)
    exported = rows + rng.sample(rows, rng.randint(7, 14))
    rng.shuffle(exported)
    return parts(
        "The export payments.csv repeats some rows. Counting each payment_id once, what is the total amount, "
        "to 2 decimals?",
        files={"payments.csv": as_csv(exported)},
        checks=[near(sum(column(rows, "amount")))],
        code="""
            payments = pd.read_csv("payments.csv").drop_duplicates("payment_id")
            print(f"Total amount: {payments['amount'].sum():.2f}")
        """,
    )


@task
def accounting_amounts(rng: Random) -> Parts:
    rows = ledger(rng, "invoice,region,amount", REGIONS, 300, 9_000)
    for row in rows[2::7]:
        row["amount"] *= -1
    written = [
        row | {"amount": ("${:,.2f}" if row["amount"] > 0 else "(${:,.2f})").format(abs(row["amount"]))}
        for row in rows
    ]
    return parts(
        "What is the net total of the amounts in invoices.csv, to 2 decimals? Amounts in parentheses are "
        "credit notes, and count as negative.",
        files={"invoices.csv": as_csv(written)},
        checks=[near(sum(column(rows, "amount")))],
        code="""
            written = pd.read_csv("invoices.csv")["amount"]
            amounts = written.str.replace("(", "-").str.replace("[$,)]", "", regex=True).astype(float)
            print(f"Net total: {amounts.sum():.2f}")
        """,
    )


@task
def inconsistent_labels(rng: Random) -> Parts:
    rows = ledger(rng, "gift_id,city,amount", ("Lisbon", "Oslo", "Prague", "Vienna"), 5, 250, 80)
    written = [
        row | {"city": (name, name.upper(), f" {name.lower()}", f"{name} ")[index % 4]}
        for index, (row, name) in enumerate(zip(rows, column(rows, "city"), strict=True))
    ]
    totals = [{"city": city, "total": sum(gifts)} for city, gifts in grouped(rows, "city", "amount").items()]
    return parts(
        "City names in donations.csv were typed by hand, with stray spaces and mixed case. Tidy them to title "
        "case, and save the total amount for each city as by_city.csv, with the columns city and total "
        "(2 decimals).",
        files={"donations.csv": as_csv(written)},
        checks=[{"table": "by_city.csv", "rows": totals, "tolerance": 0.01}],
        code="""
            gifts = pd.read_csv("donations.csv")
            gifts["city"] = gifts["city"].str.strip().str.title()
            gifts.groupby("city")["amount"].sum().round(2).rename("total").to_csv("by_city.csv")
        """,
        answer="The totals are in by_city.csv.",
    )


@task
def sentinels_and_units(rng: Random) -> Parts:
    rows, celsius = [], []
    for index, day in enumerate(days("2024-03-01", 90)):
        unit = "F" if index % 3 == 1 else "C"
        reading = amount(rng, 50, 95, 1) if unit == "F" else amount(rng, 2, 27, 1)
        if index % 11 == 4:
            reading = -999
        else:
            celsius.append((reading - 32) / 1.8 if unit == "F" else reading)
        rows.append({"date": day, "temperature": reading, "unit": unit})
    return parts(
        "greenhouse.csv has temperatures in Celsius or Fahrenheit, as its unit column says. The logger writes "
        "-999 when it has no reading. What is the mean of the real readings in Celsius, to 3 decimals?",
        files={"greenhouse.csv": as_csv(rows)},
        checks=[near(fmean(celsius), 3)],
        code="""
            log = pd.read_csv("greenhouse.csv").query("temperature != -999")
            celsius = log["temperature"].where(log["unit"] == "C", (log["temperature"] - 32) * 5 / 9)
            print(f"Mean temperature in Celsius: {celsius.mean():.3f}")
        """,
    )
