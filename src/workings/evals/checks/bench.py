"""The sandboxes and the replay that the checks of one attempt share."""

import contextlib
from dataclasses import replace
from typing import Self

from workings.errors import InputError
from workings.evals.checks.check import Attempt, CheckBroke
from workings.evals.playing import Played, play, sandbox_like, upload
from workings.sandbox import AsyncSandbox, Limits
from workings.sandbox.sync import SandboxOptions

_USUAL = Limits()


class Workbench:
    def __init__(self, attempt: Attempt, options: SandboxOptions, played: Played | None = None) -> None:
        """`played` is given when the attempt is itself a playback."""
        self._attempt, self._options, self._played = attempt, options, played
        self._box: AsyncSandbox | None = None
        self._open = contextlib.AsyncExitStack()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self._open.aclose()

    async def box(self) -> AsyncSandbox:
        self._box = self._box or await self.own_box()
        return self._box

    async def own_box(self) -> AsyncSandbox:
        # A task's tight limits are meant for the agent, and there must be room for what it is compared with.
        limits = Limits(
            **{
                name: max(value, vars(_USUAL)[name])
                for name, value in vars(self._options.get("limits") or _USUAL).items()
            }
        )
        limits = replace(limits, disk_mb=2 * limits.disk_mb, upload_mb=limits.disk_mb, files=2 * limits.files)
        box = await self._open.enter_async_context(
            sandbox_like(self._options | SandboxOptions(limits=limits))
        )
        await box.call("checking.import_nothing_from_here")
        made = self._attempt.files
        await upload(box, made)
        for name, file in self._attempt._inputs.items():
            if name not in made:
                with contextlib.suppress(InputError):  # the agent may have put a folder in its place
                    await upload(box, {name: file})
        return box

    async def replayed(self) -> Played:
        if self._attempt._called_tools:
            raise CheckBroke("It needs the agent's steps run again, and these called tools.")
        if self._played is None:
            self._played = await play(
                self._attempt._script, self._attempt._inputs, self._options, charts=True
            )
        return self._played
