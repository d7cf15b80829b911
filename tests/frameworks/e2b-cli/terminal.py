"""Runs a command that opens a shell, in a terminal, and checks that the shell answers."""

import os
import pty
import sys
import termios

pid, terminal = pty.fork()
if pid == 0:
    termios.tcsetwinsize(0, (24, 80))
    os.execvp(sys.argv[1], sys.argv[1:])

for awaited, keys in ((b"$ ", b"echo sum=$((6 * 7))\r"), (b"sum=42", b"exit\r")):
    output = b""
    while awaited not in output:
        output += os.read(terminal, 4096)
        print(output)
    os.write(terminal, keys)
sys.exit(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
