"""agree_overhead.py prints what the hook of `gpush agree` costs a training step, as parameters for targets.star.

It times the job that gpush ships, and a Hugging Face Llama if transformers is installed. Each job runs without the hook
and with it, in turns, with deterministic algorithms on in both. Each figure is the median of its turns.
The hook's time includes writing its digests.
"""

import importlib.util
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"
sys.dont_write_bytecode = True
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "internal/load/trail/python"))

import torch
from gpush_recorder import Recorder, insist_on_determinism
from gpush_trail import Gpu
from gpush_transformer import FULL_WIDTH, Training

TURNS = 3
STEPS = 12


def ms_per_step(step: Callable[[], object], finish: Callable[[], object] = lambda: None) -> float:
    step()  # to warm up
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(STEPS):
        step()
    finish()
    torch.cuda.synchronize()
    return 1000 * (time.perf_counter() - start) / STEPS


def llama_step() -> Callable[[], None]:
    """Returns a training step for two layers of Llama 3 8B's size, in BF16, on four sequences of 2,048 tokens."""
    from transformers import LlamaConfig, LlamaForCausalLM

    config = LlamaConfig(
        vocab_size=32000,
        hidden_size=4096,
        intermediate_size=14336,
        num_hidden_layers=2,
        num_attention_heads=32,
        num_key_value_heads=8,
    )
    with torch.device("cuda"):
        model = LlamaForCausalLM(config).to(torch.bfloat16)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4)
    tokens = torch.randint(config.vocab_size, (4, 2048), device="cuda")

    def step() -> None:
        model(input_ids=tokens, labels=tokens, use_cache=False).loss.backward()
        optimizer.step()
        optimizer.zero_grad()

    return step


def compare(job: str, step: Callable[[], object]) -> None:
    """Prints the milliseconds of a job's step without the hook, and with it."""
    os.environ["GPUSH_HOOK_GPU"] = f"GPU-{torch.cuda.get_device_properties(0).uuid}"
    insist_on_determinism()
    plain = []
    hooked = []
    for _ in range(TURNS):
        plain.append(ms_per_step(step))
        with tempfile.TemporaryDirectory() as folder, Recorder(Gpu(), folder) as recorder:
            hooked.append(ms_per_step(step, recorder.finish))
    print(f"{job}_deterministic_ms={statistics.median(plain):.2f}")
    print(f"{job}_agree_ms={statistics.median(hooked):.2f}")


if __name__ == "__main__":
    compare("shipped", Training(FULL_WIDTH).step)
    if importlib.util.find_spec("transformers"):
        compare("llama", llama_step())
