"""Sums the ranks with Accelerate, and prints the layout that it found."""

import torch
from accelerate import Accelerator

accelerator = Accelerator(cpu=True)
total = accelerator.reduce(torch.tensor(accelerator.process_index + 1.0), "sum").item()
print(f"rank {accelerator.process_index} of {accelerator.num_processes}: weights {total}")
accelerator.end_training()
