"""Inspect's self-check of a sandbox, on its E2B provider."""

import pytest
from inspect_ai.util._sandbox.self_check import *  # noqa: F403
from inspect_sandboxes.e2b._e2b import E2BSandboxEnvironment

pytestmark = pytest.mark.anyio

AS_ROOT = "the provider reads and writes as root"
NO_USER = "the provider's file calls take no user"
KNOWN_FAILURES = {
    "test_read_file_not_allowed": AS_ROOT,
    "test_write_text_file_without_permissions": AS_ROOT,
    "test_write_binary_file_without_permissions": AS_ROOT,
    "test_read_file_as_user": NO_USER,
    "test_write_file_as_user": NO_USER,
    "test_exec_permission_error": "the provider does not turn exit code 126 into an exception",
    "test_exec_as_nonexistent_user": "as on E2B, the SDK raises AuthenticationException",
    "test_exec_timeout_not_raised_on_fast_signal_death": "as on E2B, a signal gives exit code -1",
    "test_exec_large_command": "the provider passes 1 MiB as one argument, which Linux refuses",
}


@pytest.fixture(scope="module")
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="module")
async def shared_environment():
    await E2BSandboxEnvironment.task_init("check", None)
    return (await E2BSandboxEnvironment.sample_init("check", None, {}))["default"]


@pytest.fixture
def sandbox_env(request, shared_environment):
    if reason := KNOWN_FAILURES.get(request.node.originalname):
        request.applymarker(pytest.mark.xfail(reason=reason, strict=True))
    return shared_environment
