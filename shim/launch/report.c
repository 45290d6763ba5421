#include "shim/launch/report.h"

#include "recorder/symbol.h"
#include "shim/caller.h"

#include <stdarg.h>
#include <stdio.h>

void report_launch(const char *event, uint64_t key, const struct kernel *kernel,
                   const struct log_field *fields, const char *format, ...)
{
	struct caller caller = caller_find();
	struct kernel_name name;
	struct log_field all[12] = {
		LOG_TEXT("library", caller.library),
		LOG_TEXT("symbol", kernel ? kernel->symbol : nullptr),
		LOG_TEXT("kernel", kernel ? name.full : nullptr),
	};
	char rest[512];
	va_list arguments;

	if (kernel)
		symbol_demangle(kernel->symbol, &name);
	for (size_t i = 0; fields[i].key && i + 4 < ARRAY_SIZE(all); i++)
		all[i + 3] = fields[i];
	va_start(arguments, format);
	vsnprintf(rest, sizeof(rest), format, arguments);
	va_end(arguments);
	log_finding(event, key, all, "%s %s %s %s", caller.library, kernel ? "launched" : "called",
	            kernel ? name.brief : fields[0].text, rest);
}
