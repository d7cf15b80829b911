"""Inspect's self-check of a sandbox, on its E2B provider."""

import pytest
from inspect_ai.util._sandbox.self_check import *  # noqa: F403
from inspect_sandboxes.e2b._e2b import E2BSandboxEnvironment

pytestmark = pytest.mark.anyio

KNOWN_FAILURES = {}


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
