#include "transfer/stage/zip.h"

#include <sys/stat.h>

#include "base/file.h"

enum {
    END_BYTES = 22,
    END64_BYTES = 56,
    LOCATOR_BYTES = 20,
    ENTRY_BYTES = 46,
    TAIL_BYTES = END64_BYTES + LOCATOR_BYTES + END_BYTES + 65535,
    DIRECTORY_LIMIT = 256 << 20,
};

static size_t get_u16(const char *at)
{
    return (size_t)(unsigned char)at[0] | (size_t)(unsigned char)at[1] << 8;
}

/* The directory lies right before the end records; its stated offset would not count a prefix. */
static bool read_directory(int fd, struct buffer *directory)
{
    struct stat info;
    AUTO_BUFFER struct buffer tail = {0};
    if (fstat(fd, &info) < 0)
        return false;
    uint64_t start = (uint64_t)MAX(info.st_size - TAIL_BYTES, 0);
    if (pread_some(fd, start, TAIL_BYTES, &tail, NULL) < 0 || tail.length < END_BYTES)
        return false;
    size_t at = tail.length - END_BYTES;
    while (memcmp(tail.data + at, "PK\5\6", 4) != 0 ||
           at + END_BYTES + get_u16(tail.data + at + 20) != tail.length)
        if (at-- == 0)
            return false;
    uint64_t size = get_u32(tail.data + at + 12);
    if (at >= END64_BYTES + LOCATOR_BYTES && memcmp(tail.data + at - LOCATOR_BYTES, "PK\6\7", 4) == 0) {
        at -= END64_BYTES + LOCATOR_BYTES;
        size = get_u64(tail.data + at + 40);
    }
    return size <= MIN(start + at, DIRECTORY_LIMIT) &&
           pread_some(fd, start + at - size, size, directory, NULL) == 0;
}

bool zip_names(int fd, struct strings *names)
{
    AUTO_BUFFER struct buffer directory = {0};
    if (!read_directory(fd, &directory))
        return false;
    for (size_t at = 0; at < directory.length;) {
        const char *entry = directory.data + at;
        size_t left = directory.length - at;
        if (left < ENTRY_BYTES || memcmp(entry, "PK\1\2", 4) != 0 || get_u16(entry + 28) > left - ENTRY_BYTES)
            return false;
        strings_adopt(names, xstrndup(entry + ENTRY_BYTES, get_u16(entry + 28)));
        at += ENTRY_BYTES + get_u16(entry + 28) + get_u16(entry + 30) + get_u16(entry + 32);
    }
    return true;
}
