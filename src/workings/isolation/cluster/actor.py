"""The one Ray actor that a program has on each worker. It carries a `Peer`'s messages."""


def actor_class() -> type:
    """Made in a function, so that it is sent whole and can answer where workings is missing or differs."""

    class WorkingsActor:
        async def open(self, version: str, service: str) -> str | None:
            import importlib.metadata

            try:
                own = importlib.metadata.version("workings")
            except importlib.metadata.PackageNotFoundError:
                return f"workings is not installed there. Install version {version}."
            if own != version:
                return f"it has workings {own}, and this machine has {version}. Install the same on both."
            module, _, name = service.partition(":")
            self.peer = importlib.import_module("workings.isolation.cluster.peer").Peer()
            self.peer.handler = getattr(importlib.import_module(module), name)(self.peer)
            return None

        async def deliver(self, batch: object) -> None:
            self.peer.deliver(batch)

        async def outgoing(self) -> object:
            import asyncio

            # An empty batch shows that the actor still answers.
            try:
                async with asyncio.timeout(5):
                    return await self.peer.outgoing()
            except TimeoutError:
                return []

        async def close(self) -> None:
            await self.peer.fail(EOFError())
            await self.peer.handler.close()

    return WorkingsActor
