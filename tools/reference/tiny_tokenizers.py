"""Trains the tiny tokenizer of each family, with that family's own way of splitting text."""

import io
import json
import string
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import sentencepiece
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, normalizers, processors, trainers
from tokenizers import pre_tokenizers as splitters

CONTEXT = 8192
LABELS = [*string.ascii_uppercase, *(f" {letter}" for letter in string.ascii_uppercase), " Yes", " No", "Yes", "No"]

PROSE = """The build failed at the linking step, and the log names a missing symbol.
The customer says that the order hasn't arrived and they're asking for a refund.
Read the state, then answer the question with one of the options.
Question: is the ticket urgent? Options: billing, shipping, other. Answer: the first one.
The user and the assistant take turns; the system tells the model what it's for.
    It took 120 seconds in 2025, and 100 or 200 of the tests didn't pass.


We'll see whether the café is open. I've not been there, and I'm told that you'd like it.
{"status": "open", "total": 1200, "items": [10, 12, 20]}
"""
# Labels must be single tokens, so they are made the commonest words.
CORPUS = [PROSE] * 8 + LABELS * 200


@dataclass(frozen=True)
class Controls:
    """A byte-level family's control tokens."""

    special: tuple[str, ...]
    bos: str | None
    eos: str
    unflagged: tuple[str, ...] = ()


CHATML = ("<|endoftext|>", "<|im_start|>", "<|im_end|>")
HEADERS = ("<|begin_of_text|>", "<|end_of_text|>", "<|start_header_id|>", "<|end_header_id|>", "<|eot_id|>")
CONTROLS = {
    "llama": Controls(CHATML, "<|im_start|>", "<|im_end|>"),
    "llama3": Controls(HEADERS, "<|begin_of_text|>", "<|eot_id|>"),
    "smollm3": Controls(CHATML, None, "<|im_end|>", unflagged=("<think>", "</think>")),
    "qwen2": Controls(CHATML, None, "<|im_end|>"),
    "qwen3": Controls(CHATML, None, "<|im_end|>", unflagged=("<think>", "</think>")),
    "qwen3_5": Controls(CHATML, None, "<|im_end|>", unflagged=("<think>", "</think>")),
}


def word_splitter(number: str, marks: str = "") -> Any:
    """The split that Llama 3 and Qwen share; they differ in the digits of a number, and the marks in a word."""
    pattern = (
        r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?"
        + rf"[\p{{L}}{marks}]+|{number}| ?[^\s\p{{L}}{marks}\p{{N}}]+"
        + r"[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
    )
    return splitters.Sequence(
        [splitters.Split(Regex(pattern), "isolated"), splitters.ByteLevel(add_prefix_space=False, use_regex=False)]
    )


def add_bos(tokenizer: Any, bos: str) -> Any:
    return processors.TemplateProcessing(
        single=f"{bos} $A", pair=f"{bos} $A {bos}:1 $B:1", special_tokens=[(bos, tokenizer.token_to_id(bos))]
    )


def train_byte_level(family: str) -> Any:
    controls = CONTROLS[family]
    tokenizer: Any = Tokenizer(models.BPE(ignore_merges=family in ("llama3", "smollm3")))
    tokenizer.decoder = decoders.ByteLevel()
    if family == "llama":
        tokenizer.pre_tokenizer = splitters.Sequence(
            [splitters.Digits(individual_digits=True), splitters.ByteLevel(add_prefix_space=False)]
        )
    elif family in ("llama3", "smollm3"):
        tokenizer.pre_tokenizer = word_splitter(r"\p{N}{1,3}")
    else:
        tokenizer.normalizer = normalizers.NFC()
        tokenizer.pre_tokenizer = word_splitter(r"\p{N}", r"\p{M}" if family == "qwen3_5" else "")
    # SmolLM2 keeps its control tokens at the start of the vocabulary; the others append theirs.
    trainer = trainers.BpeTrainer(
        vocab_size=443,
        initial_alphabet=splitters.ByteLevel.alphabet(),
        special_tokens=list(controls.special) if family == "llama" else [],
        show_progress=False,
    )
    tokenizer.train_from_iterator(CORPUS, trainer)
    tokenizer.add_special_tokens([AddedToken(text, special=True, normalized=False) for text in controls.special])
    tokenizer.add_tokens([AddedToken(text, special=False, normalized=False) for text in controls.unflagged])
    if family == "llama3" and controls.bos:
        tokenizer.post_processor = processors.Sequence(
            [processors.ByteLevel(trim_offsets=False), add_bos(tokenizer, controls.bos)]
        )
    return tokenizer


GEMMA_MARKERS = {
    "gemma3": ["<start_of_turn>", "<end_of_turn>", "<start_of_image>", "<end_of_image>"],
    "gemma4": ["<|turn>", "<turn|>"],
}
# Like Gemma 3's own, runs of white space are added tokens that are not special, and merges reach them too.
GEMMA_RUNS = ["\n", "\n\n", "\n\n\n", "▁▁", "▁▁▁", "▁▁▁▁"]


def train_sentencepiece(family: str) -> bytes:
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(CORPUS),
        model_writer=model,
        model_type="bpe",
        vocab_size=490,
        character_coverage=1.0,
        byte_fallback=True,
        split_digits=True,
        normalization_rule_name="identity",
        add_dummy_prefix=False,
        remove_extra_whitespaces=False,
        user_defined_symbols=GEMMA_MARKERS[family] + GEMMA_RUNS,
        pad_id=0,
        eos_id=1,
        bos_id=2,
        unk_id=3,
        eos_piece="<eos>",
        bos_piece="<bos>",
        num_threads=1,
        minloglevel=2,
    )
    return model.getvalue()


def from_sentencepiece(family: str, model: bytes) -> Any:
    """Restates a sentencepiece BPE as merges: each split of a piece into two others, best score first."""
    pieces = sentencepiece.SentencePieceProcessor(model_proto=model)
    vocabulary = {pieces.id_to_piece(index): index for index in range(pieces.vocab_size())}
    merges = [
        (piece[:cut], piece[cut:])
        for piece in sorted(vocabulary, key=lambda piece: (-pieces.get_score(vocabulary[piece]), -len(piece)))
        for cut in range(1, len(piece))
        if piece[:cut] in vocabulary and piece[cut:] in vocabulary
    ]
    tokenizer: Any = Tokenizer(models.BPE(vocabulary, merges, unk_token="<unk>", fuse_unk=True, byte_fallback=True))
    tokenizer.normalizer = normalizers.Replace(" ", "▁")
    tokenizer.pre_tokenizer = splitters.Split(" ", "merged_with_previous")
    tokenizer.decoder = decoders.Sequence([decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()])
    special = ["<pad>", "<eos>", "<bos>", "<unk>", *GEMMA_MARKERS[family]]
    tokenizer.add_special_tokens([AddedToken(text, special=True, normalized=False) for text in special])
    if family == "gemma3":
        tokenizer.add_special_tokens([AddedToken("<image_soft_token>", special=True, normalized=False)])
        tokenizer.add_tokens([AddedToken(text, special=False, normalized=False) for text in GEMMA_RUNS])
    tokenizer.post_processor = add_bos(tokenizer, "<bos>")
    return tokenizer


def write_tokenizer(family: str, folder: Path) -> Any:
    """Writes the tokenizer files and the chat template, and returns the tokenizer."""
    settings: dict[str, Any] = {"tokenizer_class": "PreTrainedTokenizerFast", "model_max_length": CONTEXT}
    if family in GEMMA_MARKERS:
        model = train_sentencepiece(family)
        if family == "gemma3":
            (folder / "tokenizer.model").write_bytes(model)
        tokenizer = from_sentencepiece(family, model)
        settings |= {"bos_token": "<bos>", "eos_token": "<eos>", "pad_token": "<pad>", "unk_token": "<unk>"}
        settings |= {"add_bos_token": True}
    else:
        tokenizer = train_byte_level(family)
        settings |= {"bos_token": CONTROLS[family].bos, "eos_token": CONTROLS[family].eos}
    for label in LABELS:
        if len(tokenizer.encode(label, add_special_tokens=False).ids) != 1:
            raise ValueError(f"{family}: the label {label!r} is not one token")
    settings["added_tokens_decoder"] = {
        index: {"content": token.content, "special": token.special, "normalized": token.normalized}
        for index, token in sorted(tokenizer.get_added_tokens_decoder().items())
    }
    tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
    (folder / "tokenizer_config.json").write_text(json.dumps(settings, indent=2) + "\n")
    template = Path(__file__).parent / "templates" / f"{'qwen3' if family == 'qwen3_5' else family}.jinja"
    (folder / "chat_template.jinja").write_text(template.read_text())
    return tokenizer
