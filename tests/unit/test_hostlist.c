#include "job/host.h"
#include "job/hostlist.h"
#include "support/job_fixture.h"

static void lists_expand_and_compress(void **state)
{
    static const struct {
        const char *text, *names, *compressed;
    } cases[] = {
        {"", "", ""},
        {" a , b,,c\n", "a|b|c", "a,b,c"},
        {"a\r\nb\n", "a|b", "a,b"},
        {"gpu[01-03,07]", "gpu01|gpu02|gpu03|gpu07"},
        {"n[8-11]", "n8|n9|n10|n11"},
        {"n[098-101]", "n098|n099|n100|n101"},
        {"n[3,2,1]", "n3|n2|n1"},
        {"n[1, 02]", "n1|n02", "n[1,02]"},
        {"n[5]", "n5", "n5"},
        {"u@n[1-2].lab:2222", "u@n1.lab:2222|u@n2.lab:2222"},
        {"r[1-2]n[1-2]", "r1n1|r1n2|r2n1|r2n2", "r1n[1-2],r2n[1-2]"},
        {"10.0.0.[9-10],x", "10.0.0.9|10.0.0.10|x"},
        {"[::1]:22,[::2]:22", "[::1]:22|[::2]:22"},
        {"n12345678901,n12345678902", "n12345678901|n12345678902"},
    };
    struct error err;
    FOR_EACH (test, &cases[0], ARRAY_LEN(cases)) {
        AUTO_STRINGS struct strings names = {0};
        assert_works(hostlist_expand(test->text, &names, &err));
        assert_strings(&names, test->names);
        AUTO_FREE char *compressed = hostlist_compress(&names);
        assert_string_equal(compressed, test->compressed ? test->compressed : test->text);
    }
}

static void bad_lists_are_refused(void **state)
{
    static const char *const cases[][2] = {
        {"n[1-2", "do not pair up"},
        {"n1-2]", "do not pair up"},
        {"n[[1]]", "do not pair up"},
        {"n[]", "not a range"},
        {"n[a-c]", "not a range"},
        {"n[1-]", "not a range"},
        {"n[1,]", "not a range"},
        {"n[4-1]", "runs backwards"},
        {"n[1-999999999]", "more than 50000"},
        {"n[1-999][1-999][1-999]", "more than 50000"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        struct error err;
        AUTO_STRINGS struct strings names = {0};
        assert_int_equal(hostlist_expand(cases[i][0], &names, &err), -1);
        assert_contains(err.text, cases[i][1]);
    }
}

static void hosts_split_into_destination_and_port(void **state)
{
    static const struct host cases[] = {
        {"gpu01", "gpu01"},
        {"ubuntu@aws-box:2222", "ubuntu@aws-box", 2222},
        {"a.b@corp.example@10.0.0.1", "a.b@corp.example@10.0.0.1"},
        {"::1", "::1"},
        {"u@[2001:db8::1]:22", "u@2001:db8::1", 22},
        {"[fe80::1%eth0]", "fe80::1%eth0"},
    };
    struct error err;
    FOR_EACH (test, &cases[0], ARRAY_LEN(cases)) {
        AUTO(host_release) struct host host = {0};
        assert_works(host_parse(&host, test->name, &err));
        assert_string_equal(host.name, test->name);
        assert_string_equal(host.destination, test->destination);
        assert_int_equal(host.port, test->port);
    }
}

static void what_is_no_host_is_refused(void **state)
{
    static const char *const cases[] = {
        "",   "-v",  "u@-v",    "-u@h",  "a b", "a;b",  "$(x)",   "`x`",  "a/b",     "..",   "@h", "u@",
        "h:", "h:0", "h:65536", "h:ssh", "[h]", "[::1", "[::1]x", "::1%", "ssh://h", "a\nb", "h*"};
    FOR_EACH (text, &cases[0], ARRAY_LEN(cases)) {
        struct host host = {0};
        assert_int_equal(host_parse(&host, *text, NULL), -1);
        assert_null(host.name);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lists_expand_and_compress),
        cmocka_unit_test(bad_lists_are_refused),
        cmocka_unit_test(hosts_split_into_destination_and_port),
        cmocka_unit_test(what_is_no_host_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
