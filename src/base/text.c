#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <signal.h>
#include <sodium.h>

bool text_is(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

bool text_starts(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends(const char *text, const char *suffix)
{
    size_t length = strlen(text), wanted = strlen(suffix);
    return length >= wanted && strcmp(text + length - wanted, suffix) == 0;
}

bool text_to_int(const char *text, int64_t min, int64_t max, int64_t *value)
{
    if (!isdigit((unsigned char)text[text[0] == '-']))
        return false;
    char *end;
    errno = 0;
    long long number = strtoll(text, &end, 10);
    if (errno || *end || number < min || number > max)
        return false;
    *value = number;
    return true;
}

const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}

static size_t announced_length(unsigned char lead)
{
    return lead < 0x80 ? 1 : lead < 0xc2 ? 0 : lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : lead < 0xf5 ? 4 : 0;
}

size_t utf8_char_length(struct bytes text)
{
    const unsigned char *s = (const unsigned char *)text.data;
    size_t length = text.length ? announced_length(s[0]) : 0;
    if (length <= 1 || length > text.length)
        return length == 1;
    for (size_t i = 1; i < length; i++)
        if ((s[i] & 0xc0) != 0x80)
            return 0;
    bool overlong = (s[0] == 0xe0 && s[1] < 0xa0) || (s[0] == 0xf0 && s[1] < 0x90);
    bool out_of_range = (s[0] == 0xed && s[1] > 0x9f) || (s[0] == 0xf4 && s[1] > 0x8f);
    return overlong || out_of_range ? 0 : length;
}

static struct bytes rest(struct bytes text, size_t from)
{
    return (struct bytes){text.data + from, text.length - from};
}

bool utf8_valid(struct bytes text)
{
    for (size_t at = 0, step; at < text.length; at += step)
        if ((step = utf8_char_length(rest(text, at))) == 0)
            return false;
    return true;
}

size_t utf8_whole_length(struct bytes text)
{
    for (size_t back = 1; back <= 3 && back <= text.length; back++) {
        unsigned char c = (unsigned char)text.data[text.length - back];
        if ((c & 0xc0) != 0x80)
            return announced_length(c) > back ? text.length - back : text.length;
    }
    return text.length;
}

char *utf8_repair(struct bytes text)
{
    struct buffer out = {0};
    for (size_t at = 0; at < text.length;) {
        size_t step = text.data[at] ? utf8_char_length(rest(text, at)) : 0;
        if (step)
            buffer_add(&out, text.data + at, step);
        else
            buffer_add_text(&out, "\xef\xbf\xbd");
        at += step ? step : 1;
    }
    return buffer_take(&out);
}

char *text_printable(const char *text)
{
    struct buffer out = {0};
    struct bytes all = bytes_of(text);
    for (size_t at = 0; at < all.length;) {
        unsigned char c = (unsigned char)text[at];
        size_t step = utf8_char_length(rest(all, at));
        bool control = c < 0x20 || c == 0x7f || (c == 0xc2 && (unsigned char)text[at + 1] < 0xa0);
        if (step && !control)
            buffer_add(&out, text + at, step);
        else if (c == '\n' || c == '\t')
            buffer_add_text(&out, c == '\n' ? "\\n" : "\\t");
        else
            buffer_printf(&out, "\\x%02x", c);
        at += step && !control ? step : 1;
    }
    return buffer_take(&out);
}

enum {
    LONGEST_COMPARED = 48
};

/* Edits that turn one word into the other, ignoring case; swapping two neighbours counts as one. */
static size_t edit_distance(const char *a, size_t n, const char *b, size_t m)
{
    unsigned char cost[LONGEST_COMPARED + 1][LONGEST_COMPARED + 1];
    for (size_t i = 0; i <= n; i++) {
        for (size_t j = 0; j <= m; j++) {
            size_t best = i + j;
            if (i && j) {
                best = cost[i - 1][j - 1] +
                       (tolower((unsigned char)a[i - 1]) != tolower((unsigned char)b[j - 1]));
                best = MIN(best, MIN(cost[i - 1][j], cost[i][j - 1]) + 1U);
            }
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = MIN(best, cost[i - 2][j - 2] + 1U);
            cost[i][j] = (unsigned char)best;
        }
    }
    return cost[n][m];
}

const char *text_closest(const char *word, const char *const *candidates)
{
    size_t length = strlen(word), best = (length > 4 ? 2 : 1) + 1;
    const char *closest = NULL;
    for (; *candidates && length <= LONGEST_COMPARED; candidates++) {
        size_t other = strlen(*candidates);
        size_t distance = other <= LONGEST_COMPARED ? edit_distance(word, length, *candidates, other) : best;
        if (distance < best) {
            best = distance;
            closest = *candidates;
        }
    }
    return closest;
}

void shell_quote(struct buffer *out, const char *word)
{
    static const char harmless[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+.,/:@%=";
    if (word[0] && word[0] != '=' && word[strspn(word, harmless)] == '\0') {
        buffer_add_text(out, word);
        return;
    }
    buffer_add_char(out, '\'');
    for (; *word; word++) {
        if (*word == '\'')
            buffer_add_text(out, "'\\''");
        else
            buffer_add_char(out, *word);
    }
    buffer_add_char(out, '\'');
}

char *shell_join(const struct strings *words)
{
    struct buffer line = {0};
    for (size_t i = 0; i < words->count; i++) {
        buffer_add_text(&line, i ? " " : "");
        shell_quote(&line, words->items[i]);
    }
    return buffer_take(&line);
}

struct short_text format_size(uint64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    double value = (double)bytes;
    size_t unit = 0;
    for (; value >= 1024; unit++)
        value /= 1024;
    struct short_text out;
    int decimals = value < 100 && value != (double)(int)value;
    snprintf(out.text, sizeof out.text, "%.*f %s", decimals, value, units[unit]);
    return out;
}

struct short_text format_duration(int64_t ms)
{
    static const struct {
        long long ms;
        const char *name;
    } units[] = {{86400000, "d"}, {3600000, "h"}, {60000, "m"}, {1000, "s"}};
    struct short_text out;
    long long total = MAX(ms, 0);
    size_t unit = 0;
    while (unit + 1 < ARRAY_LEN(units) && total < units[unit].ms)
        unit++;
    long long smaller = unit + 1 < ARRAY_LEN(units) ? total % units[unit].ms / units[unit + 1].ms : 0;
    if (total > 0 && total < 1000)
        snprintf(out.text, sizeof out.text, "%lldms", total);
    else if (total < 10000 && total % 1000 >= 100)
        snprintf(out.text, sizeof out.text, "%lld.%llds", total / 1000, total % 1000 / 100);
    else if (smaller)
        snprintf(out.text, sizeof out.text, "%lld%s %lld%s", total / units[unit].ms, units[unit].name,
                 smaller, units[unit + 1].name);
    else
        snprintf(out.text, sizeof out.text, "%lld%s", total / units[unit].ms, units[unit].name);
    return out;
}

struct short_text format_signal(int signal_id)
{
    static const char *const names[] = {
        [SIGHUP] = "HUP",   [SIGINT] = "INT",   [SIGQUIT] = "QUIT", [SIGILL] = "ILL",   [SIGTRAP] = "TRAP",
        [SIGABRT] = "ABRT", [SIGBUS] = "BUS",   [SIGFPE] = "FPE",   [SIGKILL] = "KILL", [SIGUSR1] = "USR1",
        [SIGSEGV] = "SEGV", [SIGUSR2] = "USR2", [SIGPIPE] = "PIPE", [SIGALRM] = "ALRM", [SIGTERM] = "TERM",
        [SIGXCPU] = "XCPU", [SIGXFSZ] = "XFSZ", [SIGSYS] = "SYS",
    };
    struct short_text out;
    if (signal_id > 0 && (size_t)signal_id < ARRAY_LEN(names) && names[signal_id])
        snprintf(out.text, sizeof out.text, "SIG%s", names[signal_id]);
    else
        snprintf(out.text, sizeof out.text, "signal %d", signal_id);
    return out;
}

char *hex_encode(const void *data, size_t length)
{
    return sodium_bin2hex(xmalloc(length * 2 + 1), length * 2 + 1, data, length);
}

bool hex_decode(const char *text, void *data, size_t length)
{
    return strlen(text) == length * 2 &&
           sodium_hex2bin(data, length, text, length * 2, NULL, NULL, NULL) == 0;
}

char *random_word(size_t length)
{
    static const char alphabet[32] = "0123456789abcdefghjkmnpqrstvwxyz";
    char *word = xcalloc(length + 1, 1);
    randombytes_buf(word, length);
    for (size_t i = 0; i < length; i++)
        word[i] = alphabet[word[i] & 31];
    return word;
}
