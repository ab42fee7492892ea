"""The audit of an answer that is JSON."""

import json

import pytest
from grading.runs import audit, printed

TABLE = printed(
    "        revenue  units\nregion\nEast    4120.55    120\nWest    9811.30    340\ntotal revenue 13931.85\n",
    "print(df.groupby('region')[['revenue', 'units']].sum()); print('total revenue', df.revenue.sum())",
)


@pytest.mark.parametrize(
    ("answer", "backed", "flagged"),
    [
        ({"units": [120, 340]}, ["120", "340"], []),
        ({"regions": ["East", "West"], "revenue": [4120.55, 9811.3]}, ["4120.55", "9811.3"], []),
        ({"regions": ["West", "East"], "revenue": [4120.55, 9811.3]}, [], ["4120.55", "9811.3"]),
        ({"rows": [{"revenue": 9811.3, "region": "East", "units": 120}]}, ["120"], ["9811.3"]),
        ([["West", 9811.3], ["East", 9811.3]], ["9811.3"], ["9811.3"]),
        ({"region": "West", "revenue": 9811.3, "total_revenue": 13931.85}, ["9811.3", "13931.85"], []),
        ({"region": "East", "revenue": 9811.3}, [], ["9811.3"]),
        ({"top_region": "West", "revenue": 13931.85}, ["13931.85"], []),
        ({"top_17_count": 1987, "sure": True, "rest": None}, [], ["1987"]),
        ({"note": 'Café "😀"\n777.7 is it.\n```\n', "other": 55.5}, [], ["777.7", "55.5"]),
        ({}, [], []),
    ],
)
def test_each_value_is_judged_in_its_place(answer, backed, flagged):
    text = json.dumps(answer, separators=(",", ":"))
    claims = audit(text, TABLE)
    assert all(text[claim.start : claim.end] == claim.text for claim in claims)
    assert [claim.text for claim in claims if not claim.flagged] == backed
    assert [claim.text for claim in claims if claim.flagged] == flagged


def test_what_only_begins_like_json_is_prose():
    assert [claim.text for claim in audit("[Draft] It is 777.7.", TABLE) if claim.flagged] == ["777.7"]
