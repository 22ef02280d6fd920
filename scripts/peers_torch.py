"""PyTorch's side of peers.py: a benchmark SPEC as dense tensors, timed as Eyewall times itself."""

from __future__ import annotations

import functools
import importlib.util
import re
import statistics
import time
from collections.abc import Callable, Iterator
from typing import cast

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.attention.flex_attention import create_block_mask, flex_attention
from torch.nn.functional import scaled_dot_product_attention

Call = Callable[[], object]
Rule = Callable[[Tensor, Tensor, Tensor], Tensor]  # whether, in a sequence, a query sees a key

BACKENDS = {"cudnn": SDPBackend.CUDNN_ATTENTION, "fa2": SDPBackend.FLASH_ATTENTION, "cpu": SDPBackend.FLASH_ATTENTION}
PEERS = [*BACKENDS, "fa3", "flex", "flashmla"]
OPTIONAL_MODULES = {"fa3": "flash_attn_interface", "flashmla": "flash_mla"}
DTYPES = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}

# Peers get dense keys in `dtype` whatever `page` and `kv-format` say, and choose their own splits.
# Only FlashAttention-3 follows `fp8` and `deterministic`.
KEYS = {"b", "s", "sq", "h", "hkv", "d", "dv", "dtype", "causal", "layout", "variant", "page", "splits"}
KEYS |= {"fp8", "kv-format", "deterministic"}

# As in Spec.java.
DOCUMENTS = 8
RELATIVE_REACH = 1024

# A rested card is faster, and Eyewall's turn finds it so, as it starts by making its inputs.
REST_SECONDS = 0.25


def is_installed(peer: str) -> bool:
    return peer not in OPTIONAL_MODULES or importlib.util.find_spec(OPTIONAL_MODULES[peer]) is not None


def fields_of(spec: str, known: set[str]) -> dict[str, str]:
    fields = dict(re.findall(r"([\w-]+)\s*=\s*([^,\s]*)", spec.partition(":")[2]))
    if fields.keys() - known:
        raise ValueError(f"the peers have no {', '.join(sorted(fields.keys() - known))}")
    return fields


def gpu_milliseconds(call: Call) -> float:
    from triton.testing import do_bench  # absent from CPU builds

    time.sleep(REST_SECONDS)
    return float(do_bench(call, return_mode="median"))


def cpu_milliseconds(call: Call) -> float:
    def timings(seconds: float) -> Iterator[float]:
        end = time.perf_counter() + seconds
        while (start := time.perf_counter()) < end:
            call()
            yield (time.perf_counter() - start) * 1e3

    list(timings(0.5))
    return statistics.median(timings(2))


def describe(on_cpu: bool) -> dict[str, str | int | None]:
    if on_cpu:
        return {"PyTorch": torch.__version__, "threads": torch.get_num_threads()}
    source = torch.randn(1 << 28, device="cuda")
    target = torch.empty_like(source)
    copy = 2 * source.nbytes / gpu_milliseconds(lambda: target.copy_(source)) / 1e6
    return {
        "card": torch.cuda.get_device_name(),
        "PyTorch": torch.__version__,
        "cuDNN": torch.backends.cudnn.version(),
        "copy GB/s": round(copy),
    }


class Case:
    def __init__(self, spec: str, device: str) -> None:
        kind = spec.partition(":")[0]
        if kind == "mla":
            raise ValueError("only --peer flashmla has MLA")
        fields = fields_of(spec, KEYS)
        self.backward = kind == "backward"
        self.device = device
        self.batch, self.keys, self.heads = (
            int(fields.get("b", 1)),
            int(fields.get("s", 4096)),
            int(fields.get("h", 16)),
        )
        queries = int(fields.get("sq", 1 if kind == "decode" else self.keys))
        kv_heads, size = int(fields.get("hkv", self.heads)), int(fields.get("d", 128))
        flags = {name for name, value in fields.items() if value.lower() == "true"}
        self.causal = "causal" in flags and queries > 1
        self.fp8, self.deterministic = "fp8" in flags, "deterministic" in flags
        self.variant = fields.get("variant")
        if (self.causal or self.variant) and queries != self.keys:
            raise ValueError("PyTorch aligns masks differently unless sq equals s")

        def normal(tokens: int, heads: int, channels: int) -> Tensor:
            dtype = DTYPES[fields.get("dtype", "bf16").lower().replace("fp", "f")]
            if fields.get("layout") == "bhsd":
                return torch.randn(self.batch, heads, tokens, channels, dtype=dtype, device=device)
            return torch.randn(self.batch, tokens, heads, channels, dtype=dtype, device=device).transpose(1, 2)

        self.qkv = (
            normal(queries, self.heads, size),
            normal(self.keys, kv_heads, size),
            normal(self.keys, kv_heads, int(fields.get("dv", size))),
        )
        self.grouped = kv_heads != self.heads
        self.flex: Call | None = None

    def milliseconds(self, peer: str) -> float:
        if peer == "flex":
            self.flex = self.flex or self.compile_flex()
            return gpu_milliseconds(self.flex)
        if self.variant:
            raise ValueError("only --peer flex has variants")
        if peer == "fa3":
            return gpu_milliseconds(self.flash_attention_3())
        timer = cpu_milliseconds if peer == "cpu" else gpu_milliseconds
        with sdpa_kernel(BACKENDS[peer]):
            return timer(self.call(self.attend, list(self.qkv)))

    def call(self, attend: Callable[[Tensor, Tensor, Tensor], Tensor], qkv: list[Tensor]) -> Call:
        if not self.backward:
            return lambda: attend(*qkv)
        inputs = [tensor.detach().requires_grad_() for tensor in qkv]
        out = attend(*inputs)
        dout = torch.randn_like(out)
        return lambda: torch.autograd.grad(out, inputs, dout, retain_graph=True)

    def flash_attention_3(self) -> Call:
        from flash_attn_interface import flash_attn_func  # optional

        if self.qkv[0].dtype == torch.float32:
            raise ValueError("FlashAttention-3 has no F32")
        qkv = [(tensor.to(torch.float8_e4m3fn) if self.fp8 else tensor).transpose(1, 2) for tensor in self.qkv]
        splits = 0 if qkv[0].shape[1] == 1 else 1  # 0 lets it choose
        return self.call(
            functools.partial(flash_attn_func, causal=self.causal, deterministic=self.deterministic, num_splits=splits),
            qkv,
        )

    def attend(self, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        return scaled_dot_product_attention(q, k, v, is_causal=self.causal, enable_gqa=self.grouped)

    def compile_flex(self) -> Call:
        document = (torch.arange(self.keys, device=self.device) // max(1, self.keys // DOCUMENTS - 1)).int()
        prefix = (torch.arange(self.batch, device=self.device) + self.keys // 4).int()
        bias = torch.randn(self.heads, 2 * RELATIVE_REACH + 1, device=self.device)
        learned = [bias.requires_grad_()] if self.backward and self.variant == "learned-bias" else []
        masks: dict[str, Rule] = {
            "documents": lambda b, i, j: document[i] == document[j],
            "prefix-lm": lambda b, i, j: (j < prefix[b]) | (j <= i),
        }
        rules = [masks[self.variant]] if self.variant in masks else []
        rules += [lambda b, i, j: j <= i] if self.causal else []

        def keeps(b: Tensor, h: Tensor, i: Tensor, j: Tensor) -> Tensor:
            return rules[0](b, i, j) & rules[1](b, i, j) if len(rules) == 2 else rules[0](b, i, j)

        def relative(score: Tensor, b: Tensor, h: Tensor, i: Tensor, j: Tensor) -> Tensor:
            return score + bias[h, (i + RELATIVE_REACH - j).clamp(0, 2 * RELATIVE_REACH)]

        blocks = create_block_mask(keeps, self.batch, None, self.keys, self.keys, self.device) if rules else None
        score = relative if self.variant in {"relative-bias", "learned-bias"} else None
        compiled = cast(Callable[..., Tensor], torch.compile(flex_attention, dynamic=False))
        inputs = [tensor.detach().requires_grad_(self.backward) for tensor in self.qkv]

        # With a learned tensor, its usual three stages are 1 KiB more than Hopper's shared memory.
        options = {"bwd_num_stages": 2} if learned else None

        def forward() -> Tensor:
            return compiled(
                *inputs, score_mod=score, block_mask=blocks, enable_gqa=self.grouped, kernel_options=options
            )

        if not self.backward:
            return forward
        # Otherwise the compiled backward pass may reuse what the forward pass saved, and can run only once.
        torch._functorch.config.donated_buffer = False
        out = forward()
        dout = torch.randn_like(out)
        return lambda: torch.autograd.grad(out, inputs + learned, dout, retain_graph=True)
