"""HTTP/2 through the gateway, from a guest that sends what it likes."""

import json

import pytest
from hyperframe import frame as frames
from support.waiting import eventually

from .guests import decision, policy, probe, set_policy
from .http2 import MAX_STREAMS, PLAIN_PORT, SECURE_PORT, Client, grpc_message, start_origin
from .test_credentials import Secret, with_rules

NO_ERROR, PROTOCOL_ERROR, INTERNAL_ERROR, REFUSED_STREAM, CANCEL = 0, 1, 2, 7, 8
GRPC = ("content-type", "application/grpc"), ("te", "trailers")


@pytest.fixture(scope="module", autouse=True)
def origin(internet):
    start_origin(internet)


@pytest.fixture
def secret(api, guest, internet):
    made = Secret(api, "api.test", "uncertified.test")
    hosts = ("api.test", "uncertified.test")
    set_policy(guest, with_rules(*(made.rule(host, port=SECURE_PORT) for host in hosts)))
    yield made
    assert internet.requests_for("forbidden") == []


@pytest.fixture
def client(guest, secret):
    with Client(guest, "api.test") as opened:
        yield opened


def test_a_stream_gets_the_secret_and_no_echo_of_it_comes_back(client, secret, internet):
    stream = client.start(f"/?{secret.name}", ("authorization", "guess"), method="POST", end=False)
    client.data(stream, b"some body")
    client.fields(stream, [("x-sum", "9"), ("x-http-method-override", "DELETE")])
    reply = client.wait(stream)
    assert internet.requests_for(secret.name)[0]["authorization"] == secret.bearer
    assert [reply.fields[f"x-{name}"] for name in ("early", "echo", "late")] == [secret.blanked] * 3
    seen = json.loads(reply.body)
    assert seen["headers"]["authorization"] == secret.blanked
    assert (seen["body"], seen["trailers"]) == ("some body", {"x-sum": "9"})
    for encoding in ("gzip", "br"):
        reply = client.request(f"/compressed?as={encoding}", ("accept-encoding", encoding))
        assert (reply.fields, reply.body) == ({":status": "200"}, f"<{secret.blanked}>".encode())


def test_each_stream_is_checked_for_its_own_path_and_method(guest, secret, internet):
    set_policy(guest, with_rules(secret.rule(methods=["GET"], path_prefix="/v1", port=SECURE_PORT)))
    cases = [
        ("GET", "/v1/a"),
        ("PUT", "/v1/a"),
        ("GET", "/v2"),
        ("GET", "/v1/%2e./a"),
        ("GET", "/v1"),
    ]
    with Client(guest, "api.test") as client:
        streams = [client.start(f"{path}?{secret.name}", method=method) for method, path in cases]
        client.wait(streams[-1])
    arrived = [headers.get("authorization") for headers in internet.requests_for(secret.name)]
    assert arrived == [secret.bearer, None, None, None, secret.bearer]


def test_no_stream_reaches_another_site_and_the_others_go_on(client, guest):
    def status(*arguments, **options):
        reply = client.request(*arguments, **options)
        return reply.fields.get(":status", reply.reset)

    other = f"other.test:{SECURE_PORT}"
    assert b"Host is not the name in SNI" in client.request("/forbidden", authority=other).body
    assert decision(guest, verdict="deny", protocol="https", port=SECURE_PORT)
    assert status("/forbidden", authority="api.test:1") == "403"
    assert status("/forbidden", authority="x@other.test") == "400"
    assert status("/forbidden", ("host", other)) == "400"
    assert status("/forbidden", method="FORBIDDEN") == "400"
    assert status(None, method="CONNECT") == PROTOCOL_ERROR
    assert status("https://other.test/forbidden") == PROTOCOL_ERROR
    assert status("/forbidden HTTP/1.1") == PROTOCOL_ERROR
    assert status("/forbidden", ("x", "y\r\nHost: other.test")) == PROTOCOL_ERROR
    assert status("/forbidden", ("transfer-encoding", "chunked")) == PROTOCOL_ERROR
    assert status("/forbidden", ("content-length", "5")) == PROTOCOL_ERROR
    assert status("/forbidden", ("x", "y" * 40_000), ("z", "y" * 40_000)) == INTERNAL_ERROR
    # One entry of the header table, named many times over.
    assert status("/forbidden", *[("x", "y" * 3000)] * 30) == INTERNAL_ERROR
    assert status("/", ("host", client.authority)) == "200"


def test_a_new_policy_ends_a_connection_that_has_had_a_denial(client, guest):
    stream = client.start("/hang")
    assert client.request("/forbidden", authority="other.test").fields[":status"] == "403"
    set_policy(guest, policy("other.test"))
    client.start("/forbidden")
    assert client.wait(stream).fields == {}


def test_grpc_messages_pass_one_at_a_time_and_compressed_ones_are_masked(client, secret):
    stream = client.start("/chat", *GRPC, method="POST", end=False)
    expected = b""
    for word in (b"one", b"zipped", b"three"):
        client.data(stream, grpc_message(word))
        expected += grpc_message(secret.blanked.encode() + b" " + word)
        assert client.wait(stream, until_data=True).body == expected
    client.data(stream, b"", end=True)
    fields = client.wait(stream).fields
    assert fields["grpc-status"] == "0" and "grpc-encoding" not in fields


def test_resets_and_the_origins_departure_are_passed_on(guest, client, internet, secret):
    assert client.request("/refuse").reset == REFUSED_STREAM
    stream = client.start(f"/hang?{secret.name}")
    client.request("/")
    client.send(frames.RstStreamFrame(stream, CANCEL))
    assert client.request("/leave").fields[":status"] == "200"
    assert f"/hang?{secret.name}" in internet.resets
    client.wait(999)
    assert client.goaway == NO_ERROR
    with Client(guest, "api.test") as second:
        assert b"the origin: the connection closed" in second.request("/crash").body


def test_goaway_says_which_streams_the_origin_will_not_serve(client):
    served = client.start("/")
    client.wait(served)
    client.start("/unserved")
    client.wait(999)
    assert (client.goaway, client.last_stream) == (NO_ERROR, served)


def test_an_origin_that_cannot_be_verified_gives_502_in_words_that_grpc_shows(guest, secret):
    with Client(guest, "uncertified.test") as client:
        fields = client.request("/forbidden", *GRPC).fields
    assert (fields[":status"], fields["grpc-status"]) == ("502", "14")
    assert "hostname mismatch" in fields["grpc-message"]


def test_plain_http2_is_checked_and_gets_no_secret(guest, secret):
    with Client(guest, "api.test", PLAIN_PORT) as client:
        assert "authorization" not in json.loads(client.request("/").body)["headers"]
        denied = client.request("/forbidden", authority=f"other.test:{PLAIN_PORT}")
        assert b"Host is not that name" in denied.body


def test_an_origin_without_http2_is_reached_with_http1(api, guest):
    set_policy(guest, with_rules(Secret(api, "api.test").rule()))
    chosen = "secure('api.test', 'api.test', 443, ['h2', 'http/1.1']).selected_alpn_protocol()"
    assert probe(guest, chosen) == "http/1.1"


def test_a_stream_that_is_not_read_holds_up_neither_others_nor_much_memory(client, internet):
    before = internet.endless_bytes
    client.start("/endless")
    assert client.request("/").fields[":status"] == "200"
    eventually(lambda: internet.endless_bytes - before > 1 << 16)
    assert client.request("/").fields[":status"] == "200"
    assert internet.endless_bytes - before <= 1 << 20


def test_a_ping_is_answered_by_the_origin_and_its_limit_on_streams_is_passed_on(client, internet):
    client.send(frames.PingFrame(opaque_data=b"are you?"))
    client.request("/")
    assert b"are you?" in internet.pings and client.pongs == [b"are you?"]
    assert client.settings[frames.SettingsFrame.MAX_CONCURRENT_STREAMS] == MAX_STREAMS


def test_too_many_streams_or_resets_end_the_connection(guest, secret):
    with Client(guest, "api.test") as client:
        last = client.wait([client.start("/hang") for _ in range(257)][-1])
        assert client.goaway == PROTOCOL_ERROR or last.reset == REFUSED_STREAM
    with Client(guest, "api.test") as client:
        for _ in range(3000):
            client.send(frames.RstStreamFrame(client.start("/hang"), CANCEL))
        assert client.request("/forbidden").fields == {}
