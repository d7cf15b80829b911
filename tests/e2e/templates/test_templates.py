"""Building templates: Dockerfiles, the cache, releases and tags, failures, and image archives."""

import gzip
import hashlib
import hmac
import os
import shutil
import signal
import subprocess
import time

import pytest
from support.templates import Build, Image, busybox, run, tar, upload
from support.waiting import eventually

DOCKERFILE = """\
# Café
ARG BASE=seed
FROM ${BASE}
ARG WHO=world
ENV GREETING="hello $WHO" PRICE='$5' \\
    # between the lines
    PATH=/opt/tools:/usr/bin:/bin
WORKDIR /srv/app
COPY . .
COPY --chown=user --chmod=750 tool.sh /opt/tools/tool
RUN <<END
echo "$GREETING from $PWD" > ~/built
head -c 8 /dev/urandom | od -x > ~/chance
END
RUN sudo sh -c 'find /run/ -mindepth 1 -delete; chown -R user /run'; \\
    mkdir /var/run/sshd /run/lock/app && touch /run/sshd/kept /run/stale.pid
EXPOSE 8000
CMD ["sh", "-c", "echo $$ > ~/started; exec sleep 1000000"]
HEALTHCHECK --interval=5s CMD test -s ~/started
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    home = tmp_path_factory.mktemp("project")
    files = {
        "Dockerfile": DOCKERFILE,
        ".dockerignore": "Dockerfile\r\n**/*.log\r\n!notes/kept.log\r\n./private/\r\n",
        "tool.sh": "#!/bin/sh\necho tool\n",
        "notes/a b é.txt": "text",
        "notes/kept.log": "",
        "notes/dropped.log": "",
        "private/key": "",
    }
    for name, text in files.items():
        (home / name).parent.mkdir(exist_ok=True)
        (home / name).write_text(text)
    (home / "link").symlink_to("/etc/shadow")
    return home


def build(stack, *arguments, **options):
    done = stack.cli("template", "build", *arguments, **options)
    return done.stdout.decode().strip(), done.stderr.decode()


@pytest.fixture(scope="module")
def web(stack, project):
    """The reference of a release."""
    return build(stack, "web", project)[0]


def tags_of(api, name):
    return {v["reference"]: v["content_hash"] for v in api.get(f"/templates/{name}")["variants"]}


def sandboxes_of_builds(stack):
    return stack.sql("SELECT id FROM sandboxes WHERE attempt_id > '' AND state <> 'deleted'")


def test_a_sandbox_has_what_the_dockerfile_says(api, web):
    with api.create(template="web", env={"PRICE": "free"}) as sandbox:
        assert web.endswith(sandbox.record()["template_digest"])
        assert sandbox.sh("cat ~/built; pwd; echo $GREETING $PRICE $WHO; tool").splitlines() == [
            "hello world from /srv/app",
            "/srv/app",
            "hello world free",
            "tool",
        ]
        assert sandbox.sh("find . ! -type d -printf '%P %u %l\\n' | sort").splitlines() == [
            ".dockerignore root ",
            "link root /etc/shadow",
            "notes/a b é.txt root ",
            "notes/kept.log root ",
            "tool.sh root",
        ]
        assert sandbox.sh("stat -c '%U %a' /opt/tools/tool") == "user 750"
        assert sandbox.exec("bash", "-lc", "tool").stdout == b"tool\n"
        assert sandbox.sh("ps -o user=,args= $(cat ~/started)").split()[:2] == ["user", "sleep"]
        assert sandbox.sh("ls -A / | grep berth; ls -A /dev | grep build; true") == ""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_dockerfile_from_windows_builds_the_same(stack, project, web, tmp_path, encoding):
    text = DOCKERFILE.replace("\\\n", "\\ \n").replace("\n", "\r\n").replace("WORKDIR", "workdir")
    (tmp_path / "Dockerfile").write_bytes(text.encode(encoding))
    os.utime(project / "tool.sh")
    release, log = build(stack, "web", project, "-f", tmp_path / "Dockerfile")
    assert release == web
    assert log.count("(cached)") == 7


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "has no FROM"),
        ("RUN true", "line 1: RUN: FROM must come first"),
        ("FROM --platform=linux/arm64 seed", "line 1: FROM: sandboxes run linux/amd64"),
        ("# syntax=example.com/other\nFROM seed", "line 1: the only syntax"),
        ("FROM seed\nRUN --mount=type=ssh,required a", "a build has no SSH agent"),
        ("FROM seed\nCOPY --chmod=999 tool.sh /", "--chmod must be"),
        ("FROM seed\nCOPY private/key /", ".dockerignore leaves out private/key"),
        ("FROM seed\nCOPY link /", "outside the build's directory"),
    ],
)
def test_a_bad_dockerfile_is_refused_by_line(stack, project, tmp_path, text, complaint):
    (tmp_path / "Dockerfile").write_text(text)
    assert complaint in build(stack, "bad", project, "-f", tmp_path / "Dockerfile", status=125)[1]


def test_a_failed_step_shows_itself_and_leaves_the_release(stack, api, project, web):
    before = tags_of(api, "web")
    command = "cat ~/built; getent hosts example.com > /dev/null; echo oh no >&2; exit 3"
    log = build(stack, "web", project, "--run", command, status=125)[1]
    assert log.count("(cached)") == 6
    assert "The network policy denied example.com" in log
    error = f"step 7, RUN {command}, failed: it exited with status 3:\nhello world from /srv/app"
    assert log.endswith(f"{error}\noh no\n")
    assert tags_of(api, "web") == before
    assert next(api.all_of("/templates/web/builds"))["failed_step"] == "7"
    eventually(lambda: not sandboxes_of_builds(stack))


@pytest.mark.slow
def test_what_a_step_puts_in_run_is_there_in_the_sandbox(api, web):
    with api.create(template=web) as sandbox:
        script = "ls /run/sshd /run/lock | xargs; find /run -name '*.pid'; stat -c %U /run"
        assert sandbox.sh(script) == "/run/lock: app /run/sshd: kept\nuser"


def test_a_template_that_asks_for_systemd_must_have_it(api):
    for recipe in {"systemd": True}, {"start_command": ["/sbin/init"]}:
        error = Build(api, "initless", **recipe).finish("failed")["error"]
        assert "asks for systemd, but has no /lib/systemd/systemd" in error


def test_a_start_command_that_fails_fails_the_build(api):
    start = "echo no such port; exit 4"
    record = Build(api, "stillborn", start_command=start, ready_command="false").finish("failed")
    assert record["failed_step"] == "finalize"
    assert all(text in record["error"] for text in (start, "no such port | ", "with status 4"))
    api.request("GET", "/templates/stillborn", 404)


@pytest.mark.slow
def test_a_template_on_a_template_outlives_it_and_a_killed_builder(stack, api, project, web):
    build(stack, "parent", project)
    context = upload(api, gzip.compress(tar({"a": None, "a/f": b"x", "../../up": b"", "l": "/"})))
    steps = [
        {"type": "user", "user": "worker", "add": True},
        {"type": "copy", "context": context, "destination": "/home/worker/$GREETING"},
        run("(sleep 1000000 &); echo waiting; until [ -e /tmp/go ]; do sleep 0.1; done"),
    ]
    child = Build(api, "child", steps=steps, **{"from": {"template": "parent"}})
    child.await_line("waiting")
    first = sandboxes_of_builds(stack)
    assert first not in [sandbox["id"] for sandbox in api.all_of("/sandboxes")]
    assert first not in [snapshot["sandbox_id"] for snapshot in api.all_of("/snapshots")]

    stack.kill("berth-builder")
    lines = (event.data.get("message") for event in child.events())
    assert "The build was interrupted, and resumes" in lines and "waiting" in lines
    second = eventually(lambda: first not in (ids := sandboxes_of_builds(stack)) and ids)
    api.post(f"/sandboxes/{second}:exec", {"command": ["touch", "/tmp/go"]})
    child.finish()
    assert sum(line.endswith("(cached)") for line in child.log) == 2
    assert [event.id for event in child.events(after="1")][0] == "2"

    stack.cli("template", "rm", "parent")
    with api.create(template="child") as sandbox:
        assert sandbox.sh("whoami; cd ~/hello*; stat -c '%n %U' a/f up l").splitlines() == [
            "worker",
            "a/f worker",
            "up worker",
            "l worker",
        ]
        assert sandbox.sh("pgrep -x sleep") == sandbox.sh("cat /home/user/started")
        snapshot = api.operate("POST", f"{sandbox.path}:checkpoint")["result"]["snapshot_id"]
        assert stack.cli("peek", snapshot, "hello world/a/f").stdout == b"x"
        stack.cli("template", "rm", "child")
        api.request("POST", "/sandboxes", 404, json={"template": "child"})
        assert sandbox.sh("sudo whoami") == "root"
    eventually(lambda: not sandboxes_of_builds(stack))


def test_an_interrupt_cancels_and_a_token_opens_only_its_own_sandbox(stack, api, shared):
    arguments = ["template", "build", "slow", "--from", "seed", "--run", "echo on; sleep 1000"]
    with stack.popen(*arguments, stderr=subprocess.PIPE) as cli:
        assert b"    on\n" in cli.stderr
        build_sandbox = sandboxes_of_builds(stack)
        key = (stack.state / "secrets/build-key").read_bytes().strip()
        attempt = stack.sql("SELECT attempt_id FROM builds WHERE template = 'slow'")

        def token(seconds=600, key=key):
            claim = f"{attempt}.{int((time.time() + seconds) * 1e6)}"
            return f"{claim}.{hmac.new(key, claim.encode(), hashlib.sha256).hexdigest()}"

        api.request("GET", f"/sandboxes/{build_sandbox}/egress", 200, token=token())
        api.request("GET", f"{shared.path}/egress", 403, token=token())
        api.request("GET", "/credential-references", 403, token=token())
        api.request("GET", f"/sandboxes/{build_sandbox}/egress", 401, token=token(-1))
        api.request("GET", f"/sandboxes/{build_sandbox}/egress", 401, token=token(key=b"another"))
        api.request("GET", "/builder/job", 401)

        cli.send_signal(signal.SIGINT)
        assert b"the build was canceled" in cli.stderr.read()
    api.request("GET", "/builder/job", 401, token=token())
    api.request("GET", "/templates/slow", 404)
    eventually(lambda: not sandboxes_of_builds(stack))


def test_tags_move_and_releases_are_private_to_their_organization(
    stack, api, other_org, project, web
):
    digest = web.partition("@")[2]
    build(stack, "tagged:v1", project, "--tag", "old", "--description", "Mine")
    api.request("POST", "/sandboxes", 404, json={"template": "tagged"})
    stack.cli("template", "tag", f"tagged@{digest[:19]}", "latest")
    stack.cli("template", "rm", "tagged:old")
    assert tags_of(api, "tagged") == {"tagged:latest": digest, "tagged:v1": digest}
    assert b"Mine" in stack.cli("template", "ls").stdout

    path = f"/templates/tagged/builds/{next(api.all_of('/templates/tagged/builds'))['id']}"
    for method, each in [("GET", path), ("GET", f"{path}/events"), ("POST", f"{path}:cancel")]:
        other_org.request(method, each, 404)
    other_org.request("DELETE", "/templates/tagged", 404)
    other_org.request("GET", f"/build-contexts/{upload(api, b'mine')}", 404)
    foreign = Build(other_org, "theirs", **{"from": {"template": "tagged"}}).finish("failed")
    assert (foreign["failed_step"], "no template 'tagged'" in foreign["error"]) == ("base", True)
    api.request("DELETE", "/templates/seed", 403)
    api.request("PUT", "/templates/tagged/tags/x", 400, json={"release": "web"})

    stack.cli("template", "rm", "--untagged", "tagged")
    stack.cli("template", "rm", "tagged:v1", "tagged:latest")
    assert tags_of(api, "tagged") == {f"tagged@{digest}": digest}
    stack.cli("template", "rm", "--untagged", "tagged")
    api.request("GET", "/templates/tagged", 404)


@pytest.mark.parametrize(
    ("field", "recipe"),
    [
        ("from", {"from": {}}),
        ("from.image", {"from": {"image": "a; b"}}),
        ("from.archive", {"from": {"archive": "abc"}}),
        ("from.stage", {"from": {"stage": 0}}),
        ("stages.0.from.stage", {"stages": [{"from": {"stage": 0}}]}),
        ("steps.0.input", {"steps": [{"type": "add", "destination": "/"}]}),
        ("steps.0.mounts.0.target", {"steps": [run("true", mounts=[{"type": "cache"}])]}),
        ("secrets.a", {"secrets": {"a": "not base64"}}),
        ("tags", {"tags": ["a/b"]}),
        ("steps.0.type", {"steps": [{"type": "fly"}]}),
        ("steps.1.command", {"steps": [run("true"), run([])]}),
        ("steps.0.context", {"steps": [{"type": "copy", "context": "0", "destination": "/"}]}),
        ("steps.0.manager", {"steps": [{"type": "install", "manager": "x", "packages": ["a"]}]}),
        ("resources.memory_mib", {"resources": {"memory_mib": 1}}),
    ],
)
def test_a_bad_recipe_is_refused_by_field(api, field, recipe):
    refusal = api.post("/templates/bad/builds", {"from": {"template": "seed"}, **recipe}, 400)
    assert refusal["message"].startswith(f"{field}: ")


def test_a_log_is_bounded_and_the_error_still_has_the_end(api):
    script = r"printf '10%%\r50%%\rdone\t!\r\n\0\377\n'; yes | head -n 50000; printf last; exit 1"
    flood = Build(api, "flood", steps=[run(script)])
    assert flood.finish("failed")["error"].endswith("\ny\nlast")
    assert flood.log[2:4] == ["done    !", "\ufffd"]
    assert len(flood.log) < 50000 and "The log is full" in flood.log[-1]


@pytest.mark.slow
def test_an_image_archive_with_whiteouts_and_hostile_entries(stack, api, tmp_path):
    victim = tmp_path / "victim"
    victim.mkdir()
    lower = {**busybox(), "gone": b"", "opaque": None, "opaque/old": b"", "out": str(victim)}
    lower |= {"run": None, "run/postgresql": None}
    upper = {
        ".wh.gone": b"",
        "opaque/.wh..wh..opq": b"",
        "opaque/new": b"",
        "out/through-a-link": b"",
        f"../../../..{victim}/by-dots": b"",
        "up": "../../dev/.berth-build",
        "up/busybox": b"not the builder's",
        "proc": "/tmp",
    }
    image = Image(lower, upper, Env=["MODE=image"], WorkingDir="/opaque", User="1234:5678")
    (tmp_path / "image.tar").write_bytes(image.oci_archive())
    start = ["--start", "id > /dev/shm/up; sleep 1000", "--ready", "test -s /dev/shm/up"]
    build(stack, "tiny", "--from", f"oci-archive:{tmp_path}/image.tar", *start)

    assert list(victim.iterdir()) == []
    with api.create(template="tiny") as sandbox:
        script = f"id -u; id -g; echo $MODE; ls . {victim}; ls /gone /usr/bin; cat /dev/shm/up"
        assert sandbox.exec("sh", "-c", script).stdout.decode().split() == [
            *("1234", "5678", "image"),
            *(".:", "new", f"{victim}:", "by-dots", "through-a-link"),
            *("uid=1234", "gid=5678"),
        ]
        # The image has no modprobe, and no /lib.
        script = "ip link add b type bridge && ls -d /run/postgresql"
        assert sandbox.exec("sh", "-c", script, user="0").stdout == b"/run/postgresql\n"


def test_a_release_outlasts_the_cache(stack, api, web):
    stack.sql("UPDATE snapshots SET cached_at = cached_at - interval '8 days'")
    eventually(lambda: not stack.sql("SELECT id FROM snapshots WHERE cached_at IS NOT NULL"))
    disk = stack.sql("SELECT snapshot_id FROM template_releases WHERE name = 'web'")
    assert (stack.state / "objects/snapshots" / disk).exists()
    with api.create(template=web) as sandbox:
        assert sandbox.sh("tool") == "tool"


@pytest.mark.slow
def test_a_docker_archive_and_an_empty_disk(stack, tmp_path):
    (tmp_path / "image.tar").write_bytes(Image(busybox(), Env=["MODE=saved"]).docker_archive())
    build(stack, "saved", "--from", f"docker-archive:{tmp_path}/image.tar")
    assert stack.cli("run", "-t", "saved", "--", "sh", "-c", "echo $MODE").stdout == b"saved\n"

    (tmp_path / "image.tar").unlink()
    shutil.copy("/bin/busybox", tmp_path)
    (tmp_path / "Dockerfile").write_text("FROM scratch\nCOPY busybox /\n")
    build(stack, "bare", tmp_path)
    listed = stack.cli("run", "-t", "bare", "--", "/busybox", "ls", "/").stdout.split()
    assert b"busybox" in listed and not {b"bin", b"lib", b"var"} & set(listed)
