#pragma once

/* Exported as `plugin`. No member ends in a tail call, which would hide it as the caller. */
struct plugin {
	int (*create)(void **cublas, void **cudnn);
	/* Once with each handle. */
	int (*add_twice)(void *cublas, void *cudnn, const float *in, float *out);
	/* Asks without a handle. */
	int (*cublas_major)(void);
	/* Whether dlsym finds a name in its scope. */
	bool (*sees)(const char *name);
};
