#include "shim/code/image.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

static size_t elf_size(const char *image)
{
	Elf64_Ehdr header;
	Elf64_Shdr section;

	memcpy(&header, image, sizeof(header));

	size_t size = MAX(header.e_shoff + (size_t)header.e_shnum * header.e_shentsize,
	                  header.e_phoff + (size_t)header.e_phnum * header.e_phentsize);

	/* NVIDIA's own section types may have a size and no bytes, so only these are counted. */
	for (size_t i = 0; i < header.e_shnum; i++) {
		memcpy(&section, image + header.e_shoff + i * header.e_shentsize, sizeof(section));
		if (section.sh_type == SHT_PROGBITS)
			size = MAX(size, section.sh_offset + section.sh_size);
	}
	return size;
}

void *image_duplicate(const void *image)
{
	if (strncmp(image, ELFMAG, SELFMAG) != 0)
		return strstr(image, ".version") ? strdup(image) : nullptr;

	size_t size = elf_size(image);
	void *copy = malloc(size);

	return copy ? memcpy(copy, image, size) : nullptr;
}
