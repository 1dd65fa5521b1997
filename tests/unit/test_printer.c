#include <unistd.h>

#include "base/file.h"
#include "client/printer.h"
#include "support/unit.h"

static struct task_status tasks[] = {{.name = "a.0"}, {.name = "b.0"}};
static const struct run_state run = {.tasks = tasks, .task_count = ARRAY_LEN(tasks)};

struct page {
    FILE *file;
    struct printer *printer;
    uint64_t offsets[ARRAY_LEN(tasks)];
    uint32_t attempt;
};

static struct page page_open(enum print_style style)
{
    FILE *file = must(tmpfile());
    return (struct page){file, printer_new(fileno(file), style, false)};
}

static void add(struct page *page, uint32_t task, struct bytes data)
{
    printer_add(page->printer, &run, &(struct log_piece){task, page->attempt, page->offsets[task], data});
    page->offsets[task] += data.length;
}

static void expect(struct page *page, const char *expected)
{
    struct error err;
    AUTO_BUFFER struct buffer text = {0};
    assert_works(printer_finish(page->printer, &err));
    assert_works(pread_some(fileno(page->file), 0, 1 << 20, &text, &err));
    assert_string_equal(buffer_text(&text), expected);
    printer_free(page->printer);
    fclose(page->file);
}

static void the_lines_are_the_same_wherever_the_stream_is_cut(void **state)
{
    static const char stream[] = "one\n\ndos\r\n\r1%\r50%\r100%\n\xc3\xa9t\xc3\xa9\r\r\nlast";
    for (size_t cut = 1; cut < strlen(stream); cut++) {
        struct page page = page_open(PRINT_LINES);
        add(&page, 0, (struct bytes){stream, cut});
        add(&page, 0, bytes_of(stream + cut));
        expect(&page, "[a.0] one\n[a.0] \n[a.0] dos\n[a.0] 100%\n[a.0] \xc3\xa9t\xc3\xa9\n[a.0] last\n");
    }
}

static void a_line_waits_for_its_end_while_others_pass(void **state)
{
    struct page page = page_open(PRINT_LINES);
    add(&page, 0, bytes_of("slow"));
    add(&page, 1, bytes_of("quick\n"));
    add(&page, 0, bytes_of(" line\nunfinished"));
    add(&page, 0, bytes_of(""));
    add(&page, 1, bytes_of("later\n"));
    expect(&page, "[b.0] quick\n[a.0] slow line\n[a.0] unfinished\n[b.0] later\n");
}

static void a_new_attempt_begins_a_new_line(void **state)
{
    struct page page = page_open(PRINT_LINES);
    add(&page, 0, bytes_of("cut off"));
    page.attempt = 1;
    page.offsets[0] = 0;
    add(&page, 0, bytes_of("again\n"));
    expect(&page, "[a.0] cut off\n[a.0] again\n");
}

static void a_gap_is_named_with_its_size(void **state)
{
    struct page page = page_open(PRINT_LINES);
    add(&page, 0, bytes_of("head"));
    page.offsets[0] += 3 << 20;
    add(&page, 0, bytes_of("tail\n"));
    expect(&page, "[a.0] head\n"
                  "[a.0] [muster: 3 MiB of output dropped here, by log_limit or for lack of disk space]\n"
                  "[a.0] tail\n");
}

static void json_stays_valid_whatever_a_task_prints(void **state)
{
    struct page page = page_open(PRINT_JSON);
    add(&page, 1, (struct bytes){"\"\\\0\xff\n", 5});
    expect(
        &page,
        "{\"lines\":[\n{\"task\":\"b.0\",\"attempt\":0,\"text\":\"\\\"\\\\\xef\xbf\xbd\xef\xbf\xbd\"}]}\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_lines_are_the_same_wherever_the_stream_is_cut),
        cmocka_unit_test(a_line_waits_for_its_end_while_others_pass),
        cmocka_unit_test(a_new_attempt_begins_a_new_line),
        cmocka_unit_test(a_gap_is_named_with_its_size),
        cmocka_unit_test(json_stays_valid_whatever_a_task_prints),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
