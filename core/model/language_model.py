"""A causal language model, on the fast decoder if it proves to give the same numbers there."""

from collections.abc import Hashable, Sequence
from copy import copy
from typing import Any

import numpy as np
import torch
from cachetools import LRUCache
from transformers import AutoModelForCausalLM, PreTrainedConfig
from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES, MODEL_FOR_MASKED_LM_MAPPING_NAMES

from ..defaults import DEFAULT_PRECISION
from ..errors import InputError
from ..results import Arm
from .hub import Pretrained, best_device, device_memory, load_pretrained
from .packing import pack
from .precision import adapt_layers, dtype_of
from .streams import Streams, UncachedStreams
from .tree import TreeNetwork, TreeStreams
from .tree_attention import use_tree_attention
from .trunk import Trunk
from .vocabulary import TokenIds, Vocabulary

_NO_STATED_CONTEXT = 8192


class EncoderDecoderError(InputError):
    """Such a model can diagnose, though it cannot continue a prompt."""


def check_fits(length: int, context: int, parts: str, model: str) -> None:
    if length > context:
        raise InputError(
            f"{parts} come to {length:,} tokens, {length - context:,} more than the {context:,} that {model} can take."
        )


class LanguageModel:
    def __init__(self, name: str, precision: str = DEFAULT_PRECISION, device: str | None = None) -> None:
        self.name, self.precision = name, precision
        self.device = best_device() if device is None else torch.device(device)
        self.dtype = dtype_of(precision)
        self.memory_limit = device_memory(self.device) // 2  # for one prompt's search
        pretrained = self._load()
        self.tree_network: TreeNetwork | None = None
        if pretrained.network.config._attn_implementation == "sdpa":
            self.tree_network = self._try_tree(pretrained.network)
            if self.tree_network is None:
                del pretrained
                pretrained = self._load()
        self.network = pretrained.network
        adapt_layers(self.network, precision)
        self.vocabulary = Vocabulary(pretrained.tokenizer)
        config = self.network.config.get_text_config()
        self.revision = pretrained.revision
        self.vocabulary_size: int = config.vocab_size
        self.hidden_size: int = config.hidden_size
        self.layers: int = config.num_hidden_layers
        self.context: int = _smallest(config, "max_position_embeddings", "max_seq_len") or _NO_STATED_CONTEXT
        # Past these lengths a model attends or counts positions differently, which the tree does not imitate.
        self._tree_limit = _smallest(config, "sliding_window", "attention_chunk_size") or self.context
        if (rope := getattr(config, "rope_parameters", None) or {}).get("rope_type") == "longrope":
            self._tree_limit = min(self._tree_limit, rope["original_max_position_embeddings"])
        self.trunks: dict[tuple[str, int], tuple[LanguageModel, torch.Tensor]] = {}  # its guides', with signatures
        self.default_arms: LRUCache[Hashable, Arm] = LRUCache(64)  # by prompt and decoding, for other methods to reuse
        end_of_text = _end_of_text(pretrained)
        self.end_of_text = torch.tensor(end_of_text, dtype=torch.long, device=self.device)
        # For probes and guides: a token to take the first position, whose state is unlike any other's.
        self.opening: TokenIds = (*end_of_text, *self.vocabulary.encode("\n", special=False))[:1]

    def streams(
        self, sequences: Sequence[TokenIds], *, steps: int = 0, width: int = 1, remember: Sequence[int] = ()
    ) -> Streams:
        """Streams that can be extended `steps` times, with `width` branches each."""
        if self.tree_network is None or max(map(len, sequences)) + steps > self._tree_limit:
            return UncachedStreams(self.network, sequences, self.device)
        return TreeStreams(self.tree_network, sequences, steps * width, remember)

    def first_layers(self, depth: int) -> "LanguageModel":
        """The same model cut short, whose streams give states in place of logits."""
        cut = copy(self)
        cut.network, cut.layers, cut.trunks = Trunk(self.network, depth), depth, {}
        cut.tree_network = self.tree_network and TreeNetwork(cut.network, self.device, self.dtype)
        return cut

    def copy_on(self, device: torch.device) -> "LanguageModel":
        """With the trunks that it has so far. Nothing is computed on `device`, so it may be an emulated one."""
        whole = self._read_again()
        for key, (trunk, signature) in self.trunks.items():
            source = whole if trunk.vocabulary is self.vocabulary else trunk._read_again()
            whole.trunks[key] = (source.first_layers(trunk.layers), signature)
        for model in (whole, *(trunk for trunk, _ in whole.trunks.values())):
            model.network.to(device)
            model.device, model.memory_limit = device, device_memory(device) // 2
            model.end_of_text = model.end_of_text.to(device)
            model.tree_network = model.tree_network and TreeNetwork(model.network, device, model.dtype)
        return whole

    def _read_again(self) -> "LanguageModel":
        """Packed layers cannot leave the CPU."""
        plain = copy(self)
        plain.network, plain.trunks = self._load().network, {}
        # ZeroGPU deletes a cached file if weights that it takes over are views of it.
        for weight in (*plain.network.parameters(), *plain.network.buffers()):
            weight.data = weight.data.clone()
        if self.tree_network:
            use_tree_attention(plain.network)
        adapt_layers(plain.network, self.precision)
        return plain

    def _load(self) -> Pretrained:
        pretrained = load_pretrained(self.name, self._causal_class, self.dtype)
        pretrained.network.to(self.device)
        return pretrained

    def _causal_class(self, config: PreTrainedConfig) -> Any:
        if config.is_encoder_decoder:
            kind = "an encoder-decoder"
        elif config.model_type in MODEL_FOR_MASKED_LM_MAPPING_NAMES and not getattr(config, "is_decoder", False):
            kind = "an encoder"
        elif config.model_type not in MODEL_FOR_CAUSAL_LM_MAPPING_NAMES:
            kind = f"a {config.model_type} model"
        else:
            return AutoModelForCausalLM
        error = EncoderDecoderError if config.is_encoder_decoder else InputError
        raise error(f"{self.name} is {kind}, not a causal language model such as openai-community/gpt2.")

    @torch.inference_mode()
    def _try_tree(self, network: Any) -> TreeNetwork | None:
        """Converts the network, and compares a small branching tree with the network as it was."""
        sequences = [(11, 12, 13), (14, 15)]
        parents, tokens = np.zeros((2, 2), dtype=np.int64), np.array([[16, 17], [18, 19]])
        expected = UncachedStreams(network, sequences, self.device).extend(parents, tokens).values.float()
        try:
            use_tree_attention(network)
            if self.precision == DEFAULT_PRECISION:
                pack(network)
            tree_network = TreeNetwork(network, self.device, self.dtype)
            tree = TreeStreams(tree_network, sequences, room=2)
            tree.read()
            values, index = tree.extend(parents, tokens)
            error = (values[index.ravel()].float().log_softmax(-1) - expected.log_softmax(-1)).abs().mean()
        except Exception:  # Each architecture that does not fit fails in a way of its own.
            return None
        tolerance = 2e-4 if self.dtype == torch.float32 else 0.15
        return tree_network if error <= tolerance * expected.std(dim=-1).mean() else None


def _smallest(config: PreTrainedConfig, *names: str) -> int | None:
    return min((value for name in names if (value := getattr(config, name, None) or 0) > 0), default=None)


def _end_of_text(pretrained: Pretrained) -> list[int]:
    configured = pretrained.network.generation_config.eos_token_id
    ids = [*(configured if isinstance(configured, list) else [configured]), pretrained.tokenizer.eos_token_id]
    size = pretrained.network.config.get_text_config().vocab_size
    return sorted({token for token in ids if token is not None and token < size})
