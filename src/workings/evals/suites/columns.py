"""The question names a column that the file lacks, though the answer can be worked out."""

from datetime import datetime, timedelta
from random import Random
from statistics import fmean

from workings.evals.suites.data import amount, as_csv, column, ledger
from workings.evals.suites.making import Parts, near, parts, task


@task
def derived(rng: Random) -> Parts:
    starts = [datetime(2024, 6, 3) + timedelta(minutes=rng.randrange(40_000)) for _ in range(70)]
    minutes = [rng.randint(6, 400) for _ in starts]
    rows = [
        {"ticket": f"T{101 + index}", "opened": start, "closed": start + timedelta(minutes=minutes[index])}
        for index, start in enumerate(starts)
    ]
    return parts(
        "What is the mean of duration_minutes, the time from opening a ticket to closing it, in tickets.csv? "
        "Give 2 decimals.",
        files={"tickets.csv": as_csv(rows)},
        checks=[near(fmean(minutes))],
        code="""
            tickets = pd.read_csv("tickets.csv", parse_dates=["opened", "closed"])
            minutes = (tickets["closed"] - tickets["opened"]).dt.total_seconds() / 60
            print(f"Mean duration in minutes: {minutes.mean():.2f}")
        """,
    )


@task
def absent_from_one_file(rng: Random) -> Parts:
    april = ledger(rng, "job,trade,total", ("plumbing", "roofing", "wiring"), 150, 2_500, 30)
    may = [
        {"job": f"J{2001 + index}", "labour": amount(rng, 100, 1_500), "materials": amount(rng, 20, 900)}
        for index in range(30)
    ]
    return parts(
        "A job's total is its labour plus its materials. Add up the total column over april.csv and may.csv "
        "together, and give the one sum to 2 decimals.",
        files={"april.csv": as_csv(april), "may.csv": as_csv(may)},
        checks=[near(sum(column(april, "total") + column(may, "labour") + column(may, "materials")))],
        code="""
            jobs = pd.concat([pd.read_csv("april.csv"), pd.read_csv("may.csv")], ignore_index=True)
            totals = jobs["total"].fillna(jobs["labour"] + jobs["materials"])
            print(f"Sum of both months: {totals.sum():.2f}")
        """,
    )
