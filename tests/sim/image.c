/* Reads the declarations of PTX text: entries, their parameters, and global variables. */
#include "tests/sim/module.h"

#include <ctype.h>
#include <stdlib.h>

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_$"

struct declaration {
	const char *name;
	size_t size, alignment;
	uint64_t initial;
};

static const char *skip_space(const char *text)
{
	return text + strspn(text, " \t\r\n");
}

static const char *read_name(const char **text)
{
	size_t length = strspn(*text, NAME_CHARACTERS);
	char *name = memcpy(keep(length + 1), *text, length);

	*text = skip_space(*text + length);
	return name;
}

/* Reads what follows the state space in ".param .align 8 .b8 name[24]" or ".global .u32 x = 7". */
static struct declaration read_declaration(const char *text)
{
	struct declaration found = {};
	char *end;

	for (text = skip_space(text); *text == '.'; text = skip_space(text)) {
		if (!strncmp(text, ".align", strlen(".align"))) {
			size_t alignment = strtoul(text + strlen(".align"), &end, 10);

			/* After the type, it describes what a pointer points to. */
			found.alignment = found.size ? found.alignment : alignment;
			text = end;
			continue;
		}
		if (text[1] && isdigit((unsigned char)text[2]))
			found.size = strtoul(text + 2, nullptr, 10) / 8;
		text += 1 + strspn(text + 1, NAME_CHARACTERS);
	}
	found.alignment = found.alignment ? found.alignment : found.size;
	found.name = read_name(&text);
	if (*text == '[')
		found.size *= strtoul(text + 1, nullptr, 10);
	if (*text == '=')
		found.initial = strtoull(text + 1, nullptr, 0);
	return found;
}

/* What follows the next `directive` that is a word of its own, or null. */
static const char *after_directive(const char *ptx, const char *from, const char *directive)
{
	for (const char *at = from; (at = strstr(at, directive)); at++)
		if (at == ptx || !strchr(NAME_CHARACTERS, at[-1]))
			return at + strlen(directive);
	return nullptr;
}

static CUresult read_entry(const char *ptx, const char *text, struct entry *entry)
{
	text = skip_space(text);
	entry->name = read_name(&text);
	const char *end = *text == '(' ? strchr(text, ')') : text;
	REQUIRE(end, INVALID_PTX);
	while ((text = after_directive(ptx, text, ".param")) && text < end) {
		struct declaration param = read_declaration(text);

		REQUIRE(param.size && entry->param_count < ENTRY_PARAMS_MAX, INVALID_PTX);
		size_t offset =
			(entry->size + param.alignment - 1) / param.alignment * param.alignment;
		entry->params[entry->param_count++] = (struct param){offset, param.size};
		entry->size = offset + param.size;
	}
	return CUDA_SUCCESS;
}

CUresult image_read(const char *ptx, const struct image **result)
{
	REQUIRE(ptx, INVALID_VALUE);
	REQUIRE(strstr(ptx, ".version"), INVALID_IMAGE);
	struct image *image = keep(sizeof(*image));
	for (const char *at = ptx; (at = after_directive(ptx, at, ".entry"));) {
		REQUIRE(image->entry_count < IMAGE_ENTRIES_MAX, INVALID_PTX);
		TRY(read_entry(ptx, at, &image->entries[image->entry_count++]));
	}
	for (const char *at = ptx; (at = after_directive(ptx, at, ".global"));) {
		struct declaration global = read_declaration(at);

		REQUIRE(image->global_count < IMAGE_GLOBALS_MAX, INVALID_PTX);
		if (global.size)
			image->globals[image->global_count++] =
				(struct global){global.name, global.size, global.initial};
	}
	*result = image;
	return CUDA_SUCCESS;
}
