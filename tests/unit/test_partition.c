#include "policy/partition.h"
#include "tests/unit/loading.h"

static struct partition_plan plan;
static struct sm_split last_split;

/* Gives the splits measured on an H100. Sizes that were not measured share out its 15 groups. */
static bool split_h100(void *, unsigned size, struct sm_split *split)
{
	size = size ?: 8;
	if (size != 2 && size % 8)
		return false;

	unsigned groups = size == 2 ? 66 : size == 16 ? 8 : 120 / size;

	*split = last_split = (struct sm_split){132, size, groups, 132 - groups * size};
	return true;
}

static void assert_disjoint(void)
{
	for (unsigned unit = 0; unit < SM_UNITS_MAX; unit++) {
		unsigned owners = 0;

		for (unsigned i = 0; i < plan.count; i++)
			owners += sm_set_has(&plan.grants[i].set, unit);
		assert_in_range(owners, 0, unit < plan.split.groups + !!plan.split.spare);
	}
}

/* The SMs of each grant, or the error. */
static const char *grants(const char *file)
{
	struct policy_error error;
	const char *sizes = "";

	assert_loads(file);
	if (!partition_plan(&policy, split_h100, nullptr, &plan, &error))
		return formatted("%s", error.message);
	assert_memory_equal(&plan.split, &last_split, sizeof(last_split));
	assert_disjoint();
	for (unsigned i = 0; i < plan.count; i++)
		sizes = formatted("%s%s%u", sizes, i ? " " : "",
		                  sm_set_count(&plan.split, &plan.grants[i].set));
	return sizes;
}

#define TABLE(table) "CUSHION_PARTITION=0\nCUSHION_PARTITIONS=" table "\n"

TEST(a_cap_is_rounded_up_to_the_step)
{
	assert_string_equal(grants(""), "132");
	assert_string_equal(grants("CUSHION_SMS=10"), "16");
	assert_int_equal(plan.grants[0].requested, 10);
	assert_string_equal(grants("CUSHION_SMS=40"), "40");
	assert_string_equal(grants("CUSHION_SMS=25%"), "40");
	assert_string_equal(grants("CUSHION_SMS=120"), "120");
	assert_string_equal(grants("CUSHION_SMS=121"), "124");
	assert_string_equal(grants("CUSHION_SMS=500"), "132");
	assert_string_equal(grants("CUSHION_SMS=10\nCUSHION_SM_STEP=2"), "10");
}

TEST(named_partitions_use_the_spare_sms_for_the_rest_or_to_fit)
{
	assert_string_equal(grants(TABLE("a:32,b:rest")), "32 100");
	assert_string_equal(grants(TABLE("a:rest,b:120")), "12 120");
	assert_string_equal(grants(TABLE("a:30,b:40")), "32 40");
	assert_string_equal(grants(TABLE("a:64,b:64")), "64 68");
	assert_string_equal(grants(TABLE("a:10,b:120")), "12 120");
}

TEST(shares_are_rounded_down_only_to_fit)
{
	assert_string_equal(grants(TABLE("a:25%,b:rest")), "40 92");
	assert_string_equal(grants(TABLE("a:25%,b:25%,c:25%,d:25%")), "32 32 32 36");
}

TEST(equal_partitions_are_as_large_as_the_gpu_allows)
{
	assert_string_equal(grants(TABLE("8")), "16 16 16 16 16 16 16 16");
	assert_string_equal(grants(TABLE("2")), "64 64");
	assert_string_equal(grants(TABLE("2") "CUSHION_SMS=16"), "16 16");
	assert_string_equal(grants(TABLE("3")), "40 40 40");
	assert_int_equal(plan.split.group_size, 8);
	assert_string_equal(grants(TABLE("4")), "32 32 32 32");
	assert_string_equal(grants(TABLE("2") "CUSHION_SM_STEP=2"), "66 66");
}

TEST(a_table_that_does_not_fit_names_the_step)
{
	assert_contains(grants(TABLE("16")), "CUSHION_SM_STEP");
	assert_contains(grants(TABLE("a:66,b:66")), "CUSHION_SM_STEP");
	assert_contains(grants(TABLE("a:128,b:rest")), "CUSHION_SM_STEP");
	assert_contains(grants("CUSHION_SM_STEP=3"), "CUSHION_SM_STEP");
	assert_string_equal(grants(TABLE("a:66,b:66") "CUSHION_SM_STEP=2"), "66 66");
}

TEST(a_cap_stays_inside_its_partition)
{
	assert_string_equal(grants(TABLE("a:32,b:rest") "CUSHION_SMS=40"), "32 40");
	assert_true(sm_set_has(&plan.grants[1].set, 4));
	assert_string_equal(grants(TABLE("a:32,b:rest") "CUSHION_SMS=8"), "8 8");
	assert_true(sm_set_has(&plan.grants[1].set, 4));
}

TEST(the_count_shown_is_never_above_the_grant)
{
	grants(TABLE("a:rest,b:32"));
	assert_int_equal(plan.shown, 100);
	grants(TABLE("a:rest,b:32") "CUSHION_PARTITION=auto");
	assert_int_equal(plan.shown, 32);
	grants(TABLE("a:rest,b:32") "CUSHION_MIN_SMS=40");
	assert_int_equal(plan.shown, 40);
	assert_contains(grants(TABLE("a:32,b:rest") "CUSHION_MIN_SMS=40"), "only 32 are granted");
}

/* Places a context in the whole plan, and returns how many of its units were already in use. */
static unsigned place(unsigned users[SM_UNITS_MAX], unsigned sms, unsigned expected)
{
	struct sm_set set = partition_place(&plan.split, &plan.grants[0].set, users, sms);
	unsigned shared = 0;

	assert_int_equal(sm_set_count(&plan.split, &set), expected);
	for (unsigned unit = 0; unit < SM_UNITS_MAX; unit++)
		if (sm_set_has(&set, unit))
			shared += users[unit]++ > 0;
	return shared;
}

TEST(contexts_are_placed_apart_while_they_fit)
{
	unsigned users[SM_UNITS_MAX] = {};

	grants("");
	assert_int_equal(place(users, 10, 16), 0);
	assert_int_equal(place(users, 40, 40), 0);
	assert_int_equal(place(users, 70, 76), 0);
	assert_int_equal(place(users, 16, 16), 2);
	grants("CUSHION_SMS=32");
	assert_int_equal(place(users, 40, 32), 4);
}
