"""Compare the CPU that each wire format costs warpweft, as ratios to Responses.

    formats.py PATH-OF-WARPWEFT

Prints a table of medians. The target is at most twice the cost of Responses.
"""

import argparse
import json
from collections.abc import Callable, Iterable
from pathlib import Path
from statistics import median

from backend import SCRATCH
from model import chunk, event, response, say, stream
from rpc import Json
from warpweft import Warpweft
from workloads import play

DELTAS = 50_000
PIECE = 20  # characters in each delta of a tool's arguments
RUNS = 7
TARGET = 2


def _pieces(arguments: str) -> Iterable[str]:
    return (arguments[start : start + PIECE] for start in range(0, len(arguments), PIECE))


def _responses_call(arguments: str) -> bytes:
    item = {"type": "function_call", "id": "fc_1", "call_id": "call_1", "name": "write_file"}
    kind = "response.function_call_arguments.delta"
    return response(
        [
            event("response.output_item.added", output_index=0, item={**item, "arguments": ""}),
            *(event(kind, item_id="fc_1", output_index=0, delta=piece) for piece in _pieces(arguments)),
            event("response.output_item.done", output_index=0, item={**item, "arguments": arguments}),
        ]
    )


def _chat(deltas: Iterable[Json]) -> bytes:
    def data(delta: Json) -> bytes:
        choice = {"index": 0, "delta": delta, "finish_reason": None}
        fields = {"id": "chatcmpl_1", "object": "chat.completion.chunk", "choices": [choice]}
        return chunk(f"data: {json.dumps(fields, separators=(',', ':'))}\n\n".encode())

    return stream([*map(data, deltas), chunk(b"data: [DONE]\n\n")])


def _chat_say(text: str, repeat: int) -> bytes:
    return _chat([{"content": text}] * repeat)


def _chat_call(arguments: str) -> bytes:
    first: Json = {"id": "call_1", "type": "function", "function": {"name": "write_file"}}
    rest: list[Json] = [{"function": {"arguments": piece}} for piece in _pieces(arguments)]
    return _chat({"tool_calls": [{"index": 0, **call}]} for call in [first, *rest])


def _anthropic(block: Json, deltas: Iterable[Json]) -> bytes:
    return stream(
        [
            event("content_block_start", index=0, content_block=block),
            *(event("content_block_delta", index=0, delta=delta) for delta in deltas),
            event("content_block_stop", index=0),
            event("message_stop"),
        ]
    )


def _anthropic_say(text: str, repeat: int) -> bytes:
    return _anthropic({"type": "text", "text": ""}, [{"type": "text_delta", "text": text}] * repeat)


def _anthropic_call(arguments: str) -> bytes:
    return _anthropic(
        {"type": "tool_use", "id": "call_1", "name": "write_file", "input": {}},
        ({"type": "input_json_delta", "partial_json": piece} for piece in _pieces(arguments)),
    )


# api: (an answer of repeated deltas, a call of write_file)
FORMATS: dict[str, tuple[Callable[[str, int], bytes], Callable[[str], bytes]]] = {
    "responses": (say, _responses_call),
    "chat": (_chat_say, _chat_call),
    "anthropic": (_anthropic_say, _anthropic_call),
}


def _cpu_of_turn(backend: Warpweft, replies: list[bytes]) -> float:
    thread = backend.new_thread()
    play(backend, replies)
    before = backend.cpu_ms()
    assert backend.run_turn(thread, "go")[1] == "completed"
    return backend.cpu_ms() - before


def measure(binary: Path, api: str) -> tuple[float, float]:
    """CPU ms for the deltas, and for the large argument."""
    answer, call = FORMATS[api]
    content = "a line of the file.\n" * 50_000
    with Warpweft.installed(binary, SCRATCH, sandbox=False) as backend:
        backend.api = api
        backend.start()
        long_answer = answer("word ", DELTAS)
        deltas = [_cpu_of_turn(backend, [long_answer]) for _ in range(RUNS)]
        assert backend.client.bulk_bytes >= len("word ") * DELTAS * RUNS
        calls = []
        for name in map(str, range(RUNS)):
            arguments = json.dumps({"path": name, "content": name + content})
            calls.append(_cpu_of_turn(backend, [call(arguments), answer("done", 1)]))
            assert (backend.workspace / name).read_text() == name + content
    return median(deltas), median(calls)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("binary", type=Path)
    binary = parser.parse_args().binary
    figures = {api: measure(binary, api) for api in FORMATS}
    print("| Format | 50,000 deltas, CPU ms | Ratio | 1 MB argument, CPU ms | Ratio |\n|---|---|---|---|---|")
    for api, row in figures.items():
        cells = (
            f"{cpu:.1f} | {cpu / base:.2f}x{', over' if cpu > TARGET * base else ''}"
            for cpu, base in zip(row, figures["responses"], strict=True)
        )
        print(f"| {api} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
