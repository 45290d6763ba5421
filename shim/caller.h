/* Names the code behind a call, for findings. It walks the stack, so it is slow. */
#pragma once

struct caller {
	/* The file name of the nearest library or program that is not Cushion or CUDA's runtime. */
	char library[256];
};

#define CALLER_UNKNOWN ((struct caller){"an unknown library"})

struct caller caller_find(void);

/* Whether the path of any library on the stack matches. */
bool caller_includes(bool (*matches)(const char *path));

/* Names the library that holds `address`. False if that is Cushion or only forwards calls. */
bool caller_at(const void *address, struct caller *caller);
