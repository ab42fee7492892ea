"""Makes traces findable by their questions, answers, errors and code. No run waits for it."""

import contextlib
import logging
from collections.abc import Iterator, Sequence

from workings.errors import NotFoundError, StoreError
from workings.records import RecordedRun
from workings.store import Store
from workings.store.chores import INDEX, Chore
from workings.store.words import CHARACTERS
from workings.trace.runs import as_recorded
from workings.trace.spans import Trace
from workings.trace.storage import load_evidence

log = logging.getLogger(__name__)

AT_ONCE = 100


def index(store: Store, chores: Sequence[Chore]) -> dict[str, float]:
    stamps, texts = store.words.stamps([chore.id for chore in chores]), {}
    for trace_id in stamps:
        try:
            texts[trace_id] = list(_texts(as_recorded(Trace(load_evidence(store, trace_id).spans))))
        except NotFoundError:  # deleted meanwhile
            continue
        except StoreError:
            raise
        except Exception:  # one that cannot be read must not keep the others from being found
            log.exception("A run could not be read", extra={"owner": store.owner, "trace_id": trace_id})
    store.words.put(texts, stamps)
    return {}


def catch_up(store: Store) -> int:
    """Before a search, so that it finds what was stored a moment ago. Gives how many traces still wait."""
    with contextlib.suppress(StoreError):  # a full disk can still be searched
        if chores := store.chores.take(INDEX, AT_ONCE, seconds=60, own=True):
            index(store, chores)
            store.chores.finish(chores)
    return store.chores.count(INDEX)


def _texts(run: RecordedRun) -> Iterator[str]:
    """The most telling first, since a long trace is cut."""
    yield from (run.question[: CHARACTERS // 2], run.answer[: CHARACTERS // 4])
    errors = (f"{each.error.name} {each.error.message:.500}" for each in run.activities if each.error)
    yield from dict.fromkeys(errors)
    yield from dict.fromkeys(step.code for step in run.steps)
