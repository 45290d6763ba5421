/* Under MPS, a background tenant's longest kernels leave part of the GPU to urgent work. */
#include "tests/scenarios/common/neighbour.h"
#include "tests/scenarios/common/stalls.h"

#include <stdlib.h>
#include <string.h>

/* A pause of the host would otherwise make a short kernel look long. */
#define BACKGROUND .env = "CUSHION_PRIORITY=background SIM_HOST_TIME=0"
#define WAVES 12

static void become_urgent(void)
{
	setenv("CUSHION_PRIORITY", "urgent", 1);
}

static struct neighbour open_beside_urgent(void)
{
	struct neighbour urgent = neighbour_start(nullptr, become_urgent);

	EXPECT(neighbour_sms(&urgent));
	gpu_open(0);
	return urgent;
}

/* Each wave but the last waits out its limit. */
static unsigned sms_of_runs_lasting(int runs, uint64_t ns)
{
	struct barrier_state *state = gpu_alloc_host(sizeof(*state));
	unsigned blocks = 2 * WAVES * shown_sms();

	for (int run = 0; run < runs; run++) {
		memset(state, 0, sizeof(*state));
		CHECK(kernel_launch(call_grid_barrier(gpu_address(state), blocks, ns / (WAVES - 1)),
		                    nullptr));
		CHECK(cuStreamSynchronize(nullptr));
	}
	return sm_record_count(&state->sms);
}

/* The fourth run comes after the kernel was timed. */
static unsigned sms_of_kernel_lasting(uint64_t ns)
{
	return sms_of_runs_lasting(4, ns);
}

TEST(very_long_kernel_leaves_a_quarter_of_the_gpu, BACKGROUND, .needs = NEEDS_MPS)
{
	open_beside_urgent();

	unsigned sms = sms_of_kernel_lasting(MILLISECONDS(6));

	EXPECT(sms > shown_sms() / 2U && sms <= shown_sms() * 3U / 4);
	EXPECT_EQ(sms_seen(nullptr), shown_sms());
}

TEST(rare_long_kernel_leaves_half, BACKGROUND, .needs = NEEDS_MPS | NEEDS_SIMULATOR)
{
	open_beside_urgent();

	CUdeviceptr word = gpu_alloc(4);

	for (int i = 0; i < 3000; i++)
		CHECK(kernel_launch(call_spin_write(word, 1, MICROSECONDS(200)), nullptr));
	EXPECT_EQ(sms_of_kernel_lasting(MILLISECONDS(2)), 64);
}

TEST(one_slow_run_does_not_make_a_kernel_long, BACKGROUND, .needs = NEEDS_MPS | NEEDS_SIMULATOR)
{
	open_beside_urgent();
	sms_of_runs_lasting(2, MICROSECONDS(50));
	sms_of_runs_lasting(1, MILLISECONDS(6));
	EXPECT_EQ(sms_of_runs_lasting(2, MICROSECONDS(50)), shown_sms());
}

TEST(narrowed_kernel_keeps_its_place, BACKGROUND, .needs = NEEDS_MPS | NEEDS_SIMULATOR)
{
	open_beside_urgent();
	sms_of_kernel_lasting(MILLISECONDS(6));

	CUdeviceptr state = gpu_alloc(sizeof(struct barrier_state));
	unsigned first = sim_launch_count();

	CHECK(kernel_launch(call_empty(), nullptr));
	CHECK(kernel_launch(call_grid_barrier(state, 2 * WAVES * shown_sms(), 1), nullptr));
	CHECK(kernel_launch(call_empty(), nullptr));
	EXPECT_EQ(sim_sm_count(sim_launch_at(first + 1)), 96);
	EXPECT(sim_happens_before(sim_launch_at(first), sim_launch_at(first + 1)));
	EXPECT(sim_happens_before(sim_launch_at(first + 1), sim_launch_at(first + 2)));
	EXPECT_PART(cushion_on("dump", getpid()), "block 1024x1x1, on 96 SMs");
}

TEST(kernel_whose_blocks_may_meet_is_never_narrowed, BACKGROUND,
     .needs = NEEDS_MPS | NEEDS_SIMULATOR)
{
	open_beside_urgent();

	struct kernel_call call = call_spin_write(gpu_alloc(4), 1, MILLISECONDS(6));

	call.blocks = 2 * shown_sms();
	for (int run = 0; run < 4; run++) {
		CHECK(kernel_launch(call, nullptr));
		CHECK(cuStreamSynchronize(nullptr));
	}
	EXPECT_EQ(sim_sm_count(sim_last_launch()), shown_sms());
}

TEST(nothing_is_narrowed_without_mps, BACKGROUND, .needs = NEEDS_SIMULATOR)
{
	open_beside_urgent();
	EXPECT_EQ(sms_of_kernel_lasting(MILLISECONDS(6)), shown_sms());
}

TEST(nothing_is_narrowed_with_no_urgent_tenant, BACKGROUND, .needs = NEEDS_MPS | NEEDS_SIMULATOR)
{
	gpu_open(0);
	EXPECT_EQ(sms_of_kernel_lasting(MILLISECONDS(6)), shown_sms());
}
