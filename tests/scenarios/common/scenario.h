/*
 * What the scenario programs share: the settings that a case runs in, and ways to see order.
 */
#pragma once

#include "tests/sim/sim.h"
#include "tests/support/gpu.h"

#define CAP 32
#define IN_A_CAP .env = "CUSHION_SMS=32"

/* Long enough on a GPU that work which fails to wait overtakes it. */
#define SLOW MILLISECONDS(10)

/* The recorder's events come and go with timing, so a test for leaks allows this many more. */
#define SPARE_EVENTS 48

enum setting {
	SETTING_PRIMARY,
	SETTING_MERGED
};

/* Two cases in which work must stay on CAP SMs. The body starts with scenario_open. */
#define TEST_CONFINED(name)                                                                        \
	static void name(void);                                                                    \
	TEST_OF(name##_in_a_merged_context, name, .argument = SETTING_MERGED, SHARES)              \
	TEST_OF(name##_in_a_cap, name, IN_A_CAP, SHARES)                                           \
	static void name(void)

/* The same for behaviour that Cushion must keep. A third case shows that the driver has it. */
#define TEST_UNCHANGED(name)                                                                       \
	static void name(void);                                                                    \
	TEST_OF(name##_without_the_shim, name, .without_shim = true, SHARES)                       \
	TEST_CONFINED(name)

/* Makes the setting's context current on GPU 0, and returns it. */
CUcontext scenario_open(void);

int shown_sms(void);
bool primary_is_active(int gpu);

/* Whether the driver still knows an allocation. */
bool is_allocated(CUdeviceptr address);

/*
 * A trail is a zeroed word in host memory to which kernels append decimal digits, so it spells the
 * order in which they ran. Reading it makes no CUDA call, which could hide a missing wait.
 */
typedef volatile uint32_t trail_t;

trail_t *trail_new(void);
/* Digit 1 is slow, so the later ones overtake it unless they are ordered after it. */
struct kernel_call trail_call(trail_t *trail, uint32_t digit);
void trail_append(trail_t *trail, uint32_t digit, CUstream stream);

/*
 * A rendezvous shows that two kernels are not ordered: the one launched first waits for the other.
 */
struct rendezvous {
	volatile uint32_t *words;
	const struct sim_launch *waiter;
	const struct sim_launch *signal;
};

struct rendezvous rendezvous_new(void);
void rendezvous_wait(struct rendezvous *rendezvous, CUstream stream);
void rendezvous_signal(struct rendezvous *rendezvous, CUstream stream);
/* Call it once both kernels have finished. */
bool rendezvous_met(const struct rendezvous *rendezvous);
bool run_side_by_side(CUstream first, CUstream second);

struct sm_record *record_new(void);
struct kernel_call record_call(struct sm_record *record);
/* Waits for `stream`, counts the SMs in the record and clears it. */
unsigned record_take(struct sm_record *record, CUstream stream);

/* The shape of a call, as the positional launch functions and cuLaunchKernelEx take it. */
#define SHAPE(call) (call).blocks, 1, 1, (call).threads, 1, 1, 0
CUlaunchConfig launch_config(const struct kernel_call *call, CUstream stream);
CUfunction launchable(const struct kernel_call *call);

/* The other ways to do what kernel_launch does. */
typedef CUresult launcher(struct kernel_call call, CUstream stream);

launcher launch_from_module;
launcher launch_with_extra;
launcher launch_with_config;
launcher launch_cooperatively;

void capture_begin(CUstream stream);
CUgraph capture_end(CUstream stream);
CUgraphExec instantiate(CUgraph graph);

/* Runs a shell command, which must succeed. The text is valid until the next call. */
[[gnu::format(printf, 1, 2)]] const char *output_of(const char *format, ...);
