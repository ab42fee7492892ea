"""A run to audit, grade, replay or export, whether it is in the store or in a file.

What a source did not record stays unknown, and is never zero:

- `Recorded.tokens`, `.cost` and `.seconds` are None. Use these for budgets, and not `trace.totals`,
  which adds up only what is there.
- `Span.seconds` is None, and a model span has no token or cost attribute.
- `Step.output`, `.ok` and `.artifacts` are None. The span's status is then `ok`, so ask
  `span.lacks("outcome")` or `span.lacks("output")` before believing it.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from workings.store import Store
from workings.trace import keys
from workings.trace.records import Trace
from workings.trace.storage import load_trace
from workings.trace.transcript import Transcript, transcript_of


@dataclass(frozen=True)
class Recorded:
    id: str
    """The run's id as its source gave it, or else the trace's."""
    trace: Trace
    store: Store | None = None
    """None unless it came from the store."""
    contents: Mapping[str, bytes] = field(default_factory=dict, repr=False, compare=False)
    """The bytes of the files that came inside the record, by their SHA-256."""

    @cached_property
    def transcript(self) -> Transcript:
        return transcript_of(self.trace, self.store, contents=self.contents)

    @property
    def tokens(self) -> int | None:
        """Input and output tokens together. None unless the model's use was recorded."""
        totals = self.trace.totals
        return totals.input_tokens + totals.output_tokens if self.trace.has_usage else None

    @property
    def cost(self) -> float | None:
        """US dollars."""
        return self.trace.totals.cost if self.trace.has_usage else None

    @property
    def seconds(self) -> float | None:
        return self.trace.root.seconds

    @property
    def format(self) -> str | None:
        """The format that it was read from. None for a run that we recorded."""
        found = self.trace.root.attributes.get(keys.SOURCE_FORMAT)
        return None if found is None else str(found)


def from_store(store: Store, reference: str) -> Recorded:
    """The run named by its trace's id, the start of that id, or `last`."""
    trace = load_trace(store, reference)
    return Recorded(str(trace.root.attributes.get(keys.SOURCE_ID, trace.id)), trace, store)
