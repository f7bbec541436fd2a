"""A tokenizer that loads only the word pieces that the phrases could use.

SigLIP 2's has 256,000, and loading them all takes as long as the rest of a query. Byte-pair merging can only
arrive at substrings of a text, so without the other pieces the result is the same.
"""

import json
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from tokenizers import Tokenizer

_REST = "tokenizer-rest.json"
_PIECES = "pieces.sqlite"
TOKENIZER_FILES = _REST, _PIECES
_SPACE = "▁"
_ONLY_SPACES_REPLACED = {"type": "Replace", "pattern": {"String": " "}, "content": _SPACE}
_LONGEST_PIECE = 48


def store_tokenizer(original: Path, folder: Path) -> None:
    """Move the merged pieces of a tokenizer like SigLIP 2's into an indexed table. Others stay whole."""
    description = json.loads(original.read_bytes())
    model = description["model"]
    rows = []
    plain = model.get("type") == "BPE" and description["normalizer"] == _ONLY_SPACES_REPLACED
    if plain and max(map(len, model["vocab"])) <= _LONGEST_PIECE:
        pairs = [pair.split(" ") if isinstance(pair, str) else pair for pair in model["merges"]]
        numbers = model["vocab"]
        model["merges"] = []
        rows = [("".join(pair), rank, *pair, numbers["".join(pair)]) for rank, pair in enumerate(pairs)]
        rows += [
            (piece, -1, "", "", number)
            for piece, number in numbers.items()
            if len(piece) == 1 and not piece.isascii()
        ]
        moved = {row[0] for row in rows} - {token["content"] for token in description["added_tokens"]}
        model["vocab"] = {piece: number for piece, number in numbers.items() if piece not in moved}
    (folder / _REST).write_text(json.dumps(description), encoding="utf-8")
    with closing(sqlite3.connect(folder / _PIECES)) as table, table:
        table.execute("CREATE TABLE pieces (piece, rank, first, second, number, PRIMARY KEY (piece, rank))")
        table.executemany("INSERT INTO pieces VALUES (?, ?, ?, ?, ?)", rows)


def tokenizer_for(texts: Sequence[str], folder: Path) -> Tokenizer:
    """Return a tokenizer that is right for `texts`, from a folder that `store_tokenizer` filled."""
    parts = {
        text[start : start + length].replace(" ", _SPACE)
        for text in texts
        for start in range(len(text))
        for length in range(1, _LONGEST_PIECE + 1)
    }
    with closing(sqlite3.connect(folder / _PIECES)) as table:
        query = "SELECT rank, piece, number, first, second FROM pieces WHERE piece = ?"
        rows = sorted(row for part in parts for row in table.execute(query, [part]))
    description = json.loads((folder / _REST).read_bytes())
    for rank, piece, number, *pair in rows:
        description["model"]["vocab"][piece] = number
        description["model"]["merges"] += [pair] if rank >= 0 else []
    return Tokenizer.from_str(json.dumps(description))
