/*
 * Locks on single bytes of a file. They belong to the open file, so none outlives its holder.
 */
#pragma once

#include <fcntl.h>

/* `type` is F_RDLCK, F_WRLCK or F_UNLCK. Changing the type of a held lock is one step. */
bool lock_try(int file, int byte, short type);

/* Takes a write lock. The holder may be a stopped process, so the wait is bounded. */
bool lock_within(int file, int byte, int milliseconds);
