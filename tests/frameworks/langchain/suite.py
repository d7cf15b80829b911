"""LangChain's standard tests of a sandbox, on its E2B backend."""

import pytest
from e2b import Sandbox
from langchain_e2b import E2BSandbox
from langchain_tests.integration_tests import SandboxIntegrationTests


class TestE2B(SandboxIntegrationTests):
    @pytest.fixture(scope="class")
    def sandbox(self):
        with Sandbox.create(timeout=3600) as sandbox:
            yield E2BSandbox(sandbox=sandbox)
