import argparse
from pathlib import Path

parser = argparse.ArgumentParser(description="A graph convolution over users and items")
parser.add_argument("--data", type=Path, default="../data")
parser.add_argument("--log", type=Path, default="../log")
parser.add_argument("--epochs", type=int, default=30)
parser.add_argument("--batch", type=int, default=16384)
parser.add_argument("--width", type=int, default=32)
parser.add_argument("--layers", type=int, default=2)
args = parser.parse_args()
