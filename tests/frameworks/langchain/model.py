"""A model that runs one command, and answers with its output."""

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult


class ScriptedModel(BaseChatModel):
    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **options):
        call = {"name": "execute", "args": {"command": "echo $((6 * 7)) $HOME"}, "id": "1"}
        if messages[-1].type == "tool":
            reply = AIMessage(messages[-1].content)
        else:
            reply = AIMessage("", tool_calls=[call])
        return ChatResult(generations=[ChatGeneration(message=reply)])


model = ScriptedModel()
