"""grpc_client.py ADDRESS: calls each method of grpc_server.py, and prints the results."""

import queue
import sys

import grpc

channel = grpc.secure_channel(sys.argv[1], grpc.ssl_channel_credentials())

reply, call = channel.unary_unary("/Test/Measure").with_call(b"")
print(reply.decode(), dict(call.trailing_metadata())["cost"])

# Each message is sent only once the one before has been answered. One exceeds a default window.
outgoing = queue.Queue()
replies = channel.stream_stream("/Test/Shout")(iter(outgoing.get, None))
for message in b"one", b"two" * 300_000, b"three":
    outgoing.put(message)
    assert next(replies) == message.upper()
outgoing.put(None)
print(list(replies), replies.code().name)

try:
    channel.unary_unary("/Test/Refuse")(b"")
except grpc.RpcError as error:
    print(error.code().name, error.details())
