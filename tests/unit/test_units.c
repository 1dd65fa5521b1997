#include "job/units.h"
#include "support/unit.h"

typedef int parse_fn(const char *text, int64_t *amount, struct error *err);

struct reading {
    const char *text;
    int64_t amount;
    const char *problem;
};

static void check(parse_fn *parse, const struct reading *readings, size_t count)
{
    FOR_EACH (reading, readings, count) {
        struct error err = {0};
        int64_t amount = -1;
        if (reading->problem) {
            assert_int_equal(parse(reading->text, &amount, &err), -1);
            assert_contains(err.text, reading->problem);
        } else {
            assert_works(parse(reading->text, &amount, &err));
            assert_int_equal(amount, reading->amount);
        }
    }
}

static void sizes(void **state)
{
    const int64_t gib = INT64_C(1) << 30;
    const struct reading readings[] = {
        {"48 GiB", 48 * gib},
        {"48G", 48 * gib},
        {"48gb", 48 * gib},
        {"48Gi", 48 * gib},
        {"1.5T", 1536 * gib},
        {".5 G", gib / 2},
        {"512M", gib / 2},
        {"100 B", 100},
        {"0", 0},
        {"48", 0, "no unit"},
        {"1,5G", 0, "not a size"},
        {"-1G", 0, "not a size"},
        {"1e3M", 0, "not a size"},
        {"G", 0, "not a size"},
        {"1G 2M", 0, "not a size"},
        {"99999999T", 0, "too large"},
        {"", 0, "not a size"},
    };
    check(size_parse, readings, ARRAY_LEN(readings));
}

static void durations(void **state)
{
    const int64_t hour = 3600000;
    const struct reading readings[] = {
        {"90m", hour * 3 / 2},
        {"1h30m", hour * 3 / 2},
        {"1 hour 30 min", hour * 3 / 2},
        {"1.5h", hour * 3 / 2},
        {"3d", 72 * hour},
        {"500ms", 500},
        {"0.1s", 100},
        {"0.0001s", 1},
        {"0", 0},
        {"72:00:00", 72 * hour},
        {"0:01:30", 90000},
        {"3-00:00:00", 72 * hour},
        {"3-12", 84 * hour},
        {"0-01:30", hour * 3 / 2},
        {"72", 0, "ambiguous"},
        {"72:00", 0, "ambiguous"},
        {"1:60:00", 0, "not a duration"},
        {"1:00:00:00", 0, "not a duration"},
        {"1:00:", 0, "not a duration"},
        {"1h30", 0, "not a duration"},
        {"1s1h", 0, "not a duration"},
        {"-5s", 0, "not a duration"},
        {"3-", 0, "not a duration"},
        {"", 0, "not a duration"},
        {"99999999999999999999d", 0, "too large"},
    };
    check(duration_parse, readings, ARRAY_LEN(readings));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sizes),
        cmocka_unit_test(durations),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
