#include "process/terminal.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"

int terminal_open(void)
{
    AUTO_CLOSE int terminal = open("/dev/tty", O_RDWR | O_CLOEXEC);
    return terminal >= 0 && tcgetpgrp(terminal) == getpgrp() ? fd_take(&terminal) : -1;
}

int terminal_wait(int terminal, pid_t pid)
{
    int status = 0;
    void (*before)(int) = signal(SIGTTOU, SIG_IGN);
    tcsetpgrp(terminal, pid);
    do
        kill(-pid, SIGCONT);
    while (waitpid(pid, &status, WUNTRACED) < 0 ? errno == EINTR : WIFSTOPPED(status));
    tcsetpgrp(terminal, getpgrp());
    signal(SIGTTOU, before);
    return status;
}
