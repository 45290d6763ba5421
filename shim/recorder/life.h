/* The recorder starts with the first work, and its threads stop before the driver does. */
#pragma once

/* False if it cannot run. */
bool recorder_start(void);

/* Ends the process at once, in a way that spares the other clients of an MPS server. */
[[noreturn]] void recorder_exit(int status);
