#include <errno.h>

#include "base/file.h"
#include "base/text.h"
#include "support/site.h"
#include "transfer/content/scan.h"
#include "transfer/content/walk.h"
#include "transfer/stage/zip.h"

static struct manifest sample(void)
{
    struct manifest manifest = {0};
    struct listing *listing = &manifest_add(&manifest, PART_WORK, "", NULL)->listing;
    listing_add(listing, &(struct entry){.kind = ENTRY_FOLDER, .mode = 0755}, "src");
    listing_add(listing,
                &(struct entry){.id = digest_of(bytes_of("x")), .size = 1, .mtime = 300, .mode = 0644},
                "src/x");
    entry_set_target(listing_add(listing, &(struct entry){.kind = ENTRY_LINK, .mode = 0777}, "to"), "src");
    return manifest;
}

/* Stores on hosts and the baselines of old runs depend on these never changing. */
static void version_one_stays_as_it_is(void **state)
{
    AUTO_MANIFEST struct manifest manifest = sample();
    AUTO_BUFFER struct buffer encoded = {0};
    manifest_encode(&encoded, &manifest);
    AUTO_FREE char *hex = hex_encode(encoded.data, encoded.length);
    assert_string_equal(hex, "4d4d414e01000000"
                             "01000003"
                             "0003737263b50f"
                             "03022f78900d01ac02"
                             "2d711642b726b04401627ca9fbac32f5c8530fb1903cc4db02258717921a4881"
                             "0002746ffe0f03737263");

    AUTO_LISTING struct listing listing = {0};
    put_noise("p/large", 8 << 20, 1);
    assert_int_equal(walk_tree(&listing, "p", NULL, NULL, NULL), 0);
    scan_files(&listing, "p", &(struct listing){0}, NULL);
    assert_string_equal(digest_format(&listing.entries->id).text,
                        "72bd04d928c61144f8bc6b78635ec02bda2f559d889540da380a3801ce9b605e");
}

static void a_huge_file_is_cut_in_segments_and_read_to_its_end(void **state)
{
    AUTO_MANIFEST struct manifest manifest = {0};
    AUTO_PIECES struct pieces pieces = {0};
    AUTO_BUFFER struct buffer last = {0};
    struct listing *listing = &manifest_add(&manifest, PART_WORK, "", "p")->listing;
    sh("truncate -s 257M p/huge; printf end >>p/huge");
    assert_int_equal(walk_tree(listing, "p", NULL, NULL, NULL), 0);
    scan_files(listing, "p", &(struct listing){0}, NULL);
    assert_int_equal(chunks_length(&listing->entries->chunks), (257 << 20) + 3);
    pieces_add_manifest(&pieces, &manifest);
    struct source_reader reader = SOURCE_READER;
    assert_int_equal(source_read(&reader, &pieces.items[pieces.count - 1], &last), 0);
    source_reader_release(&reader);
    assert_string_equal(last.data, "end");
    assert_true(digest_matches(pieces.items[pieces.count - 1].id, bytes_of("end")));
}

static int decode_paths(const char *const *paths, enum entry_kind kind)
{
    AUTO_MANIFEST struct manifest manifest = {0}, decoded = {0};
    AUTO_BUFFER struct buffer encoded = {0};
    struct listing *listing = &manifest_add(&manifest, PART_WORK, "", NULL)->listing;
    for (; *paths; paths++)
        entry_set_target(listing_add(listing, &(struct entry){.kind = kind}, *paths), "/etc");
    manifest_encode(&encoded, &manifest);
    return manifest_decode(&decoded, buffer_bytes(&encoded), NULL);
}

static void a_path_that_could_lead_outside_is_refused(void **state)
{
    static const char *const bad[][3] = {{".."},        {"/etc"},    {""},          {"a", "a/.."},
                                         {"a", "a//b"}, {"a", "a/"}, {"."},         {"a", "a"},
                                         {"b", "a"},    {"a/b"},     {"ab", "ac/d"}};
    for (size_t i = 0; i < ARRAY_LEN(bad); i++)
        assert_int_equal(decode_paths(bad[i], ENTRY_FOLDER), -1);
    const char *const nested[] = {"...", "a", "a/b", "a.c", NULL};
    assert_int_equal(decode_paths(nested, ENTRY_FOLDER), 0);
    assert_int_equal(decode_paths(nested, ENTRY_LINK), -1);
    assert_int_equal(decode_paths(nested, ENTRY_FILE), -1);
}

static void a_damaged_manifest_is_refused_or_read_within_bounds(void **state)
{
    AUTO_MANIFEST struct manifest manifest = sample();
    AUTO_BUFFER struct buffer encoded = {0};
    manifest_encode(&encoded, &manifest);
    for (size_t at = 0; at < encoded.length; at++) {
        AUTO_FREE char *front = xmemdup(encoded.data, at), *copy = xmemdup(encoded.data, encoded.length);
        struct manifest decoded = {0};
        assert_int_equal(manifest_decode(&decoded, (struct bytes){front, at}, NULL), -1);
        for (int value = 0; value < 256; value++) {
            copy[at] = (char)value;
            if (manifest_decode(&decoded, (struct bytes){copy, encoded.length}, NULL) == 0)
                assert_int_equal(decoded.count, 1);
            manifest_release(&decoded);
        }
    }
}

static void a_stored_listing_is_forgotten_if_damaged_and_refused_if_newer(void **state)
{
    AUTO_MANIFEST struct manifest manifest = sample();
    struct listing loaded = {0};
    struct error err;
    assert_works(listing_save(&manifest.parts->listing, "list", &err));
    assert_works(listing_load(&loaded, "list", &err));
    assert_int_equal(loaded.count, 3);
    listing_release(&loaded);
    sh("printf X | dd of=list bs=1 seek=40 conv=notrunc");
    assert_works(listing_load(&loaded, "list", &err));
    assert_int_equal(loaded.count, 0);
    sh("printf 'MLST\\2' | dd of=list conv=notrunc");
    assert_int_equal(listing_load(&loaded, "list", &err), -1);
    assert_contains(err.text, "newer muster");
}

static void zip_names_are_found_behind_a_prefix_and_never_out_of_bounds(void **state)
{
    char zip[10 + 46 + 8 + 22] = "#!/bin/sh\nPK\1\2";
    put_u32(zip + 10 + 28, 8);
    put_u64(zip + 10 + 46, get_u64("PEX-INFO"));
    put_u32(zip + 64, get_u32("PK\5\6"));
    put_u32(zip + 64 + 12, 46 + 8);
    for (size_t at = 0; at < sizeof zip; at++) {
        AUTO_STRINGS struct strings names = {0};
        zip[at] = (char)~zip[at];
        assert_int_equal(file_publish(AT_FDCWD, "zip", (struct bytes){zip, sizeof zip}, NULL), 0);
        zip[at] = (char)~zip[at];
        AUTO_CLOSE int fd = open("zip", O_RDONLY | O_CLOEXEC);
        bool found = zip_names(fd, &names) && strings_contain(&names, "PEX-INFO");
        if (at < 14 || (at >= 56 && at < 68))
            assert_int_equal(found, at < 10);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        site_test(version_one_stays_as_it_is),
        site_test(a_huge_file_is_cut_in_segments_and_read_to_its_end),
        cmocka_unit_test(a_path_that_could_lead_outside_is_refused),
        cmocka_unit_test(a_damaged_manifest_is_refused_or_read_within_bounds),
        site_test(a_stored_listing_is_forgotten_if_damaged_and_refused_if_newer),
        site_test(zip_names_are_found_behind_a_prefix_and_never_out_of_bounds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
