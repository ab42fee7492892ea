"""How an owner's watch stands."""

from typing import Any

from workings.errors import WorkingsError
from workings.store import Store
from workings.store.chores import EARLIER, ENDED
from workings.text import iso_time
from workings.watching.alerts import latest_alerts
from workings.watching.plan import plan_of, plan_text
from workings.watching.spending import of_a_judge


def status_of(store: Store) -> dict[str, Any]:
    """`problem` says why the plan no longer loads."""
    try:
        plan, problem = plan_of(store), None
    except WorkingsError as error:
        plan, problem = None, str(error)
    today = {"runs": 0, "dollars": 0, "passed_over": 0} | of_a_judge(store, None).sums
    alerts = [
        {name: each[name] for name in ("id", "to", "state", "tries", "problem")}
        | {"time": iso_time(each["time"]), "text": each["message"]["text"], "path": each["message"]["url"]}
        for each in latest_alerts(store)
    ]
    return {
        "plan": plan_text(store),
        "rubric": plan.rubric.for_all.name if plan else None,
        "problem": problem,
        "waiting_runs": store.chores.count(ENDED, EARLIER),
        "judged_today": today if plan and plan.judging else None,
        "alerts": alerts,
    }
