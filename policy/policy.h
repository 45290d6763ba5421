/*
 * The effective policy: flags over the environment over the policy file over the defaults.
 *
 * This code runs inside other people's processes. It ignores the locale and changes no global
 * state, and a loaded policy holds no pointers, so it may be copied and needs no freeing.
 */
#pragma once

#include <limits.h>
#include <stddef.h>
#include <stdint.h>

#define CUSHION_VERSION "0.1.0"

/* The exit status when a policy is bad or cannot be applied. */
#define POLICY_EXIT_STATUS 125
/* Those of CUSHION_ON_HANG=exit and CUSHION_ON_FAULT=exit. */
#define POLICY_HANG_STATUS 123
#define POLICY_FAULT_STATUS 122

#define POLICY_PARTITIONS_MAX 128
#define POLICY_PARTITION_AUTO (-1)
#define POLICY_DEVICES_MAX 64
#define POLICY_NAME_MAX 64
#define POLICY_MESSAGE_MAX 1024
#define POLICY_SHARE_WHOLE 10000

enum policy_key_id {
	POLICY_KEY_POLICY,
	POLICY_KEY_SMS,
	POLICY_KEY_MIN_SMS,
	POLICY_KEY_PARTITIONS,
	POLICY_KEY_PARTITION,
	POLICY_KEY_SM_STEP,
	POLICY_KEY_PRIORITY,
	POLICY_KEY_MEMORY,
	POLICY_KEY_MPS,
	POLICY_KEY_CONTEXTS,
	POLICY_KEY_GUARD,
	POLICY_KEY_DEVICES,
	POLICY_KEY_SHARE,
	POLICY_KEY_HANG_AFTER,
	POLICY_KEY_ON_HANG,
	POLICY_KEY_ON_FAULT,
	POLICY_KEY_TRACE,
	POLICY_KEY_LOG_DIR,
	POLICY_KEY_RUN_DIR,
	POLICY_KEY_DISABLE,
	POLICY_KEY_COUNT,
};

enum policy_priority {
	POLICY_PRIORITY_NORMAL,
	POLICY_PRIORITY_URGENT,
	POLICY_PRIORITY_BACKGROUND,
};

enum policy_mps {
	POLICY_MPS_JOIN,
	POLICY_MPS_START,
	POLICY_MPS_OFF,
};

enum policy_contexts {
	POLICY_CONTEXTS_AUTO,
	POLICY_CONTEXTS_MERGE,
	POLICY_CONTEXTS_NATIVE,
};

enum policy_guard {
	POLICY_GUARD_FIX,
	POLICY_GUARD_STRICT,
	POLICY_GUARD_ERROR,
	POLICY_GUARD_WARN,
	POLICY_GUARD_OFF,
};

enum policy_reaction {
	POLICY_REPORT,
	POLICY_EXIT,
};

/* A number of SMs, or a share of the GPU in hundredths of a percent. Both 0: no amount given. */
struct policy_sms {
	unsigned count;
	unsigned share;
};

/* A value that may differ by partition. No entry that applies means the default. */
struct policy_list {
	unsigned count;
	struct policy_entry {
		/* A name or number from the table. Empty stands for all that no entry names. */
		char partition[POLICY_NAME_MAX];
		/* A priority, or bytes unless there is a share. */
		uint64_t number;
		unsigned share;
	} entries[POLICY_PARTITIONS_MAX];
};

struct policy_origin {
	enum policy_source {
		POLICY_FROM_DEFAULT,
		POLICY_FROM_FILE,
		POLICY_FROM_ENVIRONMENT,
		POLICY_FROM_FLAG,
		POLICY_FROM_SET,
	} source;
	unsigned line;
};

struct policy {
	/* Paths are absolute. `file` is empty when there is none. */
	char file[PATH_MAX];
	/* The file is a pipe or a descriptor, so another process could not read it again. */
	bool file_is_transient;

	struct policy_sms sms;
	struct policy_sms min_sms;
	/* 0 is the device's own step. */
	unsigned sm_step;

	unsigned partition_count;
	/* The table was given as a number; its partitions are named "0", "1" and so on. */
	bool partitions_are_equal;
	struct policy_partition {
		char name[POLICY_NAME_MAX];
		/* No amount means the rest. */
		struct policy_sms sms;
	} partitions[POLICY_PARTITIONS_MAX];
	/* A name from the table, "auto", or empty. */
	char partition_name[POLICY_NAME_MAX];
	/* An index into the table, 0 with no table, or POLICY_PARTITION_AUTO. */
	int partition;

	struct policy_list priority;
	struct policy_list memory;

	enum policy_mps mps;
	enum policy_contexts contexts;
	enum policy_guard guard;

	/* 0 allows every device. */
	unsigned device_count;
	struct policy_device {
		/* The leading digits of a UUID, in lower case and without dashes, or empty. */
		char uuid[33];
		unsigned ordinal;
	} devices[POLICY_DEVICES_MAX];

	/* 0 is the default; see policy_hang_after_ms. */
	unsigned hang_after_ms;
	bool hang_is_off;
	enum policy_reaction on_hang;
	enum policy_reaction on_fault;
	bool trace;

	char log_dir[PATH_MAX];
	char run_dir[PATH_MAX];
	bool shares_weights;
	bool disable;

	struct policy_origin origins[POLICY_KEY_COUNT];
	/* Something that was ignored and may be a mistake, or empty. */
	char warning[POLICY_MESSAGE_MAX];
};

/* What the command line adds. The library has none. */
struct policy_flags {
	const char *values[POLICY_KEY_COUNT];
	/* No process will run under this policy, so a table needs no CUSHION_PARTITION. */
	bool partition_is_optional;
};

/* One line with no "cushion: " prefix and no control characters. */
struct policy_error {
	char message[POLICY_MESSAGE_MAX];
};

/*
 * `flags` may be null. CUSHION_DISABLE=1 in the environment or as a flag always succeeds: nothing
 * else is read, and the other keys keep their defaults.
 */
bool policy_load(struct policy *policy, const struct policy_flags *flags,
                 struct policy_error *error);

/* Creates the folder where tenants meet. Returns an O_CLOEXEC descriptor of it, or -1. */
int policy_open_run_dir(const struct policy *policy, struct policy_error *error);

/* The same for logs. `path` gets `log_dir`, or a private folder if the default one is unusable. */
int policy_open_log_dir(const struct policy *policy, char path[PATH_MAX],
                        struct policy_error *error);

bool policy_allows_device(const struct policy *policy, int ordinal, const unsigned char uuid[16]);

/* An index outside the table, such as POLICY_PARTITION_AUTO, gets the value that names none. */
enum policy_priority policy_priority_in(const struct policy *policy, int partition_index);

/* The cap in bytes on a GPU of `gpu_bytes`, and never above that. 0 means no cap. */
uint64_t policy_memory_in(const struct policy *policy, int partition_index, uint64_t gpu_bytes);

/* The same in two steps. */
const struct policy_entry *policy_memory_entry(const struct policy *policy, int partition_index);
uint64_t policy_entry_bytes(const struct policy_entry *entry, uint64_t gpu_bytes);

bool policy_memory_is_by_partition(const struct policy *policy);

/* Whether CUSHION_MEMORY caps any partition. */
bool policy_limits_memory(const struct policy *policy);

const char *policy_priority_name(enum policy_priority priority);

/* 0 for off. */
static inline unsigned policy_hang_after_ms(const struct policy *policy)
{
	return policy->hang_is_off ? 0 : policy->hang_after_ms ?: 60000;
}

static inline bool policy_limits_devices(const struct policy *policy)
{
	return policy->device_count;
}

static inline bool policy_sms_given(struct policy_sms sms)
{
	return sms.count || sms.share;
}

/* Whether CUSHION_SMS or CUSHION_PARTITIONS confines the process. */
static inline bool policy_limits_sms(const struct policy *policy)
{
	return policy_sms_given(policy->sms) || policy->partition_count;
}

static inline bool policy_needs_split(const struct policy *policy)
{
	return policy_limits_sms(policy) || policy_sms_given(policy->min_sms);
}
