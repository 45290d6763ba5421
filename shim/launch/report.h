/* Findings about a launch. */
#pragma once

#include "shim/code/kernel.h"
#include "shim/log/log.h"

/*
 * Writes "LIBRARY launched KERNEL " and then the format, with the fields that name both. For a
 * library call, `kernel` is null and `fields` starts with the text field `call`.
 */
[[gnu::format(printf, 5, 6)]] void report_launch(const char *event, uint64_t key,
                                                 const struct kernel *kernel,
                                                 const struct log_field *fields, const char *format,
                                                 ...);
