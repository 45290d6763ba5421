/* CUSHION_MPS, and this process as a client of MPS. */
#pragma once

/* Before cuInit, which is when the driver looks for a daemon. */
void mps_prepare(void);

/* Once the log is open. Stops the program if CUSHION_MPS was not met. */
void mps_confirm(void);

/* Drivers before CUDA 12.3 do not say, and give false. */
bool mps_is_client(void);

/*
 * Before an exit with work still on the GPU, which would leave the server and its other clients in
 * an undefined state. Any thread may call it: it makes no CUDA call, and its waits are bounded.
 */
void mps_leave(void);

/* Another thread has called that, and is about to end the process. */
bool mps_is_leaving(void);
