/* Between a keeper and its owner. Private to this folder. */
#pragma once

#include "wire/link.h"

enum keeper_message {
    KEEPER_RUN = FIRST_MESSAGE(SERVICE_KEEPER),
    KEEPER_STOP,
    KEEPER_LEASE,
    KEEPER_EXITED,
};
