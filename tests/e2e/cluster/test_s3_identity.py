"""How `berth up` finds its region and keys, against stand-ins for AWS that then refuse it."""

import datetime
import http.server
import json
import threading
from contextlib import contextmanager

import pytest
from support.cluster import Host

pytestmark = pytest.mark.slow


@contextmanager
def serving(answer):
    """Gives the URL of a server, where `answer(headers)` returns a status, headers and a body."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def respond(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, headers, body = answer(self.headers)
            self.send_response(status)
            for name, value in {**headers, "Content-Length": len(body)}.items():
                self.send_header(name, value)
            self.end_headers()
            if self.command != "HEAD":
                self.wfile.write(body.encode())

        do_GET = do_HEAD = do_PUT = respond  # noqa: N815

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@pytest.fixture
def host():
    fresh = Host("--pool", "0", "--objects", "s3://bucket")
    fresh.environment = {k: v for k, v in fresh.environment.items() if not k.startswith("AWS_")}
    yield fresh
    fresh.__exit__()


def refusal(host, s3, *options, **variables):
    command = ["up", "-d", "--port", str(host.port), *host.options, "--s3-endpoint", s3, *options]
    return host.cli(*command, status=125, env=host.environment | variables).stderr.decode()


@pytest.mark.parametrize(
    "answer",
    [
        (
            301,
            {"x-amz-bucket-region": "eu-west-1"},
            "<Error><Code>PermanentRedirect</Code></Error>",
        ),
        (400, {}, "<Error><Code>Malformed</Code><Region>eu-west-1</Region></Error>"),
    ],
)
def test_a_bucket_in_another_region_is_named_with_the_setting(host, answer):
    with serving(lambda _: answer) as s3:
        message = refusal(host, s3, AWS_ACCESS_KEY_ID="id", AWS_SECRET_ACCESS_KEY="secret")
    assert "the bucket is in eu-west-1, not us-east-1; give --s3-region eu-west-1" in message


def test_a_stack_that_had_a_bucket_starts_only_with_that_one(host):
    with serving(lambda _: (403, {}, "")) as s3:
        keys = ("--s3-access-key", "id", "--s3-secret-key", "secret")
        assert "403" in refusal(host, s3, *keys)
        assert not (host.state / "objects-location").exists()
        (host.state / "objects-location").write_text("s3://bucket/")
        assert "403" in refusal(host, s3, *keys)
    message = host.cli("up", "-d", "--port", str(host.port), status=125).stderr
    assert b"keeps its snapshots in s3://bucket/, so give --objects" in message


def test_up_takes_the_region_and_temporary_keys_from_variables_or_flags(host):
    seen = []
    variables = {
        "AWS_REGION": "eu-west-1",
        "AWS_ACCESS_KEY_ID": "of-variable",
        "AWS_SECRET_ACCESS_KEY": "hidden",
        "AWS_SESSION_TOKEN": "hidden+token",
    }
    flags = ["--s3-access-key=of-flag", "--s3-secret-key=secret", "--s3-session-token=other"]
    with serving(lambda headers: seen.append(headers) or (403, {}, "")) as s3:
        assert "403" in refusal(host, s3, "--advertise", "localhost", **variables)
        assert "Credential=of-variable/" in seen[-1]["Authorization"]
        assert "/eu-west-1/s3/" in seen[-1]["Authorization"]
        assert seen[-1]["x-amz-security-token"] == "hidden+token"
        invitation = host.cli("cluster", "invite", "other").stdout.decode()
        assert "BERTH_S3_REGION=eu-west-1" in invitation
        assert "hidden" not in invitation + host.log()

        assert "403" in refusal(host, s3, "--advertise", "localhost", *flags, **variables)
        assert "Credential=of-flag/" in seen[-1]["Authorization"]
        assert seen[-1]["x-amz-security-token"] == "other"


def test_pod_identity_gives_keys_that_are_renewed_with_the_newest_token(host):
    host.home.chmod(0o755)
    token = host.home / "token"
    token.write_text("first")

    def agent(headers):
        name = headers["Authorization"]
        token.write_text("second\n")
        end = datetime.datetime.now(datetime.UTC) + datetime.timedelta(seconds=6)
        keys = {"AccessKeyId": name, "SecretAccessKey": "secret", "Token": f"{name}-session"}
        return 200, {}, json.dumps({**keys, "Expiration": f"{end:%Y-%m-%dT%H:%M:%SZ}"})

    sessions = []

    def bucket(headers):
        """Has the request repeated until the keys have changed."""
        sessions.append(headers["x-amz-security-token"])
        return 403 if "Credential=second/" in headers["Authorization"] else 503, {}, ""

    with serving(agent) as endpoint, serving(bucket) as s3:
        message = refusal(
            host,
            s3,
            AWS_CONTAINER_CREDENTIALS_FULL_URI=f"{endpoint}/v1/credentials",
            AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE=str(token),
        )
    assert "403" in message
    assert (sessions[0], sessions[-1]) == ("first-session", "second-session")
