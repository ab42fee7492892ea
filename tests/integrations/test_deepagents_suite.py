"""LangChain's own suite for sandbox back ends."""

import contextlib
import functools

import pytest
from langchain_tests.integration_tests import SandboxIntegrationTests

from workings import Sandbox, integrations

# The suite is older than the contract of deepagents, whose own `BaseSandbox` fails these too.
# `test_deepagents_sandbox.py` holds the back end to that contract.
OUTDATED = {
    "test_write_existing_file_fails": "`write` replaces a file",
    "test_glob_with_directories": "`glob` gives only files",
    **dict.fromkeys(
        (
            "test_glob",
            "test_glob_basic_pattern",
            "test_glob_hidden_files_explicitly",
            "test_glob_with_character_class",
            "test_glob_with_question_mark",
        ),
        "`glob` gives absolute paths",
    ),
}


@pytest.fixture(scope="module")
def shared():
    """Gives a sandbox that is opened in the first test to use it, and so in a private environment."""
    with contextlib.ExitStack() as stack:
        yield functools.cache(lambda isolation: stack.enter_context(Sandbox(isolation=isolation)))


class TestNamespaces(SandboxIntegrationTests):
    isolation = "namespaces"

    @pytest.fixture
    def sandbox(self, shared):
        return integrations.DeepAgentsSandbox(shared(self.isolation))

    @pytest.fixture
    def sandbox_backend(self, sandbox, request):
        if reason := OUTDATED.get(request.node.name):
            request.applymarker(pytest.mark.xfail(reason=reason, raises=AssertionError, strict=True))
        return sandbox


@pytest.mark.fallback
class TestLandlock(TestNamespaces):
    isolation = "landlock"
    sandbox_root_dir = "/mnt/data/suite/"  # it has no /tmp
