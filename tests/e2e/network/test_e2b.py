"""E2B's SDKs, unmodified, against a stack; and what `base` offers their users."""

import re

import pytest
from support.clients.programs import SDK_TESTS, node_running, python_with, run_with_env

from .guests import policy
from .internet import make_npm_package, make_wheel

pytestmark = [pytest.mark.heavy, pytest.mark.timeout(1500)]


def client_of(stack, name):
    """In an organization of its own, so that its listings hold nothing of other tests."""
    api = stack.new_organization(name)
    return {"BERTH_URL": api.url, "BERTH_TOKEN": api.token}


@pytest.mark.parametrize("sdk", [pytest.param("baseline", marks=pytest.mark.slow), "newest"])
def test_python_sdk(stack, sdk):
    pytest_alone = ("-m", "pytest", "--noconftest", "-p", "no:cacheprovider", "--tb=short")
    output = run_with_env(
        stack,
        python_with(sdk),
        *pytest_alone,
        SDK_TESTS / "python_client.py",
        variables=client_of(stack, sdk),
    )
    assert re.search("19 passed" if sdk == "newest" else "15 passed, 4 skipped", output), output


def test_javascript_sdk(stack, tmp_path):
    command = node_running("javascript_client.mjs", tmp_path)
    assert "# pass 5" in run_with_env(stack, *command, variables=client_of(stack, "javascript"))


@pytest.mark.slow
def test_base_installs_from_indexes_and_compiles(api, internet):
    index = internet.home / "static"
    (index / "simple/public").mkdir(parents=True)
    wheel = make_wheel(index / "simple/public", "public")
    (index / "simple/public/index.html").write_text(f'<a href="{wheel}">{wheel}</a>')
    url = make_npm_package(internet.home, "tiny")

    with api.create(template="base", network_policy=policy("allowed.test")) as sandbox:
        sandbox.sh(f"pip install --trusted-host allowed.test --index-url {url}/simple public")
        assert sandbox.sh("python -c 'import public; print(public.word)'") == "installed"
        sandbox.sh(f"npm install --no-audit --registry {url} tiny")
        assert sandbox.sh("""node -p 'require("tiny").n'""") == "42"
        sandbox.sh("echo 'int main(void) { return 0; }' > c.c && make c && ./c")
