/* `env`, -e and `secrets`. */
#include "job/loader.h"

#include <ctype.h>

#include "base/text.h"
#include "job/scalar.h"

static int read_flag(struct loader *loader, const char *argument)
{
    struct job *job = loader->job;
    const char *equals = strchr(argument, '=');
    AUTO_FREE char *name = xstrndup(argument, strcspn(argument, "="));
    int64_t unused;
    if (!name[0])
        return error_set(loader->err, "--env: write NAME=VALUE, or NAME to pass on your own");
    if (scalar_read(&(struct shape){.scalar = SCALAR_VARIABLE}, name, &unused, loader->err) < 0)
        return error_wrap(loader->err, "--env");

    struct origin at = {tree_keep(&loader->tree, xasprintf("--env %s", name))};
    const char *value = equals ? equals + 1 : getenv(name);
    if (!value) {
        error_at(at, loader->err, "that variable is not set here");
        return error_hint(loader->err, "export it, or write -e %s=VALUE", name);
    }
    if (strings_contain(&job->plan.secrets, name))
        env_set(&job->secrets, name, value);
    else
        map_put(&loader->tree, loader->flag_env, name, tree_text(&loader->tree, value, at));
    return 0;
}

int variables_read(struct loader *loader)
{
    struct job *job = loader->job;
    const struct value *names = map_get(loader->root, "secrets"), *name;
    for (size_t i = 0; (name = value_item(names, i)); i++) {
        if (i == MAX_SECRETS)
            return error_at(name->at, loader->err, "more than %d secrets", MAX_SECRETS);
        if (!strings_contain(&job->plan.secrets, name->text))
            strings_add(&job->plan.secrets, name->text);
        if (getenv(name->text))
            env_set(&job->secrets, name->text, getenv(name->text));
    }
    loader->flag_env = map_draft(&loader->tree, NULL, (struct origin){"--env"});
    FOR_EACH (argument, loader->request->env.items, loader->request->env.count)
        if (read_flag(loader, *argument) < 0)
            return -1;
    for (size_t i = 0; (name = value_item(names, i)); i++) {
        if (!env_get(&job->secrets, name->text)) {
            error_at(name->at, loader->err, "the secret %.100s is not set", name->text);
            return error_hint(loader->err, "export %.100s in the shell that runs muster", name->text);
        }
    }
    return 0;
}

/* PATH: $PATH:/opt/bin does not do what it does in a shell. */
static bool refers_to_itself(const char *name, const char *value)
{
    for (const char *at = strchr(value, '$'); at; at = strchr(at + 1, '$')) {
        const char *word = at + 1 + (at[1] == '{');
        if (text_starts(word, name) && !isalnum((unsigned char)word[strlen(name)]) &&
            word[strlen(name)] != '_')
            return true;
    }
    return false;
}

int variables_merge(struct loader *loader, struct strings *env, const struct value *map)
{
    for (size_t i = 0; map && i < map->count; i++) {
        const struct value *name = map->entries[i].key, *value = map->entries[i].value;
        if (strings_contain(&loader->job->plan.secrets, name->text)) {
            error_at(name->at, loader->err, "%.100s is a secret, so it cannot be under 'env'", name->text);
            return error_hint(loader->err, "remove it here; tasks get the value from your environment");
        }
        if (value->at.line && refers_to_itself(name->text, value->text))
            origin_warn(value->at, &loader->job->warnings,
                        "'env' is taken literally, so $%.100s is not expanded; export it in 'init' instead",
                        name->text);
        env_set(env, name->text, value->text);
    }
    return 0;
}

static bool plan_holds(json_t *value, const char *secret)
{
    AUTO_FREE char *text = json_to_exact(value);
    if (text && strstr(text, secret))
        return true;
    const char *key;
    json_t *member;
    json_object_foreach (value, key, member)
        if (plan_holds(member, secret))
            return true;
    for (size_t i = 0; i < json_array_size(value); i++)
        if (plan_holds(json_array_get(value, i), secret))
            return true;
    return false;
}

static const struct value *find_holder(const struct value *value, const char *secret)
{
    if (value->text)
        return strstr(value->text, secret) ? value : NULL;
    FOR_EACH (entry, value->entries, value->count) {
        const struct value *holder = entry->key ? find_holder(entry->key, secret) : NULL;
        if (holder || (holder = find_holder(entry->value, secret)))
            return holder;
    }
    return NULL;
}

static int refuse_leak(struct loader *loader, const char *name, const char *secret)
{
    const struct value *holder = find_holder(loader->flag_env, secret);
    if (!holder && !(holder = find_holder(loader->root, secret))) {
        error_set(loader->err, "the value of the secret %s is part of a path or name that muster records",
                  name);
        return error_hint(loader->err, "if it is not confidential, pass it with -e %s instead", name);
    }
    error_at(holder->at, loader->err, "this holds the value of the secret %s, which would be recorded", name);
    return error_hint(loader->err,
                      "write $%s in shell text instead, quoted so that only the task's shell expands it",
                      name);
}

/* The value, or NULL if it is so short that it would turn up by chance. */
static const char *guarded_value(const struct job *job, const char *name)
{
    const char *value = env_get(&job->secrets, name);
    return value && strlen(value) >= MIN_GUARDED_SECRET ? value : NULL;
}

int secrets_guard(struct loader *loader)
{
    const struct plan *plan = &loader->job->plan;
    AUTO_JSON json_t *recorded = plan->secrets.count ? plan_to_json(plan) : NULL;
    FOR_EACH (name, plan->secrets.items, plan->secrets.count) {
        const char *secret = guarded_value(loader->job, *name);
        if (secret && plan_holds(recorded, secret))
            return refuse_leak(loader, *name, secret);
    }
    return 0;
}

static void blank_out(char *text, const char *secret)
{
    for (char *at = text; (at = strstr(at, secret)); at += strlen("***")) {
        memmove(at + strlen("***"), at + strlen(secret), strlen(at + strlen(secret)) + 1);
        memset(at, '*', strlen("***"));
    }
}

void secrets_scrub(struct loader *loader)
{
    struct job *job = loader->job;
    FOR_EACH (name, job->plan.secrets.items, job->plan.secrets.count) {
        const char *secret = guarded_value(job, *name);
        if (!secret)
            continue;
        blank_out(loader->err->text, secret);
        blank_out(loader->err->hint, secret);
        FOR_EACH (warning, job->warnings.items, job->warnings.count)
            blank_out(*warning, secret);
    }
}
