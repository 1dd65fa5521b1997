#include "agent/spool.h"

#include <unistd.h>

#include "base/file.h"

enum {
    FRONT_LIMIT = SPOOL_WINDOW + (64 << 10),
    FILE_LIMIT = 1 << 30,
};

static int open_nameless(void)
{
    const char *const folders[] = {getenv("TMPDIR"), "/var/tmp", "/tmp"};
    FOR_EACH (folder, folders, ARRAY_LEN(folders)) {
        AUTO_FREE char *path = *folder ? path_join(*folder, "muster-spool-XXXXXX") : NULL;
        int fd = path ? mkostemp(path, O_CLOEXEC) : -1;
        if (fd >= 0 && unlink(path) == 0)
            return fd;
        fd_close(&fd);
    }
    return -1;
}

void spool_add(struct spool *spool, struct bytes data)
{
    if (spool->file < 0 && !spool->overflow.length && spool->front.length < FRONT_LIMIT) {
        buffer_add(&spool->front, data.data, data.length);
        return;
    }
    if (spool->file < 0 && !spool->overflow.length)
        spool->file = open_nameless();
    if (!spool->overflow.length && spool->file >= 0 &&
        pwrite_all(spool->file, data, spool->file_end, NULL) == 0)
        spool->file_end += data.length;
    else
        buffer_add(&spool->overflow, data.data, data.length);
}

static void refill(struct spool *spool)
{
    if (spool->file >= 0 && spool->front.length < SPOOL_WINDOW) {
        size_t wanted = MIN(SPOOL_WINDOW - spool->front.length, spool->file_end - spool->file_start);
        size_t goal = spool->front.length + wanted;
        pread_some(spool->file, spool->file_start, wanted, &spool->front, NULL);
        /* Should the disk fail, the offsets still have to add up. */
        while (spool->front.length < goal)
            buffer_add_char(&spool->front, '?');
        spool->file_start += wanted;
    }
    if (spool->file_start < spool->file_end)
        return;
    fd_close(&spool->file);
    spool->file_start = spool->file_end = 0;
    buffer_add(&spool->front, spool->overflow.data, spool->overflow.length);
    buffer_release(&spool->overflow);
}

void spool_confirm(struct spool *spool, uint64_t offset)
{
    if (offset <= spool->confirmed)
        return;
    size_t length = MIN(offset - spool->confirmed, spool->front.length);
    buffer_consume(&spool->front, length);
    spool->confirmed += length;
    refill(spool);
}

uint64_t spool_length(const struct spool *spool)
{
    return spool->front.length + (spool->file_end - spool->file_start) + spool->overflow.length;
}

bool spool_full(const struct spool *spool)
{
    return spool->overflow.length || spool->file_end >= FILE_LIMIT;
}

void spool_release(struct spool *spool)
{
    buffer_release(&spool->front);
    buffer_release(&spool->overflow);
    fd_close(&spool->file);
}
