/*
 * Built twice: as a library that shows where it was loaded, and as a statically linked program.
 */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

[[gnu::constructor]] static void announce(void)
{
	if (getenv("ANNOUNCE") && strcmp(program_invocation_short_name, "cushion") != 0)
		printf("loaded into %s\n", program_invocation_short_name);
}

int main(void)
{
	return puts("static program") < 0;
}
