"""Sends the Ask page's forms as a browser without scripts does."""

import re
import time

import httpx
from support.scripts import python

from workings.tools.toolbox import Toolbox


class Asker:
    def __init__(self, server, key=None, here=None):
        self.url, self.headers = server.url, {"x-api-key": key or server.key, "accept": "text/html"}
        self.here = here or re.search('data-here="(.+?)"', self.get("/ask").text)[1]

    def get(self, path=None):
        return httpx.get(self.url + (path or self.here), headers=self.headers, timeout=60)

    def post(self, path="", files=None, **data):
        url = self.url + self.here + path
        return httpx.post(url, data=data, files=files, headers=self.headers, timeout=60)

    def until(self, wanted=None):
        """The page's parts, once they hold these words or else once nothing runs."""
        for _ in range(1200):
            parts = self.get(f"{self.here}/parts").json()
            html = "".join(part["html"] for region in parts["regions"].values() for part in region)
            if (wanted in html) if wanted else not parts["is_busy"]:
                self.after = parts["after"]
                return html
            time.sleep(0.05)
        raise AssertionError(html)

    def ask(self, question="", **more):
        self.until()
        assert self.post(question=question, after=self.after, **more).status_code == 303
        return self.until()


def echo(request):
    """Runs the question as code, and answers with what came of it."""
    last = request.messages[-1]
    if last.role != "tool":
        return python(last.text.rpartition("RUN ")[2].partition("\n")[0])
    return " ".join(["Saw", *(line for line in last.text.splitlines()[1:] if line[:1].isalpha())])


def tools_that_ask(sent):
    def mail(to: str) -> str:
        """Sends a letter."""
        sent.append(to)
        return "sent"

    tools = Toolbox(rules=[{"tools": "writes", "then": "ask"}])
    tools.add(mail)
    return tools
