/*
 * Tells when the policy file has changed and its writer has finished.
 *
 * Changes are found by polling the path, which sees through any swap of files or links and works on
 * network file systems. Only inotify can say that a writer who has paused still has the file open.
 *
 * Threads: after watch_start, only the monitor calls these.
 */
#pragma once

enum watch_news {
	WATCH_NOTHING,
	/* The file is worth reading. It may be missing. */
	WATCH_CHANGED,
	/* A writer has paused halfway. This is said once for each pause. */
	WATCH_UNFINISHED,
};

/* `path` must last. The file counts as changed at the start. */
void watch_start(const char *path);

enum watch_news watch_poll(void);

/* Whether the file has changed again since the last poll. If so, a later poll reports it. */
bool watch_stirred(void);

/* How long the next poll may be put off. */
int watch_pause_ms(void);
