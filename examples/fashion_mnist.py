"""Builds the kNN graph of Fashion-MNIST, and classifies its test set by a neighbour vote.

The images come from Debian's dataset-fashion-mnist (Xiao, Rasul and Vollgraf, 2017).
"""

import argparse
import gzip
import time
from pathlib import Path
from typing import Any

import numpy as np

import gbcore as gb


def read_idx(path: Path) -> Any:
    content = gzip.decompress(path.read_bytes())
    axes = content[3]
    rows = int.from_bytes(content[4:8], "big")
    return np.frombuffer(content, np.uint8, offset=4 + 4 * axes).reshape(rows, -1)


def vote(labels: Any) -> Any:
    """The commonest label of each row; between equals, that of the nearer neighbour."""
    agreeing = (labels[:, :, None] == labels[:, None, :]).sum(2)
    return labels[np.arange(len(labels)), agreeing.argmax(1)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=Path("/usr/share/datasets/fashion-mnist"))
    parser.add_argument("--device", default="cuda" if gb.cuda_available() else "cpu")
    parser.add_argument("-k", type=int, default=5)
    options = parser.parse_args()
    if not options.folder.is_dir():
        parser.error(f"no {options.folder}: install dataset-fashion-mnist, or pass --folder")
    train, test, train_labels, test_labels = (
        read_idx(options.folder / f"{part}-{kind}-ubyte.gz")
        for kind in ("images-idx3", "labels-idx1")
        for part in ("train", "t10k")
    )
    images = gb.to_device(train, options.device)

    start = time.perf_counter()
    graph = gb.knn_graph(images, options.k)
    print(f"{graph} in {time.perf_counter() - start:.2f} s")
    neighbours = np.asarray(graph.indices).reshape(len(train), -1)
    alike = (train_labels[neighbours, 0] == train_labels).mean()
    print(f"{alike:.2%} of its edges join images of one class")

    _, nearest = gb.knn(images, test, options.k)
    accuracy = (vote(train_labels[nearest, 0]) == test_labels[:, 0]).mean()
    print(f"test accuracy of a vote of {options.k} neighbours: {accuracy:.2%}")


if __name__ == "__main__":
    main()
