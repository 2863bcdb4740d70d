"""WordPiece and MiniLM against sentence-transformers."""

import json
import random

import numpy as np
import pytest
from sentence_transformers import SentenceTransformer
from text_tool import MODEL, Failure, link_model, replace_file, text_tool

TEXTS = [
    "",
    "Put the bowl on the stove.",
    "Öffne die Tür, s'il vous plaît; İstanbul ΟΔΟΣ Straße ǅ ﬁn Việt",
    "cafe\u0301 café",
    "把碗放在炉子上 ボウルをがコンロに 그릇을 놓아라 \uf900\U00020000",
    "положи миску ضع الوعاء कटोरा रखो วางชาม",
    "grab 🍎 then👍🏽go 👨\u200d👩\u200d👧 ❤\ufe0f",
    "a\x01b\x7fc\x85d\u200be\u00adf\ufffdg\ue000h\ufeffi\x0bj\x0ck",
    "tabs\tand\nlines\r\nand\u00a0other\u2003spaces\u2028too\u3000",
    "$5+3=8 <a|b> ^_^ `x` ~ ≠ «quoted» — ¿qué? ##ing",
    "[CLS] a[SEP]b [MASK] [mask] [UNK][PAD]",
    "x" * 100 + " " + "x" * 101 + " " + "é" * 100 + " unaffableness",
    "pick up the screwdriver " * 70,
]
# Blocks that Unicode has not added to for years, so that versions of its tables agree.
BLOCKS = [
    *[(0x01, 0x7F)] * 4,
    (0x80, 0x36F),
    (0x386, 0x4FF),
    (0x1E00, 0x1FFF),
    (0x2000, 0x2064),
    (0x2190, 0x22FF),
    (0x3000, 0x30FF),
    (0x4E00, 0x4E80),
    (0xAC00, 0xD7A3),
    (0xFF01, 0xFF9F),
    (0x1F600, 0x1F64F),
]


def random_texts(count):
    rng = random.Random(0)
    for _ in range(count):
        yield "".join(chr(rng.randint(*rng.choice(BLOCKS))) for _ in range(rng.randint(1, 12)))


def test_ids_and_embeddings_agree_with_sentence_transformers():
    texts = [*TEXTS, *random_texts(150)]
    peer = SentenceTransformer(MODEL, device="cpu")
    ours = text_tool("encode", MODEL, given=texts)
    ids = peer.tokenizer(texts, truncation=True, max_length=peer.max_seq_length)["input_ids"]
    assert max(map(len, ids)) == 256
    for text, result, expected in zip(texts, ours, ids, strict=True):
        assert result["ids"] == expected, ascii(text)
    embeddings = [result["embedding"] for result in ours]
    np.testing.assert_allclose(embeddings, peer.encode(texts, batch_size=4), atol=2e-6)


def with_config(**changes):
    return lambda old: json.dumps(json.loads(old) | changes).encode()


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("config.json", with_config(model_type="mpnet"), "does not describe a BERT"),
        ("config.json", with_config(num_attention_heads=0), "impossible sizes"),
        ("config.json", with_config(num_hidden_layers=7), r"encoder\.layer\.6.* is missing"),
        ("config.json", with_config(intermediate_size=2**30), "wrong type or shape"),
        ("vocab.txt", lambda old: old + b"extra\n", "fewer than 30523 rows"),
        ("vocab.txt", lambda old: old.replace(b"[unused1]", b"The"), "uncased"),
        ("vocab.txt", lambda old: b"", r"no token \[UNK\]"),
        ("model.safetensors", lambda old: old[:100_000], r"model\.safetensors.*cut short"),
    ],
)
def test_a_bad_model_is_refused(tmp_path, file, change, message):
    folder = link_model(tmp_path / "model")
    replace_file(folder / file, change((folder / file).read_bytes()))
    with pytest.raises(Failure, match=message):
        text_tool("encode", folder, given=["wave"])
