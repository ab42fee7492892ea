"""What the agent gives back."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

from workings.records import Claim
from workings.records.claim import cautions_of
from workings.records.derivation import Caution
from workings.sandbox import Artifact

RunStatus = Literal["answered", "needs_input", "out_of_budget", "cancelled", "failed"]


@dataclass(frozen=True)
class RunUsage:
    """What one run used."""

    steps: int = 0
    model_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = 0.0
    """In US dollars. None means that the price is unknown, not that it was free."""
    seconds: float = 0.0
    cached_tokens: int = 0
    """Those of the input tokens that were read from a cache."""
    cache_write_tokens: int = 0
    """Those of the input tokens that were written to a cache, where the provider says."""


@dataclass(frozen=True, kw_only=True)
class Run:
    """The result of one request."""

    status: RunStatus
    answer: str
    """For `needs_input`, the agent's question. For a run that did not finish: why, and what was done."""
    claims: tuple[Claim, ...] = ()
    artifacts: tuple[Artifact, ...] = ()
    """The last version of each file and figure that this run made."""
    trace_id: str
    conversation_id: str
    usage: RunUsage

    @property
    def cautions(self) -> tuple[Caution, ...]:
        """Those that bear on its claims, and that the answer does not disclose."""
        return cautions_of(self.claims)

    def to_json(self) -> dict[str, Any]:
        return {
            "status": self.status,
            "answer": self.answer,
            "claims": [claim.to_json() for claim in self.claims],
            "cautions": [caution.to_json() for caution in self.cautions],
            "artifacts": [item.to_json() for item in self.artifacts],
            "trace_id": self.trace_id,
            "conversation_id": self.conversation_id,
            "usage": asdict(self.usage),
        }
