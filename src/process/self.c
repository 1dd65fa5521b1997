#include "process/self.h"

#include <limits.h>
#include <link.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/text.h"

const char *self_program(void)
{
    return "/proc/self/exe";
}

char *self_path(void)
{
    char path[PATH_MAX];
    ssize_t length = readlink(self_program(), path, sizeof path);
    return length > 0 ? xstrndup(path, (size_t)length) : xstrdup("muster");
}

static size_t padded(size_t length)
{
    return (length + 3) & ~(size_t)3;
}

static int find_build_id(struct dl_phdr_info *image, size_t size, void *result)
{
    FOR_EACH (segment, image->dlpi_phdr, image->dlpi_phnum) {
        const char *at = (const char *)(image->dlpi_addr + segment->p_vaddr), *end = at + segment->p_memsz;
        while (segment->p_type == PT_NOTE && at + sizeof(ElfW(Nhdr)) <= end) {
            const ElfW(Nhdr) *note = (const void *)at;
            const char *content = at + sizeof *note + padded(note->n_namesz);
            if (note->n_type == NT_GNU_BUILD_ID) {
                *(char **)result = hex_encode(content, note->n_descsz);
                return 1;
            }
            at = content + padded(note->n_descsz);
        }
    }
    return 1; /* only the first image is the program itself */
}

char *self_build_id(void)
{
    char *id = NULL;
    dl_iterate_phdr(find_build_id, &id);
    if (!id) {
        fputs("muster: this binary was linked without --build-id\n", stderr);
        abort();
    }
    return id;
}

char *self_host_name(void)
{
    char name[256] = "";
    gethostname(name, sizeof name - 1);
    return xstrdup(name[0] ? name : "localhost");
}

void self_set_name(const char *name)
{
    prctl(PR_SET_NAME, name);
}

uint64_t self_raise_file_limit(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    self_set_file_limit(limit.rlim_max);
    return limit.rlim_cur;
}

void self_set_file_limit(uint64_t limit)
{
    struct rlimit limits;
    if (getrlimit(RLIMIT_NOFILE, &limits) == 0) {
        limits.rlim_cur = MIN(limit, limits.rlim_max);
        setrlimit(RLIMIT_NOFILE, &limits);
    }
}
