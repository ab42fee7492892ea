"""Models behind an HTTP API: OpenAI, Anthropic, Gemini and any server that speaks OpenAI's format."""
