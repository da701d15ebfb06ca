"""Data-parallel training under torchrun: each rank takes a part of every batch."""

import atexit
import os

import torch

from semindex.numeric.jit import IntArray
from semindex.utils.torchrun import get_rank_and_world_size


def get_world_size() -> int:
    """Return the number of training processes."""
    return get_rank_and_world_size()[1]


def select_rank_documents(document_indices: IntArray) -> IntArray:
    """Return this rank's part of a batch, which is never empty."""
    rank, world_size = get_rank_and_world_size()
    return document_indices[rank % len(document_indices) :: world_size]


def join_process_group(device: torch.device) -> None:
    """Connect to the other ranks, if there are any. On CUDA, each rank takes one GPU."""
    if get_world_size() > 1 and not torch.distributed.is_initialized():
        if device.type == "cuda":
            torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
        torch.distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
        atexit.register(torch.distributed.destroy_process_group)


def broadcast_number(value: float, device: torch.device) -> float:
    """Return rank 0's `value` on every rank."""
    if get_world_size() == 1:
        return value
    tensor = torch.tensor(value, dtype=torch.float64).to(device)
    torch.distributed.broadcast(tensor, 0)
    return float(tensor)
