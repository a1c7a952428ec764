"""The returns assistant on Gradio, which gives each reply on a second request's stream."""

import os
import time

import brain
import gradio


def text_of(content):
    return content if isinstance(content, str) else content[0]["text"]


def chat(message, history):
    said = [text_of(entry["content"]) for entry in history if entry["role"] == "user"]
    so_far = ""
    for piece in brain.pieces(brain.answer([*said, message])):
        so_far += piece
        time.sleep(0.01)
        yield so_far
        if brain.must_fail([message]):
            raise RuntimeError("planted failure")


interface = gradio.ChatInterface(
    chat, api_name="chat", analytics_enabled=False, concurrency_limit=8
)
interface.launch(server_name="127.0.0.1", server_port=int(os.environ["PORT"]), ssr_mode=False)
