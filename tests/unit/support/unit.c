#include "support/unit.h"

#include "base/file.h"

char *scratch_new(void)
{
    const char *parent = getenv("TMPDIR");
    char *path = xasprintf("%s/muster-unit-XXXXXX", parent ? parent : "/tmp");
    assert_non_null(mkdtemp(path));
    return path;
}

void scratch_remove(char **path)
{
    tree_remove(AT_FDCWD, *path, NULL);
    free(*path);
}
