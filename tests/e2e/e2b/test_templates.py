"""E2B's template routes, through its SDKs."""

import pytest
from support.clients.programs import node_running, python_with, run_with_env

MOVES_TAGS = """
import pytest
from e2b import Sandbox, Template
from e2b.exceptions import TemplateException

def tags():
    return {tag.tag: tag.build_id for tag in Template.get_tags("from-js")}

assert Template.exists("from-js") and not Template.exists("from-nowhere")
build = Template.assign_tags("from-js", ["v1", "from-js:v2"]).build_id
Template.remove_tags("from-js", "v1")
assert tags() == dict.fromkeys(["default", "latest", "v2"], build)
with pytest.raises(TemplateException):
    Template.assign_tags("from-js:v1", "v3")
with Sandbox.create(f"from-js:{build}") as sandbox:
    assert sandbox.commands.run("pwd").stdout == "/home/user/code\\n"
assert Sandbox.delete_snapshot("from-js") and not Template.exists("from-js")
"""


def test_javascript_builds_and_python_tags(stack, tmp_path):
    assert "# pass 2" in run_with_env(stack, *node_running("javascript_templates.mjs", tmp_path))
    run_with_env(stack, python_with("baseline"), "-c", MOVES_TAGS)


@pytest.mark.parametrize(
    "change", [("files/ab", "files/ac"), ("expires=", "expires=1"), ("?", "?x")]
)
def test_an_upload_url_serves_for_one_context_alone(api, change):
    offer = api.session.get(f"{api.url}/templates/t/files/ab", headers={"X-API-Key": api.token})
    url = offer.json()["url"]
    assert api.session.put(url.replace(*change), data=b"x").status_code == 401
    assert api.session.put(url, data=b"x").status_code == 200
