#include "agent/disk_watch.h"

#include <sys/statvfs.h>

#include "base/clock.h"

enum {
    INTERVAL = 5000,
    FULL = 256 << 10,
    RECOVERED = 1 << 30, /* far from FULL, so that a disk on the brink is reported once */
};

static void measure(void *argument)
{
    struct disk_watch *watch = argument;
    struct statvfs disk;
    bool known = statvfs(watch->site->work, &disk) == 0 && disk.f_blocks > 0 && !(disk.f_flag & ST_RDONLY);
    watch->available = known ? (uint64_t)disk.f_bavail * disk.f_frsize : FULL;
}

static void judge(void *argument)
{
    struct disk_watch *watch = argument;
    struct site *site = watch->site;
    watch->looking = false;
    if (watch->available >= RECOVERED)
        watch->reported = false;
    if (watch->available >= FULL || watch->reported || !uplink_connected(site->uplink))
        return;
    watch->reported = true;
    uplink_send(site->uplink, RUN_DISK_FULL, json_build("{s:o}", "path", json_text(site->work)));
}

void disk_watch_look(struct disk_watch *watch, bool now)
{
    if (watch->looking || (!now && clock_now() < watch->next_look))
        return;
    watch->looking = true;
    watch->next_look = clock_now() + INTERVAL;
    worker_submit(watch->site->disk, measure, judge, watch);
}
