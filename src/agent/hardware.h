/* What an agent finds out about its host. */
#pragma once

#include "wiring/gpus.h"

/* Asks the nvidia-smi on the PATH of `env`. `visible` is CUDA_VISIBLE_DEVICES, or NULL. Blocks. */
void find_gpus(struct gpu_inventory *inventory, const struct strings *env, const char *visible);
/*
 * How many processes the kernel has killed for lack of memory: in this control group if it says, else on the
 * host.
 */
int64_t count_memory_kills(void);
