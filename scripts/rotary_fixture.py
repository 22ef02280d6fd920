#!/usr/bin/env python3
"""Prints src/cli/test-resources/rotary.json: one query as transformers turns it in each family of models."""

import importlib
import json

import torch
import transformers

SIZE = 48
POSITIONS = [[0, 1, 37, 1000, 4095], [0, 900, 5, 3000, 2], [0, 70, 4000, 11, 600]]
YARN = {"rope_type": "yarn", "original_max_position_embeddings": 512}
LONG_ROPE = {
    "rope_type": "longrope",
    "partial_rotary_factor": 0.75,
    "short_factor": [1 + pair / 100 for pair in range(18)],
    "long_factor": [1 + pair for pair in range(18)],
}
LLAMA_3 = {
    "rope_type": "llama3",
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 512,
}


def turned(module: str, family: str, rope: dict[str, object], **fields: object) -> list[float]:
    code = importlib.import_module(f"transformers.models.{module}.modeling_{module}")
    config = getattr(transformers, f"{family}Config")(
        hidden_size=SIZE,
        num_attention_heads=1,
        num_key_value_heads=1,
        head_dim=SIZE,
        max_position_embeddings=16384,
        rope_parameters={"rope_type": "default", "rope_theta": 1e4} | rope,
        **fields,
    )
    embedding = getattr(code, family.replace("Qwen2VLText", "Qwen2VL") + "RotaryEmbedding")(config)
    positions = torch.tensor(POSITIONS)[:, None] if "mrope_section" in rope else torch.tensor(POSITIONS[:1])
    q = torch.linspace(1, 2, SIZE).expand(1, 1, len(POSITIONS[0]), SIZE)
    result, _ = code.apply_rotary_pos_emb(q, q, *embedding(q, positions))
    return [round(value, 4) for value in result.flatten().tolist()]


def main() -> None:
    queries = {
        "plain": turned("llama", "Llama", {}),
        "linear": turned("llama", "Llama", {"rope_type": "linear", "factor": 4.0}),
        "llama3": turned("llama", "Llama", LLAMA_3),
        "yarn": turned("qwen2", "Qwen2", YARN | {"factor": 32.0}),
        "yarn, amplitude": turned("qwen2", "Qwen2", YARN | {"factor": 32.0, "attention_factor": 0.9}),
        "gpt-oss": turned("gpt_oss", "GptOss", YARN | {"factor": 32.0, "beta_fast": 16.0, "truncate": False}),
        "longrope, long": turned("phi3", "Phi3", LONG_ROPE, original_max_position_embeddings=512),
        "longrope, short": turned("phi3", "Phi3", LONG_ROPE, original_max_position_embeddings=8192),
        "partial": turned("gpt_neox", "GPTNeoX", {"partial_rotary_factor": 0.25}),
        "partial, interleaved": turned("glm", "Glm", {"partial_rotary_factor": 0.5}),
        "sections": turned("qwen2_vl", "Qwen2VLText", {"mrope_section": [6, 10, 8]}),
        "interleaved sections": turned("qwen3_vl", "Qwen3VLText", {"mrope_section": [11, 7, 6]}),
    }
    print(json.dumps({"transformers": transformers.__version__, "positions": POSITIONS, "queries": queries}))


if __name__ == "__main__":
    main()
