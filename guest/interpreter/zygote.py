"""The process that Python kernels are forked from, so that none has to import anything."""

import gc
import os
import signal
import socket
import sys
import traceback
from typing import NoReturn

from .python_kernel import PythonKernel

# Loads fonts, renderers and formatters, which are otherwise most of the first chart's cost.
WARM_UP = """
import matplotlib.pyplot, numpy, pandas
pandas.DataFrame({"a": numpy.arange(3)}).plot(title="a")
matplotlib.pyplot.show()
pandas.DataFrame({"a": [1.5], "b": ["c"]})
"""


def _installed_libraries() -> list[int]:
    """Returns a value that changes when pip replaces a package that is loaded."""
    paths = [getattr(m, "__file__", None) for name, m in sys.modules.items() if "." not in name]
    return [os.stat(p).st_ctime_ns if os.path.exists(p) else 0 for p in paths if p]


def _become_kernel(kernel: PythonKernel, cwd: bytes, fds: list[int]) -> NoReturn:
    try:
        control, stdout, stderr = fds
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        os.setsid()
        os.set_inheritable(control, False)
        for ours, standard in ((stdout, 1), (stderr, 2)):
            os.dup2(ours, standard)
            os.close(ours)
        os.chdir(cwd)
        kernel.serve(socket.socket(fileno=control))
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(0)


def main() -> None:
    server = socket.socket(fileno=int(sys.argv.pop()))
    server.set_inheritable(False)
    kernel = PythonKernel()
    kernel.warm_up(WARM_UP)
    # As in any interactive Python, modules are looked for in the working directory.
    sys.path[0] = ""
    loaded = _installed_libraries()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    # The garbage collector would otherwise write to every page that kernels share.
    gc.collect()
    gc.freeze()

    while True:
        cwd, fds, _, _ = socket.recv_fds(server, 1 << 16, 3)
        if not fds or _installed_libraries() != loaded:
            return
        pid = os.fork()
        if pid == 0:
            server.close()
            _become_kernel(kernel, cwd, fds)
        for fd in fds:
            os.close(fd)
        server.send(b"%d" % pid)


if __name__ == "__main__":
    main()
