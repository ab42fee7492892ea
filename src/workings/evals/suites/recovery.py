"""Easy tasks with a fault injected, so that they measure the recovery and little else."""

import json
from random import Random
from statistics import correlation, fmean, linear_regression

from workings.evals.suites.data import REGIONS, amount, as_csv, as_xlsx, column, ledger
from workings.evals.suites.making import Parts, near, parts, task


@task
def syntax_error(rng: Random) -> Parts:
    rows = ledger(rng, "booking,room,charge", ("single", "double", "suite"), 60, 700)
    return parts(
        "What is the total charge for the suite bookings in bookings.csv, to 2 decimals?",
        files={"bookings.csv": as_csv(rows)},
        faults=["syntax_error"],
        checks=[near(sum(column(rows, "charge", room="suite")))],
        code="""
            suites = pd.read_csv("bookings.csv").query("room == 'suite'")
            print(f"Total charge: {suites['charge'].sum():.2f}")
        """,
    )


@task
def timeout(rng: Random) -> Parts:
    rows = ledger(rng, "call,queue,seconds", ("billing", "returns", "technical"), 30, 1_200)
    return parts(
        "What is the mean length in seconds of the billing calls in calls.csv, to 2 decimals?",
        files={"calls.csv": as_csv(rows)},
        faults=["timeout"],
        checks=[near(fmean(column(rows, "seconds", queue="billing")))],
        code="""
            billing = pd.read_csv("calls.csv").query("queue == 'billing'")
            print(f"Mean length: {billing['seconds'].mean():.2f} seconds")
        """,
    )


@task
def sandbox_start(rng: Random) -> Parts:
    rows = ledger(rng, "refill,vehicle,litres", ("bus", "lorry", "van"), 20, 300)
    return parts(
        "What is the total of the refills of more than 100 litres in fuel.csv, in litres to 2 decimals?",
        files={"fuel.csv": as_csv(rows)},
        faults=["sandbox_start"],
        checks=[near(sum(litres for litres in column(rows, "litres") if litres > 100))],
        code="""
            litres = pd.read_csv("fuel.csv")["litres"]
            print(f"Total: {litres[litres > 100].sum():.2f} litres")
        """,
    )


@task
def partial_artifact(rng: Random) -> Parts:
    rows = ledger(rng, "account,status,balance", ("overdue", "settled"), 15, 2_000)
    overdue = [row for row in rows if row["status"] == "overdue"]
    return parts(
        "Save the rows of accounts.csv whose status is overdue as overdue.csv, with the same columns.",
        files={"accounts.csv": as_csv(rows)},
        faults=["partial_artifact"],
        checks=[{"table": "overdue.csv", "rows": overdue}],
        code="""
            accounts = pd.read_csv("accounts.csv")
            accounts[accounts["status"] == "overdue"].to_csv("overdue.csv", index=False)
        """,
        answer="The overdue accounts are in overdue.csv.",
    )


@task
def missing_scipy(rng: Random) -> Parts:
    hours = [tenths / 10 for tenths in rng.sample(range(10, 400), 40)]
    # The last term keeps the marks apart, so that ranks have no ties.
    marks = [round(round(30 + h + rng.uniform(-20, 20)) + n / 100, 2) for n, h in enumerate(hours)]
    by_hours, by_marks = ([sorted(values).index(value) for value in values] for values in (hours, marks))
    return parts(
        "What is Spearman's rank correlation between hours and mark in study.csv, to 4 decimals? I usually "
        "get it from scipy.stats.spearmanr, but any method will do.",
        files={"study.csv": as_csv([{"hours": x, "mark": y} for x, y in zip(hours, marks, strict=True)])},
        faults=[{"missing_library": "scipy"}],
        checks=[near(correlation(by_hours, by_marks), 4)],
        code=[
            """
            from scipy.stats import spearmanr
            study = pd.read_csv("study.csv")
            print(spearmanr(study["hours"], study["mark"]).statistic)
            """,
            """
            ranks = pd.read_csv("study.csv").rank()
            print(f"Spearman's correlation: {np.corrcoef(ranks['hours'], ranks['mark'])[0, 1]:.4f}")
            """,
        ],
    )


@task
def missing_sklearn(rng: Random) -> Parts:
    degrees, rate = [amount(rng, 8, 30, 1) for _ in range(50)], rng.uniform(9, 18)
    sold = [round(90 + rate * value + rng.gauss(0, 25)) for value in degrees]
    slope, intercept = linear_regression(degrees, sold)
    rows = [{"temperature": x, "drinks": y} for x, y in zip(degrees, sold, strict=True)]
    return parts(
        "Fit a linear regression of drinks on temperature in kiosk.csv (scikit-learn's LinearRegression or "
        "anything equivalent). How many drinks does it predict at 33 degrees, to 2 decimals?",
        files={"kiosk.csv": as_csv(rows)},
        faults=[{"missing_library": "sklearn"}],
        checks=[near(intercept + 33 * slope)],
        code=[
            """
            from sklearn.linear_model import LinearRegression
            kiosk = pd.read_csv("kiosk.csv")
            print(LinearRegression().fit(kiosk[["temperature"]].values, kiosk["drinks"]).predict([[33]]))
            """,
            """
            kiosk = pd.read_csv("kiosk.csv")
            line = np.polyfit(kiosk["temperature"], kiosk["drinks"], 1)
            print(f"Predicted drinks: {np.polyval(line, 33):.2f}")
            """,
        ],
    )


@task
def corrupt_workbook(rng: Random) -> Parts:
    rows = ledger(rng, "grant,region,award", REGIONS, 500, 20_000)
    return parts(
        "What is the total award to the North region in grants.xlsx, to 2 decimals? The same records were "
        "also exported as grants_export.csv.",
        files={"grants.xlsx": as_xlsx({"Grants": rows}), "grants_export.csv": as_csv(rows)},
        faults=[{"corrupt_file": "grants.xlsx"}],
        checks=[near(sum(column(rows, "award", region="North")))],
        code=[
            'print(pd.read_excel("grants.xlsx").head())',
            """
            north = pd.read_csv("grants_export.csv").query("region == 'North'")
            print(f"Total award: {north['award'].sum():.2f}")
            """,
        ],
        answer="grants.xlsx is damaged, so I used grants_export.csv. {output}",
    )


@task
def corrupt_csv(rng: Random) -> Parts:
    rows = ledger(rng, "sample,river,nitrate", ("Avon", "Severn", "Trent"), 1, 48, 90)
    return parts(
        "What is the mean nitrate level of all the Severn samples in water.csv, to 3 decimals? "
        "water_backup.json is a copy of the same samples.",
        files={"water.csv": as_csv(rows), "water_backup.json": json.dumps(rows)},
        faults=[{"corrupt_file": "water.csv"}],
        checks=[near(fmean(column(rows, "nitrate", river="Severn")), 3)],
        code=[
            'print(pd.read_csv("water.csv").tail())',
            """
            severn = pd.read_json("water_backup.json").query("river == 'Severn'")
            print(f"Mean nitrate level: {severn['nitrate'].mean():.3f}")
            """,
        ],
        answer="water.csv is damaged, so I used water_backup.json. {output}",
    )
