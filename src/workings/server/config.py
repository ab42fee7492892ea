"""What a server was started with."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from workings.agent import Budget
from workings.models import Model
from workings.sandbox import Limits
from workings.sandbox.sync import SandboxOptions
from workings.server.keys import LOCAL
from workings.settings import Settings

if TYPE_CHECKING:
    from workings.tools.toolbox import Toolbox

_IN_MEMORY = ("local", "scripted")


@dataclass(frozen=True, kw_only=True)
class Config:
    settings: Settings
    key: str | None = field(default=None, repr=False)
    """A key that is not stored, and that sees what the command line sees."""
    hosts: tuple[str, ...] = ()
    """Names that clients may use for it, besides loopback's."""
    model: str | Model | None = None
    """For a request that names none of `models`."""
    models: tuple[str, ...] = ()
    """Those that a request may choose. A client never names a path or a URL of its own."""
    budget: Budget = field(default_factory=Budget)
    sandbox: SandboxOptions = field(default_factory=SandboxOptions)
    tools: "Toolbox | None" = None
    """For the Ask page alone, and there only for `local` and the owners in `tools_for`."""
    tools_for: tuple[str, ...] = ()
    databases: tuple[str, ...] = field(default=(), repr=False)
    """URLs, for the same owners, on the Ask page and through OpenAI's API."""
    upload_mb: int = Limits.upload_mb
    json_mb: int = 16
    nesting: int = 64
    requests_a_minute: int = 6000
    sandboxes: int = 32
    storage_mb: int = 20_480
    """These three are for each key's name, unless it has its own."""
    public_url: str = ""
    """For links in alerts."""
    drain_seconds: float = 30
    workers: int | None = None
    log_level: str = "warning"

    @property
    def has_model_in_memory(self) -> bool:
        """A local model is too large to load twice, and a script has one place that it has got to."""
        names = (self.model or self.settings.model, *self.models)
        return any(isinstance(each, str) and each.partition(":")[0].strip() in _IN_MEMORY for each in names)

    def databases_for(self, owner: str) -> tuple[str, ...]:
        return self.databases if owner in (LOCAL, *self.tools_for) else ()
