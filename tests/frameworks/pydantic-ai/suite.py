"""Pydantic AI's conformance suite, on its E2B backend."""

import e2b
import pytest
from pydantic_ai.workspaces.conformance import WorkspaceBackendSuite
from pydantic_ai_harness.e2b_sandbox import E2BSandboxBackend


@pytest.fixture(scope="module")
def anyio_backend():
    return "asyncio"


class TestE2B(WorkspaceBackendSuite):
    @pytest.fixture(scope="class")
    async def backend(self):
        yield E2BSandboxBackend()

    @pytest.fixture
    def fresh_backend(self):
        return E2BSandboxBackend

    @pytest.fixture
    def attach_backend(self):
        return lambda ref: E2BSandboxBackend(ref=ref)

    @pytest.fixture
    def destroy_environment(self):
        return lambda backend: e2b.AsyncSandbox.kill(backend.ref.id)

    # The suite's documentation says to turn these two off for E2B.
    @pytest.fixture
    def can_detect_exit_with_inherited_output_pipes(self):
        return False

    @pytest.fixture
    def filesystem_honors_shell_permissions(self):
        return False
