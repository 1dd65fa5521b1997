#include "process/family.h"

#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

void pids_release(struct pids *pids)
{
    free(pids->items);
    *pids = (struct pids){0};
}

void family_adopt_orphans(void)
{
    prctl(PR_SET_CHILD_SUBREAPER, 1);
}

static void add_numbers(const struct strings *words, struct pids *pids)
{
    FOR_EACH (word, words->items, words->count) {
        int64_t pid;
        if (text_to_int(*word, 1, INT32_MAX, &pid))
            *ARRAY_PUSH(pids->items, pids->count) = (pid_t)pid;
    }
}

static void list_numbered(const char *folder, struct pids *pids)
{
    AUTO_STRINGS struct strings names = {0};
    dir_list(AT_FDCWD, folder, &names, NULL);
    add_numbers(&names, pids);
}

static bool kernel_lists_children(void)
{
    AUTO_FREE char *path = xasprintf("/proc/self/task/%d/children", getpid());
    return access(path, R_OK) == 0;
}

static void listed_children(pid_t parent, struct pids *children)
{
    AUTO_FREE char *folder = xasprintf("/proc/%d/task", parent);
    AUTO_PIDS struct pids threads = {0};
    list_numbered(folder, &threads);
    FOR_EACH (thread, threads.items, threads.count) {
        AUTO_FREE char *path = xasprintf("%s/%d/children", folder, *thread);
        AUTO_BUFFER struct buffer list = {0};
        AUTO_STRINGS struct strings words = {0};
        file_read(AT_FDCWD, path, 64 << 20, &list, NULL);
        strings_split(&words, buffer_text(&list), ' ');
        add_numbers(&words, children);
    }
}

/* Every process and its parent, for kernels that do not list children. */
struct census {
    bool needed;
    struct pids all;
    pid_t *parents;
};

static struct census census_take(void)
{
    struct census census = {.needed = !kernel_lists_children()};
    if (census.needed)
        list_numbered("/proc", &census.all);
    census.parents = xcalloc(census.all.count, sizeof *census.parents);
    for (size_t i = 0; i < census.all.count; i++) {
        struct process_facts facts;
        census.parents[i] = process_facts_read(census.all.items[i], &facts) ? facts.parent : 0;
    }
    return census;
}

static void census_release(struct census *census)
{
    pids_release(&census->all);
    free(census->parents);
}

static void add_children(struct census *census, pid_t parent, struct pids *children)
{
    if (!census->needed)
        listed_children(parent, children);
    for (size_t i = 0; i < census->all.count; i++) {
        if (census->parents[i] == parent) {
            *ARRAY_PUSH(children->items, children->count) = census->all.items[i];
            census->parents[i] = 0;
        }
    }
}

void family_children(pid_t parent, struct pids *children)
{
    AUTO(census_release) struct census census = census_take();
    add_children(&census, parent, children);
}

void family_descendants(pid_t ancestor, struct pids *descendants)
{
    AUTO(census_release) struct census census = census_take();
    size_t next = descendants->count;
    add_children(&census, ancestor, descendants);
    for (; next < descendants->count; next++)
        add_children(&census, descendants->items[next], descendants);
}

static bool carries(pid_t pid, const char *mark)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/environ", pid);
    AUTO_BUFFER struct buffer env = {0};
    file_read(AT_FDCWD, path, 64 << 20, &env, NULL);
    for (size_t at = 0; at < env.length; at += strlen(env.data + at) + 1)
        if (strcmp(env.data + at, mark) == 0)
            return true;
    return false;
}

static void kill_marked(const char *mark, const struct identity *since, struct pids *killed)
{
    AUTO_PIDS struct pids all = {0};
    list_numbered("/proc", &all);
    FOR_EACH (pid, all.items, all.count) {
        struct process_facts facts;
        if (*pid != getpid() && process_facts_read(*pid, &facts) && facts.started >= since->started &&
            carries(*pid, mark) && kill(*pid, SIGKILL) == 0)
            *ARRAY_PUSH(killed->items, killed->count) = *pid;
    }
}

void family_sweep(const char *mark, const struct identity *since)
{
    /* A process stuck in the kernel is not waited for without end. */
    int64_t deadline = clock_now() + 5000;
    for (bool again = identity_in_sight(since); again && clock_now() < deadline;) {
        AUTO_PIDS struct pids killed = {0};
        kill_marked(mark, since, &killed);
        FOR_EACH (pid, killed.items, killed.count) {
            struct process_facts facts;
            while (process_facts_read(*pid, &facts) && !facts.ended && clock_now() < deadline)
                usleep(1000);
        }
        again = killed.count > 0;
    }
}
