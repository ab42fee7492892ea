"""Ten ordinary questions about ten files, put to a real model.

    .venv/bin/python benchmarks/questions.py [--model local] [--only 3 7]

The files are generated from a seed, and each expected answer is worked out here in plain Python. The
questions were fixed before any was run, and the prompts are developed on others: do not tune against these.
"""

import argparse
import csv
import datetime
import json
import random
import re
import statistics
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import pandas

import workings

SEED = 20


@dataclass(frozen=True)
class Question:
    text: str
    file: Path
    number: float
    """Must be in the answer, to within half a percent, or exactly when it is a whole number."""
    word: str = ""
    """Must be in the answer too."""
    chart: bool = False


def save(path: Path, rows: list[dict], delimiter: str = ",", encoding: str = "utf-8") -> Path:
    with path.open("w", newline="", encoding=encoding) as file:
        writer = csv.DictWriter(file, list(rows[0]), delimiter=delimiter)
        writer.writeheader()
        writer.writerows(rows)
    return path


def totals(pairs: Iterable[tuple[str, float]]) -> Counter:
    summed = Counter()
    for key, value in pairs:
        summed[key] += value
    return summed


def salaries(folder: Path, draw: random.Random) -> Question:
    departments = ["Engineering", "Finance", "Support", "Legal"]
    rows = [
        {
            "name": f"Employee {n}",
            "department": draw.choice(departments),
            "salary": draw.randrange(38, 140) * 1000,
        }
        for n in range(80)
    ]
    mean = statistics.mean(row["salary"] for row in rows if row["department"] == "Finance")
    text = "What is the average salary in the Finance department?"
    return Question(text, save(folder / "employees.csv", rows), mean)


def rainy_days(folder: Path, draw: random.Random) -> Question:
    days = [datetime.date(2024, 1, 1) + datetime.timedelta(n) for n in range(200)]
    rows = [
        {
            "date": day,
            "temperature_c": round(draw.gauss(12, 6), 1),
            "rain_mm": round(draw.expovariate(0.15), 1),
        }
        for day in days
    ]
    count = sum(row["rain_mm"] > 10 for row in rows)
    return Question(
        "On how many days did it rain more than 10 mm?", save(folder / "weather.tsv", rows, "\t"), count
    )


def house_prices(folder: Path, draw: random.Random) -> Question:
    rows = [
        {"street": f"{n} Mill Lane", "bedrooms": draw.randint(1, 5), "price": draw.randrange(150, 900) * 1000}
        for n in range(1, 62)
    ]
    pandas.DataFrame(rows).to_excel(folder / "houses.xlsx", index=False)
    median = statistics.median(row["price"] for row in rows)
    return Question("What is the median house price?", folder / "houses.xlsx", median)


def longest_film(folder: Path, draw: random.Random) -> Question:
    titles = [
        f"{a} {b}" for a in ("Silent", "Amber", "Distant", "Hollow") for b in ("Harbor", "Winter", "Road")
    ]
    rows = [
        {"title": title, "year": draw.randint(1980, 2020), "minutes": minutes}
        for title, minutes in zip(titles, draw.sample(range(80, 190), len(titles)), strict=True)
    ]
    (folder / "films.json").write_text(json.dumps(rows))
    longest = max(rows, key=lambda row: row["minutes"])
    text = "Which film is the longest, and how long is it?"
    return Question(text, folder / "films.json", longest["minutes"], longest["title"])


def expenses(folder: Path, draw: random.Random) -> Question:
    spent = [
        (draw.choice(["Café", "Travel", "Rent", "Books"]), draw.randrange(300, 90_000)) for _ in range(50)
    ]
    rows = [{"category": name, "amount": f"{cents // 100},{cents % 100:02} €"} for name, cents in spent]
    path = save(folder / "expenses.csv", rows, ";", "cp1252")
    return Question("How much was spent on Travel in total?", path, totals(spent)["Travel"] / 100)


def study_hours(folder: Path, draw: random.Random) -> Question:
    hours = [round(draw.uniform(0, 20), 1) for _ in range(120)]
    scores = [round(45 + 2 * studied + draw.gauss(0, 9)) for studied in hours]
    pandas.DataFrame({"hours_studied": hours, "exam_score": scores}).to_parquet(folder / "students.parquet")
    text = "What is the correlation between hours studied and exam score?"
    return Question(text, folder / "students.parquet", statistics.correlation(hours, scores))


def visitors(folder: Path, draw: random.Random) -> Question:
    pages = ["/", "/pricing", "/docs", "/blog"]
    rows = [{"user": f"u{draw.randrange(140)}", "page": draw.choice(pages)} for _ in range(300)]
    (folder / "visits.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    distinct = len({row["user"] for row in rows})
    return Question("How many different users visited the site?", folder / "visits.jsonl", distinct)


def stock_value(folder: Path, draw: random.Random) -> Question:
    rows = [
        {"sku": f"{n:05}", "quantity": draw.randint(0, 60), "unit_cost": draw.randrange(50, 4000) / 100}
        for n in range(1, 46)
    ]
    value = sum(row["quantity"] * row["unit_cost"] for row in rows)
    return Question("What is the total value of the stock?", save(folder / "inventory.csv", rows), value)


def late_flights(folder: Path, draw: random.Random) -> Question:
    statuses = ["on time", "delayed", "cancelled"]
    rows = [{"flight": f"WK{100 + n}", "status": draw.choices(statuses, [14, 5, 1])[0]} for n in range(160)]
    share = 100 * sum(row["status"] == "delayed" for row in rows) / len(rows)
    return Question("What percentage of flights were delayed?", save(folder / "flights.csv", rows), share)


def tickets(folder: Path, draw: random.Random) -> Question:
    teams = ["Billing", "Network", "Hardware", "Accounts"]
    rows = [{"ticket": 5000 + n, "team": draw.choices(teams, [2, 5, 3, 2])[0]} for n in range(150)]
    team, count = Counter(row["team"] for row in rows).most_common(1)[0]
    text = "Make a bar chart of the number of tickets per team. Which team has the most, and how many?"
    return Question(text, save(folder / "tickets.csv", rows), count, team, chart=True)


QUESTIONS: list[Callable[[Path, random.Random], Question]] = [
    salaries,
    rainy_days,
    house_prices,
    longest_film,
    expenses,
    study_hours,
    visitors,
    stock_value,
    late_flights,
    tickets,
]


def is_right(question: Question, run: workings.Run) -> bool:
    """The expected figure and name are stated, no claim is flagged, and any chart asked for exists."""
    stated = [float(number.replace(",", "")) for number in re.findall(r"-?\d[\d,]*(?:\.\d+)?", run.answer)]
    tolerance = 0 if question.number == int(question.number) else max(abs(question.number) * 0.005, 0.005)
    return (
        run.status == "answered"
        and any(abs(number - question.number) <= tolerance for number in stated)
        and question.word.lower() in run.answer.lower()
        and not any(claim.flagged for claim in run.claims)
        and (not question.chart or any(item.media_type == "image/png" for item in run.artifacts))
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", default="local")
    parser.add_argument("--only", type=int, nargs="+", default=range(1, len(QUESTIONS) + 1))
    options = parser.parse_args()
    right = 0
    with tempfile.TemporaryDirectory() as folder:
        for number in options.only:
            question = QUESTIONS[number - 1](Path(folder), random.Random(SEED + number))
            started = time.monotonic()
            run = workings.ask(question.text, files=[question.file], model=options.model)
            verdict = is_right(question, run)
            right += verdict
            seconds = time.monotonic() - started
            print(f"{number}. {'right' if verdict else 'WRONG'}, {seconds:.0f} s: {question.text}")
            print(f"   expected: {question.word} {question.number:g}\n   answered: {run.answer}", flush=True)
    print(f"{right} of {len(options.only)} right")


if __name__ == "__main__":
    main()
