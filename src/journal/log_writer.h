/* Stores task output, within `log_limit`. Blocks on the disk, so the coordinator runs it on a worker. */
#pragma once

#include "journal/log_format.h"

struct log_writer;

/* Continues the index if an earlier coordinator began it. `dir`, the run's folder, stays the caller's. */
struct log_writer *log_writer_open(int dir, uint64_t limit, struct error *err);
/*
 * Bytes that were stored before are skipped, so a piece may be repeated. If the disk refuses, the piece is
 * lost, readers see a gap, and later pieces are tried again.
 */
int log_writer_add(struct log_writer *writer, const char *task_name, const struct log_piece *piece,
                   struct error *err);
void log_writer_close(struct log_writer *writer);
