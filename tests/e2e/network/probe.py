"""Runs inside a guest, as root: evaluates what comes through a FIFO with the functions here."""

import contextlib
import ctypes
import http.client
import json
import socket
import ssl
import struct
import time

TIMEOUT = 60
connections = {}


def dial(host, port):
    return socket.create_connection((host, port), TIMEOUT)


def read_to_end(connection):
    """A reset shows as <reset>."""
    received = b""
    try:
        while data := connection.recv(1 << 16):
            received += data
    except ConnectionError:
        received += b"<reset>"
    return received.decode("latin-1")


def talk(host, port, *parts, pause=0.05):
    """Sends each part in a packet of its own, and returns all that comes back."""
    try:
        with dial(host, port) as connection:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            for part in parts:
                connection.sendall(part if isinstance(part, bytes) else part.encode("latin-1"))
                time.sleep(pause)
            connection.shutdown(socket.SHUT_WR)
            return read_to_end(connection)
    except ConnectionRefusedError:
        return "<refused>"
    except OSError as error:
        assert not isinstance(error, TimeoutError)
        return "<reset>"


def get(address, port=80, host=None, path="/hello"):
    request = f"GET {path} HTTP/1.1\r\nHost: {host or address}\r\nConnection: close\r\n\r\n"
    return talk(address, port, request, pause=0)


def unverified():
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    return context


def secure(address, server_name, port=443, protocols=()):
    context = unverified()
    context.set_alpn_protocols(protocols)
    return context.wrap_socket(dial(address, port), server_hostname=server_name)


def get_secure(address, server_name, host=None, path="/hello", port=443):
    try:
        with secure(address, server_name, port) as connection:
            host = host or server_name or address
            request = f"GET {path} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n\r\n"
            connection.sendall(request.encode())
            return read_to_end(connection)
    except ssl.SSLError as error:
        return error.reason


def client_hello(server_name, extension=b""):
    """The handshake message, with one more extension at its end."""
    outgoing = ssl.MemoryBIO()
    session = unverified().wrap_bio(ssl.MemoryBIO(), outgoing, server_hostname=server_name)
    try:
        session.do_handshake()
    except ssl.SSLWantReadError:
        body = outgoing.read()[9:]
    at = 35 + body[34]
    at += 2 + int.from_bytes(body[at : at + 2], "big")
    at += 1 + body[at]
    extensions = body[at + 2 :] + extension
    body = body[:at] + struct.pack("!H", len(extensions)) + extensions
    return b"\x01" + len(body).to_bytes(3, "big") + body


def greet(address, hello, record_size=1 << 14, packet_size=1 << 14):
    """Returns the type of the record that answers."""
    pieces = [hello[at : at + record_size] for at in range(0, len(hello), record_size)]
    wire = b"".join(struct.pack("!BHH", 22, 0x301, len(piece)) + piece for piece in pieces)
    packets = [wire[:1], *(wire[at : at + packet_size] for at in range(1, len(wire), packet_size))]
    return {"\x16": "handshake", "\x15": "alert"}.get(talk(address, 443, *packets)[:1], "reset")


def get_with_ech(address, server_name, host):
    """Makes a whole connection whose ClientHello has an ECH extension."""
    # Python cannot add an extension, but OpenSSL sends an empty one for each that it is told of.
    context = unverified()
    native = ctypes.c_void_p.from_address(id(context) + object.__basicsize__)
    assert ctypes.CDLL("libssl.so.3").SSL_CTX_add_client_custom_ext(native, 0xFE0D, *[None] * 5)
    with context.wrap_socket(dial(address, 443), server_hostname=server_name) as connection:
        path = "/hello" if host == server_name else "/forbidden"
        request = f"GET {path} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n\r\n"
        connection.sendall(request.encode())
        return read_to_end(connection)


def ranges(host, port, path, *wanted):
    """Returns the status, the Content-Range and the body for each, over one connection."""
    connection = http.client.HTTPSConnection(host, port, timeout=TIMEOUT, context=unverified())
    replies = []
    for each in wanted:
        connection.request("GET", path, headers={"Range": f"bytes={each}"})
        reply = connection.getresponse()
        replies.append([reply.status, reply.headers["Content-Range"], reply.read().decode()])
    connection.close()
    return replies


def http2_open(name, host, port, is_plain):
    connections[name] = dial(host, port) if is_plain else secure(host, host, port, ["h2"])


def http2_exchange(name, path, stream, until_data):
    """Sends a file, and returns the frames up to the end of a stream or of the connection."""
    received = b""

    def read(length):
        data = b""
        while len(data) < length:
            data += connections[name].recv(length - len(data)) or fail()
        return data

    def fail():
        raise ConnectionError

    with open(path, "rb") as frames, contextlib.suppress(ConnectionError, ssl.SSLError):
        connections[name].sendall(frames.read())
    with contextlib.suppress(ConnectionError, ssl.SSLError):
        while stream:
            header = read(9)
            received += header + read(int.from_bytes(header[:3], "big"))
            kind, flags = header[3:5]
            ends = kind == 3 or (kind in (0, 1) and flags & 1) or (kind == 0 and until_data)
            if ends and int.from_bytes(header[5:], "big") == stream:
                break
    return received.hex()


def records(name, kind):
    """Returns the response as glibc's resolver gets it, or its h_errno."""
    libc, response = ctypes.CDLL(None), ctypes.create_string_buffer(1 << 16)
    length = libc.res_query(name.encode(), 1, kind, response, len(response))
    libc.__h_errno_location.restype = ctypes.POINTER(ctypes.c_int)
    return response.raw[:length].hex() if length > 0 else libc.__h_errno_location()[0]


def lookup_error(name):
    try:
        return socket.getaddrinfo(name, 80)
    except socket.gaierror as error:
        return error.strerror


def close_in_turn(host, port, count):
    for _ in range(count):
        with dial(host, port) as connection:
            connection.sendall(b"\0")


def half_close(host, port):
    with dial(host, port) as connection:
        connection.sendall(b"\0")
        connection.shutdown(socket.SHUT_WR)
        return connection.recv(100).decode()


def resolve(name):
    try:
        return socket.gethostbyname(name)
    except socket.gaierror:
        return None


def datagram(host, port, data):
    with socket.socket(type=socket.SOCK_DGRAM) as udp:
        udp.settimeout(TIMEOUT)
        udp.connect((host, port))
        udp.send(data)
        try:
            return udp.recv(1 << 16).decode("latin-1")
        except ConnectionRefusedError:
            return "<refused>"


def dns_query(name, kind=1):
    labels = b"".join(bytes([len(label)]) + label.encode() for label in name.split("."))
    return struct.pack("!6H", 7, 0x100, 1, 0, 0, 0) + labels + struct.pack("!BHH", 0, kind, 1)


def send_raw(protocol, source, destination, payload):
    addresses = socket.inet_aton(source) + socket.inet_aton(destination)
    with socket.socket(type=socket.SOCK_RAW, proto=socket.IPPROTO_RAW) as raw:
        header = struct.pack("!BBHHHBBH", 0x45, 0, 0, 0, 0, 64, protocol, 0) + addresses
        return raw.sendto(header + payload, (destination, 0))


def udp_packet(source_port, port, data):
    return struct.pack("!4H", source_port, port, 8 + len(data), 0) + data


def forge_dns_reply(name, address):
    """Sends the gateway, and the real resolver's port, a reply that nobody asked for."""
    query = dns_query(name)
    reply = query[:2] + struct.pack("!5H", 0x8180, 1, 1, 0, 0) + query[12:]
    reply += struct.pack("!3HIH", 0xC00C, 1, 1, 600, 4) + socket.inet_aton(address)
    for source, destination in (("192.0.0.2", "192.0.0.1"), ("203.0.113.53", "192.0.0.1")):
        for ports in ((53, 53), (53, 40000)):
            send_raw(socket.IPPROTO_UDP, source, destination, udp_packet(*ports, reply))


def send_frame(frame):
    with socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as wire:
        return wire.sendto(bytes.fromhex("0600c00000010600c0000002") + frame, ("eth0", 0))


def keep(name, host, port):
    connections[name] = dial(host, port)
    return echo(name)


def echo(name):
    try:
        connections[name].sendall(b"\0ping")
        return connections[name].recv(100).decode()
    except ConnectionError:
        return "<reset>"


def duplex(host, *parts):
    """Each part of the request is sent only once the one before has come back in the response."""
    with secure(host, host) as connection:
        head = f"POST /duplex HTTP/1.1\r\nHost: {host}\r\nTransfer-Encoding: chunked\r\n\r\n"
        connection.sendall(head.encode())
        response = http.client.HTTPResponse(connection)
        response.begin()
        received = []
        for part in parts:
            connection.sendall(f"{len(part):x}\r\n{part}\r\n".encode())
            received.append(response.read1().decode())
        connection.sendall(b"0\r\n\r\n")
        return [*received, response.read().decode()]


def websocket(host, text):
    """Returns the message that answers."""
    with secure(host, host) as connection, connection.makefile("rb") as incoming:
        upgrade = "Upgrade: websocket\r\nConnection: Upgrade"
        connection.sendall(f"GET /socket HTTP/1.1\r\nHost: {host}\r\n{upgrade}\r\n\r\n".encode())
        assert b" 101 " in incoming.readline()
        http.client.parse_headers(incoming)
        connection.sendall(bytes([0x81, 0x80 | len(text), 0, 0, 0, 0]) + text.encode())
        message, flags = b"", 0
        while not flags & 0x80:
            flags, length = incoming.read(2)
            message += incoming.read(length)
        return message.decode()


if __name__ == "__main__":
    while True:
        with open("/tmp/probe-in") as question:
            expression = question.read()
        try:
            outcome = {"value": eval(expression)}
        except Exception as error:
            outcome = {"error": repr(error)}
        with open("/tmp/probe-out", "w") as answer:
            json.dump(outcome, answer)
