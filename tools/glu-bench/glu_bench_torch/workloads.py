"""A model's prefill, and one step of its decoding."""

from typing import Any

import torch
import transformers

MODELS = {"smollm2": "HuggingFaceTB/SmolLM2-135M-Instruct", "flan-t5": "google/flan-t5-small"}
PROMPT_TOKENS = 128
_TEXT = "Translate to German: A gated linear unit multiplies one projection by another. "


def load(name: str, dtype: torch.dtype) -> Any:
    is_pair = transformers.AutoConfig.from_pretrained(name).is_encoder_decoder
    kind = transformers.AutoModelForSeq2SeqLM if is_pair else transformers.AutoModelForCausalLM
    return kind.from_pretrained(name, dtype=dtype)


def make_prompt(name: str) -> torch.Tensor:
    tokenizer: Any = transformers.AutoTokenizer.from_pretrained(name)
    ids: torch.Tensor = tokenizer(
        _TEXT * PROMPT_TOKENS, return_tensors="pt", verbose=False
    ).input_ids
    return ids[:, :PROMPT_TOKENS].clone()


def generate(model: Any, prompt: torch.Tensor, count: int) -> list[int]:
    ids = model.generate(prompt, do_sample=False, min_new_tokens=count, max_new_tokens=count)
    return list(ids[0, -count:].tolist())


class Workload:
    def __init__(self, model: Any, prompt: torch.Tensor, *, compiled: bool) -> None:
        self.model = model
        self._call = torch.compile(model, fullgraph=True, dynamic=False) if compiled else model
        self._prefill: dict[str, object] = {"input_ids": prompt}
        token = prompt[:, :1].clone()
        if model.config.is_encoder_decoder:
            self._prefill["decoder_input_ids"] = token
            encoded = model.get_encoder()(prompt)
            self._step = {"encoder_outputs": encoded, "decoder_input_ids": token}
        else:
            self._prefill["logits_to_keep"] = 1
            self._step = {"input_ids": token}
        self._cache = model(**self._prefill).cache

    def prefill(self) -> None:
        self._call(**self._prefill)

    def decode(self) -> torch.Tensor:
        """Always the same step, so that torch.compile may keep its sizes static."""
        logits: torch.Tensor = self._call(**self._step, cache=self._cache).logits
        self._cache.crop(-1)
        return logits

    def warm_up(self) -> torch.Tensor:
        """Returns the logits of the step."""
        self.prefill()
        # The second step sees a cropped cache, for which torch.compile compiles again.
        self.decode()
        return self.decode().flatten()
