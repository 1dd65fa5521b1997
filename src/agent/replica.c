#include "agent/replica.h"

#include "journal/seat.h"

struct addition {
    struct replica *replica;
    struct buffer lines;
};

static void write_lines(void *argument)
{
    struct addition *addition = argument;
    struct replica *replica = addition->replica;
    AUTO_FREE char *folder = seat_path(replica->seat, SEAT_JOURNAL);
    buffer_add(&replica->unwritten, addition->lines.data, addition->lines.length);
    if (!replica->open)
        replica->open = segment_create(&replica->segment, replica->dir, folder, replica->epoch, NULL) == 0;
    if (replica->open && segment_append(&replica->segment, buffer_bytes(&replica->unwritten), NULL) == 0)
        buffer_release(&replica->unwritten);
}

static void forget(void *argument)
{
    struct addition *addition = argument;
    buffer_release(&addition->lines);
    free(addition);
}

void replica_add(struct replica *replica, uint64_t offset, struct bytes lines)
{
    if (offset > replica->length || offset + lines.length <= replica->length)
        return;
    struct addition *addition = xcalloc(1, sizeof *addition);
    size_t known = replica->length - offset;
    addition->replica = replica;
    buffer_add(&addition->lines, lines.data + known, lines.length - known);
    replica->length += addition->lines.length;
    worker_submit(replica->worker, write_lines, forget, addition);
}

void replica_release(struct replica *replica)
{
    if (replica->open)
        segment_close(&replica->segment);
    buffer_release(&replica->unwritten);
}
