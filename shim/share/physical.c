#include "shim/share/physical.h"

#include "shim/driver.h"
#include "shim/share/descriptors.h"

#include <sys/param.h>

CUresult physical_allow(CUdeviceptr start, size_t size, uint64_t gpus, bool writes)
{
	CUmemAccessDesc access[64];
	size_t count = 0;

	for (; gpus; gpus &= gpus - 1)
		access[count++] = (CUmemAccessDesc){
			{CU_MEM_LOCATION_TYPE_DEVICE, .id = __builtin_ctzll(gpus)},
			writes ? CU_MEM_ACCESS_FLAGS_PROT_READWRITE
			       : CU_MEM_ACCESS_FLAGS_PROT_READ};
	return count ? driver_real.cuMemSetAccess(start, size, access, count) : CUDA_SUCCESS;
}

CUresult physical_map_all(CUdeviceptr start, const struct memory *list, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		CUresult result = driver_real.cuMemMap(start + i * PAGE_BYTES, PAGE_BYTES, 0,
		                                       list[i].handle, 0);

		if (result && i)
			driver_real.cuMemUnmap(start, i * PAGE_BYTES);
		if (result)
			return result;
	}
	return CUDA_SUCCESS;
}

CUresult physical_create(const struct desk *desk, struct memory *list, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		CUresult result =
			driver_real.cuMemCreate(&list[i].handle, PAGE_BYTES, &desk->properties, 0);

		list[i].descriptor = -1;
		if (result) {
			physical_release(list, i);
			return result;
		}
	}
	return CUDA_SUCCESS;
}

void physical_release(const struct memory *list, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (list[i].handle)
			driver_real.cuMemRelease(list[i].handle);
		descriptor_close(list[i].descriptor);
	}
}

static bool is_private(struct memory memory)
{
	return memory.descriptor < 0;
}

/* Returns what was there. */
static struct memory exchange(struct page *page, struct memory memory)
{
	struct memory old = page->memory;

	page->arena->shape.desk->shared_pages += is_private(old) - is_private(memory);
	page->memory = memory;
	page->state = !memory.handle       ? PAGE_ABSENT
	              : is_private(memory) ? PAGE_PRIVATE
	                                   : PAGE_SHARED;
	return old;
}

CUresult physical_install(struct arena *arena, CUdeviceptr start, const struct memory *list,
                          size_t count)
{
	size_t first = (start - arena->shape.start) / PAGE_BYTES;
	CUresult result = physical_map_all(start, list, count);

	if (result)
		return result;
	pthread_mutex_lock(&arena->lock);
	for (size_t i = 0; i < count; i++) {
		arena->pages[first + i] =
			(struct page){arena, .touched = arena_clock, .memory = NO_MEMORY};
		exchange(&arena->pages[first + i], list[i]);
	}
	arena->page_count = MAX(arena->page_count, first + count);
	arena_unlock(arena);
	return CUDA_SUCCESS;
}

/* One call covers each run of pages that get the same access. */
CUresult physical_grant(CUdeviceptr start, size_t size, uint64_t gpus)
{
	struct page *pages = arena_page_at(start);
	size_t count = pages_in(size);

	for (size_t first = 0, end = 0; first < count; first = end) {
		bool writes = is_private(pages[first].memory);

		while (end < count && is_private(pages[end].memory) == writes)
			end++;

		CUresult result = physical_allow(start + first * PAGE_BYTES,
		                                 (end - first) * PAGE_BYTES, gpus, writes);

		if (result)
			return result;
		for (size_t i = first; i < end; i++)
			pages[i].gpus |= gpus;
	}
	return CUDA_SUCCESS;
}

struct memory physical_remove(struct page *page)
{
	driver_real.cuMemUnmap(page_address(page), PAGE_BYTES);
	pthread_mutex_lock(&page->arena->lock);

	struct memory memory = exchange(page, NO_MEMORY);

	arena_unlock(page->arena);
	return memory;
}

static CUresult map_at(const struct page *page, struct memory memory)
{
	CUdeviceptr address = page_address(page);
	CUresult result = physical_map_all(address, &memory, 1);

	if (!result &&
	    (result = physical_allow(address, PAGE_BYTES, page->gpus, is_private(memory))))
		driver_real.cuMemUnmap(address, PAGE_BYTES);
	return result;
}

CUresult physical_replace(struct page *page, struct memory memory)
{
	CUresult result = driver_real.cuMemUnmap(page_address(page), PAGE_BYTES);

	if (result)
		return result;
	if ((result = map_at(page, memory))) {
		map_at(page, page->memory);
		return result;
	}
	memory = exchange(page, memory);
	physical_release(&memory, 1);
	return CUDA_SUCCESS;
}

void physical_freeze(struct page *page)
{
	int descriptor;

	if (physical_export(page, &descriptor) || (descriptor = descriptor_keep(descriptor)) < 0)
		return;
	if (physical_allow(page_address(page), PAGE_BYTES, page->gpus, false)) {
		physical_allow(page_address(page), PAGE_BYTES, page->gpus, true);
		descriptor_close(descriptor);
		return;
	}
	exchange(page, (struct memory){page->memory.handle, descriptor});
}

CUresult physical_export(const struct page *page, int *descriptor)
{
	return driver_real.cuMemExportToShareableHandle(
		descriptor, page->memory.handle, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 0);
}

CUresult physical_import(struct memory *memory)
{
	return driver.cuMemImportFromShareableHandle(&memory->handle,
	                                             (void *)(intptr_t)memory->descriptor,
	                                             CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR);
}
