"""A model that runs one command, and answers with its output."""

from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call

model = ScriptedModel(
    [
        [function_call("exec_command", {"cmd": "echo $((6 * 7)) $HOME"}, call_id="1")],
        ModelStep.respond(lambda call: [assistant_message(call.input[-1]["output"])]),
    ]
)
