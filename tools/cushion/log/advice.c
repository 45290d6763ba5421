#include "tools/cushion/log/advice.h"

#include <string.h>

#define SELECT_GPU                                                                                 \
	"make the data's GPU current first, with torch.cuda.device(tensor.device) or, in C++, a c10::cuda::CUDAGuard"

/* The gravest first: what ended work, what failed a call, what was repaired, what was noticed. */
static const struct advice {
	const char *event;
	const char *fix;
} advice[] = {
	{"fault", ""},
	{"shared_fault", ""},
	{"hang", ""},
	{"stop", "correct the policy; cushion check shows each value and what it would be granted"},
	{"memory_cap", ""},
	{"unshare_failed", ""},
	{"ipc_unreachable", ""},
	{"refused_launch", "keep a launch's kernel, inputs, outputs and scratch on one GPU"},
	{"refused_context", "use the primary context, or run without an SM limit"},
	{"missing_function", "load the version of the library that the caller was built with"},
	{"unreachable_pointer", SELECT_GPU},
	{"wrong_gpu", SELECT_GPU},
	{"denied_device",
         "select the GPU in each thread before it uses CUDA, or add this one to CUSHION_DEVICES"},
	{"table_conflict", "give every tenant of the GPU the same policy file"},
	{"refused_policy",
         "correct the edit, or restart the process for a key that cannot change live"},
	{"shared_workspace", ""},
	{"rebind", ""},
	{"foreign_context",
         "push a private context and pop it again, or set CUSHION_CONTEXTS=merge"},
	{"no_context", "call cudaSetDevice or torch.cuda.set_device at the start of each thread"},
	{"peer_launch",
         "if that is not meant, " SELECT_GPU "; CUSHION_GUARD=strict moves such launches"},
	{"wide_launch", "grant more SMs, or size the launch by the SM count that the GPU reports"},
	{"fixed_graph",
         "capture the graph again after a change, or without the part that is named"},
	{"unmerged_context",
         "keep that context's handles, kernels and events apart from the others'"},
	{"kept_primary", "destroy the contexts that the program created before it resets the GPU"},
	{"unknown_entry_point", "build Cushion with the CUDA headers that match this driver"},
	{"unlisted", "name a run folder that this user can write, on a local file system"},
	{"no_monitor", "raise the limits on memory and threads"},
	{"resumed", "if work this long is normal, raise CUSHION_HANG_AFTER"},
	{nullptr, ""},
};

int advice_order(const char *event)
{
	int order = 0;

	while (advice[order].event && strcmp(advice[order].event, event) != 0)
		order++;
	return order;
}

const char *advice_fix(const char *event)
{
	return advice[advice_order(event)].fix;
}
