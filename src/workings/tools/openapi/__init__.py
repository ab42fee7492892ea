"""The operations of an OpenAPI service, as tools."""

from workings.tools.openapi.source import OpenApiSource

__all__ = ["OpenApiSource"]
