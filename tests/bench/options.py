import argparse


def parse_options(description, choices, noun, rounds, rounds_help=None):
    """Reads a benchmark's command line. `chosen` is the choices that it names, or else all."""
    parser = argparse.ArgumentParser(description=description.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=rounds, help=rounds_help)
    parser.add_argument("chosen", nargs="*", metavar=noun.upper(), help=", ".join(choices))
    options = parser.parse_args()
    for name in set(options.chosen) - set(choices):
        parser.error(f"there is no {noun} '{name}'")
    options.chosen = options.chosen or list(choices)
    return options
