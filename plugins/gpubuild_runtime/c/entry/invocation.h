/* The life of a call from outside. */
#pragma once

#include "../core/failure.h"

/* Runs `body` as a call of its own, and returns its status. It needs no current context. */
gb_status gb_invoke(void (*body)(void *data), void *data);
