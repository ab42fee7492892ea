"""A real model on `core` three ways: as shipped, with the audit's feedback off, and with no code.

    python benchmarks/core_suite.py [--model local] [--seed 0] [--retries 3] [--replies FILE]

It prints the commands that report and compare the three. Stopped, it goes on where it was.

Feedback changes nothing until an answer is sent back, so the second run takes the first one's reply to each request
that is the same. That pairs the two exactly and saves most of its time; its latency then means nothing.
With --replies they are also kept in a file, so that a change to a check can be scored without asking the model again.
"""

import argparse
import dbm.dumb
import hashlib
import shelve
import sys

from workings import Budget, evaluate
from workings.models import dump_message, resolve_model


class Remembering:
    def __init__(self, model, replies):
        self.info, self._model, self._replies = model.info, model, replies

    async def complete(self, request, on_delta=None):
        key = repr(([dump_message(message) for message in request.messages], request.grammar, request.seed))
        key = hashlib.sha256(key.encode()).hexdigest()
        if key not in self._replies:
            self._replies[key] = await self._model.complete(request, on_delta)
        return self._replies[key]


def show(progress):
    if trial := progress.trial:
        print(
            f"{progress.done:3} {trial.task}: {trial.status}, {trial.seconds:.0f} s",
            file=sys.stderr,
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--model", default="local")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--retries", type=int, default=Budget().retries)
    parser.add_argument("--replies")
    options = parser.parse_args()
    replies = shelve.Shelf(dbm.dumb.open(options.replies)) if options.replies else {}  # noqa: SIM115
    shared = {
        "model": Remembering(resolve_model(options.model), replies),
        "seed": options.seed,
        "budget": Budget(retries=options.retries),
        "_on_progress": show,
    }
    shipped = evaluate("core", **shared)
    print(f"workings evaluations {shipped.id[:12]}", flush=True)
    for change in ({"audit_feedback": False}, {"no_code": True}):
        print(
            f"workings compare {evaluate('core', **shared, **change).id[:12]} {shipped.id[:12]}", flush=True
        )


if __name__ == "__main__":
    main()
