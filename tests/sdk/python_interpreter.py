"""The code interpreter through E2B's Python SDK, sync and async."""

import asyncio

from e2b_code_interpreter import AsyncSandbox, Sandbox


async def print_x(sandbox_id):
    same = await AsyncSandbox.connect(sandbox_id)
    return (await same.run_code("print(x)")).logs.stdout


with Sandbox.create(envs={"WORD": "kept"}, request_timeout=900) as sandbox:
    sandbox.run_code("import os; x = 6")
    assert sandbox.run_code("x * 7, os.environ['WORD']").text == "(42, 'kept')"
    assert sandbox.run_code("1 / 0").error.name == "ZeroDivisionError"
    assert asyncio.run(print_x(sandbox.sandbox_id)) == ["6\n"]
print("all is well")
