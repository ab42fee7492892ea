"""Raises alerts, each once, and delivers them until they arrive."""

import hashlib
import html
import json
import logging
import time
from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import urlencode

from workings.errors import NotFoundError
from workings.grading.grades import Grade
from workings.records import RecordedRun
from workings.store import Store
from workings.text import counted, iso_time
from workings.watching.plan import Alert, Plan
from workings.watching.webhooks import Undelivered, Webhooks

log = logging.getLogger(__name__)

DELIVER = "deliver the alert"
_ALERT, _RAISED = "alert", "raised rate"
_GIVEN_UP_NS = 3 * 86_400 * 10**9
_LONGEST_WAIT = 900
_MOST_FINDINGS, _QUOTED = 10, 300
_RATES = {
    "flagged": "have a flagged claim",
    "cautioned": "have a caution",
    "failed": "failed",
    "finding": "have a finding",
}


def on_findings(store: Store, plan: Plan, run: RecordedRun, grade: Grade) -> None:
    for alert in plan.alerts:
        findings = [
            {"rule": result.rule, "message": flag.message}
            for result in grade.results
            for flag in result.findings
            if {"any", result.rule} & set(alert.finding) and flag.decision == "open"
        ]
        if findings:
            about = ", ".join(filter(None, (run.revision and f"version {run.revision}", *run.tags[:5])))
            lines = [f"A run has {counted(len(findings), 'finding')}{about and f' ({about})'}."]
            lines += [f"Question: {' '.join(run.question.split())[:_QUOTED]}"] if run.question else []
            lines += [f"• {each['message'][:_QUOTED]}" for each in findings[:_MOST_FINDINGS]]
            facts = {
                "trace_id": run.trace_id,
                "version": run.revision,
                "tags": list(run.tags),
                "rubric": grade.rubric,
            }
            message = {"type": "finding", "text": "\n".join(lines), "url": f"/traces/{run.trace_id}", **facts}
            name = [alert.to, run.trace_id, grade.rubric]
            _queue(store, alert, name, message | {"findings": findings[:_MOST_FINDINGS]}, run.trace_id)


def on_rates(store: Store, plan: Plan) -> bool:
    """One alert each time that a rate goes above its bound. Gives whether any is above it now."""
    any_is_raised, now = False, time.time_ns()
    for alert in (each for each in plan.alerts if each.rate):
        since, name = now - round(alert.window * 1e9), _digest(alert.model_dump())
        runs, those = store.tallies.count_since(since), store.tallies.count_since(since, alert.rate)
        was_raised = store.resources.has(_RAISED, name)
        is_raised = those > (alert.above or 0) * runs and (was_raised or runs >= alert.at_least)
        any_is_raised |= is_raised
        if is_raised and not was_raised:
            text = (
                f"{those:,} of the {runs:,} runs of the last {alert.window / 60:,.0f} minutes "
                f"{_RATES[alert.rate or '']}. That is {those / runs:.1%}, and the bound is {alert.above:.1%}."
            )
            facts = {
                "rate": alert.rate,
                "runs": runs,
                "count": those,
                "above": alert.above,
                "seconds": alert.window,
            }
            url = f"/traces?{urlencode({'cause': alert.rate, 'since': iso_time(since)})}"
            with store.traces.transaction():
                store.resources.put(_RAISED, name, {})
                if not store.resources.has(
                    _RAISED, name
                ):  # as others see it, so no other process was quicker
                    _queue(store, alert, [name, now], {"type": "rate", "text": text, "url": url, **facts})
        elif was_raised and not is_raised:
            store.resources.discard(_RAISED, [name])
    return any_is_raised


def latest_alerts(store: Store, limit: int = 10) -> Sequence[Mapping[str, Any]]:
    """Each has `to`, `time`, `state` (waiting, delivered or abandoned), `tries`, `problem` and `message`."""
    return store.resources.list(_ALERT, limit=limit)


def _queue(
    store: Store, alert: Alert, name: object, message: dict[str, Any], trace_id: str | None = None
) -> None:
    if not store.resources.has(_ALERT, alert_id := f"msg_{_digest(name)}"):
        record = {
            "id": alert_id,
            "to": alert.to,
            "time": time.time_ns(),
            "state": "waiting",
            "tries": 0,
            "problem": "",
        }
        with store.traces.transaction():
            store.resources.put(_ALERT, alert_id, record | {"message": message}, trace_id=trace_id)
            if trace_id and not store.traces.has(trace_id):
                raise NotFoundError(f"The trace {trace_id} has been deleted.")
            store.chores.add(DELIVER, [alert_id])


def _digest(data: object) -> str:
    return hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()[:32]


class Courier:
    def __init__(self, webhooks: Webhooks) -> None:
        self._webhooks = webhooks
        self._left_alone_until: dict[tuple[str, str], float] = {}

    def deliver(self, store: Store, alert_id: str, address: str) -> tuple[str | None, float | None]:
        """`address` is the server's. Gives the state after a try, if one was made, and the seconds until the next."""
        if (record := store.resources.find(_ALERT, alert_id)) is None or record["state"] != "waiting":
            return None, None
        # One that is down must not hold up the others with a wait for each of its alerts.
        if (wait := self._left_alone_until.get((store.owner, record["to"]), 0) - time.monotonic()) > 0:
            return None, wait
        record["tries"] += 1
        wait = min(2.0 ** min(record["tries"] - 1, 20), _LONGEST_WAIT)
        try:
            if (webhook := self._webhooks.find(record["to"], store.owner)) is None:
                raise Undelivered("the operator has removed it")
            webhook.send(alert_id, _for_sending(record, store.owner, address))
            record |= {"state": "delivered", "problem": ""}
        except Undelivered as error:
            self._left_alone_until[store.owner, record["to"]] = time.monotonic() + min(wait, 30)
            is_old = time.time_ns() - record["time"] > _GIVEN_UP_NS
            record |= {"state": "abandoned" if is_old else "waiting", "problem": str(error)}
            about = {"owner": store.owner, "trace_id": record["message"].get("trace_id")}
            log.warning("An alert was not delivered to the webhook %s: %s.", record["to"], error, extra=about)
        store.resources.update(_ALERT, alert_id, record)
        return record["state"], wait if record["state"] == "waiting" else None


def _for_sending(record: Mapping[str, Any], owner: str, address: str) -> dict[str, Any]:
    """Slack shows `text`. Escaped, a run's words can neither mention anybody nor disguise a link."""
    message = dict(record["message"])
    url = address + message["url"]
    text = html.escape(message["text"], quote=False)
    plain = {"unfurl_links": False, "mrkdwn": False}
    return (
        message
        | plain
        | {
            "text": f"{text}\n{html.escape(url)}",
            "url": url,
            "owner": owner,
            "timestamp": iso_time(record["time"]),
        }
    )
