/*
 * The messages between a client and a gate, the process that acts for it on a host; see docs/protocol.md.
 * Both are always the same binary. Each request gets one GATE_ANSWER, in order; a failure is {"error": ...}.
 */
#pragma once

#include "wire/link.h"

enum gate_message {
    /* Requests. */
    GATE_OPEN = FIRST_MESSAGE(SERVICE_GATE),
    GATE_PREPARE,
    GATE_START_COORDINATOR,
    GATE_START_AGENTS,
    GATE_ABORT,
    GATE_STOP,
    GATE_QUERY,
    GATE_SWEEP,
    GATE_REMOVE,
    /*
     * These two stream, and end with GATE_FINISHED instead of an answer. Other requests may come meanwhile.
     */
    GATE_WATCH,
    GATE_EXEC,
    /* From the gate. */
    GATE_ANSWER,
    GATE_JOURNAL,
    GATE_OUTPUT,
    GATE_FINISHED,
};

/* What a gate can tell about a run's coordinator. */
enum presence {
    PRESENCE_UNSTARTED, /* there is no journal */
    PRESENCE_MISSING,   /* there is no folder */
    PRESENCE_ALIVE,
    PRESENCE_GONE,
    PRESENCE_ELSEWHERE, /* it runs, or may, on another machine or in another container that shares this disk
                         */
};

/* A gate's first words when it is started through a shell, after whatever the shell has printed. */
#define GATE_READY_LINE "muster-boot ready"
