"""Models of transformers stay ordinary models, with and without adapters."""

# REQUIRES: glu_mlir, peft, torch_mlir, transformers
# RUN: env TORCHINDUCTOR_CACHE_DIR=%t %python %s

import copy
import tempfile

import peft
import torch
import transformers
from glu_mlir.torch import fuse_, unfuse_
from glu_survey.build import randomize
from support.fused import assert_close, check, fuse_beside_copy, raises, run_example, run_tests
from support.small_models import IDS, build, route

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
FLAN = "google/flan-t5-small"
EVERYTHING = {"linears": True, "freeze": True}


def tiny_llama():
    config = transformers.LlamaConfig(
        vocab_size=32,
        hidden_size=32,
        intermediate_size=44,
        num_hidden_layers=2,
        num_attention_heads=4,
    )
    model = transformers.LlamaForCausalLM(config).eval()
    randomize(model)
    return model


def add_lora(model):
    """Its second matrix is not zero, as it would be before training."""
    torch.manual_seed(1)
    config = peft.LoraConfig(r=4, target_modules=["gate_proj", "q_proj"], init_lora_weights=False)
    return peft.get_peft_model(model, config).eval()


def compare(model, reference, *, fused):
    assert_close(model(IDS).logits, reference(IDS).logits)
    blocks = [m.get_decoder().layers[0].mlp for m in [model, reference]]
    check(*blocks, torch.randn(2, 7, 32), fused=fused)


def test_lora_added_after():
    model, reference = map(add_lora, fuse_beside_copy(tiny_llama(), linears=True))
    compare(model, reference, fused=False)
    with model.disable_adapter(), reference.disable_adapter():
        compare(model, reference, fused=True)
    with torch.enable_grad():
        for each in [model, reference]:
            each(IDS, labels=IDS).loss.backward()
    for ours, theirs in zip(model.parameters(), reference.parameters(), strict=True):
        if theirs.requires_grad:
            assert_close(ours.grad, theirs.grad)
    model.merge_adapter()
    compare(model, reference, fused=True)
    model.unmerge_adapter()
    compare(model, reference, fused=False)
    compare(model.merge_and_unload(), reference, fused=True)


def test_lora_added_before():
    model, reference = fuse_beside_copy(add_lora(tiny_llama()))
    compare(model, reference, fused=True)
    for each in [model, reference]:
        each.get_decoder().layers[0].mlp.gate_proj.scale_layer(3)
    compare(model, reference, fused=False)
    model = model.merge_and_unload()
    compare(model, reference, fused=False)
    fuse_(model)
    compare(model, reference, fused=True)


def test_lora_on_frozen_weights():
    model, reference = map(add_lora, fuse_beside_copy(tiny_llama(), **EVERYTHING))
    compare(model, reference, fused=False)
    with raises("frozen weight"):
        model.merge_adapter()
    unfuse_(model)
    compare(model.merge_and_unload(), reference, fused=False)


def test_lora_on_experts():
    """peft parametrizes the stacks for each call, and has PyTorch cache the result."""
    stacks = ["mlp.experts.gate_up_proj", "mlp.experts.down_proj"]
    config = peft.LoraConfig(target_modules=[], target_parameters=stacks, init_lora_weights=False)
    for is_added_before in [False, True]:
        model = build("qwen3_moe")
        reference = peft.get_peft_model(copy.deepcopy(model), config).eval()
        assert is_added_before or fuse_(model).fused
        model = peft.get_peft_model(model, config).eval()
        model.load_state_dict(reference.state_dict())
        assert not is_added_before or fuse_(model).fused
        assert_close(model(IDS).logits, reference(IDS).logits)
        experts = [
            each.merge_and_unload().model.layers[0].mlp.experts for each in [model, reference]
        ]
        check(*experts, *route(5), fused=True)


def test_save_pretrained():
    for options in [{}, EVERYTHING]:
        model, reference = fuse_beside_copy(tiny_llama(), **options)
        with tempfile.TemporaryDirectory() as folder:
            model.save_pretrained(folder)
            loaded = transformers.AutoModelForCausalLM.from_pretrained(folder)
            assert torch.equal(loaded(IDS).logits, reference(IDS).logits)
        compare(copy.deepcopy(model), reference, fused=True)


def test_inductor():
    model, reference = fuse_beside_copy(tiny_llama(), **EVERYTHING)
    compiled = torch.compile(model, fullgraph=True)
    check(lambda ids: compiled(ids).logits, lambda ids: reference(ids).logits, IDS, fused=True)


def test_the_manual():
    run_example("PyTorch")


def test_greedy_tokens():
    for name, kind, count in [
        (SMOL, transformers.AutoModelForCausalLM, 30),
        (FLAN, transformers.AutoModelForSeq2SeqLM, 16),
    ]:
        model = kind.from_pretrained(name, dtype=torch.float32)
        tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        prompt = tokenizer("Translate to German: The gate is open.", return_tensors="pt")
        greedy = prompt | {"do_sample": False, "min_new_tokens": 12, "max_new_tokens": 12}
        expected = model.generate(**greedy)
        assert len(fuse_(model).fused) == count
        assert torch.equal(model.generate(**greedy), expected)
        assert "lm_head" in fuse_(model, **EVERYTHING).fused
        with torch.inference_mode():
            assert torch.equal(model.generate(**greedy), expected)


run_tests(globals())
