"""The duties by which a server watches its owners' runs."""

import functools
from collections.abc import Sequence

from workings.models import resolve_model
from workings.server.metrics import Metrics
from workings.server.state import State
from workings.server.upkeep import Duty, one_by_one
from workings.store import Store
from workings.store.chores import EARLIER, ENDED, Chore
from workings.watching import watcher
from workings.watching.alerts import DELIVER, Courier
from workings.watching.spending import Metered, Purse
from workings.watching.webhooks import Webhooks

_RUNS_AT_ONCE = 50
_DELIVERIES_AT_ONCE = 2


class Watching:
    def __init__(self, state: State) -> None:
        self._state, self._metrics = state, state.part(Metrics)
        self._courier = Courier(Webhooks(state.config.settings))
        self._model = functools.cache(functools.partial(resolve_model, settings=state.config.settings))

    def duties(self) -> list[Duty]:
        duties = [Duty(kind, self._look_at, _RUNS_AT_ONCE, seconds=120) for kind in (ENDED, EARLIER)]
        if self._state.siblings.number == self._state.siblings.back[0]:  # a local judge is loaded only once
            duties.append(Duty(watcher.JUDGE, one_by_one(self._judge), seconds=900))
            duties.append(Duty(watcher.RATES, one_by_one(lambda store, _: watcher.look_at_rates(store))))
            duties += [Duty(DELIVER, one_by_one(self._deliver))] * _DELIVERIES_AT_ONCE
        return duties

    def _look_at(self, store: Store, chores: Sequence[Chore]) -> dict[str, float]:
        looked = watcher.look_at(store, [chore.id for chore in chores])
        for before, now in looked.counted if chores[0].kind == ENDED else ():
            self._metrics.count_run(before.sums if before else {}, now.sums)
        return looked.again_in

    def _judge(self, store: Store, chore: Chore) -> float | None:
        def metered(name: str, purse: Purse) -> Metered:
            return self._state.metered(self._model(name), store, purse)

        return watcher.judge(store, chore.id, chore.tries, metered)

    def _deliver(self, store: Store, chore: Chore) -> float | None:
        outcome, wait = self._courier.deliver(store, chore.id, self._state.address)
        if outcome:
            self._metrics.count_delivery("failed" if outcome == "waiting" else outcome)
        return wait
