"""What the company keeps: its collections, their fields, and how a seed fills them."""

from collections.abc import Callable
from dataclasses import dataclass
from random import Random
from typing import Any

REGIONS = ("Alpine", "Baltic", "Coastal", "Danube")
CARRIERS = ("Swiftpost", "Northline", "Parcelo", "Redwing")
SERVICES = ("checkout", "search", "billing", "mailer")
_FIRST = ("Ada", "Bruno", "Chloe", "Dmitri", "Elif", "Farid", "Greta", "Hugo", "Ines", "Jonas")
_LAST = ("Arnold", "Berger", "Costa", "Dufour", "Eriksen", "Fontana", "Gruber", "Horvat")
_THINGS = ("desk lamp", "office chair", "monitor arm", "keyboard", "bookshelf", "cable tray", "whiteboard")
_REMARKS = (
    "Asked to be called in the morning.",
    "Nothing unusual was found at the last review.",
    "The paperwork is with the accounts team.",
    "Deliveries go to the side entrance.",
    "To be looked at again next quarter.",
)


@dataclass(frozen=True)
class Field:
    schema: dict[str, Any]
    make: Callable[[Random], Any]


@dataclass(frozen=True)
class Collection:
    singular: str
    about: str
    count: int
    listed: dict[str, Field]
    """What a list shows of each record, and can be filtered by."""
    details: dict[str, Field]
    """What only the whole record has."""

    @property
    def fields(self) -> dict[str, Field]:
        return self.listed | self.details


def _text(about: str, make: Callable[[Random], str]) -> Field:
    return Field({"type": "string", "description": about}, make)


def _one_of(about: str, *values: str) -> Field:
    return Field({"type": "string", "enum": list(values), "description": about}, lambda r: r.choice(values))


def _whole(about: str, low: int, high: int) -> Field:
    return Field({"type": "integer", "description": about}, lambda r: r.randint(low, high))


def _amount(about: str, high: int) -> Field:
    return Field({"type": "number", "description": about}, lambda r: round(r.uniform(high / 50, high), 2))


def _day(about: str) -> Field:
    return _text(f"{about}, as YYYY-MM-DD.", lambda r: f"2025-{r.randint(1, 6):02}-{r.randint(1, 28):02}")


def _prose(about: str) -> Field:
    return _text(about, lambda r: " ".join(r.sample(_REMARKS, 2)))


def _status(*values: str) -> dict[str, Field]:
    return {"status": _one_of("Where it stands.", *values)}


def _link(name: str, count: int) -> dict[str, Field]:
    return {f"{name}_id": _whole(f"The {name}'s id.", FIRST_ID, FIRST_ID + count - 1)}


FIRST_ID = 101
_CUSTOMER, _ORDER, _PRODUCT = _link("customer", 50), _link("order", 150), _link("product", 40)
_EMPLOYEE, _SUPPLIER = _link("employee", 12), _link("supplier", 8)
_NAME = {"name": _text("The full name.", lambda r: f"{r.choice(_FIRST)} {r.choice(_LAST)}")}
_ADDRESS = _text("A mail address.", lambda r: f"{r.choice(_LAST).lower()}{r.randint(100, 999)}@example.com")
_TITLE = _text("One line that says what it is about.", lambda r: f"About the {r.choice(_THINGS)}")
_REGION = {"region": _one_of("The sales region.", *REGIONS)}
_NOTES = {"notes": _prose("Remarks for colleagues.")}
_BODY = {"body": _prose("The whole text.")}
_EUROS = {"amount": _amount("In euros, tax included.", 900)}

COLLECTIONS = {
    "customers": Collection(
        "customer",
        "the people who buy from us",
        50,
        _NAME
        | {"email": _ADDRESS}
        | _REGION
        | {"tier": _one_of("The service level.", "gold", "silver", "basic")},
        {"credit_limit": _whole("In euros.", 500, 9000)} | _NOTES,
    ),
    "orders": Collection(
        "order",
        "what customers have bought",
        150,
        _CUSTOMER | _status("paid", "cancelled") | {"placed_on": _day("When it was placed")} | _EUROS,
        _PRODUCT | _NOTES,
    ),
    "invoices": Collection(
        "invoice",
        "the bills sent to customers",
        60,
        _CUSTOMER | _status("open", "paid", "overdue") | {"due_on": _day("When it is due")} | _EUROS,
        _NOTES,
    ),
    "shipments": Collection(
        "shipment",
        "parcels that have left the warehouse",
        60,
        _ORDER | _status("in_transit", "delivered") | {"carrier": _one_of("Who carries it.", *CARRIERS)},
        {"weight_kg": _amount("With the packaging.", 40)} | _NOTES,
    ),
    "tickets": Collection(
        "ticket",
        "customers' requests for support",
        60,
        _CUSTOMER | _status("open", "resolved", "closed") | {"subject": _TITLE} | _EMPLOYEE,
        _BODY,
    ),
    "products": Collection(
        "product",
        "what we sell, with its stock",
        40,
        {"name": _text("As in the shop.", lambda r: r.choice(_THINGS)), "price": _amount("In euros.", 400)},
        {"stock": _whole("Units in the warehouse.", 200, 990)} | _SUPPLIER,
    ),
    "reviews": Collection(
        "review",
        "customers' ratings of products",
        100,
        _PRODUCT | _CUSTOMER | {"rating": _whole("Stars, from 1 to 5.", 1, 5), "title": _TITLE},
        _BODY,
    ),
    "messages": Collection(
        "message", "outgoing mail, sent when it is created", 10, {"to": _ADDRESS, "subject": _TITLE}, _BODY
    ),
    "events": Collection(
        "event",
        "meetings in the shared calendar",
        20,
        {"title": _TITLE, "day": _day("When it is"), "hour": _whole("When it starts, 0 to 23.", 8, 17)},
        _EMPLOYEE,
    ),
    "documents": Collection(
        "document",
        "files on the shared drive, such as policies",
        12,
        {"title": _TITLE, "folder": _one_of("Where it is kept.", "policies", "minutes", "manuals")},
        _BODY,
    ),
    "employees": Collection(
        "employee",
        "our staff",
        12,
        _NAME | {"team": _one_of("Where they work.", "sales", "support", "accounts")},
        {"email": _ADDRESS} | _NOTES,
    ),
    "refunds": Collection("refund", "money paid back on orders", 10, _ORDER | _EUROS, _NOTES),
    "suppliers": Collection(
        "supplier", "the firms that we buy from", 8, _NAME | _REGION, {"email": _ADDRESS}
    ),
    "purchases": Collection(
        "purchase",
        "goods ordered from suppliers",
        20,
        _SUPPLIER | _PRODUCT | _status("sent", "received"),
        _EUROS,
    ),
    "expenses": Collection(
        "expense",
        "what staff have paid for us",
        20,
        _EMPLOYEE | _status("claimed", "repaid") | _EUROS,
        _NOTES,
    ),
    "contracts": Collection(
        "contract", "agreements with customers", 15, _CUSTOMER | {"ends_on": _day("Its last day")}, _BODY
    ),
}
