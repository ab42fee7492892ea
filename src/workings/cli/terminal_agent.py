"""An agent at a terminal: what `workings ask` and `workings chat` have in common."""

import contextlib
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from workings.agent import Agent, Run
from workings.agent.conversation import Conversation
from workings.agent.events import Event, RunEnded
from workings.cli.answer_view import show_run
from workings.cli.options import AgentFlags, BudgetFlags, SandboxFlags
from workings.cli.output import print_json, safe
from workings.cli.progress import Progress
from workings.cli.saving import check_writable, new_folder, save_artifacts
from workings.errors import InputError, NotFoundError
from workings.models.resolve import parse_model
from workings.sandbox import run_sync
from workings.sandbox.inputs import find_inputs
from workings.sandbox.profile import parse_load_options
from workings.settings import load_settings
from workings.store import open_store


class TerminalAgent:
    def __init__(self, flags: AgentFlags, budget: BudgetFlags, sandbox: SandboxFlags, as_json: bool) -> None:
        settings = load_settings(
            model=flags.model, local_only=flags.local_only or None, isolation=sandbox.isolation
        )
        parse_model(settings.model, settings)  # a chat should not wait for its first question to say this
        check_writable(flags.out)
        self._out = flags.out
        self._as_json = as_json
        self._read_options = parse_load_options(flags.read or ())
        self._progress = Progress()
        self._closing = contextlib.ExitStack()
        self._box = self._closing.enter_context(sandbox.open())
        self._agent = Agent(
            instructions=flags.instructions,
            sandbox=self._box,
            tool_mode=flags.tool_mode,
            budget=budget.budget(),
            tags=flags.tag,
            conversation=flags.conversation,
            audit_feedback=flags.audit_feedback,
            _settings=settings,
        )
        self._store = open_store(settings)
        self.can_continue = settings.store_content

    def stored(self) -> Conversation:
        """The conversation so far."""
        if not self.can_continue:
            return self._agent.conversation
        try:
            return Conversation.load(self._store, self._agent.conversation_id)
        except NotFoundError:  # nothing has been asked yet
            return Conversation()

    def check(self, files: Sequence[str]) -> list[str]:
        """The names that the files will have in the sandbox."""
        inputs = find_inputs(files, self._box.limits, self._box.aio.engine.settings)
        return [*inputs.files, *(database.name for database in inputs.databases)]

    def ask(self, question: str, files: Sequence[str] = ()) -> Run:
        """Runs, saves and shows one request. Ctrl-C gives a cancelled run, once there is a run."""
        ended: list[Run] = []

        def on_event(event: Event) -> None:
            if isinstance(event, RunEnded):
                ended.append(event.run)
            self._progress.show(event)

        try:
            run_sync(self._agent.ask(question, files, read_options=self._read_options, on_event=on_event))
        except KeyboardInterrupt:
            if not ended:
                raise
        finally:
            self._progress.stop_waiting()
        self._deliver(ended[0])
        return ended[0]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.close()

    def _deliver(self, run: Run) -> None:
        saved: dict[str, Path] = {}
        try:
            self._out = self._out or new_folder(run.trace_id)
            saved = save_artifacts(run.artifacts, self._out)
        finally:  # a full disk must not cost the user the answer too
            if self._as_json:
                result = run.to_json()
                result["artifacts"] = [
                    item | {"path": saved.get(item["name"])} for item in result["artifacts"]
                ]
                print_json(result)
                sys.stdout.flush()
            else:
                show_run(run, list(saved.values()))


def tell(text: str) -> None:
    print(safe(text), file=sys.stderr)


def read_line(prompt: str) -> str | None:
    """The user's next line, or None at the end of the input. A prompt never goes to a redirected stdout."""
    try:
        if sys.stdin.isatty() and sys.stdout.isatty():
            import readline  # noqa: F401  (importing it gives `input` history and editing)

            return input(prompt).strip()
        if sys.stdin.isatty():
            print(prompt, end="", file=sys.stderr, flush=True)
        return input().strip()
    except EOFError:
        return None
    except UnicodeDecodeError as error:
        raise InputError(f"The input is not {error.encoding} text.") from error
