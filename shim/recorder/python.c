/*
 * faulthandler prints the stacks. With the interpreter's lock, which most waits release, that is
 * safe. If the lock is not to be had, no Python code can be running, so its printer is called
 * directly; Python 3.13 and later hide that.
 */
#include "shim/recorder/python.h"

#include "shim/helper.h"
#include "shim/hooks/lookup.h"
#include "shim/recorder/loop.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define LOCK_WITHIN_NS 500000000
#define DUMP_MAX (256 << 10)

#define PYTHON(type, name, ...) ((type (*)(__VA_ARGS__))lookup_real(RTLD_DEFAULT, #name))

/* There is at most one thread that wants the lock, however long it has to wait. */
static enum state {
	IDLE,
	WANTED,
	DUMPING,
	ABANDONED,
} _Atomic state;
static int dump_file;
static sem_t dumped;

static void call_faulthandler(void)
{
	void *module = PYTHON(void *, PyImport_ImportModule, const char *)("faulthandler");
	void *result =
		module ? PYTHON(void *, PyObject_CallMethod, void *, const char *, const char *,
	                        ...)(module, "dump_traceback", "ii", dump_file, 1)
		       : nullptr;

	PYTHON(void, Py_DecRef, void *)(result);
	PYTHON(void, Py_DecRef, void *)(module);
	PYTHON(void, PyErr_Clear, void)();
}

static void *dump_with_lock(void *unused)
{
	int held = PYTHON(int, PyGILState_Ensure, void)();
	enum state wanted = WANTED;
	bool is_wanted = atomic_compare_exchange_strong(&state, &wanted, DUMPING);

	if (is_wanted)
		call_faulthandler();
	PYTHON(void, PyGILState_Release, int)(held);
	state = IDLE;
	if (is_wanted)
		sem_post(&dumped);
	return unused;
}

static void dump_without_lock(void)
{
	const char *(*dump_threads)(int, void *, void *) =
		PYTHON(const char *, _Py_DumpTracebackThreads, int, void *, void *);

	if (dump_threads)
		dump_threads(dump_file, PYTHON(void *, PyInterpreterState_Head, void)(), nullptr);
}

/* False if the file may still be written to. */
static bool dump(void)
{
	enum state expected = ABANDONED;

	sem_init(&dumped, 0, 0);
	if (!atomic_compare_exchange_strong(&state, &expected, WANTED)) {
		state = WANTED;
		if (!helper_start("cushion-python", dump_with_lock, nullptr))
			state = IDLE;
	}
	if (loop_wait(&dumped, LOCK_WITHIN_NS))
		return true;
	expected = WANTED;
	if (!atomic_compare_exchange_strong(&state, &expected, ABANDONED))
		return loop_wait(&dumped, LOCK_WITHIN_NS);
	dump_without_lock();
	return true;
}

/* Each thread has a paragraph, whose first line holds its pthread_t. */
static void add_paragraphs(struct text *out, char *text, pthread_t thread)
{
	char title[32];

	snprintf(title, sizeof(title), "hread 0x%016lx", thread);

	char *own = strstr(text, title);
	char *end = own ? strstr(own, "\n\n") : nullptr;

	if (own && !strncmp(strchrnul(own, '\n'), "\n  File", strlen("\n  File"))) {
		text = strchr(own, '\n') + 1;
		*(end ?: strchr(text, '\0')) = '\0';
	}
	for (char *line; (line = strsep(&text, "\n"));) {
		if (!*line || strstr(line, "Current thread 0x") == line ||
		    strstr(line, "<no Python frame>"))
			continue;
		text_add(out, "%s", out->length ? "\n" : "");
		text_add_printable(out, text_trim(line));
	}
}

void python_describe(struct text *out, pthread_t thread)
{
	int (*is_initialized)(void) = PYTHON(int, Py_IsInitialized, void);

	/* glibc frees the error of a failed lookup at the second asking. */
	while (dlerror())
		continue;
	if (!is_initialized || !is_initialized() || state == DUMPING)
		return;
	dump_file = memfd_create("cushion-python", MFD_CLOEXEC);
	if (dump_file < 0 || !dump())
		return;

	char *text = calloc(1, DUMP_MAX);

	if (text && pread(dump_file, text, DUMP_MAX - 1, 0) > 0)
		add_paragraphs(out, text, thread);
	free(text);
	close(dump_file);
}
