"""A stand-in for `nvidia-smi -L`."""


def gpu_uuid(index: int) -> str:
    return f"GPU-{index + 1:08x}-0000-4000-8000-000000000000"


def nvidia_smi(count: int) -> str:
    """A shell script that answers as the real program does on a machine with `count` GPUs."""
    lines = ["#!/bin/sh", '[ "$*" = -L ] || { echo "this nvidia-smi knows only -L" >&2; exit 2; }']
    lines += [f"echo 'GPU {i}: NVIDIA H100 80GB HBM3 (UUID: {gpu_uuid(i)})'" for i in range(count)]
    if count == 0:
        lines += ["echo 'No devices found.'", "exit 6"]
    return "\n".join(lines) + "\n"
