#pragma once

#include <limits.h>

bool program_is_runnable(const char *path);

/*
 * Why the loader would not preload into the program that execvp finds for `name`, or null.
 * `path` gets the file at fault, which for a script is its interpreter.
 */
const char *program_obstacle(const char *name, char path[PATH_MAX]);

/* The Python that `name` is or is run by. It may itself be a script, as those of pyenv are. */
bool program_find_python(const char *name, char path[PATH_MAX]);
