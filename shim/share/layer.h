/* Putting the functions of this folder in place of the driver's. */
#pragma once

#include "shim/driver.h"

/* The generator reads these too, and intercepts each function that is named. */
#define LAYER(name) (driver.name = driver_has(name) ? layer_##name : driver.name)

/* Needed with sharing off too, by a process that opens a worker's IPC handle. */
void ipc_layer_imports(void);
void query_layer_ranges(void);

void allocate_layer(void);
void segments_layer(void);
void bindings_layer(void);
void ipc_layer_exports(void);
void kernels_layer(void);
/* Generated: copies, sets, graph nodes and all else that needs its memory to stay mapped. */
void calls_layer(void);
