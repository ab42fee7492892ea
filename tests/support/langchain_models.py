"""LangChain's real OpenAI client, against a `ModelServer`."""

import json

from langchain_openai import ChatOpenAI
from support.model_servers import Turn


def chat_model(server):
    return ChatOpenAI(
        model="scripted", base_url=f"{server.url}/v1", api_key="dummy", streaming=True, max_retries=0
    )


def calling(tool, **arguments):
    return Turn(calls=[(tool, json.dumps(arguments))])


def results(state):
    return [message for message in state["messages"] if message.type == "tool"]
