#include "process/login.h"

#include <errno.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "process/capture.h"
#include "process/self.h"

enum {
    PATIENCE = 20000
};

/* Sets the variables apart from whatever the start-up files print. Each part ends in a NUL. */
static const char opening[] = "\nmuster-environment\n";
static const char closing[] = "muster-environment-ends";
/* Means the same to sh, fish and csh. */
static const char command[] = "exec \"$MUSTER_SELF\" __environment\n";

int login_environment_main(int argc, char **argv)
{
    AUTO_BUFFER struct buffer out = {0};
    buffer_add(&out, opening, sizeof opening);
    for (char **variable = environ; *variable; variable++)
        buffer_add(&out, *variable, strlen(*variable) + 1);
    buffer_add(&out, closing, sizeof closing);
    return write_all(STDOUT_FILENO, buffer_bytes(&out), NULL) < 0;
}

static bool parse(struct bytes output, struct strings *env)
{
    const char *at = memmem(output.data, output.length, opening, sizeof opening);
    const char *end = output.data + output.length;
    if (!at || !memmem(at, (size_t)(end - at), closing, sizeof closing))
        return false;
    for (at += sizeof opening; at < end && !text_is(at, closing); at += strlen(at) + 1)
        if (strchr(at, '='))
            strings_add(env, at);
    return true;
}

static int ask(const char *const *argv, struct strings *env, struct error *err)
{
    AUTO_STRINGS struct strings given = {0};
    AUTO_FREE char *self = self_path();
    env_inherit(&given);
    env_set(&given, "MUSTER_SELF", self);
    AUTO_CAPTURE struct capture shell = {0};
    struct spawn how = {.argv = argv, .env = strings_vector(&given), .folder = getenv("HOME")};
    /* The command is on standard input too, for a start-up file that hands over to another shell. */
    int rc = capture_run(&shell, &how, bytes_of(command), PATIENCE, err);
    if (parse(buffer_bytes(&shell.out), env))
        return 0;
    return rc < 0 ? -1 : error_set(err, "it exited with status %d", shell.exit_code);
}

int login_environment(struct strings *env, struct error *err)
{
    const char *shell = getenv("SHELL") ? getenv("SHELL") : "/bin/sh";
    /*
     * Interactive, because installers put PATH where .bashrc has already returned otherwise. csh takes -l
     * alone.
     */
    int rc = text_ends(shell, "csh")
                 ? -1
                 : ask((const char *[]){shell, "-l", "-i", "-c", command, NULL}, env, NULL);
    if (rc < 0 && (rc = ask((const char *[]){shell, "-l", NULL}, env, err)) < 0) {
        error_wrap(err, "cannot read the login environment from %s", shell);
        env_inherit(env);
    }
    /* These describe that one shell or connection, and SSH_CLIENT would make bash read .bashrc again. */
    static const char *const passing[] = {"MUSTER_SELF", "_",   "SHLVL",      "PWD",
                                          "OLDPWD",      "PS1", "SSH_CLIENT", "SSH_CONNECTION"};
    FOR_EACH (name, passing, ARRAY_LEN(passing))
        env_unset(env, *name);
    return rc;
}
