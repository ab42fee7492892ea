"""Inputs far too long to print or to read in a prompt."""

from collections import Counter
from random import Random

from workings.evals.suites.making import Parts, near, parts, task

_ROWS = 200_000


@task
def filtered_total(rng: Random) -> Parts:
    zones = rng.choices(("airport", "centre", "harbour", "suburbs"), k=_ROWS)
    trips = list(
        zip(zones, rng.choices(range(1, 7), k=_ROWS), rng.choices(range(350, 9_000), k=_ROWS), strict=True)
    )
    lines = "".join(f"{zone},{riders},{cents / 100}\n" for zone, riders, cents in trips)
    return parts(
        "In trips.csv, what is the total fare of the trips in the airport zone with at least 3 passengers, to "
        "2 decimals?",
        files={"trips.csv": f"zone,passengers,fare\n{lines}"},
        checks=[near(sum(cents for zone, riders, cents in trips if zone == "airport" and riders >= 3) / 100)],
        code="""
            trips = pd.read_csv("trips.csv").query("zone == 'airport' and passengers >= 3")
            print(f"Total fare: {trips['fare'].sum():.2f}")
        """,
    )


@task
def repeat_buyers(rng: Random) -> Parts:
    users = rng.choices(range(100_000, 140_000), k=_ROWS)
    events = list(zip(users, rng.choices(("view", "cart", "purchase"), (6, 2, 2), k=_ROWS), strict=True))
    purchases = Counter(user for user, event in events if event == "purchase")
    return parts(
        "How many different users in events.csv have two or more purchase events? Every row is a separate "
        "event, even where rows look the same.",
        files={"events.csv": "user,event\n" + "".join(f"u{user},{event}\n" for user, event in events)},
        checks=[{"number": sum(count >= 2 for count in purchases.values())}],
        code="""
            purchases = pd.read_csv("events.csv").query("event == 'purchase'")["user"].value_counts()
            print("Repeat buyers:", (purchases >= 2).sum())
        """,
    )
