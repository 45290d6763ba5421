/*
 * Counting and choosing the units of one split.
 */
#include "policy/partition.h"

#include <sys/param.h>

static unsigned unit_size(const struct sm_split *split, unsigned unit)
{
	return unit < split->groups ? split->group_size : split->spare;
}

unsigned sm_set_count(const struct sm_split *split, const struct sm_set *set)
{
	unsigned sms = 0;

	for (unsigned unit = 0; unit <= split->groups; unit++)
		if (sm_set_has(set, unit))
			sms += unit_size(split, unit);
	return sms;
}

/* The group of `within`, below `end`, that is not yet taken and has the fewest users, or `end`. */
static unsigned least_used(const struct sm_set *within, const struct sm_set *taken,
                           const unsigned users[SM_UNITS_MAX], unsigned end)
{
	unsigned best = end;

	for (unsigned unit = 0; unit < end; unit++)
		if (sm_set_has(within, unit) && !sm_set_has(taken, unit) &&
		    (best == end || users[unit] < users[best]))
			best = unit;
	return best;
}

/* Adds groups up to `sms`. Returns the most users of any, or UINT_MAX if there are too few. */
static unsigned fill(const struct sm_split *split, const struct sm_set *within,
                     const unsigned users[SM_UNITS_MAX], unsigned sms, struct sm_set *set)
{
	unsigned most_users = 0;

	while (sm_set_count(split, set) < sms) {
		unsigned group = least_used(within, set, users, split->groups);

		if (group == split->groups)
			return UINT_MAX;
		sm_set_add(set, group);
		most_users = MAX(most_users, users[group]);
	}
	return most_users;
}

struct sm_set partition_place(const struct sm_split *split, const struct sm_set *within,
                              const unsigned users[SM_UNITS_MAX], unsigned sms)
{
	struct sm_set plain = {}, with_spare = {};
	unsigned crowd = fill(split, within, users, sms, &plain);

	if (!split->spare || !sm_set_has(within, split->groups))
		return plain;

	/* The spare SMs make an odd size, so they are for when groups run out or are busier. */
	sm_set_add(&with_spare, split->groups);
	unsigned crowd_with_spare = fill(split, within, users, sms, &with_spare);

	return crowd == UINT_MAX || MAX(crowd_with_spare, users[split->groups]) < crowd ? with_spare
	                                                                                : plain;
}
