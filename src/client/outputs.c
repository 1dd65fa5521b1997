#include "client/outputs.h"

#include "base/console.h"
#include "base/text.h"
#include "transfer/transfer.h"

static void tell(const struct record *record, const struct fetch_result *result, const char *to)
{
    enum {
        LISTED = 5
    };
    FOR_EACH (notice, result->notices.items, result->notices.count)
        say_warning("%s", *notice);
    for (size_t i = 0; i < MIN(result->kept.count, LISTED); i++)
        say_warning("kept your %s: it, or something on the way to it, is not as this run's last fetch left "
                    "it\nmove it away, or use --to, to get the run's",
                    result->kept.items[i]);
    if (result->kept.count > LISTED)
        say_warning("kept %zu more files of yours", result->kept.count - LISTED);
    if (result->files)
        say("fetched %llu file%s (%s) to %s", (unsigned long long)result->files, plural(result->files),
            format_size(result->bytes).text, to);
    else if (!result->kept.count && !result->notices.count)
        say(result->unchanged ? "nothing new to fetch to %s" : "there is nothing to fetch to %s", to);
    if (record->plan.in_place || record->plan.target.workdir)
        say("the run worked in place, so only its logs are fetched; its outputs are in %s", record->work);
}

int outputs_fetch(struct client *client, const struct record *record, struct sessions *sessions,
                  const char *to, const struct strings *only, json_t **summary, struct error *err)
{
    sessions_open(client, record->backend, sessions);
    size_t reached;
    AUTO_FREE struct transfer_host *hosts = sessions_as_transfer_hosts(sessions, &reached);
    if (!reached)
        return sessions_check(sessions, err);

    AUTO_FREE char *folder = to ? xstrdup(to) : xasprintf("muster-runs/%s", record->id);
    AUTO(fetch_result_release) struct fetch_result result = {0};
    struct transfer_site site = {client->loop, hosts, reached, &client->interrupted};
    if (transfer_fetch(&site, &(struct fetch_request){record->id, folder, record->folder, only}, &result,
                       err) < 0)
        return -1;
    tell(record, &result, folder);
    *summary = json_build("{s:s, s:o, s:I, s:I, s:I, s:o}", "id", record->id, "to", json_text(folder),
                          "files", (json_int_t)result.files, "bytes", (json_int_t)result.bytes, "unchanged",
                          (json_int_t)result.unchanged, "kept", json_exact_list(&result.kept));
    if (result.notices.count)
        return error_set(err, "not everything could be fetched");
    return sessions_check(sessions, err) < 0 ? error_wrap(err, "outputs may be missing") : 0;
}
