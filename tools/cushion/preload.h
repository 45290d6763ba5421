#pragma once

/* Finds libcushion.so, proves that it loads, and puts it last in LD_PRELOAD. Complains if not. */
bool preload_library(void);
