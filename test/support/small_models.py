"""Language models of transformers with one small layer and random weights."""

import torch
import transformers
from glu_survey.build import randomize

WIDTH, HIDDEN, EXPERTS, CHOICES = 32, 48, 4, 2
IDS = torch.arange(14).view(2, 7)

_SIZES = {
    "vocab_size": 32,
    "hidden_size": WIDTH,
    "intermediate_size": HIDDEN,
    "num_hidden_layers": 1,
    "num_attention_heads": 4,
    "num_key_value_heads": 4,
    "head_dim": 8,
    "bos_token_id": None,
    "eos_token_id": None,
}
_ROUTING = {"num_local_experts": EXPERTS, "num_experts_per_tok": CHOICES}
_QWEN = {"num_experts": EXPERTS, "num_experts_per_tok": CHOICES, "moe_intermediate_size": HIDDEN}
_FAMILIES = {
    "mixtral": _ROUTING,
    "gpt_oss": _ROUTING | {"swiglu_limit": 1.0},
    "qwen2_moe": _QWEN | {"shared_expert_intermediate_size": 64},
    "qwen3_moe": _QWEN,
    "deepseek_v3": {
        "n_routed_experts": EXPERTS,
        "num_experts_per_tok": CHOICES,
        "moe_intermediate_size": HIDDEN,
        "first_k_dense_replace": 0,
        "n_group": 2,
        "topk_group": 1,
        "q_lora_rank": 16,
        "kv_lora_rank": 16,
        "qk_rope_head_dim": 8,
        "qk_nope_head_dim": 8,
        "v_head_dim": 8,
    },
}


def build(kind, implementation=None, **settings):
    settings = _SIZES | _FAMILIES.get(kind, {}) | settings
    config = transformers.AutoConfig.for_model(kind, **settings)
    model = transformers.AutoModelForCausalLM.from_config(
        config, experts_implementation=implementation
    )
    randomize(model)
    return model.eval()


def route(tokens, choices=CHOICES, dtype=torch.float32, width=WIDTH):
    """What the experts take. A token may choose one of them twice."""
    x, weights = torch.randn(tokens, width, dtype=dtype), torch.rand(tokens, choices, dtype=dtype)
    return x, torch.randint(EXPERTS, (tokens, choices)), weights
