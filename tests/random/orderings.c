/*
 * Every ordering that holds without the shim holds with it, and every kernel stays in its grant.
 * The cases with no shim check the model itself.
 *
 * RANDOM_FIRST and RANDOM_COUNT choose the seeds. A failure prints its seed and, on the simulator,
 * a sequence from which no step can be left out.
 */
#include "tests/random/sequence.h"
#include "tests/support/harness.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define SIMULATED_SEEDS 25
#define REAL_SEEDS 1
#define SECONDS_PER_SEED 20
#define STEPS_PER_THREAD_CHANGE 6

static unsigned from_environment(const char *name, unsigned fallback)
{
	const char *text = getenv(name);

	return text ? strtoul(text, nullptr, 10) : fallback;
}

static uint8_t draw(unsigned short state[3])
{
	return nrand48(state) >> 23;
}

static struct sequence generate(unsigned seed)
{
	unsigned short state[3] = {seed, seed >> 16, seed};
	struct sequence sequence = {.count = STEPS_MAX};
	uint8_t thread = 0;

	for (struct step *step = sequence.steps; step < sequence.steps + STEPS_MAX; step++) {
		if (draw(state) % STEPS_PER_THREAD_CHANGE == 0)
			thread = draw(state) % THREADS;
		step->thread = thread;
		step->action = draw(state);
		step->stream = draw(state);
		step->object = draw(state);
		step->variant = draw(state);
	}
	return sequence;
}

/* Each run has a process of its own, so that it starts from a fresh driver and a fresh shim. */
static bool passes(const struct sequence *sequence, struct setting setting, bool quietly)
{
	pid_t child = fork();
	int status;

	if (!child) {
		if (quietly)
			dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);
		alarm(SECONDS_PER_SEED);
		sequence_run(sequence, setting);
		_exit(0);
	}
	EXPECT(child > 0 && waitpid(child, &status, 0) == child);
	if (WIFSIGNALED(status) && !quietly)
		fprintf(stderr, "the sequence ended by signal %d\n", WTERMSIG(status));
	return status == 0;
}

static struct sequence without(struct sequence sequence, unsigned first, unsigned count)
{
	sequence.count -= count;
	memmove(&sequence.steps[first], &sequence.steps[first + count],
	        (sequence.count - first) * sizeof(struct step));
	return sequence;
}

static bool drop_runs(struct sequence *sequence, struct setting setting, unsigned length)
{
	unsigned before = sequence->count;

	for (unsigned first = 0; first + length <= sequence->count;) {
		struct sequence shorter = without(*sequence, first, length);

		if (passes(&shorter, setting, true))
			first += length;
		else
			*sequence = shorter;
	}
	return sequence->count < before;
}

static void explain(struct sequence sequence, struct setting setting)
{
	for (unsigned length = STEPS_MAX / 2; length;)
		if (!drop_runs(&sequence, setting, length))
			length /= 2;
	fprintf(stderr, "the shortest sequence, which is on stdout, gives:\n");
	setting.narrate = true;
	passes(&sequence, setting, false);
}

static void run_seeds(void)
{
	const struct setting setting = {test_current()->argument,
	                                from_environment("CUSHION_SMS", 0), false};
	unsigned first = from_environment("RANDOM_FIRST", 1);
	unsigned count = from_environment("RANDOM_COUNT",
	                                  test_on_simulator() ? SIMULATED_SEEDS : REAL_SEEDS);

	for (unsigned seed = first; seed < first + count; seed++) {
		struct sequence sequence = generate(seed);

		if (passes(&sequence, setting, false))
			continue;
		if (test_on_simulator())
			explain(sequence, setting);
		FAIL("seed %u failed", seed);
	}
}

#define RANDOM(name, contexts, ...)                                                                \
	TEST_OF(name, run_seeds, .argument = contexts, .timeout = 300, __VA_ARGS__)

RANDOM(model_holds_in_one_context, PRIMARY_ONLY, .without_shim = true)
RANDOM(model_holds_across_contexts, PLAIN_CONTEXTS, .without_shim = true)
RANDOM(order_holds_with_no_policy, PLAIN_CONTEXTS)
RANDOM(order_holds_under_a_cap, PRIMARY_ONLY, .env = "CUSHION_SMS=32")
RANDOM(order_holds_across_contexts_under_a_cap, PLAIN_CONTEXTS, .env = "CUSHION_SMS=32")
RANDOM(order_holds_across_merged_contexts, PLAIN_CONTEXTS, .env = "CUSHION_CONTEXTS=merge")
RANDOM(order_holds_across_counted_contexts, COUNTED_CONTEXTS)
RANDOM(order_holds_across_counted_contexts_under_a_cap, COUNTED_CONTEXTS, .env = "CUSHION_SMS=32")
