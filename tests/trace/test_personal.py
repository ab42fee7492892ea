import random

import pytest

from workings.trace.redaction import Redactor, mark

redact = Redactor(personal_data=True).redact

FOUND = {
    "email": ["ann.o'neil+x@mail.example.co.uk", "jörg@bücher.example", "ann%40example.org"],
    "phone": [
        "+44 20 7946 0958",
        "+14155552671",
        "+33 6 12 34 56 78",
        "+34 612 345 678",
        "+91 9876543210",
        "+1 (415) 555-2671",
        "(415) 555-2671",
        "415-555-2671",
    ],
    "card": ["4111 1111 1111 1111", "5555555555554444", "3782-822463-10005"],
    "iban": ["DE89 3704 0044 0532 0130 00", "GB82WEST12345698765432", "BE68 5390 0754 7034"],
    "national-id": ["536-90-4399", "AB 12 34 56 C", "390.533.447-05", "54362315K", "RCCMNL83S18D969H"],
    "ip-address": ["203.0.113.7", "192.168.100.200", "2001:db8::8a2e:370:7334"],
}


@pytest.mark.parametrize(("label", "item"), [(label, item) for label in FOUND for item in FOUND[label]])
def test_personal_data_is_replaced_whole_and_only_when_asked(label, item):
    for around in ("{}", "See {}.", "7,{},12.5", "3  {}  2024 EUR", '["{}"]', "x: {} 12 EUR"):
        assert redact(around.format(item)) == around.format(mark(label))
    assert Redactor().redact(item) == item


@pytest.mark.parametrize(
    ("before", "item"), [("Phone: ", "020 7946 0958"), ("SSN is ", "536904399"), ("BSN ", "111222333")]
)
def test_bare_digits_go_only_after_their_name(before, item):
    assert item not in redact(before + item)
    assert redact(f"Total {item}") == f"Total {item}"


@pytest.mark.parametrize(
    "text",
    [
        "4111 1111 1111 1112 and DE89 3704 0044 0532 0130 01 fail their checksums",
        "mean 0.4111111111111111, total 4111111111111111.5",
        "change +1234567.89, +12 345 678, +1.234.567, +33 123 456 789.50, +4912345678",
        "2025-03-01 14:00:00+01:00, 12:30:45, 1740837600000, 01.03.2025",
        "1,234,567.89 or 1.234.100.200 or 120 340 5600",
        "2019 2020 2021 2022 and 2221 2020 2021 2022",
        "version 1.2.3.4, pkg==4.10.0.84, 127.0.0.1, 1.2.3.4.5",
        "a[10::2], X@beta.T, X@df.values, @app.route, logo@2x.png",
        "mobile 1234567.50, phone 12345678, Telephone: 2500000",
        "e3b0c44298fc1c149afbf4c8996fb924 123e4567-e89b-12d3-a456-426614174000",
    ],
)
def test_ordinary_figures_are_left_alone(text):
    assert redact(text) == text


def test_tables_of_random_figures_are_left_alone():
    chance = random.Random(4)
    forms = ("{:.0f}", "{:,.2f}", "{:+.3f}", "{!r}", "{:.4e}", "{:+,.0f}")
    cells = [
        chance.choice(forms).format(chance.uniform(-1, 1) * 10 ** chance.randint(0, 9)) for _ in range(9000)
    ]
    for separator in (" ", ",", "\n"):
        assert Redactor(personal_data=True).stretches(separator.join(cells)) == []
