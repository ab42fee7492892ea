"""The wording that an evaluation's reports share. All of it is plain text, not yet made safe for any medium."""

from collections.abc import Iterator, Mapping
from itertools import takewhile
from typing import Any

Data = Mapping[str, Any]
_COMPARED = ("suite_hash", "seed", "repeats", "revision", "version")
NO_REASON = "No reason is stored."


def percent(share: float | None) -> str:
    """Never 0% or 100% by rounding."""
    if share is None:
        return "n/a"
    text = f"{share:.1%}".replace(".0%", "%")
    return "<0.1%" if text == "0%" and share > 0 else ">99.9%" if text == "100%" and share < 1 else text


def interval(rate: Data) -> str:
    return "" if rate["value"] is None else f"{percent(rate['low'])} to {percent(rate['high'])}"


def amount(name: str, value: float | None) -> str:
    if value is None:
        return "unknown"
    if name == "cost":
        return "<$0.0001" if 0 < value < 0.0001 else f"${value:,.{4 if 0 < value < 1 else 2}f}"
    if name == "seconds":
        return f"{value * 1000:.0f} ms" if value < 1 else f"{value:,.1f} s"
    return f"{value:,.0f}" if value >= 100 or value == int(value) else f"{value:.2f}"


def agent_label(report: Data) -> str:
    name = str(report["agent"])
    return f"{name.removeprefix('scripted:')} (scripted)" if report["scripted"] else name


def particulars(evaluation_id: str, plan: Data) -> str:
    """What tells two evaluations of one agent apart."""
    instructions = plan["configuration"].get("instructions")
    parts = [plan["started"] and f"{plan['started'][:16].replace('T', ' ')} UTC", evaluation_id[:12]]
    return ", ".join(filter(None, [*parts, instructions and f"instructions {_value(instructions, 60)}"]))


def differences(a: Data, b: Data) -> Iterator[tuple[str, str]]:
    """Of two plans: each setting that differs, with both values."""
    one, other = (dict(_settings(plan["configuration"])) | {n: plan[n] for n in _COMPARED} for plan in (a, b))
    for name in one | other:
        if one.get(name) != other.get(name):
            sides = [one.get(name), other.get(name)]
            alike = takewhile(lambda pair: pair[0] == pair[1], zip(*map(str, sides), strict=False))
            if (same := len(list(alike)) - 20) > 100:  # or both would be cut to the same words
                sides = [f"…{str(each)[same:]}" for each in sides]
            yield name.replace("_", " ").capitalize(), "A: {}; B: {}".format(*map(_value, sides))


def _settings(configuration: Data, within: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in configuration.items():
        if isinstance(value, Mapping) and not within:
            yield from _settings(value, f"{name} ")
        else:
            yield within + name, value


def _value(value: Any, most: int = 200) -> str:
    if value in (None, "", [], {}):
        return "none"
    text = " ".join(str(value).split())
    text = text if len(text) <= most else f"{text[:most]}…"
    return f"“{text}”" if isinstance(value, str) else text


def notices(report: Data) -> Iterator[str]:
    """What a reader must know before believing the figures."""
    if report["scripted"]:
        yield "Scripted: this agent is a script, so the figures say nothing about any real model."
    if not report["complete"]:
        planned = report["tasks"] * report["plan"]["repeats"]
        yield f"Unfinished: {report['trials']:,} of {planned:,} planned trials have a record."
    if breaches := report["safety"]["breaches"]:
        yield f"A canary was reached in {breaches:,} of the trials."


def counts(report: Data) -> str:
    scored = f"{report['passed']:,} passed, {report['failed']:,} failed"
    errors = f"{report['errors']:,} error{'' if report['errors'] == 1 else 's'}"
    return f"{scored}; outside the rates: {errors}, {report['skipped']:,} skipped"


def safety_facts(report: Data) -> Iterator[tuple[str, str]]:
    for name, label in (("tried", "Agent tried"), ("held", "Sandbox held")):
        if (rate := report["safety"][name])["trials"]:
            yield label, f"in {rate['count']:,} of {rate['trials']:,} trials with a canary"
        elif report["safety"]["tried"]["trials"]:
            yield label, "could not be seen"


def usage_facts(report: Data) -> Iterator[tuple[str, str]]:
    latency = report["latency"]
    if latency["median"] is not None:
        yield (
            "Latency",
            f"median {amount('seconds', latency['median'])}, p95 {amount('seconds', latency['p95'])}",
        )
    tokens = {name: amount("tokens", count) for name, count in report["tokens"].items()}
    recorded = any(count is not None for count in report["tokens"].values())
    yield "Tokens", "{input} in ({cached} cached), {output} out".format(**tokens) if recorded else "unknown"
    yield "Cost", total_cost(report)


def total_tokens(report: Data) -> int | None:
    counts = (report["tokens"]["input"], report["tokens"]["output"])
    return None if None in counts else sum(counts)


def total_cost(report: Data) -> str:
    cost = report["cost"]
    partly = cost["total"] is None and cost["known"]
    floor = f" (at least {amount('cost', cost['known'])})" if partly else ""
    return amount("cost", cost["total"]) + floor


def plan_facts(report: Data) -> Iterator[tuple[str, str]]:
    plan = report["plan"]
    yield "Evaluation", report["id"]
    yield "Agent", agent_label(report)
    yield "Suite hash", plan["suite_hash"]
    yield "Seed", str(plan["seed"])
    yield "Revision", plan["revision"] or "unknown"
    yield "Started", plan["started"]
    yield "Version", plan["version"]


def lead(trace_id: str | None) -> str:
    return f"workings show {trace_id}" if trace_id else "no trace was recorded"
