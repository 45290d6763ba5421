/* Joins and leaves the gate, and sends each call to the side that this process is on. */
#include "policy/text.h"
#include "shim/device.h"
#include "shim/gate/state.h"
#include "shim/helper.h"
#include "shim/lanes/capture.h"

#include <stdlib.h>
#include <unistd.h>

atomic_bool gate_was_urgent;
atomic_bool gate_exiting;

static bool fail(struct policy_error *error, const char *message)
{
	return policy_fail(error, "CUSHION_PRIORITY cannot be applied: %s", message);
}

/* Registered after the driver's own handlers, so it runs before them. */
static void release_all(void)
{
	gate_exiting = true;
	for (int i = 0; i < device_count; i++) {
		struct gate *gate = devices[i].gate;

		if (gate && gate->urgent.slot >= 0)
			urgent_stand_down(gate);
		if (gate && gate->background.slot >= 0)
			page_set_forced(gate->file.page, gate->background.slot, true);
	}
}

static void register_release(void)
{
	atexit(release_all);
}

static struct gate *gate_of(struct device *device)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct gate *gate = device->gate;

	if (!gate && (gate = calloc(1, sizeof(*gate)))) {
		gate->device = device;
		gate->urgent.slot = gate->background.slot = -1;
		device->gate = gate;
		pthread_once(&once, register_release);
	}
	return gate;
}

static bool prepare_urgent(struct gate *gate, struct policy_error *error)
{
	if (gate->urgent.slot >= 0)
		return true;

	int slot = page_claim_urgent(&gate->file);

	if (slot < 0)
		return fail(error, "the GPU has 30 urgent tenants already");
	if (!helper_start("cushion-urgent", urgent_keep, gate))
		return fail(error, "cannot start a thread");
	gate->urgent.slot = slot;
	gate_was_urgent = true;
	return true;
}

static bool prepare_background(struct gate *gate, struct policy_error *error)
{
	if (gate->background.slot < 0) {
		gate->background.slot = page_claim_background(&gate->file);
		if (gate->background.slot < 0)
			return fail(error, "the GPU has 256 background tenants already");
		/* With no thread to open it, a gate must never be waited on. */
		if (!helper_start("cushion-gate", background_keep, gate)) {
			gate->background.slot = -1;
			return fail(error, "cannot start a thread");
		}
	}
	rebind_watched |= TRAIT_PRODUCT;
	return background_register(gate, error);
}

bool gate_prepare(struct device *device, enum policy_priority priority, struct policy_error *error)
{
	if (priority == POLICY_PRIORITY_NORMAL)
		return true;

	struct gate *gate = gate_of(device);

	if (!gate)
		return fail(error, "out of memory");
	return page_open(&gate->file, device->uuid, error) &&
	       (priority == POLICY_PRIORITY_URGENT ? prepare_urgent : prepare_background)(gate,
	                                                                                  error);
}

void gate_apply(struct device *device)
{
	struct gate *gate = device->gate;

	if (!gate)
		return;
	narrow_apply(gate);
	if (gate->urgent.slot < 0)
		return;
	if (device->priority == POLICY_PRIORITY_URGENT)
		page_set_present(gate->file.page, gate->urgent.slot, true);
	else
		urgent_stand_down(gate);
}

void gate_close(struct device *device)
{
	if (device->gate)
		background_unregister(device->gate);
}

void gate_close_in_child(struct device *device)
{
	struct gate *gate = device->gate;

	device->gate = nullptr;
	if (gate && gate->file.page)
		close(gate->file.descriptor);
}

void gate_forget_lane(struct lane *lane)
{
	if (lane->is_busy)
		urgent_forget_lane(lane->owner->device->gate, lane);
}

void gate_before(struct lane_op *op, const struct launch *launch)
{
	struct lane *lane = op->lane;
	struct gate *gate = lane->owner->device->gate;

	if (capture_is_on(op->stream))
		return;
	if (lane->now->priority == POLICY_PRIORITY_URGENT)
		urgent_admit(gate, lane, launch != nullptr);
	else
		background_admit(gate, op, launch);
}

void gate_check_urgent_work(void)
{
	for (int i = 0; i < device_count; i++)
		if (devices[i].priority == POLICY_PRIORITY_URGENT)
			urgent_check(devices[i].gate);
}

bool gate_is_contended(const struct device *device)
{
	const struct gate *gate = device->gate;

	return device->priority == POLICY_PRIORITY_BACKGROUND && gate && gate->background.address &&
	       load_relaxed(&gate->file.page->urgent_present);
}

uint64_t gate_held_ns(struct device *device)
{
	struct gate *gate = device->gate;

	return gate ? gate->background.held_ns : 0;
}

uint64_t gate_closed_ns(struct device *device)
{
	struct gate *gate = device->gate;

	return gate ? gate->background.closed_ns : 0;
}
