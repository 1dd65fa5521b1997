#include "keeper/shell.h"

#include "base/text.h"
#include "process/spawn.h"

char *shell_find(const struct strings *env)
{
    char *bash = spawn_find("bash", env_get(env, "PATH"), "/");
    if (bash && bash[0] != '/')
        free(pointer_take(&bash));
    if (!bash)
        bash = spawn_find("bash", NULL, NULL);
    return bash ? bash : xstrdup("/bin/sh");
}

void shell_command(struct strings *argv, const char *shell, const char *init, const struct command *command)
{
    if (!command->text && !init) {
        strings_add_all(argv, &command->argv);
        return;
    }
    strings_add(argv, shell);
    if (text_ends(shell, "bash"))
        strings_add(argv, "--norc");
    strings_add_vector(argv, (const char *[]){"-e", "-c", "--", NULL});
    if (command->text) {
        strings_addf(argv, "%s%s%s", init ? init : "", init ? "\n" : "", command->text);
        return;
    }
    /* Inside a function, neither `init` nor a script that it sources sees or changes the arguments. */
    strings_addf(argv, "muster_init() { :\n%s\n}\nmuster_init\nexec \"$@\"", init);
    strings_add(argv, shell);
    strings_add_all(argv, &command->argv);
}
