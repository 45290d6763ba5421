#include "recorder/symbol.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): from libsupc++. */
char *__cxa_demangle(const char *symbol, char *buffer, size_t *length, int *status);

/* The parameter list is the last thing in brackets. */
static size_t length_without_parameters(const char *name)
{
	size_t length = strlen(name);
	int depth = 0;

	for (size_t i = length; i-- > 0 && (depth || name[i] == ')');) {
		depth += (name[i] == ')') - (name[i] == '(');
		if (!depth)
			return i;
	}
	return length;
}

void symbol_demangle(const char *symbol, struct kernel_name *name)
{
	int status;
	/* Without the check, a kernel called "f" would come back as "float". */
	char *demangled = strncmp(symbol, "_Z", 2)
	                          ? nullptr
	                          : __cxa_demangle(symbol, nullptr, nullptr, &status);
	const char *text = demangled ?: *symbol ? symbol : "an unnamed kernel";

	snprintf(name->full, sizeof(name->full), "%s", text);
	text += strncmp(text, "void ", 5) ? 0 : 5;
	snprintf(name->brief, sizeof(name->brief), "%.*s", (int)length_without_parameters(text),
	         text);
	free(demangled);
}
