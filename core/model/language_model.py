"""A causal language model, on the fastest decoder that proves to give the same numbers."""

from collections.abc import Hashable, Sequence
from copy import copy
from os import PathLike
from typing import Any

import torch
import transformers
from cachetools import Cache, LRUCache, TTLCache
from transformers import AutoModelForCausalLM, AutoModelForImageTextToText, PreTrainedConfig, PreTrainedModel
from transformers.models.auto import modeling_auto

from ..defaults import DEFAULT_PRECISION
from ..errors import InputError
from ..results import Arm
from .batched import BatchedStreams
from .borrowing import Loan
from .hub import Pretrained, best_device, device_memory, load_pretrained, loading
from .packing import hasten, pack
from .precision import check_room, dtype_of, place, precision_of
from .streams import Streams
from .tree import TreeNetwork, TreeStreams
from .tree_attention import use_tree_attention
from .trial import Trial
from .trunk import Trunk
from .vocabulary import TokenIds, Vocabulary

_NO_STATED_CONTEXT = 8192
_FLOATS_A_FEATURE = 16  # in a pass through one layer
_EXPANSION = 2  # of the features in a state-space layer
_COPIES_OF_SCORES = 3  # in a layer that attends or scans without a fused kernel


class EncoderDecoderError(InputError):
    """Such a model can diagnose, though it cannot continue a prompt."""


def check_fits(length: int, context: int, parts: str, model: str) -> None:
    if length > context:
        raise InputError(
            f"{parts} come to {length:,} tokens, {length - context:,} more than the {context:,} that {model} can take."
        )


class LanguageModel:
    """`model` is a Hub name, a folder, or a loaded transformers model, which is taken as it is and never changed."""

    def __init__(
        self,
        model: str | PathLike[str] | PreTrainedModel,
        precision: str | None = None,
        device: str | None = None,
        revision: str | None = None,
        *,
        tokenizer: Any = None,
    ) -> None:
        self.precision, self.revision = precision or DEFAULT_PRECISION, revision
        self.trunks: dict[tuple[str, int], tuple[LanguageModel, torch.Tensor]] = {}  # its guides', with signatures
        self.default_arms: Cache[Hashable, Arm] = LRUCache(64)  # by prompt and decoding, for other methods to reuse
        self.tree_network: TreeNetwork | None = None
        self.end_of_text: torch.Tensor
        self._trial: Trial
        self._loan: Loan | None = None
        if isinstance(model, str | PathLike):
            if tokenizer is not None:
                raise InputError("A model that is given by name brings its own tokenizer. Leave out tokenizer=.")
            self.name, self.device = str(model), best_device() if device is None else torch.device(device)
            self._take_by_name()
        else:
            self._loan = Loan(model, tokenizer)
            if (self.precision, device, revision) != (DEFAULT_PRECISION, None, None):
                raise InputError("A loaded model is taken as it is. Leave out precision, device and revision.")
            self.name = model.config.name_or_path or model.config.model_type
            _check_causal(self.name, model.config)
            self.vocabulary = Vocabulary(tokenizer)
            self.default_arms = TTLCache(1, ttl=0)  # Its weights may change at any time, so nothing is kept.
            self.follow_owner()

    @property
    def is_borrowed(self) -> bool:
        return self._loan is not None

    def follow_owner(self) -> None:
        """Catches up with a loaded model that has been moved, converted or given other layers."""
        if self._loan and self._loan.has_changed():
            network = self._loan.twin()
            self.device, self.precision, self.trunks = network.device, precision_of(network), {}
            self._adopt_unpacked(network)

    def streams(
        self, sequences: Sequence[TokenIds], *, steps: int = 0, width: int = 1, remember: Sequence[int] = ()
    ) -> Streams:
        """Streams that can be extended `steps` times, with `width` branches each."""
        self.follow_owner()
        length = max(map(len, sequences)) + steps
        if self.tree_network and length <= self._tree_limit:
            return TreeStreams(self.tree_network, sequences, steps * width, () if self._loan else remember)
        batching = self._trial.batching
        if self._short_rope and length > self._short_rope:  # The longest row of a pass decides for them all.
            batching = batching._replace(padded=False, cache_ends=self._short_rope)
        return BatchedStreams(
            self.network, sequences, self.device, batching._replace(cached=batching.cached and steps > 0)
        )

    def cache_bytes(self, length: int, steps: int = 0, width: int = 1) -> int:
        """The most that one of `streams` holds, for a sequence of this length, when no two branches share a token."""
        if self.tree_network and length + steps <= self._tree_limit:
            return (length + steps * width) * self.tree_network.slot_bytes
        config, total = self.network.config.get_text_config(), length + steps
        # Reading the prompt takes, for each token, a state in a scan, or a score for each other token and head.
        floats: int = getattr(config, "state_size", 0) * _EXPANSION * self.hidden_size
        if config._attn_implementation == "eager":
            floats += getattr(config, "num_attention_heads", 0) * length
        floats *= _COPIES_OF_SCORES
        if not self._trial.batching.cached:
            return 4 * width * total * (floats + _FLOATS_A_FEATURE * self.hidden_size)
        each_token, fixed = self._trial.cache_bytes
        # A layer's part is there twice while it grows or is reordered.
        return width * (fixed + total * each_token) * (self.layers + 1) // self.layers + 4 * length * floats

    def first_layers(self, depth: int) -> "LanguageModel":
        """The same model cut short, whose streams give states in place of logits."""
        cut = copy(self)
        cut.network, cut.layers, cut.trunks, cut._loan = Trunk(self.network, depth), depth, {}, None
        cut._run_on(self.device)
        return cut

    def copy_on(self, device: torch.device) -> "LanguageModel":
        """With the trunks that it has so far. Nothing is computed on `device`, so it may be an emulated one."""
        whole = self._read_again()._moved(device)
        for key, (trunk, signature) in self.trunks.items():
            source = whole if trunk.vocabulary is self.vocabulary else trunk._read_again()
            whole.trunks[key] = (source.first_layers(trunk.layers)._moved(device), signature)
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
        return plain

    def _moved(self, device: torch.device) -> "LanguageModel":
        self.network.to(device)
        self.end_of_text = self.end_of_text.to(device)
        self._run_on(device)
        return self

    def _run_on(self, device: torch.device) -> None:
        self.device, self.memory_limit = device, device_memory(device) // 2
        self.tree_network = self.tree_network and TreeNetwork(self.network, self.layers, device, self.dtype)
        self._trial = Trial(self.network, device, self.dtype)

    def _take_by_name(self) -> None:
        with loading(self.name):
            pretrained = self._load()
            network, self.revision, self.vocabulary = (
                pretrained.network,
                pretrained.revision,
                Vocabulary(pretrained.tokenizer),
            )
            if self.precision == DEFAULT_PRECISION:
                self.precision = precision_of(network)
            expected = Trial(network, self.device, network.dtype).expected()
            packed = self.precision == "float32" and pack(network)
            self._adopt(network, expected)
            if packed and not self.tree_network and not self._trial.batching.cached:
                del pretrained, network, self.network, self._trial  # It may be the packed layers that it cannot use.
                self._adopt_unpacked(self._load().network)

    def _load(self) -> Pretrained:
        pretrained = load_pretrained(self.name, self._auto_class, dtype_of(self.precision, self.device), self.revision)
        place(pretrained.network, self.precision, self.device)
        return pretrained

    def _auto_class(self, config: PreTrainedConfig) -> Any:
        _check_causal(self.name, config)
        if config.model_type == "gemma3n":  # Whole, it needs timm for its images.
            check_room(self.name, AutoModelForCausalLM, config.get_text_config(), self.precision, self.device)
            return transformers.Gemma3nForCausalLM
        if config.model_type in modeling_auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES:
            auto_class: Any = AutoModelForCausalLM
        elif config.model_type in modeling_auto.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES:
            auto_class = AutoModelForImageTextToText
        else:
            raise InputError(_not_causal(self.name, f"a {config.model_type} model"))
        check_room(self.name, auto_class, config, self.precision, self.device)
        return auto_class

    def _adopt_unpacked(self, network: Any) -> None:
        expected = Trial(network, self.device, network.dtype).expected()
        hasten(network)
        self._adopt(network, expected)

    def _adopt(self, network: Any, expected: torch.Tensor) -> None:
        config = network.config.get_text_config()
        self.dtype: torch.dtype = network.dtype
        self.vocabulary_size: int = config.vocab_size
        self.hidden_size: int = config.hidden_size
        self.layers: int = config.num_hidden_layers
        self.context: int = _smallest(config, "max_position_embeddings", "max_seq_len") or _NO_STATED_CONTEXT
        rope = getattr(config, "rope_parameters", None) or {}
        self._short_rope = rope["original_max_position_embeddings"] if rope.get("rope_type") == "longrope" else None
        # Past these lengths a model attends or counts positions differently, which the tree does not imitate.
        window = _smallest(config, "sliding_window", "attention_chunk_size")
        self._tree_limit: int = min(window or self.context, self._short_rope or self.context)
        end_of_text = _end_of_text(network, self.vocabulary.tokenizer)
        self.end_of_text = torch.tensor(end_of_text, dtype=torch.long, device=self.device)
        # For probes and guides: a token to take the first position, whose state is unlike any other's.
        self.opening: TokenIds = (*end_of_text, *self.vocabulary.encode("\n", special=False))[:1]
        self.memory_limit = device_memory(self.device) // 2  # for one prompt's search
        self.tree_network = Trial(network, self.device, self.dtype, expected).tree_network()
        self.network: Any = self.tree_network.network if self.tree_network else network
        self._trial = Trial(self.network, self.device, self.dtype, expected)


def _check_causal(name: str, config: PreTrainedConfig) -> None:
    if config.is_encoder_decoder:
        raise EncoderDecoderError(_not_causal(name, "an encoder-decoder"))
    masked = config.model_type in modeling_auto.MODEL_FOR_MASKED_LM_MAPPING_NAMES
    if masked and not getattr(config, "is_decoder", False):
        raise InputError(_not_causal(name, "an encoder"))


def _not_causal(name: str, kind: str) -> str:
    return f"{name} is {kind}, not a causal language model such as openai-community/gpt2."


def _smallest(config: PreTrainedConfig, *names: str) -> int | None:
    return min((value for name in names if (value := getattr(config, name, None) or 0) > 0), default=None)


def _end_of_text(network: Any, tokenizer: Any) -> list[int]:
    configured = network.generation_config.eos_token_id
    ids = [*(configured if isinstance(configured, list) else [configured]), tokenizer.eos_token_id]
    size = network.config.get_text_config().vocab_size
    return sorted({token for token in ids if token is not None and token < size})
