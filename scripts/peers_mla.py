"""FlashMLA's side of peers.py: paged decode, or with `topk` sparse prefill."""

from __future__ import annotations

import math

import torch
from torch import Tensor

from peers_torch import Call, fields_of, gpu_milliseconds

# It gets BF16 latents in shuffled pages of its own size, whatever the last three say.
KEYS = {"b", "s", "sq", "h", "causal", "topk", "page", "kv-format", "records"}
PAGE = 64
LATENT = 576
VALUES = 512


def latents(*shape: int) -> Tensor:
    return torch.randn(*shape, LATENT, dtype=torch.bfloat16, device="cuda")


class Case:
    def __init__(self, spec: str) -> None:
        if not spec.startswith("mla:"):
            raise ValueError("FlashMLA takes only mla: cases")
        fields = fields_of(spec, KEYS)
        self.batch, self.keys = int(fields.get("b", 1)), int(fields.get("s", 4096))
        self.queries, self.heads = int(fields.get("sq", 1)), int(fields.get("h", 128))
        self.causal = fields.get("causal", "").lower() == "true"
        self.call = self.sparse(int(fields["topk"])) if "topk" in fields else self.paged()

    def milliseconds(self, _peer: str) -> float:
        return gpu_milliseconds(self.call)

    def paged(self) -> Call:
        from flash_mla import flash_mla_with_kvcache, get_mla_metadata  # optional

        pages = self.batch * math.ceil(self.keys / PAGE)
        q, cache = latents(self.batch, self.queries, self.heads), latents(pages, PAGE, 1)
        table = torch.randperm(pages, device="cuda").int().view(self.batch, -1)
        lengths = torch.full([self.batch], self.keys, dtype=torch.int32, device="cuda")
        schedule, _ = get_mla_metadata()  # the first call fills it, so planning is not timed
        return lambda: flash_mla_with_kvcache(q, cache, table, lengths, VALUES, schedule, causal=self.causal)

    def sparse(self, count: int) -> Call:
        from flash_mla import flash_mla_sparse_fwd  # optional

        if self.batch != 1 or count > self.keys:
            raise ValueError("FlashMLA's sparse prefill takes one sequence, of at least topk keys")
        draws = 1 + torch.rand(self.queries, self.keys, device="cuda")
        drawn, keys = (draws.tril(self.keys - self.queries) if self.causal else draws).topk(count)
        indices = keys.where(drawn > 0, -1).int().unsqueeze(1)
        q, cache = latents(self.queries, self.heads), latents(self.keys, 1)
        return lambda: flash_mla_sparse_fwd(q, cache, indices, LATENT**-0.5, VALUES)
