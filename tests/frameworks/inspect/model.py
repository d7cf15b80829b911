"""A model that runs one command, and answers with its output."""

from inspect_ai.model import ModelOutput, ModelUsage, get_model


def respond(messages, *_):
    if messages[-1].role == "tool":
        output = ModelOutput.from_content("mockllm", messages[-1].text)
    else:
        output = ModelOutput.for_tool_call("mockllm", "bash", {"command": "echo $((6 * 7)) $HOME"})
    output.usage = ModelUsage()  # or the mock would download a tokenizer to count them
    return output


model = get_model("mockllm/model", custom_outputs=respond)
