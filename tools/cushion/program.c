/*
 * Looks at a program before it runs. What cannot be found or read here is left for exec to report.
 */
#include "tools/cushion/program.h"

#include "policy/text.h"

#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

/* Linux follows this many #! lines, and reads this much of each. */
#define INTERPRETERS_MAX 4
#define SHEBANG_MAX 256

/* This command's own ELF header, from the linker. */
extern const ElfW(Ehdr) __ehdr_start;

bool program_is_runnable(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 && S_ISREG(status.st_mode) && eaccess(path, X_OK) == 0;
}

static bool search_path(const char *name, char path[PATH_MAX])
{
	const char *folder = getenv("PATH") ?: "/bin:/usr/bin";

	if (strchr(name, '/'))
		return snprintf(path, PATH_MAX, "%s", name) < PATH_MAX;
	for (;; folder++) {
		int length = (int)strcspn(folder, ":");

		snprintf(path, PATH_MAX, "%.*s%s/%s", length, folder, length ? "" : ".", name);
		if (program_is_runnable(path))
			return true;
		if (!*(folder += length))
			return false;
	}
}

static bool follow_shebang(char path[PATH_MAX])
{
	char line[SHEBANG_MAX] = "", word[SHEBANG_MAX] = "";
	FILE *file = fopen(path, "re");

	if (!file)
		return false;

	bool is_script = fgets(line, sizeof(line), file) && text_starts_with(line, "#!");

	fclose(file);
	if (!is_script || sscanf(line, "#! %255[^ \t\n] %255s", path, word) < 1)
		return false;
	/* env only finds the real interpreter. */
	return strcmp(basename(path), "env") != 0 || !text_is_word(word[0]) ||
	       search_path(word, path);
}

static bool gains_privilege(const char *path)
{
	struct statvfs mount;
	struct stat status;

	if (stat(path, &status) != 0 || statvfs(path, &mount) != 0 || mount.f_flag & ST_NOSUID)
		return false;
	if (getuid() != 0 && getxattr(path, "security.capability", nullptr, 0) > 0)
		return true;
	if (prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1)
		return false;
	return (status.st_mode & S_ISUID && status.st_uid != getuid()) ||
	       (status.st_mode & S_ISGID && status.st_gid != getgid());
}

static bool is_static(int file, const ElfW(Ehdr) * header)
{
	for (unsigned i = 0; i < header->e_phnum; i++) {
		ElfW(Phdr) segment;
		off_t offset = (off_t)(header->e_phoff + i * sizeof(segment));

		if (pread(file, &segment, sizeof(segment), offset) != sizeof(segment) ||
		    segment.p_type == PT_INTERP)
			return false;
	}
	return true;
}

/* The loader, run as a program, names no interpreter and still preloads. */
static bool is_loader(const char *path)
{
	return text_starts_with(basename(path), "ld-") || text_equal(basename(path), "ld.so");
}

static const char *elf_obstacle(int file, const char *path)
{
	ElfW(Ehdr) header;

	if (pread(file, &header, sizeof(header), 0) != sizeof(header) ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
		return nullptr;
	if (header.e_ident[EI_CLASS] != __ehdr_start.e_ident[EI_CLASS] ||
	    header.e_machine != __ehdr_start.e_machine)
		return "is built for another architecture";
	return is_static(file, &header) && !is_loader(path) ? "is statically linked" : nullptr;
}

bool program_find_python(const char *name, char path[PATH_MAX])
{
	bool is_found = search_path(name, path);

	for (int i = 0; i <= INTERPRETERS_MAX && is_found && program_is_runnable(path); i++) {
		if (text_starts_with(basename(path), "python"))
			return true;
		is_found = follow_shebang(path);
	}
	return false;
}

const char *program_obstacle(const char *name, char path[PATH_MAX])
{
	if (!search_path(name, path))
		return nullptr;
	for (int i = 0; i < INTERPRETERS_MAX && program_is_runnable(path) && follow_shebang(path);
	     i++)
		continue;
	if (!program_is_runnable(path))
		return nullptr;
	if (gains_privilege(path))
		return "is setuid, setgid or has file capabilities";

	int file = open(path, O_RDONLY | O_CLOEXEC);

	if (file < 0)
		return nullptr;

	const char *obstacle = elf_obstacle(file, path);

	close(file);
	return obstacle;
}
