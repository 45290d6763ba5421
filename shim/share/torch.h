/*
 * PyTorch packs many tensors into each allocation, and reuses their memory with no driver call. Its
 * allocator tells its profiler of every block, through a function that can be interposed. That
 * gives each pointer its exact extent. Without these reports an allocation counts as one buffer,
 * which is safe but saves less.
 */
#pragma once

void torch_listen(bool listens);

/* Whether PyTorch's allocator made the current driver call. It walks the stack. */
bool torch_is_calling(void);
