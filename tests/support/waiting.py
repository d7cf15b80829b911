import time


def eventually(probe, timeout=60, interval=0.05):
    """Returns the probe's first true result. Its failed assertions count as false until the end."""
    deadline = time.monotonic() + timeout
    while True:
        try:
            result = probe()
            assert result, f"still {result!r} after {timeout} s"
            return result
        except AssertionError:
            if time.monotonic() > deadline:
                raise
        time.sleep(interval)
