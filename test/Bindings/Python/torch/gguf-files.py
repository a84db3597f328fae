"""A model runs the weights of a GGUF file, which mean what the gguf package says they do."""

# REQUIRES: glu_mlir, gguf, torch_mlir, transformers
# RUN: %python %s

import copy
import tempfile
from contextlib import contextmanager
from pathlib import Path

import gguf
import numpy as np
import torch
import transformers
from glu_mlir.torch import _ggml, fuse_, unfuse_
from support import small_models
from support.fused import assert_close, check, raises, run_tests
from torch import nn

Type = gguf.GGMLQuantizationType
IDS = torch.arange(14).view(2, 7)
WIDTH, HEADS, KEY_HEADS = 256, 4, 2
Q4_K_M = {"token_embd": "Q6_K", "attn_v": "Q8_0", "ffn_up": "Q5_0", "ffn_down": "Q6_K"}
rng = np.random.default_rng(0)


def random_blocks(type, units, features, largest=np.inf):
    """Rows of random bytes, of those blocks whose weights are finite and below `largest`."""
    size, block_bytes = gguf.GGML_QUANT_SIZES[type]
    count = units * features // size
    blocks = rng.integers(0, 256, (8 * count, block_bytes), np.uint8)
    with np.errstate(all="ignore"):
        is_fit = abs(gguf.dequantize(blocks, type)).max(1) < largest
    return np.resize(blocks[is_fit], (units, count // units * block_bytes))


def build(kind="llama", **options):
    settings = {
        "vocab_size": 32,
        "hidden_size": WIDTH,
        "intermediate_size": WIDTH,
        "num_hidden_layers": 1,
        "num_attention_heads": HEADS,
        "num_key_value_heads": KEY_HEADS,
        "head_dim": WIDTH // HEADS,
        "tie_word_embeddings": True,
    }
    config = transformers.AutoConfig.for_model(kind, **settings | options)
    return transformers.AutoModelForCausalLM.from_config(config).eval()


def draw(type_name, shape):
    """The rows of a random tensor as a file holds them, their type, and their values."""
    type = Type[type_name]
    if type in (Type.F32, Type.F16):
        rows = gguf.quantize(rng.standard_normal(shape) / 8, type)
    else:
        rows = random_blocks(type, np.prod(shape[:-1]), shape[-1], largest=0.5)
    rows = rows.reshape(*shape[:-1], -1)
    return rows, type, torch.from_numpy(gguf.dequantize(rows, type))


def list_tensors(model):
    """A name that the converter knows, and a view of a parameter, for each tensor of a file."""
    is_gpt_oss = model.config.model_type == "gpt_oss"
    for key, weight in model.named_parameters():
        if "shared_expert_gate" in key:
            weight = weight[0]
        if ".experts." in key:
            key = key.replace("_bias", ".bias") if key.endswith("_bias") else f"{key}.weight"
            weight = weight.mT if is_gpt_oss and weight.dim() == 3 else weight
        if "gate_up_proj" in key:
            gate, value = (weight[:, ::2], weight[:, 1::2]) if is_gpt_oss else weight.chunk(2, 1)
            yield key.replace("gate_up", "gate"), gate
            yield key.replace("gate_up", "up"), value
        else:
            yield key.replace("sinks", "sinks.weight"), weight


@contextmanager
def file_of(model, types, architecture="llama"):
    """Draws new weights for `model`, and writes them as llama.cpp's converter would."""
    kind = {name: kind for kind, name in gguf.MODEL_ARCH_NAMES.items()}[architecture]
    names = gguf.get_tensor_name_map(kind, model.config.num_hidden_layers)
    with tempfile.TemporaryDirectory() as folder:
        writer = gguf.GGUFWriter(path := Path(folder, "model.gguf"), architecture)
        writer.add_head_count(HEADS)
        writer.add_head_count_kv(KEY_HEADS)
        if choices := getattr(model.config, "num_experts_per_tok", None):
            writer.add_expert_used_count(choices)
        for key, weight in list_tensors(model):
            name = names.get_name(key, [".weight", ".bias"])
            role = name.split(".")[-2]
            is_matrix = weight.dim() > 1 and name.endswith(".weight") and role != "ffn_gate_inp"
            rows, type, values = draw(types.get(role, "Q4_K") if is_matrix else "F32", weight.shape)
            weight.copy_(values)
            if architecture == "llama" and role in ("attn_q", "attn_k"):
                half = WIDTH // HEADS // 2
                head, pair, side = np.unravel_index(range(len(rows)), (len(rows), half, 2))
                rows = rows[(2 * head + side) * half + pair]
            writer.add_tensor(name, rows, raw_dtype=type)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()
        yield path


def assert_same_state(model, reference):
    ours, theirs = model.state_dict(), reference.state_dict()
    assert ours.keys() == theirs.keys()
    for name in ours:
        assert torch.equal(ours[name], theirs[name]), name


def compare(model, reference):
    assert_same_state(model, reference)
    assert_close(model(IDS).logits, reference(IDS).logits, 1e-4)


def test_every_bit():
    for name in _ggml.TYPES:
        rows = random_blocks(Type[name], 256, 512)
        ours = _ggml.unpack(name, torch.from_numpy(rows)).decode().numpy()
        assert ours.tobytes() == gguf.dequantize(rows, Type[name]).tobytes(), name


def test_q4_k_m():
    model, reference = build(attention_bias=True), build(attention_bias=True)
    with file_of(reference, Q4_K_M) as path:
        report = fuse_(model, gguf=path)
    assert report.kernels["model.layers.0.mlp"].endswith("Q4_K and Q5_0 and Q6_K"), report
    assert report.kernels["lm_head"] == "Linear, Q6_K" and len(report.fused) == 6, report
    compare(model, reference)
    blocks = [each.model.layers[0].mlp for each in [model, reference]]
    check(*blocks, torch.randn(2, 7, WIDTH), fused=True)
    with tempfile.TemporaryDirectory() as folder:
        model.save_pretrained(folder)
        compare(transformers.AutoModelForCausalLM.from_pretrained(folder), reference)
    unfuse_(model)
    assert model.lm_head.weight is model.model.embed_tokens.weight
    compare(model, reference)


def test_other_formats():
    """The file also has an output head of its own, which the model would tie."""
    types = {"attn_q": "Q4_1", "attn_k": "Q3_K", "attn_v": "F16", "attn_output": "Q5_K"}
    types |= {"ffn_gate": "MXFP4", "ffn_up": "F16", "ffn_down": "Q4_0", "output": "Q5_1"}
    model, reference = build("qwen3"), build("qwen3", tie_word_embeddings=False)
    with file_of(reference, types, "qwen3") as path:
        report = fuse_(model, gguf=str(path))
    attention = "model.layers.0.self_attn"
    assert report.skipped[f"{attention}.k_proj"].endswith("for its format, Q3_K"), report
    assert report.kernels[f"{attention}.v_proj"] == "Linear", report
    compare(model, reference)
    blocks = [each.model.layers[0].mlp for each in [model, reference]]
    check(*blocks, torch.randn(2, 7, WIDTH), fused=True)


def build_mixture(kind, **options):
    sizes = {"hidden_size": WIDTH, "head_dim": WIDTH // HEADS, "num_key_value_heads": KEY_HEADS}
    sizes |= {"intermediate_size": 64, "moe_intermediate_size": 64}
    return small_models.build(kind, **sizes | options)


def test_experts():
    others = dict.fromkeys(["attn_q", "attn_k", "attn_v", "attn_output", "output"], "F16")
    others |= dict.fromkeys(["ffn_gate_shexp", "ffn_up_shexp", "ffn_down_shexp"], "F16")
    for kind, architecture, formats, note in [
        ("gpt_oss", "gpt-oss", ["MXFP4", "MXFP4", "MXFP4"], ", MXFP4"),
        ("mixtral", "llama", ["Q4_K", "Q4_K", "Q8_0"], ", Q4_K and Q8_0"),
        ("qwen2_moe", "qwen2moe", ["Q4_K", "Q4_K", "Q8_0"], ", Q4_K and Q8_0"),
        ("qwen3_moe", "qwen3moe", ["Q4_K", "Q6_K", "Q8_0"], None),
    ]:
        types = dict(zip(["ffn_gate_exps", "ffn_up_exps", "ffn_down_exps"], formats, strict=True))
        model, reference = build_mixture(kind), build_mixture(kind)
        with file_of(reference, others | types, architecture) as path:
            report = fuse_(model, gguf=path)
            with raises("expert_used_count is 2, and the model's is 1"):
                fuse_(build_mixture(kind, num_experts_per_tok=1), gguf=path)
        compare(model, reference)
        name = "model.layers.0.mlp.experts"
        if note:
            assert report.kernels[name].endswith(note), report
        else:
            assert "its gates are Q4_K and its values Q6_K" in report.skipped[name], report
        experts = [each.get_submodule(name) for each in [model, reference]]
        check(*experts, *small_models.route(5, width=WIDTH), fused=bool(note))


def test_misfits():
    def assert_refused(model, path, message):
        reference = copy.deepcopy(model)
        with raises(message):
            fuse_(model, gguf=path)
        assert_same_state(model, reference)

    with file_of(build(num_hidden_layers=2), {}) as path:
        assert_refused(build(), path, "the model has no blk.1.")
    with file_of(build(), {}, "gemma") as path:
        assert_refused(build(), path, "its architecture is gemma, not llama or")
    with file_of(build(), Q4_K_M) as path:
        for message, model in {
            "it has no tensor for model.layers.1.": build(num_hidden_layers=2),
            "ffn_gate.weight has the shape (256, 256), and": build(intermediate_size=64),
            "head_count is 4, and the model's is 8": build(num_attention_heads=8, head_dim=32),
            "and the model's is gemma": build("gemma"),
            "it has no tensor for weight": nn.Linear(2, 2),
        }.items():
            assert_refused(model, path, message)
        with torch.device("meta"), raises("is on the meta device"):
            fuse_(build(), gguf=path)

        fuse_(model := build())
        content = path.read_bytes()
        for damaged in [content[:-100], content[:100], b"text", b""]:
            path.write_bytes(damaged)
            assert_refused(model, path, "is not a whole GGUF file")
        assert_refused(model, path.with_name("missing"), "No such file")
        assert "forward" in vars(model.model.layers[0].mlp)


run_tests(globals())
