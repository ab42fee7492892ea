"""Tasks that a program can do in one go. No tool declares its result, so each program looks at one first."""

from random import Random
from statistics import fmean

from workings.evals.suites.making import Parts, near
from workings.evals.suites.tools.making import call, marked, pages, parts, summed, task, wrote
from workings.evals.suites.tools.records import REGIONS, SERVICES
from workings.evals.suites.tools.world import World

_EVERY = """
    async def every(tool, **filters):
        rows, page = [], 1
        while page:
            found = await tool(page=page, **filters)
            rows, page = rows + found["items"], found["next_page"]
        return rows
"""


def _look(*calls: str) -> str:
    return "\n".join(
        f"page = await tools.{each}\nprint(page | {{'items': page['items'][:2]}})" for each in calls
    )


@task("fan_out")
def shipment_weight(rng: Random, world: World) -> Parts:
    chosen = rng.sample(world.rows("shipments"), 12)
    ids, weights = [row["id"] for row in chosen], [row["weight_kg"] for row in chosen]
    return parts(
        f"What do the shipments {', '.join(map(str, ids))} weigh together, in kg, to 2 decimals?",
        checks=[near(sum(weights))],
        code=[
            {"search": ["get shipment weight"]},
            f"print(await tools.get_shipment(id={ids[0]}))",
            f"""
            import asyncio
            shipments = await asyncio.gather(*(tools.get_shipment(id=id) for id in {ids}))
            print("Total weight:", round(sum(each["weight_kg"] for each in shipments), 2))
            """,
        ],
        direct=[*(call("get_shipment", id=key) for key in ids), summed("Total weight", weights)],
    )


@task("fan_out")
def regional_credit(rng: Random, world: World) -> Parts:
    region = rng.choice([name for name in REGIONS if 0 < len(world.rows("customers", region=name)) < 20])
    customers = world.rows("customers", region=region)
    limits = [row["credit_limit"] for row in customers]
    return parts(
        f"What is the sum of the credit limits of all customers in the {region} region?",
        checks=[{"number": sum(limits)}],
        code=[
            {"search": ["list customers by region", "get customer credit limit"]},
            _look(f"list_customers(region={region!r})")
            + "\nprint(await tools.get_customer(id=page['items'][0]['id']))",
            """
            import asyncio
            customers = await asyncio.gather(*(tools.get_customer(id=each["id"]) for each in page["items"]))
            print("Total credit:", sum(each["credit_limit"] for each in customers))
            """,
        ],
        direct=[
            *pages(world, "customers", region=region),
            *(call("get_customer", id=row["id"]) for row in customers),
            summed("Total credit", limits),
        ],
    )


@task("paging")
def paid_orders(rng: Random, world: World) -> Parts:
    amounts = [row["amount"] for row in world.rows("orders", status="paid")]
    return parts(
        "What is the total amount of all paid orders, to 2 decimals?",
        checks=[near(sum(amounts))],
        code=[
            {"search": ["list orders"]},
            {"describe": ["list_orders"]},
            _look("list_orders(status='paid')"),
            f"""{_EVERY}
    orders = await every(tools.list_orders, status="paid")
    print("Total amount:", round(sum(each["amount"] for each in orders), 2))
            """,
        ],
        direct=[*pages(world, "orders", status="paid"), summed("Total amount", amounts)],
    )


@task("paging")
def mean_rating(rng: Random, world: World) -> Parts:
    ratings = [row["rating"] for row in world.rows("reviews")]
    mean = 'print("Mean rating:", round(sum(ratings) / len(ratings), 2))'
    return parts(
        "What is the mean rating over all product reviews, to 2 decimals?",
        checks=[near(fmean(ratings))],
        code=[
            {"search": ["list reviews"]},
            {"describe": ["list_reviews"]},
            _look("list_reviews()"),
            f"""{_EVERY}
    ratings = [each["rating"] for each in await every(tools.list_reviews)]
    {mean}
            """,
        ],
        direct=[*pages(world, "reviews"), f"ratings = {ratings}\n{mean}"],
    )


@task("join")
def overdue_of_gold(rng: Random, world: World) -> Parts:
    overdue = marked(rng, world, "invoices", 30, "overdue", "open")
    world.tables["customers"][overdue[0]["customer_id"]]["tier"] = "gold"
    gold = {row["id"] for row in world.rows("customers", tier="gold")}
    amounts = [row["amount"] for row in overdue if row["customer_id"] in gold]
    return parts(
        "How much do customers of the gold tier owe on overdue invoices, to 2 decimals?",
        checks=[near(sum(amounts))],
        code=[
            {"search": ["list invoices", "list customers by tier"]},
            _look("list_invoices(status='overdue')", "list_customers(tier='gold')"),
            f"""{_EVERY}
    gold = {{each["id"] for each in await every(tools.list_customers, tier="gold")}}
    overdue = await every(tools.list_invoices, status="overdue")
    print("Owed:", round(sum(each["amount"] for each in overdue if each["customer_id"] in gold), 2))
            """,
        ],
        direct=[
            *pages(world, "invoices", status="overdue"),
            *pages(world, "customers", tier="gold"),
            summed("Owed", amounts),
        ],
    )


@task("join")
def value_in_transit(rng: Random, world: World) -> Parts:
    ids = sorted({row["order_id"] for row in marked(rng, world, "shipments", 10, "in_transit", "delivered")})
    amounts = [world.tables["orders"][key]["amount"] for key in ids]
    return parts(
        "What is the total amount of the orders that have a shipment in transit, to 2 decimals? "
        "Count each order once.",
        checks=[near(sum(amounts))],
        code=[
            {"search": ["list shipments", "get order"]},
            _look("list_shipments(status='in_transit')")
            + "\nprint(await tools.get_order(id=page['items'][0]['order_id']))",
            """
            import asyncio
            ids = {each["order_id"] for each in page["items"]}
            orders = await asyncio.gather(*(tools.get_order(id=id) for id in ids))
            print("In transit:", round(sum(each["amount"] for each in orders), 2))
            """,
        ],
        direct=[  # reading every page of the orders takes fewer turns than getting each
            *pages(world, "shipments", status="in_transit"),
            *pages(world, "orders"),
            summed("In transit", amounts),
        ],
    )


@task("bulk_write")
def close_tickets(rng: Random, world: World) -> Parts:
    ids = [row["id"] for row in marked(rng, world, "tickets", 8, "resolved", "closed")]
    done = {"answer": "The resolved tickets are now closed."}
    closed = [(key, "closed") for key in ids]
    return parts(
        "Close every support ticket that is resolved.",
        checks=[wrote(world, "update tickets", lambda row: (row["id"], row["status"]), closed)],
        code=[
            {"search": ["list tickets", "update ticket status"]},
            {"describe": ["update_ticket"]},
            _look("list_tickets(status='resolved')"),
            """
            for ticket in page["items"]:
                print((await tools.update_ticket(id=ticket["id"], status="closed"))["status"])
            """,
            done,
        ],
        direct=[
            *pages(world, "tickets", status="resolved"),
            *(call("update_ticket", id=key, status="closed") for key in ids),
            done,
        ],
    )


@task("bulk_write")
def payment_reminders(rng: Random, world: World) -> Parts:
    overdue = marked(rng, world, "invoices", 10, "overdue", "open")
    mail = [
        (world.tables["customers"][row["customer_id"]]["email"], f"Invoice {row['id']}") for row in overdue
    ]
    body, done = "This invoice is overdue.", {"answer": "The reminders are sent."}
    return parts(
        f'For each overdue invoice, send its customer one message with the subject "Invoice ID", where ID is '
        f'the invoice\'s id, and the body "{body}"',
        checks=[wrote(world, "create messages", lambda row: (row["to"], row["subject"]), mail)],
        code=[
            {"search": ["list invoices", "list customers", "send mail message"]},
            {"describe": ["create_message"]},
            _look("list_invoices(status='overdue')", "list_customers()"),
            f"""{_EVERY}
    address = {{each["id"]: each["email"] for each in await every(tools.list_customers)}}
    for invoice in await every(tools.list_invoices, status="overdue"):
        to, subject = address[invoice["customer_id"]], f"Invoice {{invoice['id']}}"
        print((await tools.create_message(to=to, subject=subject, body="{body}"))["id"])
            """,
            done,
        ],
        direct=[
            *pages(world, "invoices", status="overdue"),
            *pages(world, "customers"),
            *(call("create_message", to=to, subject=subject, body=body) for to, subject in mail),
            done,
        ],
    )


@task("filter")
def failed_requests(rng: Random, world: World) -> Parts:
    service = rng.choice(SERVICES)
    times = [row["duration_ms"] for row in world.log if (row["service"], row["level"]) == (service, "error")]
    return parts(
        f"In today's request log, how many milliseconds did the {service} service spend in all on requests "
        "of the level error?",
        checks=[{"number": sum(times)}],
        code=[
            {"search": ["read request log"]},
            "log = await tools.read_request_log()\nprint(len(log), log[:2])",
            f"""
            errors = [each for each in log if each["service"] == "{service}" and each["level"] == "error"]
            print("Milliseconds:", sum(each["duration_ms"] for each in errors))
            """,
        ],
        direct=[  # in parts, since the loop would cut the whole log short before the model saw it
            *(call("read_request_log", skip=skip, limit=75) for skip in range(0, len(world.log), 75)),
            summed("Milliseconds", times),
        ],
    )
