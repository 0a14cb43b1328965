"""Write `delivery/o200k.bin`, the token meter's table, from the vocabulary that rs-bpe ships.

    python benchmarks/write_vocabulary.py

The table is a sorted array of little-endian 64-bit numbers. Each has the CRC-32 of a token's bytes in its upper half,
and the token's rank in its lower half.
"""

import struct
import zlib
from pathlib import Path

from rs_bpe.bpe import openai

TOKENS = 199_998


def main() -> None:
    vocabulary = openai.o200k_base().bpe()
    entries = sorted(zlib.crc32(vocabulary.decode_tokens([rank])) << 32 | rank for rank in range(TOKENS))
    Path(__file__).parent.parent.joinpath("delivery/o200k.bin").write_bytes(struct.pack(f"<{TOKENS}Q", *entries))


if __name__ == "__main__":
    main()
