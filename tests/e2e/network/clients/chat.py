"""chat.py URL: prints a model's streamed reply. The server sends each word when it is asked to."""

import sys

import httpx
import openai

url = sys.argv[1]
client = openai.OpenAI(base_url=f"{url}/model", api_key="placeholder", max_retries=0)
question = [{"role": "user", "content": "one two three"}]
with httpx.Client(timeout=None) as other:
    for chunk in client.chat.completions.create(model="echo", messages=question, stream=True):
        print(chunk.choices[0].delta.content)
        other.get(f"{url}/model/next").raise_for_status()
