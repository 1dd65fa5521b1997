/*
 * `muster __coordinator RUN`: one for each run, on its first host. It is started as a daemon
 * (process/daemon.h) with {"folder", "domains"}, and answers {"epoch", "socket", "addresses", "port"}: where
 * agents call it. SIGUSR1 makes it look for a request file at once; SIGTERM stops the run.
 */
#pragma once

int coordinator_main(int argc, char **argv);
