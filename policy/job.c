/*
 * Launchers nest, as torchrun or mpirun inside srun, and a rank inherits the variables of all of
 * them. So the innermost launcher comes first here.
 */
#include "policy/job.h"

#include "policy/text.h"

#include <stdlib.h>

static const struct launcher {
	const char *local_rank;
	const char *rank;
	const char *ranks;
} launchers[] = {
	{"LOCAL_RANK", "RANK", "WORLD_SIZE"},
	{"OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
	{"MPI_LOCALRANKID", "PMI_RANK", "PMI_SIZE"},
	{"SLURM_LOCALID", "SLURM_PROCID", "SLURM_NTASKS"},
	{},
};

static int number_in(const char *variable)
{
	unsigned number;

	return text_number(secure_getenv(variable) ?: "", INT_MAX, &number) ? (int)number : -1;
}

/* torchrun calls a run that has no name "none". */
static const char *name_in(const char *variable)
{
	const char *name = secure_getenv(variable);

	return name && *name && !text_equal(name, "none") ? name : nullptr;
}

struct job job_from_environment(void)
{
	struct job job = {
		.id = name_in("SLURM_JOB_ID") ?: name_in("TORCHELASTIC_RUN_ID"),
		.step = name_in("SLURM_STEP_ID"),
		.rank = -1,
		.ranks = -1,
		.local_rank = -1,
	};

	for (const struct launcher *each = launchers; each->rank; each++) {
		if (job.rank < 0 && (job.rank = number_in(each->rank)) >= 0)
			job.ranks = number_in(each->ranks);
		if (job.local_rank < 0)
			job.local_rank = number_in(each->local_rank);
	}
	return job;
}
