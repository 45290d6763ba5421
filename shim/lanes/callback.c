#include "shim/lanes/callback.h"

#include "shim/driver.h"
#include "shim/recorder/recorder.h"

#include <stdlib.h>

struct callback {
	CUstreamCallback function;
	CUstream stream;
	void *argument;
};

/* The driver runs a callback exactly once, after a fault too. */
static void run(CUstream, CUresult status, void *data)
{
	struct callback callback = *(struct callback *)data;

	free(data);
	callback.function(callback.stream, status, callback.argument);
}

static CUresult add_on(CUstream real_stream, struct callback callback, unsigned flags)
{
	if (real_stream == callback.stream || !callback.function)
		return driver.cuStreamAddCallback(real_stream, callback.function, callback.argument,
		                                  flags);

	struct callback *kept = malloc(sizeof(*kept));

	if (!kept)
		return CUDA_ERROR_OUT_OF_MEMORY;
	*kept = callback;

	CUresult result = driver.cuStreamAddCallback(real_stream, run, kept, flags);

	if (result)
		free(kept);
	return result;
}

CUresult callback_add(CUstream stream, CUstream default_stream, CUstreamCallback function,
                      void *argument, unsigned flags)
{
	struct callback callback = {function, stream, argument};
	struct lane_op op;

	return lane_begin(&op, stream ?: default_stream)
	               ?: lane_end(&op, RECORDED(&op, RING_CALL, "cuStreamAddCallback", 0,
	                                         add_on(op.stream, callback, flags)));
}
