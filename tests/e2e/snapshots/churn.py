"""Keeps changing, freeing and deleting memory and files, in a way that a seed determines.

It runs in a guest. The test replays the same steps on the host, and compares the checksums.
"""

import json
import mmap
import os
import random
import sys
import zlib
from pathlib import Path

PAGE, SECTOR = 4096, 512
BLOCK_SIZE = 4 << 20
BLOCKS, FILES = 10, 16
STEPS_PER_REPLACEMENT = 300


class Churn:
    def __init__(self, seed, directory, flags=0):
        self.random, self.steps = random.Random(seed), 0
        self.directory, self.flags = Path(directory), flags
        self.blocks = [self.new_block() for _ in range(BLOCKS)]
        for number in range(FILES):
            self.replace_file(number)

    def new_block(self, size=BLOCK_SIZE):
        """The size of the pattern is odd, so that no two pages are alike."""
        block = mmap.mmap(-1, size, mmap.MAP_PRIVATE)
        pattern = self.random.randbytes(PAGE + 1)
        block.write((pattern * (size // PAGE + 1))[:size])
        return block

    def write_file(self, number, data, offset):
        file = os.open(self.directory / str(number), os.O_WRONLY | os.O_CREAT | self.flags, 0o644)
        os.pwrite(file, data, offset)
        os.close(file)

    def replace_file(self, number):
        (self.directory / str(number)).unlink(missing_ok=True)
        self.write_file(number, self.new_block(), 0)

    def step(self):
        choose = self.random.randrange
        self.steps += 1
        for _ in range(16):
            self.blocks[choose(BLOCKS)][choose(BLOCK_SIZE)] = choose(256)
        sector = choose(BLOCK_SIZE // SECTOR)
        self.write_file(choose(FILES), self.new_block(SECTOR), sector * SECTOR)
        if self.steps % STEPS_PER_REPLACEMENT == 0:
            self.blocks[choose(BLOCKS)] = self.new_block()
            self.replace_file(choose(FILES))

    def checksums(self):
        files = (self.directory / str(number) for number in range(FILES))
        return {
            "steps": self.steps,
            "memory": [zlib.crc32(block) for block in self.blocks],
            "files": [zlib.crc32(self.read_file(path)) for path in files],
        }

    def read_file(self, path):
        content, file = mmap.mmap(-1, BLOCK_SIZE), os.open(path, os.O_RDONLY | self.flags)
        os.readv(file, [content])
        os.close(file)
        return content


def main(seed):
    """Answers the file `ask` with `answer`. Direct I/O makes the files' checksums the disk's."""
    os.mkdir("files")
    churn = Churn(seed, "files", os.O_DIRECT)
    while True:
        churn.step()
        if os.path.exists("ask"):
            os.remove("ask")
            Path("answer.part").write_text(json.dumps(churn.checksums()))
            os.rename("answer.part", "answer")


if __name__ == "__main__":
    main(int(sys.argv[1]))
