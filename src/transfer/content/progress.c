#include "transfer/content/progress.h"

#include <unistd.h>

#include "base/clock.h"
#include "base/console.h"
#include "base/file.h"
#include "base/text.h"

enum {
    QUIET_START = 400,
    REDRAW_EVERY = 100,
    LINE_EVERY = 10000,
    RATE_MEMORY = 3000,
    BAR_WIDTH = 20,
};

struct progress progress_start(const char *verb)
{
    int64_t now = clock_now(), quiet = console_is_terminal(STDERR_FILENO) ? QUIET_START : LINE_EVERY;
    return (struct progress){.verb = verb, .started = now, .sampled_at = now, .next_at = now + quiet};
}

static void sample(struct progress *progress, uint64_t done, int64_t now)
{
    double elapsed = (double)MAX(now - progress->sampled_at, 1);
    double rate = done > progress->sampled ? (double)(done - progress->sampled) * 1000 / elapsed : 0;
    double weight = elapsed / (double)MAX(MIN(now - progress->started, RATE_MEMORY), 1);
    progress->rate += (rate - progress->rate) * MIN(weight, 1);
    progress->sampled = done;
    progress->sampled_at = now;
}

static char *figures(const struct progress *progress, uint64_t done, uint64_t total)
{
    AUTO_BUFFER struct buffer out = {0};
    buffer_printf(&out, "%s of %s", format_size(done).text, format_size(total).text);
    if (progress->rate >= 1 && done < total) {
        int64_t seconds = (int64_t)MIN((double)(total - done) / progress->rate, 1e9) + 1;
        buffer_printf(&out, ", %s/s, %s left", format_size((uint64_t)progress->rate).text,
                      format_duration(seconds * 1000).text);
    }
    return buffer_take(&out);
}

static void draw(struct progress *progress, double share, const char *text)
{
    AUTO_BUFFER struct buffer line = {0};
    int columns = console_width(STDERR_FILENO);
    size_t width = columns > 1 ? (size_t)columns - 1 : 79;
    buffer_printf(&line, "%s ", progress->verb);
    if (line.length + BAR_WIDTH + 3 + strlen(text) <= width) {
        buffer_add_char(&line, '[');
        for (int i = 0; i < BAR_WIDTH; i++)
            buffer_add_char(&line, i < share * BAR_WIDTH ? '=' : ' ');
        buffer_add_text(&line, "] ");
    }
    buffer_add_text(&line, text);
    AUTO_FREE char *out = xasprintf("\r%.*s\033[K", (int)width, line.data);
    write_all(STDERR_FILENO, bytes_of(out), NULL);
    progress->drawn = true;
}

void progress_update(struct progress *progress, uint64_t done, uint64_t total)
{
    int64_t now = clock_now();
    if (now < progress->next_at || total == 0)
        return;
    bool terminal = console_is_terminal(STDERR_FILENO);
    progress->next_at = now + (terminal ? REDRAW_EVERY : LINE_EVERY);
    done = MIN(done, total);
    sample(progress, done, now);
    AUTO_FREE char *text = figures(progress, done, total);
    if (terminal)
        draw(progress, (double)done / (double)total, text);
    else if (done < total)
        say("%s: %s", progress->verb, text);
}

void progress_clear(struct progress *progress)
{
    if (progress->drawn)
        write_all(STDERR_FILENO, bytes_of("\r\033[K"), NULL);
    progress->drawn = false;
}
