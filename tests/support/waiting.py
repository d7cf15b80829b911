import time

MIN_INTERVAL, MAX_INTERVAL = 0.02, 0.25


def eventually(probe, timeout=60, interval=None):
    """Calls `probe` until it returns something true, and returns that.

    A failed assertion in the probe counts as false, and is raised at the timeout. Without an
    `interval`, the calls become less frequent, so that a long wait leaves the CPU to the guests.
    """
    began = time.monotonic()
    while True:
        try:
            result = probe()
            assert result, f"still {result!r} after {timeout} s"
            return result
        except AssertionError:
            waited = time.monotonic() - began
            if waited > timeout:
                raise
        backoff = min(MIN_INTERVAL + waited / 10, MAX_INTERVAL)
        time.sleep(backoff if interval is None else interval)
