/*
 * As in the real one, the main library only looks its own names up in another that it loads.
 * It does without cudnn.h: it forwards words, and version 8 has a function that the header lacks.
 */
#include "tests/libraries/standins/standin.h"

#include <dlfcn.h>

#define QUOTE(text) #text
#define PART_NAME(major) "libcudnn_graph.so." QUOTE(major)

#define FORWARD(name, parameters, ...)                                                             \
	STANDIN_API int name parameters;                                                           \
	int name parameters                                                                        \
	{                                                                                          \
		return ((typeof(name) *)find(#name))(__VA_ARGS__);                                 \
	}

#define NO_OP(name)                                                                                \
	STANDIN_API int name(void);                                                                \
	int name(void)                                                                             \
	{                                                                                          \
		return 0;                                                                          \
	}

static void *find(const char *name)
{
	return dlsym(dlopen(PART_NAME(MAJOR), RTLD_LAZY), name);
}

FORWARD(cudnnCreate, (void *a), a)
FORWARD(cudnnDestroy, (void *a), a)
FORWARD(cudnnSetStream, (void *a, void *b), a, b)
FORWARD(cudnnBackendCreateDescriptor, (int a, void *b), a, b)
FORWARD(cudnnBackendDestroyDescriptor, (void *a), a)
FORWARD(cudnnBackendExecute, (void *a, void *b, void *c), a, b, c)
FORWARD(cudnnBackendSetAttribute, (void *a, int b, int c, long d, void *e), a, b, c, d, e)
FORWARD(cudnnBackendGetAttribute, (void *a, int b, int c, long d, void *e, void *f), a, b, c, d, e,
        f)
FORWARD(cudnnSetDropoutDescriptor, (void *a, void *b, float c, void *d, long e, long f), a, b, c, d,
        e, f)
FORWARD(cudnnConvolutionForward,
        (void *a, void *b, void *c, void *d, void *e, void *f, void *g, int h, void *i, long j,
         void *k, void *l, void *m),
        a, b, c, d, e, f, g, h, i, j, k, l, m)

NO_OP(cudnnBackendFinalize)
NO_OP(cudnnCreateConvolutionDescriptor)
NO_OP(cudnnCreateDropoutDescriptor)
NO_OP(cudnnCreateFilterDescriptor)
NO_OP(cudnnCreateTensorDescriptor)
NO_OP(cudnnSetConvolution2dDescriptor)
NO_OP(cudnnSetFilter4dDescriptor)
NO_OP(cudnnSetTensor4dDescriptor)

#if MAJOR == 8
/* The stand-in takes the addresses of its operands in the last of its 14 parameters. */
STANDIN_API int cudnnRNNBackwardWeightsEx(void *handle, long a, long b, long c, long d, long e,
                                          long f, long g, long h, long i, long j, long k, void *in,
                                          void *out);

int cudnnRNNBackwardWeightsEx(void *handle, long a, long b, long c, long d, long e, long f, long g,
                              long h, long i, long j, long k, void *in, void *out)
{
	return cudnnConvolutionForward(handle, 0, 0, in, 0, 0, 0, 0, 0, 0, 0, 0, out);
}
#endif
