"""The code interpreter that runs inside a sandbox. docs/guides/interpreter.md describes it."""
