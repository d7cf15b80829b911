"""A Dockerfile means what it does to BuildKit, which these tests run beside Berth."""

import gzip
import io
import json
import lzma
import os
import secrets
import struct
import subprocess
import tarfile

import pytest
from support import buildkit
from support.stack import stalled
from support.templates import Build, Image, busybox, copy_seed, tar, zstd
from support.waiting import eventually

from . import dockerfiles

SECRET = "a-secret-that-no-snapshot-may-have"
# Variables that Docker or Berth set for each process, and that no Dockerfile here sets.
OF_THE_RUNTIME = "HOSTNAME HOME LANG USER LOGNAME SHELL SHLVL XDG_RUNTIME_DIR".split()
DESCRIBE_PROCESS = "id -u; id -g; pwd; env; /capable/copy/grep CapEff /proc/self/status; true"
DESCRIBE_FILES = """cd /out; find . | sort | while IFS= read -r path; do
    stat -c '%N %F %a %u:%g' "$path"
    if [ -f "$path" ] && [ ! -L "$path" ]; then
        stat -c '%h links' "$path"; case $path in *.tar) md5sum < "$path" ;; *) cat "$path" ;; esac
    fi
done"""


def capable_archive():
    """Has a program with CAP_NET_RAW, a link with an owner, and a name that is not ASCII."""
    content, packed = busybox()["bin/busybox"], io.BytesIO()
    capability = struct.pack("<5I", 0x02000001, 1 << 13, 0, 0, 0).decode()
    program, link = tarfile.TarInfo("grep"), tarfile.TarInfo("link")
    program.size, program.mode = len(content), 0o755
    program.pax_headers = {"SCHILY.xattr.security.capability": capability}
    link.type, link.linkname, link.uid, link.gid = tarfile.SYMTYPE, "grep", 7, 8
    with tarfile.open(fileobj=packed, mode="w") as archive:
        archive.addfile(program, io.BytesIO(content))
        archive.addfile(link)
        archive.addfile(tarfile.TarInfo("café"))
    return zstd(packed.getvalue())


@pytest.fixture(scope="module")
def context(tmp_path_factory):
    home = tmp_path_factory.mktemp("context")
    packed = tar({"in": None, "in/file": b"packed\n", "in/link": "file"})
    files = {
        ".dockerignore": b"ignored.txt\n**.log\n/tree/./hidden/\n! tree/hidden/kept\n",
        ".dotted": b"dotted\n",
        "a.txt": b"a\n",
        "b.txt": b"b\n",
        "ignored.txt": b"",
        "with space": b"space\n",
        "tree/sub/leaf": b"leaf\n",
        "tree/setuid": b"setuid\n",
        "tree/sub/ignored.log": b"",
        "tree/hidden/ignored": b"",
        "tree/hidden/kept": b"kept\n",
        "capable.tar.zst": capable_archive(),
        "packed.tar.gz": gzip.compress(packed),
        "plain.tar": tar({"plain": b"plain\n"}),
        "disguised": lzma.compress(packed, check=lzma.CHECK_CRC32),
        "fake.tar": b"not an archive\n",
    }
    for name, content in files.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_bytes(content)
    (home / "tree/setuid").chmod(0o4755)
    (home / "tree/sub").chmod(0o775)
    (home / "tree/hidden").chmod(0o750)
    os.utime(home / "a.txt", (1e9, 1e9))
    (home / "tree/hard").hardlink_to(home / "tree/hidden/kept")
    (home / "tree/link").symlink_to("sub/leaf")
    (home / "to-a").symlink_to("a.txt")
    (home / "broken").symlink_to("nowhere")
    home.chmod(0o700)
    return home


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    """The option that gives Berth the base image."""
    path = tmp_path_factory.mktemp("base") / "base.tar"
    path.write_bytes(buildkit.base_image().oci_archive())
    return f"--build-arg=BASE=oci-archive:{path}"


@pytest.fixture(scope="module")
def docker(tmp_path_factory):
    if not buildkit.is_installed():
        pytest.skip(buildkit.MISSING)
    with buildkit.engine_with_base(tmp_path_factory.mktemp("docker")) as engine:
        yield engine


def build(stack, tmp_path, text, context, *options, **more):
    """Returns the log. The template is `dockerfile`."""
    (tmp_path / "Dockerfile").write_text(text)
    arguments = ["dockerfile", context, "--file", tmp_path / "Dockerfile", *options]
    return stack.cli("template", "build", *arguments, **more).stderr.decode()


def comparable(process, files):
    lines = process.splitlines()
    variables = [line for line in lines[3:] if line.partition("=")[0] not in OF_THE_RUNTIME]
    return "\n".join([*lines[:3], *sorted(variables), *files.splitlines()])


def describe_in_docker(docker, tmp_path, text, *arguments):
    (tmp_path / "Dockerfile").write_text(text)
    built = buildkit.docker_build(docker, "-f", tmp_path / "Dockerfile", "-t", "built", *arguments)
    assert built.returncode == 0, built.stderr
    shell = ["run", "--rm", "--network=none", "--entrypoint=sh"]
    return comparable(
        docker(*shell, "built", "-c", DESCRIBE_PROCESS),
        docker(*shell, "--user=0", "built", "-c", DESCRIBE_FILES),
    )


def describe(sandbox):
    return comparable(
        sandbox.exec("sh", "-c", DESCRIBE_PROCESS).stdout.decode(),
        sandbox.exec("sh", "-c", DESCRIBE_FILES, user="0").stdout.decode(),
    )


def is_all_cached(log):
    steps = [line for line in log.splitlines() if line.startswith(("[", "FROM"))]
    return steps and all(line.endswith("(cached)") for line in steps)


@pytest.mark.slow
@pytest.mark.timeout(1200)
@pytest.mark.parametrize("name", ["WORDS", "FILES", "STAGES"])
def test_berth_and_buildkit_build_the_same(stack, api, docker, context, base, tmp_path, name):
    text, secret = getattr(dockerfiles, name), f"id=token,src={tmp_path}/token"
    (tmp_path / "token").write_text(SECRET)
    options = ["--build-arg=GIVEN=it's $given", "--build-arg=HTTP_PROXY=http://proxy.test"]
    options += ["--target=child"] * (name == "STAGES")
    expected = describe_in_docker(docker, tmp_path, text, "--secret", secret, *options, context)
    assert ("CapEff:\t0000000000002000" in expected) == (name == "STAGES")

    ours = [context, base, "--build-secret", secret, *options]
    log = build(stack, tmp_path, text, *ours)
    with api.create(template="dockerfile") as sandbox:
        assert describe(sandbox) == expected
        assert b"berth" not in sandbox.exec("sh", "-c", "ls -A /").stdout
    assert SECRET not in log + stack.log() + stack.sql("SELECT * FROM builds")

    (tmp_path / "token").write_text("another")
    assert is_all_cached(build(stack, tmp_path, text, *ours))


@pytest.mark.slow
def test_an_image_with_triggers_an_entrypoint_and_zstd(stack, api, docker, context, tmp_path):
    image = Image(
        busybox(),
        compression=("zstd", zstd),
        Env=["PATH=/bin"],
        WorkingDir="/out",
        Entrypoint=["sh", "-c", 'echo "$0" > /started'],
        OnBuild=dockerfiles.IMAGE_TRIGGERS,
    )
    text, given = dockerfiles.TRIGGERS, "--build-arg=GIVEN=given"
    buildkit.load(docker, image, "triggers:1", tmp_path)
    theirs = [given, "--build-arg=BASE=triggers:1", context]
    expected = describe_in_docker(docker, tmp_path, text, *theirs)
    assert "given a.txt" in expected

    (tmp_path / "oci.tar").write_bytes(image.oci_archive())
    ours = [context, given, f"--build-arg=BASE=oci-archive:{tmp_path}/oci.tar"]
    assert "1/2] ONBUILD COPY tree/sub" in build(stack, tmp_path, text, *ours)
    with api.create(template="dockerfile") as sandbox:
        assert describe(sandbox) == expected
        assert sandbox.exec("sh", "-c", "cat /started").stdout == b"word\n"
    assert is_all_cached(build(stack, tmp_path, text, *ours))


@pytest.mark.parametrize(("text", "complaint"), dockerfiles.REJECTED)
def test_what_buildkit_rejects_is_rejected_before_any_step(
    stack, context, tmp_path, text, complaint
):
    log = build(stack, tmp_path, f"FROM seed\n{text}\n", context, status=125)
    assert complaint in log and log.count("\n") == 1


@pytest.mark.slow
def test_buildkit_does_reject_those(docker, context, tmp_path):
    def is_accepted(text):
        (tmp_path / "Dockerfile").write_text(f"FROM {buildkit.BASE}\n{text}\n")
        built = buildkit.docker_build(docker, "--file", tmp_path / "Dockerfile", context)
        return built.returncode == 0

    assert is_accepted("COPY a.txt /")
    assert [text for text, _ in dockerfiles.REJECTED if is_accepted(text)] == []


@pytest.mark.slow
def test_what_is_newer_than_that_buildkit_and_notes(stack, api, context, tmp_path):
    text = """# check=error=true
        FROM seed AS first
        COPY --parents tree/./sub/* *.txt /out/parents/
        COPY --exclude=sub/ --exclude=./h* --exclude=*uid tree /out/excluded
        FROM first AS Last
        ARG TARGETSTAGE
        COPY --from=first --parents --exclude=**/b.txt /out/./par*/sub out/./**/*.txt \\
            /out/excluded/link /out/$TARGETSTAGE/
        EXPOSE 80
        COPY --link --chmod=u+x,go= a.txt /symbolic
        ADD --chown=7:8 plain.tar /owned
    """
    unused = ["--build-arg=TYPO=1", f"--build-secret=id=typo,src={context}/a.txt"]
    log = build(stack, tmp_path, text, context, *unused)
    assert "no step mounts the --build-secret typo" in log
    assert "line 1: Berth does not run" in log and "line 9: EXPOSE: it has no effect" in log
    assert "line 10: COPY: --link has no" in log and "no ARG declares the --build-arg TYPO" in log
    with api.create(template="dockerfile") as sandbox:
        assert sandbox.sh("stat -c %a /symbolic; stat -c %u:%g /owned/plain") == "700\n7:8"
        assert sandbox.sh("cd /out; find * ! -type d | sort; stat -c %a */sub */*/sub").split() == [
            *("excluded/link", "last/out/excluded/link", "last/parents/a.txt"),
            *("last/parents/sub/leaf", "parents/a.txt", "parents/b.txt", "parents/sub/leaf"),
            *("775", "775"),
        ]


@pytest.mark.slow
def test_a_secret_is_in_no_snapshot(stack, api, tmp_path):
    """The next step's sandbox is the snapshot, and its memory has only ever seen a new boot."""
    text = """FROM seed
        RUN --mount=type=secret,id=token,env=T cat /proc/sys/kernel/random/boot_id > ~/boot; test $T
        RUN ! grep -f ~/boot /proc/sys/kernel/random/boot_id && test -z "$T"
    """
    value = secrets.token_hex(16)
    environment = {**stack.environment, "token": value}
    snapshots = stack.store / "snapshots"
    earlier = set(snapshots.iterdir())
    log = build(stack, tmp_path, text, tmp_path, "--build-secret=id=token", env=environment)
    assert value not in log

    def files_with(word):
        command = ["grep", "-rlzF", "--devices=skip", word, *(set(snapshots.iterdir()) - earlier)]
        return subprocess.run(command, capture_output=True, text=True).stdout.split()

    # The last step's command was in the guest's memory too, so the search would find the secret.
    assert files_with("! grep -f ~/boot") and not files_with(value)


@pytest.mark.slow
def test_what_depends_on_the_image_is_never_guessed(stack, api, context, base, tmp_path):
    text = "ARG BASE\nFROM $BASE\nCOPY ${FROM_IMAGE:-a.txt} /\n"
    log = build(stack, tmp_path, text, context, base, status=125)
    assert "with the base's variables it is '/opt/image'" in log


@pytest.mark.slow
def test_a_start_command_that_is_slow_to_fail_fails_the_build(api):
    start = "timeout 3 sh -c 'while :; do :; done'; exec /missing.sh"
    assert "with status 127" in Build(api, "late", start_command=start).finish("failed")["error"]


@pytest.mark.slow
def test_a_users_start_command_has_the_variables_and_can_open_its_output(stack, api, tmp_path):
    (tmp_path / "dockerfile").write_text("""FROM seed
        ENV HOME=/srv dotted.name=1
        STOPSIGNAL SIGRTMIN+3
        CMD ["dd", "if=/proc/self/environ", "of=/dev/stdout", "status=none"]
    """)
    stack.cli("template", "build", "started", tmp_path)
    with api.create(template="started") as sandbox:
        variables = sandbox.sh("cat /var/log/berth-start.log").split("\0")
    assert {"HOME=/srv", "dotted.name=1", "USER=user"} <= set(variables)


def test_a_template_does_not_hide_the_other_tags_of_an_image(stack, tmp_path):
    member = stack.new_organization("pythonistas")
    copy_seed(stack, "pythonistas", "python")
    environment = {**stack.environment, "BERTH_URL": member.url, "BERTH_TOKEN": member.token}
    (tmp_path / "Dockerfile").write_text("FROM python:latest\nCOPY --from=python:3.13 / /\n")
    command = ["template", "build", "python", tmp_path]
    with (
        stalled(stack, "berth-builder"),
        stack.popen(*command, env=environment, stderr=subprocess.DEVNULL) as cli,
    ):
        query = "SELECT recipe FROM builds WHERE template = 'python'"
        recipe = json.loads(eventually(lambda: stack.sql(query)))
        build_id = next(member.all_of("/templates/python/builds"))["id"]
        member.request("POST", f"/templates/python/builds/{build_id}:cancel", 200)
        assert cli.wait() == 125
    assert recipe["from"] == {"template": "python:latest"}
    assert recipe["stages"] == [{"from": {"image": "python:3.13"}}]


@pytest.mark.slow
def test_a_build_starts_from_a_checkpoints_label(stack, api, sandbox):
    sandbox.sh("echo by hand > ~/made")
    stack.cli("checkpoint", sandbox.id, "handmade")
    stack.cli("template", "build", "kept", "--from", "handmade", "--run", "echo more >> ~/made")
    with api.create(template="kept") as copy:
        assert copy.sh("cat ~/made") == "by hand\nmore"
