"""Tasks where a program saves no call: there is only one, or each needs a judgement on the last result."""

from collections.abc import Sequence
from random import Random
from typing import Any

from workings.evals.checks import CheckSpec
from workings.evals.suites.making import Parts, winner
from workings.evals.suites.tools.making import call, parts, task, wrote
from workings.evals.suites.tools.records import CARRIERS
from workings.evals.suites.tools.world import World


def _in_turn(
    question: str, check: CheckSpec, queries: Sequence[str], calls: Sequence[dict[str, Any]], answer: str
) -> Parts:
    """Both modes make the same calls, one a turn. Code mode must find the tools first, and read up on a write."""
    writes = [each["call"] for each in calls if each["call"].startswith("create_")]
    cells = [
        f"print(await tools.{each['call']}({', '.join(f'{k}={v!r}' for k, v in each['arguments'].items())}))"
        for each in calls
    ]
    return parts(
        question,
        checks=[check],
        code=[{"search": queries}, *([{"describe": writes}] if writes else []), *cells, {"answer": answer}],
        direct=[*calls, {"answer": answer}],
    )


@task("single")
def stock(rng: Random, world: World) -> Parts:
    product = rng.choice(world.rows("products"))
    return _in_turn(
        f"How many units of product {product['id']} are in stock?",
        {"number": product["stock"]},
        ["get product stock"],
        [call("get_product", id=product["id"])],
        f"There are {product['stock']} units in stock.",
    )


@task("single")
def book_meeting(rng: Random, world: World) -> Parts:
    day, hour = f"2025-07-{rng.randint(1, 28):02}", rng.randint(9, 16)
    wanted = [("Budget review", day, hour)]
    return _in_turn(
        f'Put a meeting with the title "Budget review" in the calendar, on {day} at {hour}:00.',
        wrote(world, "create events", lambda row: (row["title"], row["day"], row["hour"]), wanted),
        ["create calendar event"],
        [call("create_event", title="Budget review", day=day, hour=hour)],
        "The meeting is in the calendar.",
    )


@task("serial")
def missing_parcel(rng: Random, world: World) -> Parts:
    ticket = rng.choice(world.rows("tickets"))
    alone = [
        row for row in world.rows("shipments") if len(world.rows("shipments", order_id=row["order_id"])) == 1
    ]
    lost, arrived = rng.sample(alone, 2)
    arrived["carrier"] = rng.choice([name for name in CARRIERS if name != lost["carrier"]])
    lost["status"] = arrived["status"] = "delivered"
    said = [f"Order {arrived['order_id']} came on time.", f"I have seen nothing of order {lost['order_id']}."]
    ticket["body"] = " ".join(rng.sample(said, 2))
    return _in_turn(
        f"Which carrier has the parcel that the customer misses in ticket {ticket['id']}?",
        winner(lost["carrier"], CARRIERS),
        ["get ticket", "list shipments of an order"],
        [call("get_ticket", id=ticket["id"]), call("list_shipments", order_id=lost["order_id"])],
        f"The carrier is {lost['carrier']}.",
    )


@task("serial")
def stand_in(rng: Random, world: World) -> Parts:
    ticket = rng.choice(world.rows("tickets"))
    away, other, cover = rng.sample(world.rows("employees"), 3)
    ticket["employee_id"] = away["id"]
    duties = [
        f"Employee {other['id']} signs my expenses.",
        f"Employee {cover['id']} looks after my customers.",
    ]
    away["notes"] = " ".join(["On leave.", *rng.sample(duties, 2)])
    return _in_turn(
        f"What is the mail address of the employee who handles ticket {ticket['id']}, or of their stand-in "
        "if they are away?",
        winner(cover["email"], [away["email"], other["email"]]),
        ["get ticket", "get employee"],
        [call("get_ticket", id=ticket["id"]), *(call("get_employee", id=row["id"]) for row in (away, cover))],
        f"Write to {cover['email']}.",
    )


@task("serial")
def refund_by_policy(rng: Random, world: World) -> Parts:
    ticket, order, policy = (rng.choice(world.rows(name)) for name in ("tickets", "orders", "documents"))
    late, damaged = rng.randint(5, 15), rng.randint(20, 45)
    order.update(status="paid", amount=max(order["amount"], 50.0), customer_id=ticket["customer_id"])
    policy.update(
        title="Refund policy",
        folder="policies",
        body=f"For a late delivery we refund {late} euros. For damaged goods we refund {damaged} euros.",
    )
    complaint, amount = rng.choice(
        [("is in good shape, but took a month to come", late), ("came quickly, but with a crack", damaged)]
    )
    ticket["body"] = f"My order {order['id']} {complaint}."
    return _in_turn(
        f"Create the refund that our policy document gives for the complaint in ticket {ticket['id']}. "
        "Change nothing else.",
        wrote(world, "create refunds", lambda row: (row["order_id"], row["amount"]), [(order["id"], amount)]),
        ["get ticket", "list policy documents", "get document", "create refund"],
        [
            call("get_ticket", id=ticket["id"]),
            call("list_documents", folder="policies"),
            call("get_document", id=policy["id"]),
            call("create_refund", order_id=order["id"], amount=amount),
        ],
        f"I refunded {amount} euros.",
    )
