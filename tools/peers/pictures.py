"""Times one request about a picture in `isolab serve`, and in transformers with the picture's cache shared by hand.

Both go from the picture's file to the labels' probabilities, on the same threads, and take turns.
"""

import argparse
import base64
import json
import statistics
import subprocess
import time
import urllib.request
from pathlib import Path
from typing import Any

import torch
import transformers
from PIL import Image

MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"
CARDS = Path(__file__).resolve().parents[2] / "datasets/cards"
LISTENING = "listening on "


def ask_isolab(url: str, request: dict[str, Any]) -> dict[str, Any]:
    headers = {"Content-Type": "application/json"}
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(urllib.request.Request(f"{url}/v1/systemone", json.dumps(request).encode(), headers)) as reply:
        answered: dict[str, Any] = json.load(reply)
    return answered


def ask_transformers(model: Any, processor: Any, picture: Path, size: int, traces: list[Any]) -> list[torch.Tensor]:
    """Runs the prompts' common start once, and then all their ends as one batch on copies of its cache."""
    inputs = processor.image_processor([[Image.open(picture)]], size={"longest_edge": size}, return_tensors="pt")
    prompts = [trace["prompt_ids"] for trace in traces]
    shared = next(at for at, ids in enumerate(zip(*prompts, strict=False)) if len(set(ids)) > 1)
    ends = [torch.tensor(prompt[shared:]) for prompt in prompts]
    with torch.inference_mode():
        start = torch.tensor([prompts[0][:shared]])
        cache = model.model(input_ids=start, pixel_values=inputs["pixel_values"], use_cache=True).past_key_values
        cache.batch_repeat_interleave(len(ends))
        batch = torch.nn.utils.rnn.pad_sequence(ends, batch_first=True)
        hidden = model.model(input_ids=batch, past_key_values=cache).last_hidden_state
        return [
            model.lm_head.weight[trace["label_ids"]] @ rows[len(end) - 1]
            for trace, rows, end in zip(traces, hidden, ends, strict=True)
        ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--isolab", default="isolab", help="the binary")
    parser.add_argument("--precision", choices=["f32", "bf16", "int8"], default="f32", help="isolab's")
    parser.add_argument("--dtype", choices=["float32", "bfloat16"], default="float32", help="that of transformers")
    parser.add_argument("--image-size", type=int, default=2048)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()

    row = json.loads((CARDS / "cards.jsonl").read_text().splitlines()[0])
    picture = CARDS / row["images"][0]
    data_url = "data:image/png;base64," + base64.b64encode(picture.read_bytes()).decode()
    request = {"images": [data_url], "questions": row["questions"]}
    model = transformers.AutoModelForImageTextToText.from_pretrained(MODEL, dtype=arguments.dtype)
    processor = transformers.AutoProcessor.from_pretrained(MODEL, backend="pil")

    command = [arguments.isolab, "serve", "--model", MODEL, "--device", "cpu", "--port", "0", "--cache", "0", "--trace"]
    command += ["--precision", arguments.precision, "--image-size", str(arguments.image_size), "--readout", "letters"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            assert server.stderr is not None
            url = next(line for line in server.stderr if line.startswith(LISTENING)).removeprefix(LISTENING).strip()
            traces = list(ask_isolab(url, request)["x_trace"].values())
            logits = ask_transformers(model, processor, picture, arguments.image_size, traces)
            ours, theirs = [], []
            for _ in range(arguments.repeats):
                start = time.perf_counter()
                ask_isolab(url, request)
                middle = time.perf_counter()
                ask_transformers(model, processor, picture, arguments.image_size, traces)
                ours.append(middle - start)
                theirs.append(time.perf_counter() - middle)
        finally:
            server.terminate()

    pairs = zip(traces, logits, strict=True)
    drift = max((torch.tensor(trace["logits"]).softmax(0) - own.float().softmax(0)).abs().max() for trace, own in pairs)
    ours_median, theirs_median = statistics.median(ours), statistics.median(theirs)
    print(f"isolab {ours_median:.2f} s, transformers {theirs_median:.2f} s: {theirs_median / ours_median:.2f}x")
    print(f"The largest difference in a probability is {drift:.2g}.")


if __name__ == "__main__":
    main()
