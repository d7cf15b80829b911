"""grpc_server.py ADDRESS KEY CERTIFICATE: serves until its standard input ends."""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc


def length_of_credential(_, context):
    context.set_trailing_metadata([("cost", "7")])
    return b"%d" % len(dict(context.invocation_metadata()).get("authorization", ""))


def shout(messages, _):
    for message in messages:
        yield message.upper()


def refuse(_, context):
    context.abort(grpc.StatusCode.FAILED_PRECONDITION, "not today")


address, key, certificate = sys.argv[1:]
methods = {
    "Measure": grpc.unary_unary_rpc_method_handler(length_of_credential),
    "Shout": grpc.stream_stream_rpc_method_handler(shout),
    "Refuse": grpc.unary_unary_rpc_method_handler(refuse),
}
server = grpc.server(ThreadPoolExecutor(), [grpc.method_handlers_generic_handler("Test", methods)])
pair = Path(key).read_bytes(), Path(certificate).read_bytes()
server.add_secure_port(address, grpc.ssl_server_credentials([pair]))
server.start()
print("listening", flush=True)
sys.stdin.read()
