"""E2B's template routes, through its SDKs."""

import pytest
from support.clients.e2b import call
from support.clients.programs import node_running, python_with, run_with_env
from support.templates import Build, copy_seed, run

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
LISTS_AND_LIMITS = """
import pytest
from e2b import Sandbox, SandboxException, Template, TemplateBuildStatus, TemplateNotFoundException

def builds(**filters):
    return [(b.build_id, b.tags) for b in Template.list_builds("sized", **filters).next_items()]

seed = Template.get_info("seed").default_build
build = Template.build(
    Template().from_template("seed"), "sized", cpu_count=seed.cpu_count, memory_mb=seed.memory_mb,
    max_cpu_count=3, max_memory_mb=4096, min_free_disk_mb=9000,
).build_id
assert [item.template_id for item in Template.list().next_items()] == ["sized"]
shown = Template.get_info("sized").default_build
assert (shown.build_id, shown.max_cpu_count, shown.max_memory_mb) == (build, 3, 4096)
assert builds() == builds(tags=["default"]) == [(build, ["default", "latest"])]
assert builds(tags=["other"]) == builds(statuses=[TemplateBuildStatus.ERROR]) == []

for size in ({"cpu_count": 4}, {"memory_mb": 4224}):
    with pytest.raises(SandboxException, match="400: (cpuCount|memoryMB)"):
        Sandbox.create("sized", **size)
with Sandbox.create("sized") as sandbox:
    assert int(sandbox.commands.run("df -m --output=avail /").stdout.split()[1]) >= 9000

assert Template.delete("sized")
for read in (lambda: Template.get_info("sized"), builds):
    with pytest.raises(TemplateNotFoundException):
        read()
"""


def test_javascript_builds_and_python_tags(stack, tmp_path):
    assert "# pass 2" in run_with_env(stack, *node_running("javascript_templates.mjs", tmp_path))
    run_with_env(stack, python_with("baseline"), "-c", MOVES_TAGS)


@pytest.mark.slow
def test_a_template_is_listed_and_has_the_sizes_of_its_build(stack):
    key = f"E2B_API_KEY=e2b_{stack.new_organization('sizes').token}"
    run_with_env(stack, "env", key, python_with("newest"), "-c", LISTS_AND_LIMITS)


def test_a_template_is_seen_by_its_organization_alone(stack, other_org):
    owner = stack.new_organization("template-owner")
    copy_seed(stack, "template-owner", "private")
    [listed] = call(owner, "GET", "/templates").json()
    assert (listed["templateID"], listed["public"]) == ("private", False)
    path = "/v2/templates/private"
    assert call(owner, "PATCH", path, json={"public": False}).json() == {"names": ["private"]}
    assert call(other_org, "PATCH", path, json={"public": True}).status_code == 404
    assert "private" not in call(other_org, "GET", "/templates").text
    for path in ("/v2/templates/private", "/templates/private/builds"):
        assert [call(api, "GET", path).status_code for api in (owner, other_org)] == [200, 404]


def publish(api, name, public=True):
    return call(api, "PATCH", f"/v2/templates/{name}", json={"public": public}).json()["names"]


def test_others_can_use_a_published_template_and_cannot_change_it(stack, other_org):
    def start():
        return call(other_org, "POST", "/sandboxes", json={"templateID": "publisher/tool:latest"})

    owner = stack.new_organization("publisher")
    copy_seed(stack, "publisher", "tool")
    assert start().status_code == 404
    assert publish(owner, "tool") == publish(owner, "tool") == ["publisher/tool"]
    assert call(owner, "GET", "/v2/templates/tool").json()["public"]
    assert call(other_org, "GET", "/templates/aliases/publisher%2Ftool").json()["public"]
    tag = {"target": "publisher/tool", "tags": ["mine"]}
    assert call(other_org, "POST", "/templates/tags", json=tag).status_code == 403
    for name in ("tool", "publisher%2Ftool"):
        assert call(other_org, "DELETE", f"/templates/{name}").status_code == 404
        refused = call(other_org, "PATCH", f"/v2/templates/{name}", json={"public": False})
        assert refused.status_code == 404

    with other_org.create(template="publisher/tool") as sandbox:
        assert publish(owner, "tool", public=False) == ["tool"]
        assert start().status_code == 404
        assert sandbox.sh("echo still here") == "still here"

    publish(owner, "tool")
    assert call(owner, "DELETE", "/templates/tool").status_code == 204
    copy_seed(stack, "publisher", "tool")
    assert start().status_code == 404


@pytest.mark.slow
def test_a_build_can_start_from_a_published_template(stack):
    owner, user = (stack.new_organization(name) for name in ("upstream", "downstream"))
    copy_seed(stack, "upstream", "tool")
    [name] = publish(owner, "tool")
    Build(user, "derived", steps=[run("touch /tmp/built")], **{"from": {"template": name}}).finish()
    assert call(owner, "DELETE", "/templates/tool").status_code == 204
    user.create(template="derived").delete()


def test_an_organization_whose_name_is_not_a_word_publishes_under_its_id(stack, other_org):
    owner = stack.new_organization("R&D: tools")
    copy_seed(stack, "R&D: tools", "tool")
    [name] = publish(owner, "tool")
    assert name.startswith("org_")
    other_org.create(template=name).delete()


@pytest.mark.parametrize(
    "change", [("files/ab", "files/ac"), ("expires=", "expires=1"), ("?", "?x")]
)
def test_an_upload_url_serves_for_one_context_alone(api, change):
    offer = api.session.get(f"{api.url}/templates/t/files/ab", headers={"X-API-Key": api.token})
    url = offer.json()["url"]
    assert api.session.put(url.replace(*change), data=b"x").status_code == 401
    assert api.session.put(url, data=b"x").status_code == 200
