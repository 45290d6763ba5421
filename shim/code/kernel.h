/*
 * Maps kernel handles to names and parameter layouts.
 *
 * The driver reuses a handle once its module is unloaded, so unloading drops entries.
 *
 * Threads: finding a known kernel takes no lock. kernels_lock is never held across a driver call.
 */
#pragma once

#include "shim/code/module.h"
#include "shim/recorder/subject.h"
#include "shim/table.h"

/* Every word of a kernel's parameters. */
struct kernel_layout {
	unsigned count;
	struct kernel_word words[];
};

struct kernel {
	CUfunction handle;
	/* It is a CUkernel, which runs in any context. */
	bool is_portable;
	/* Its blocks wait for other ranks, so all of them must run at once. */
	bool is_collective;
	/* It was launched with no framework on the stack; see lanes/queue.h. */
	atomic_bool is_no_frameworks;
	/* Either may be null, if the code was not loaded through the hooks. */
	CUcontext real;
	struct module *module;
	_Atomic(struct kernel_layout *) layout;
	/* Null unless weights are shared. */
	_Atomic(struct habits *) habits;
	struct subject subject;
	/* Among the kernels of its module. */
	struct kernel *prev;
	struct kernel *next;
	char symbol[];
};

extern struct table kernels;

/* `symbol` and `module` may be null: the driver is then asked. */
struct kernel *kernel_add(CUfunction handle, const char *symbol, struct module *module);

/* Null for a null handle, and when out of memory. */
static inline struct kernel *kernel_of(CUfunction handle)
{
	return table_find(&kernels, handle) ?: kernel_add(handle, nullptr, nullptr);
}

/* Null if the driver cannot tell. A CUkernel's layout needs a current context. */
const struct kernel_layout *kernel_read_layout(struct kernel *kernel);

static inline const struct kernel_layout *kernel_layout(struct kernel *kernel)
{
	return kernel->layout ?: kernel_read_layout(kernel);
}

/* As it stands in the current context; 0 on failure. */
int kernel_attribute(const struct kernel *kernel, CUfunction_attribute attribute);

/* `module` is null for one that was not listed. */
void kernels_forget_module(struct module *module);
void kernels_forget_context(CUcontext real);
