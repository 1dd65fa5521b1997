/* The engine's messages; docs/transfer.md gives their heads and bodies. */
#pragma once

#include "wire/link.h"

enum transfer_message {
    TRANSFER_FAILED = FIRST_MESSAGE(SERVICE_TRANSFER),
    TRANSFER_END,
    TRANSFER_WANT,
    TRANSFER_PIECES,

    TRANSFER_OFFER,
    TRANSFER_ASK,
    TRANSFER_STATUS,
    TRANSFER_SOURCE,
    TRANSFER_ALIVE,
    TRANSFER_PROGRESS,
    TRANSFER_STAGED,

    TRANSFER_LOCATE,
    TRANSFER_LOCATED,
    TRANSFER_LIST,
    TRANSFER_LISTING,

    TRANSFER_COLLECT,
    TRANSFER_COLLECTED,
};
