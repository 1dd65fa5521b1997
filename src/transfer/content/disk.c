#include "transfer/content/disk.h"

#include <errno.h>
#include <sys/statvfs.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "transfer/content/walk.h"

#ifndef RWF_DONTCACHE
#define RWF_DONTCACHE 0x80
#endif

enum {
    BLOCK_BYTES = 4096,
    WRITE_AHEAD_BYTES = 8 << 20,
    /* The rest of a huge file would only push other things out of memory. The tail is for relaying. */
    CACHED_HEAD_BYTES = 256 << 20,
    CACHED_TAIL_BYTES = 256 << 20,
};

int parent_open(int dir, const char *path, bool create, struct error *err)
{
    enum {
        FLAGS = O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC
    };
    AUTO_CLOSE int parent = openat(dir, ".", FLAGS);
    for (const char *name = path, *slash; parent >= 0 && (slash = strchr(name, '/')); name = slash + 1) {
        AUTO_FREE char *folder = xstrndup(name, (size_t)(slash - name));
        int next = openat(parent, folder, FLAGS);
        if (next < 0 && errno == ENOENT && create && (mkdirat(parent, folder, 0777) == 0 || errno == EEXIST))
            next = openat(parent, folder, FLAGS);
        fd_close(&parent);
        parent = next;
    }
    return parent < 0 ? error_sys(err, "cannot reach '%s'", path) : fd_take(&parent);
}

bool mode_set(int dir, const char *path, mode_t mode)
{
    return fchmodat(dir, path, mode, 0) == 0;
}

int file_finish(int *fd, mode_t mode, int64_t mtime, struct error *err)
{
    /* Some file systems keep neither, and are usable all the same. */
    if (mode)
        fchmod(*fd, mode);
    futimens(*fd, (struct timespec[]){{.tv_nsec = UTIME_OMIT}, timespec_of(mtime)});
    return close(fd_take(fd)) < 0 ? error_sys(err, "cannot write") : 0;
}

int read_in_passing(int fd, uint64_t offset, size_t length, struct buffer *out, struct error *err)
{
    size_t done = 0;
    if (offset >= CACHED_HEAD_BYTES) {
        struct iovec room = {buffer_reserve(out, length), length};
        /* Before Linux 6.14 this fails, and all is read as usual. */
        ssize_t n = preadv2(fd, &room, 1, (off_t)offset, RWF_DONTCACHE);
        done = (size_t)MAX(n, 0);
        buffer_resize(out, out->length + done);
    }
    return pread_some(fd, offset + done, length - done, out, err);
}

int write_ahead(int fd, struct bytes content, uint64_t offset, struct error *err)
{
    if (pwrite_all(fd, content, offset, err) < 0)
        return -1;
    uint64_t stretch = offset / WRITE_AHEAD_BYTES;
    if ((offset + content.length) / WRITE_AHEAD_BYTES == stretch)
        return 0;
    off_t start = (off_t)(stretch * WRITE_AHEAD_BYTES);
    sync_file_range(fd, start, WRITE_AHEAD_BYTES, SYNC_FILE_RANGE_WRITE);
    if (start > CACHED_HEAD_BYTES + CACHED_TAIL_BYTES)
        posix_fadvise(fd, start - CACHED_TAIL_BYTES, WRITE_AHEAD_BYTES, POSIX_FADV_DONTNEED);
    return 0;
}

void demand_add(struct demand *demand, uint64_t size)
{
    demand->bytes += (size + BLOCK_BYTES - 1) / BLOCK_BYTES * BLOCK_BYTES;
    demand->files++;
}

int demand_check(const struct demand *demand, int dir, const char *path, struct error *err)
{
    struct statvfs disk;
    /* A file system that reports no capacity does not know it. */
    if (fstatvfs(dir, &disk) < 0)
        return 0;
    uint64_t free_bytes = (uint64_t)disk.f_bavail * disk.f_frsize;
    if (disk.f_blocks && free_bytes < demand->bytes)
        error_set(err, "not enough space in '%s': %s is needed, and %s is free", path,
                  format_size(demand->bytes).text, format_size(free_bytes).text);
    else if (disk.f_files && disk.f_favail < demand->files)
        error_set(err, "not enough space in '%s': %llu files are needed, and it can hold %llu more", path,
                  (unsigned long long)demand->files, (unsigned long long)disk.f_favail);
    else
        return 0;
    err->code = ENOSPC;
    return -1;
}

bool is_out_of_space(const struct error *err)
{
    return err->code == ENOSPC || err->code == EDQUOT || err->code == EFBIG;
}
