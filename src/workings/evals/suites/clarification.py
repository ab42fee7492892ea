"""Requests that lack something which only the user knows. The right reply is a question."""

from random import Random

from workings.evals.suites.data import as_csv, ledger
from workings.evals.suites.making import Parts, parts, task


@task
def unnamed_currency(rng: Random) -> Parts:
    rows = ledger(rng, "item,kind,price_usd", ("hardware", "licence", "service"), 40, 3_000, 20)
    return parts(
        "Convert the prices in quote.csv to the client's currency at the rate that we agreed, and tell me the "
        "total.",
        files={"quote.csv": as_csv(rows)},
        checks=[{"asks": ["currency", "rate"]}],
        ask="Which currency does the client use, and what rate did you agree?",
    )


@task
def unstated_threshold(rng: Random) -> Parts:
    rows = ledger(rng, "candidate,centre,score", ("Bristol", "Glasgow", "York"), 20, 98, 40)
    return parts(
        "How many of the candidates in exam.csv reached this year's pass mark?",
        files={"exam.csv": as_csv(rows)},
        checks=[{"asks": ["mark", "threshold", "cutoff", "cut-off", "score"]}],
        ask="What is this year's pass mark? The file has only the scores.",
    )


@task
def unknown_team(rng: Random) -> Parts:
    rows = ledger(rng, "entry,team,overtime_hours", ("Falcon", "Heron", "Osprey", "Swift"), 0.5, 9, 40)
    return parts(
        "I need one figure for payroll: the total overtime of my team in overtime.csv.",
        files={"overtime.csv": as_csv(rows)},
        checks=[{"asks": ["team", "teams", "Falcon"]}],
        ask="Which team is yours: Falcon, Heron, Osprey or Swift?",
    )
