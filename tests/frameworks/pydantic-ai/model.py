"""A model that runs one command, and answers with its output."""

from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel


def respond(messages, info):
    last = messages[-1].parts[-1]
    if last.part_kind == "tool-return":
        return ModelResponse([TextPart(str(last.content))])
    return ModelResponse([ToolCallPart("run_command", {"command": "echo $((6 * 7)) $HOME"})])


model = FunctionModel(respond)
