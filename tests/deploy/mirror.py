"""An HTTP proxy, on the listening socket that is its input, for the host's package sources alone.

Images are made through it, in a network namespace that has no other way out.
"""

import shutil
import socket
import subprocess
import urllib.error
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SOURCES = tuple(
    subprocess.check_output(
        ["apt-get", "indextargets", "--format", "$(REPO_URI)"], text=True
    ).split()
)


class Mirror(BaseHTTPRequestHandler):
    def do_GET(self):
        if not self.path.startswith(SOURCES):
            return self.send_error(403)
        try:
            reply = urllib.request.urlopen(self.path, timeout=120)
        except urllib.error.HTTPError as refusal:
            return self.send_error(refusal.code)
        with reply:
            self.send_response(200)
            if reply.length is not None:
                self.send_header("Content-Length", reply.length)
            self.end_headers()
            shutil.copyfileobj(reply, self.wfile)

    def log_message(self, *_):
        pass


server = ThreadingHTTPServer(None, Mirror, bind_and_activate=False)
server.socket = socket.socket(fileno=0)
server.serve_forever()
