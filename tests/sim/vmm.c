/* Memory that can be mapped twice, and so lives in a file: VMM handles and IPC. */
#include "tests/sim/memory.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

struct physical {
	int file;
	size_t size;
	unsigned references;
	CUmemAllocationProp properties;
	bool is_imported;
};

struct exported {
	pid_t process;
	int file;
	size_t size;
	CUdevice gpu;
};

static int new_file(size_t size)
{
	int file = memfd_create("simulated GPU memory", MFD_CLOEXEC);

	if (file < 0 || ftruncate(file, (off_t)size))
		core_die("cannot make a memory file: %m");
	return file;
}

static void *map_file(CUdeviceptr at, size_t size, int file)
{
	void *start =
		mmap((void *)at, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file, 0);

	if (start == MAP_FAILED)
		core_die("cannot map a memory file: %m");
	return start;
}

CUresult
impl_cuMemGetAllocationGranularity(size_t *granularity,
                                   [[maybe_unused]] const CUmemAllocationProp *properties,
                                   [[maybe_unused]] CUmemAllocationGranularity_flags option)
{
	*granularity = GRANULE;
	return CUDA_SUCCESS;
}

CUresult impl_cuMemAddressReserve(CUdeviceptr *address, size_t size, size_t alignment,
                                  [[maybe_unused]] CUdeviceptr hint, unsigned long long flags)
{
	REQUIRE(size && size % GRANULE == 0 && !flags, INVALID_VALUE);
	*address = (CUdeviceptr)memory_reserve(size, alignment > GRANULE ? alignment : GRANULE);
	REQUIRE(*address, OUT_OF_MEMORY);
	return CUDA_SUCCESS;
}

CUresult impl_cuMemAddressFree(CUdeviceptr address, size_t size)
{
	REQUIRE(!memory_find(address, 1) && !munmap((void *)address, size), INVALID_VALUE);
	return CUDA_SUCCESS;
}

CUresult impl_cuMemCreate(CUmemGenericAllocationHandle *handle, size_t size,
                          const CUmemAllocationProp *properties, unsigned long long flags)
{
	REQUIRE(properties && size && size % GRANULE == 0 && !flags, INVALID_VALUE);
	REQUIRE(properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE, NOT_SUPPORTED);
	TRY(device_check(properties->location.id));
	struct physical physical = {settings.common_memory ? common_new_file(size) : new_file(size),
	                            size, 1, *properties, false};
	REQUIRE(physical.file >= 0, OUT_OF_MEMORY);
	*handle = (CUmemGenericAllocationHandle)keep_copy(&physical, sizeof(physical));
	return CUDA_SUCCESS;
}

CUresult impl_cuMemRelease(CUmemGenericAllocationHandle handle)
{
	struct physical *physical = (struct physical *)handle;

	REQUIRE(physical && physical->references, INVALID_VALUE);
	if (!--physical->references)
		close(physical->file);
	return CUDA_SUCCESS;
}

CUresult impl_cuMemExportToShareableHandle(void *descriptor, CUmemGenericAllocationHandle handle,
                                           CUmemAllocationHandleType type,
                                           [[maybe_unused]] unsigned long long flags)
{
	const struct physical *physical = (struct physical *)handle;

	REQUIRE(physical && physical->references && !physical->is_imported, INVALID_VALUE);
	REQUIRE(type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR &&
	                physical->properties.requestedHandleTypes & type,
	        INVALID_VALUE);
	*(int *)descriptor = fcntl(physical->file, F_DUPFD_CLOEXEC, 0);
	REQUIRE(*(int *)descriptor >= 0, OPERATING_SYSTEM);
	return CUDA_SUCCESS;
}

/* The memory counts as the current context's GPU's. */
CUresult impl_cuMemImportFromShareableHandle(CUmemGenericAllocationHandle *handle, void *descriptor,
                                             CUmemAllocationHandleType type)
{
	struct physical physical = {.references = 1, .is_imported = true};
	struct stat status;

	TRY(context_check(thread.current));
	REQUIRE(type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR &&
	                !fstat((int)(intptr_t)descriptor, &status),
	        INVALID_VALUE);
	physical.file = fcntl((int)(intptr_t)descriptor, F_DUPFD_CLOEXEC, 0);
	REQUIRE(physical.file >= 0, OPERATING_SYSTEM);
	physical.size = status.st_size;
	physical.properties.location =
		(CUmemLocation){CU_MEM_LOCATION_TYPE_DEVICE, .id = thread.current->gpu};
	*handle = (CUmemGenericAllocationHandle)keep_copy(&physical, sizeof(physical));
	return CUDA_SUCCESS;
}

CUresult impl_cuMemGetAllocationPropertiesFromHandle(CUmemAllocationProp *properties,
                                                     CUmemGenericAllocationHandle handle)
{
	REQUIRE(handle, INVALID_VALUE);
	*properties = ((struct physical *)handle)->properties;
	return CUDA_SUCCESS;
}

CUresult impl_cuMemMap(CUdeviceptr address, size_t size, size_t offset,
                       CUmemGenericAllocationHandle handle, unsigned long long flags)
{
	struct physical *physical = (struct physical *)handle;

	REQUIRE(physical && physical->references && !flags, INVALID_VALUE);
	REQUIRE(address && address % GRANULE == 0 && !memory_find(address, 1), INVALID_VALUE);
	REQUIRE(!offset && size == physical->size, NOT_SUPPORTED);
	void *start = map_file(address, size, physical->file);
	memory_adopt(MEMORY_MAPPED, start, size, physical->properties.location.id, nullptr)
		->handle = handle;
	physical->references++;
	return CUDA_SUCCESS;
}

static CUresult find_mapping(CUdeviceptr address, struct allocation **mapping)
{
	*mapping = memory_find(address, 1);
	REQUIRE(*mapping && (*mapping)->kind == MEMORY_MAPPED, INVALID_VALUE);
	return CUDA_SUCCESS;
}

/* It does not wait for work. */
CUresult impl_cuMemUnmap(CUdeviceptr address, size_t size)
{
	struct allocation *mapping;

	for (CUdeviceptr at = address; at < address + size; at += mapping->size) {
		TRY(find_mapping(at, &mapping));
		REQUIRE(mapping->start == at && at + mapping->size <= address + size,
		        INVALID_VALUE);
		memory_release(mapping);
		if (mmap((void *)at, mapping->size, PROT_NONE,
		         MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE, -1,
		         0) == MAP_FAILED)
			core_die("cannot unmap a memory file: %m");
		TRY(impl_cuMemRelease(mapping->handle));
	}
	return CUDA_SUCCESS;
}

static CUresult grant(struct allocation *mapping, const CUmemAccessDesc *access)
{
	TRY(device_check(access->location.id));
	REQUIRE(access->location.id == mapping->gpu || settings.peer, INVALID_DEVICE);
	unsigned bit = 1U << access->location.id;
	mapping->readers = (mapping->readers & ~bit) | (access->flags ? bit : 0);
	mapping->writers = (mapping->writers & ~bit) |
	                   (access->flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE ? bit : 0);
	return CUDA_SUCCESS;
}

CUresult impl_cuMemSetAccess(CUdeviceptr address, size_t size, const CUmemAccessDesc *access,
                             size_t count)
{
	struct allocation *mapping;

	for (CUdeviceptr at = address; at < address + size; at = mapping->start + mapping->size) {
		TRY(find_mapping(at, &mapping));
		for (size_t i = 0; i < count; i++)
			TRY(grant(mapping, &access[i]));
	}
	return CUDA_SUCCESS;
}

CUresult impl_cuMemGetAccess(unsigned long long *flags, const CUmemLocation *location,
                             CUdeviceptr address)
{
	struct allocation *mapping;

	TRY(find_mapping(address, &mapping));
	TRY(device_check(location->id));
	*flags = mapping->writers >> location->id & 1 ? CU_MEM_ACCESS_FLAGS_PROT_READWRITE
	                                              : mapping->readers >> location->id & 1;
	return CUDA_SUCCESS;
}

CUresult impl_cuMemRetainAllocationHandle(CUmemGenericAllocationHandle *handle, void *address)
{
	struct allocation *mapping;

	TRY(find_mapping((CUdeviceptr)address, &mapping));
	*handle = mapping->handle;
	((struct physical *)*handle)->references++;
	return CUDA_SUCCESS;
}

CUresult impl_cuIpcGetMemHandle(CUipcMemHandle *handle, CUdeviceptr address)
{
	struct allocation *found = memory_find(address, 1);

	REQUIRE(handle && found && found->kind == MEMORY_DEVICE, INVALID_VALUE);
	if (!found->file) {
		found->file = new_file(found->size);
		if (write(found->file, (void *)found->start, found->size) != (ssize_t)found->size)
			core_die("cannot fill a memory file: %m");
		map_file(found->start, found->size, found->file);
	}
	*handle = (CUipcMemHandle){};
	memcpy(handle, &(struct exported){getpid(), found->file, found->size, found->gpu},
	       sizeof(struct exported));
	return CUDA_SUCCESS;
}

/* A process cannot open its own handle. */
CUresult impl_cuIpcOpenMemHandle_v2(CUdeviceptr *address, CUipcMemHandle handle,
                                    [[maybe_unused]] unsigned flags)
{
	struct exported exported;
	struct allocation *imported;
	CUcontext context;
	char path[64];

	memcpy(&exported, &handle, sizeof(exported));
	TRY(context_current_real(&context));
	REQUIRE(exported.process != getpid(), INVALID_CONTEXT);
	REQUIRE(exported.gpu == context->gpu || settings.peer, PEER_ACCESS_UNSUPPORTED);
	snprintf(path, sizeof(path), "/proc/%d/fd/%d", exported.process, exported.file);
	int file = open(path, O_RDWR | O_CLOEXEC);
	REQUIRE(file >= 0, INVALID_VALUE);
	CUresult result =
		memory_allocate(MEMORY_IMPORTED, exported.size, exported.gpu, context, &imported);
	if (!result)
		*address = (CUdeviceptr)map_file(imported->start, exported.size, file);
	close(file);
	return result;
}

CUresult impl_cuIpcCloseMemHandle(CUdeviceptr address)
{
	return memory_free(address, MEMORY_IMPORTED);
}
