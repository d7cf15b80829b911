#!/usr/bin/python3 -IS
"""Serves noVNC's viewer, with those options of noVNC's own script that E2B's SDKs use.

Unlike that script, this listens before it starts websockify. The SDKs wait only ten seconds for the
port, and an emulated guest needs longer to load websockify.
"""

import argparse
import os
import socket

parser = argparse.ArgumentParser(description="Serves a VNC server's screen to browsers.")
parser.add_argument("--vnc", default="localhost:5900", metavar="HOST:PORT")
parser.add_argument("--listen", default=6080, type=int, metavar="PORT")
parser.add_argument("--web", default="/opt/noVNC", metavar="DIRECTORY")
options = parser.parse_args()

listener = socket.create_server(("", options.listen))
os.dup2(listener.fileno(), 0)
os.execvp("websockify", ["websockify", "--inetd", "--web", options.web, options.vnc])
