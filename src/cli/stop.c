#include <errno.h>

#include "cli/command.h"
#include "cli/present.h"
#include "client/observe.h"
#include "client/watch.h"

/* Where the coordinator could not see to it, each host is cleared by hand. */
static int clear_hosts(struct client *client, const struct record *record, struct sessions *sessions,
                       struct error *err)
{
    sessions_open(client, record->backend, &(struct sessions){sessions->items + 1, sessions->count - 1});
    if (sweep_hosts(client, record, sessions, err) < 0)
        return -1;
    struct error why;
    if (sessions_check(sessions, &why) < 0)
        say_warning("%s\nan agent there has killed its tasks by itself after host_timeout", why.text);
    return 0;
}

static int stop(struct client *client, const struct arguments *arguments, struct error *err)
{
    AUTO_RECORD struct record record = {0};
    if (record_find(&record, client->state, first_word(arguments), err) < 0)
        return -1;
    AUTO_SESSIONS struct sessions sessions = {0};
    record_sessions(&record, &sessions);
    AUTO_WATCH struct watch watch = {client,
                                     &record,
                                     &sessions.items[0],
                                     WATCH_END,
                                     WATCH_INIT,
                                     .stop = true,
                                     .at_once = option_given(arguments, "now")};
    if (record_recall(&record, &watch.state, err) < 0)
        return -1;
    bool settled = run_state_ended(&watch.state) && watch.state.phase != RUN_LOST && !watch.state.seats_lost;
    if (!settled && watch_run(&watch, err) < 0) {
        if (err->code == ECANCELED)
            return error_hint(err, "if the request has reached %s, the run stops all the same",
                              record.plan.target.hosts[0].name);
        /* A run cannot go on without the other hosts either. */
        struct error ignored;
        sessions_open(client, record.backend, &(struct sessions){sessions.items + 1, sessions.count - 1});
        sweep_hosts(client, &record, &sessions, &ignored);
        return error_wrap(err, "cannot be sure that %s has stopped", record.id);
    }
    if ((watch.state.phase == RUN_LOST || watch.state.seats_lost) &&
        clear_hosts(client, &record, &sessions, err) < 0)
        return -1;
    return present_ending(&record, &watch.state, true, option_given(arguments, "json"), err);
}

const struct cli_command command_stop = {
    .name = "stop",
    .summary = "stop a run",
    .usage = "[RUN] [OPTION...]",
    .details =
        "Stops a run, by default the newest: its tasks get SIGTERM and, after the job's 'grace', SIGKILL.\n"
        "Returns when nothing of the run is left running.\n" RUN_WORD_HELP,
    .options = (const struct option_spec[]){{"now", 0, NULL, "kill the tasks at once, without their grace"},
                                            OPTION_JSON,
                                            {NULL}},
    .examples = "muster stop\n"
                "muster stop lenet --now",
    .most_words = 1,
    .run = stop,
};
