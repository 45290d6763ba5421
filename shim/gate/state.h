/* Inside gate/: this process's side of one GPU's gate. It is made on first use and never freed. */
#pragma once

#include "shim/gate/gate.h"
#include "shim/gate/page.h"

struct gate {
	struct device *device;
	struct gate_file file;

	struct gate_urgent {
		/* -1 until the process has been urgent here. */
		atomic_int slot;
		/* Work was queued or waited for since the keeper last looked. */
		atomic_bool stirred;
		/* When a launch last asked whether its lane had drained. */
		atomic_ullong looked_at;
		/* Guards the rest. It is taken inside a lane, so under it lanes are only tried. */
		pthread_mutex_t lock;
		pthread_cond_t wake;
		struct lane *busy_lanes;
		bool closed;
		/* It is closed, but the door for brief kernels is open. */
		atomic_bool lends;
		bool keeper_sleeps;
		uint64_t idle_since;
		uint64_t opened_at;
		/* How often, out of 256, more work has lately come right after a wait. */
		unsigned returns;
	} urgent;

	struct gate_background {
		/* -1 until the process has been background here. */
		int slot;
		/* Its first word as the GPU sees it; 0 while the page is not registered. */
		_Atomic(CUdeviceptr) address;
		/* It is not an MPS client. */
		atomic_bool takes_turns;
		atomic_bool has_waited;
		atomic_ullong held_ns;
		atomic_ullong closed_ns;
		struct costs *costs;
	} background;

	struct gate_narrow {
		/* Half and three quarters of the GPU. Null where that is not in use. */
		_Atomic(struct green *) half;
		_Atomic(struct green *) most;
		/* The expected time of recent kernels, and of the long ones among them. */
		atomic_ullong all_ns;
		atomic_ullong long_ns;
	} narrow;
};

/* The process is exiting: keepers must leave the driver alone and the gates open. */
extern atomic_bool gate_exiting;

void *urgent_keep(void *gate);
void urgent_admit(struct gate *gate, struct lane *lane, bool is_kernel);
void urgent_check(struct gate *gate);
void urgent_forget_lane(struct gate *gate, struct lane *lane);
/* Opens the gate whatever is queued, and ends the process's presence as an urgent tenant. */
void urgent_stand_down(struct gate *gate);

void *background_keep(void *gate);
bool background_register(struct gate *gate, struct policy_error *error);
void background_unregister(struct gate *gate);
void background_admit(struct gate *gate, struct lane_op *op, const struct launch *launch);

/* With the device's lock. */
void narrow_apply(struct gate *gate);
/* Where to run a launch that takes `ns` or more; null for where its lane is. */
struct green *narrow_choose(struct gate *gate, const struct lane_op *op,
                            const struct launch *launch, unsigned ns);
