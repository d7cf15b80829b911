"""The code interpreter that runs inside a sandbox. docs/interpreter.md describes it."""
