import math


def percentile(samples, percent):
    """By nearest rank."""
    return sorted(samples)[math.ceil(len(samples) * percent / 100) - 1]
