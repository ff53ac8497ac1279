/* For a plugin's C functions that host code calls. Each needs a call's context. */
#ifndef GPUBUILD_SUPPORT_H
#define GPUBUILD_SUPPORT_H

#include <stdarg.h>
#include <stdio.h>

#include "gpubuild/entry.h"

#define GB_PRINTF(at) __attribute__((format(printf, at, at + 1)))

/* In a GB_PRINTF function: writes its message into the array `text`, cut to fit. */
#define GB_FORMAT(text, format)                     \
  do {                                              \
    va_list gb_rest;                                \
    va_start(gb_rest, format);                      \
    vsnprintf(text, sizeof(text), format, gb_rest); \
    va_end(gb_rest);                                \
  } while (0)

/* For names that are not ours, so that a definition in the user's own C wins. */
#define GB_WEAK __attribute__((weak))

/* Fails the call and unwinds this thread, which may hold the call's lock but no other. Enqueued
 * work ends first, and on the call's own thread so do its tasks, since both may use the stack. */
_Noreturn void gb_fail(gb_status status, const char *format, ...) GB_PRINTF(2);

/* Runs `cleanup` when the call ends, well or badly, after its tasks and before its memory and
 * queues are given back; the latest first. If it unwinds, the next one runs. */
void gb_defer(void (*cleanup)(void *data), void *data);

/* Enough for any vector load. */
enum { GB_OWNED_ALIGNMENT = 64 };

/* Zeroed memory that the program should free, and that the end of the call frees if it has not.
 * Both take the call's lock, and so may unwind. */
void *gb_owned_new(size_t bytes);
void gb_owned_free(void *object);

#endif
