#include "shim/share/peers.h"

#include "policy/text.h"
#include "shim/process.h"
#include "shim/share/descriptors.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#define NAME_LENGTH 24
#define QUESTION_SECONDS 1
#define ANSWER_SECONDS 10
#define WIRE_SIZE offsetof(struct message, descriptors)

union control {
	struct cmsghdr header;
	char room[CMSG_SPACE(DESK_BATCH * sizeof(int))];
};

struct peer peer_self;

static int folder = -1;
static int listener = -1;
static struct policy_error folder_error;

/* The run folder may be open to a group, so someone else may have made this one first. */
static void open_folder(void)
{
	int parent = policy_open_run_dir(&process_policy, &folder_error);
	struct stat status;
	char name[32];

	if (parent < 0)
		return;
	snprintf(name, sizeof(name), "weights-%u", geteuid());
	mkdirat(parent, name, 0700);

	int opened = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	close(parent);
	policy_fail(&folder_error, "%s/%s is not a private folder of this user",
	            process_policy.run_dir, name);
	if (opened < 0)
		return;
	if (fstat(opened, &status) || status.st_uid != geteuid() || status.st_mode & 077)
		close(opened);
	else
		folder = descriptor_keep(opened);
}

static bool has_folder(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, open_folder);
	return folder >= 0;
}

/* The folder's own path may be too long for a socket's. */
static struct sockaddr_un address_of(const char *name)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX};

	snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/%s", folder, name);
	return address;
}

static int new_socket(void)
{
	return socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
}

/* Others remove a socket that refuses them, so it gets its name only once it listens. */
bool peers_listen(struct policy_error *error)
{
	struct timespec now;
	unsigned random = getpid();
	char draft[sizeof(peer_self.name) + 1];

	if (!has_folder()) {
		*error = folder_error;
		return false;
	}
	clock_gettime(CLOCK_REALTIME, &now);
	if (getrandom(&random, sizeof(random), GRND_NONBLOCK) < 0)
		random = getpid();
	snprintf(peer_self.name, sizeof(peer_self.name), "%08x%08x%08x", (unsigned)now.tv_sec,
	         (unsigned)now.tv_nsec, random);
	snprintf(draft, sizeof(draft), ".%s", peer_self.name);

	struct sockaddr_un address = address_of(draft);

	listener = descriptor_keep(new_socket());
	if (bind(listener, (struct sockaddr *)&address, sizeof(address)) || listen(listener, 128) ||
	    renameat(folder, draft, folder, peer_self.name))
		return policy_fail(error, "cannot make a socket in %s: %m", process_policy.run_dir);
	return true;
}

void peers_leave(void)
{
	unlinkat(folder, peer_self.name, 0);
}

static bool is_name(const char *name)
{
	return strnlen(name, NAME_LENGTH + 1) == NAME_LENGTH &&
	       strspn(name, "0123456789abcdef") == NAME_LENGTH;
}

static int is_other(const struct dirent *entry)
{
	return is_name(entry->d_name) && strcmp(entry->d_name, peer_self.name) != 0;
}

size_t peers_list(struct peer **list)
{
	struct dirent **entries;
	int count = scandirat(folder, ".", &entries, is_other, alphasort);

	*list = count > 0 ? calloc(count, sizeof(**list)) : nullptr;
	for (int i = 0; i < count; i++) {
		if (*list)
			memcpy((*list)[i].name, entries[i]->d_name, NAME_LENGTH);
		free(entries[i]);
	}
	if (count >= 0)
		free((void *)entries);
	return *list ? count : 0;
}

static void limit_waits(int connection, int seconds)
{
	struct timeval limit = {.tv_sec = seconds};

	setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit));
	setsockopt(connection, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit));
}

static bool is_same_user(int connection)
{
	struct ucred other;
	socklen_t size = sizeof(other);

	if (getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &other, &size))
		return false;
	errno = EACCES;
	return other.uid == geteuid();
}

static bool transmit(int connection, const struct message *message, size_t descriptor_count)
{
	size_t size = descriptor_count * sizeof(int);
	union control control = {};
	struct iovec data = {(void *)message, WIRE_SIZE};
	struct msghdr header = {.msg_iov = &data,
	                        .msg_iovlen = 1,
	                        .msg_control = size ? &control : nullptr,
	                        .msg_controllen = size ? CMSG_SPACE(size) : 0};

	control.header = (struct cmsghdr){CMSG_LEN(size), SOL_SOCKET, SCM_RIGHTS};
	memcpy(CMSG_DATA(&control.header), message->descriptors, size);
	return sendmsg(connection, &header, MSG_NOSIGNAL) == WIRE_SIZE;
}

static bool receive(int connection, struct message *message, bool is_answer)
{
	union control control = {};
	struct iovec data = {message, WIRE_SIZE};
	struct msghdr header = {.msg_iov = &data,
	                        .msg_iovlen = 1,
	                        .msg_control = &control,
	                        .msg_controllen = is_answer ? sizeof(control) : 0};
	ssize_t size = TEMP_FAILURE_RETRY(recvmsg(connection, &header, MSG_CMSG_CLOEXEC));

	if (size < 0)
		return false;

	size_t count =
		header.msg_controllen ? (control.header.cmsg_len - CMSG_LEN(0)) / sizeof(int) : 0;

	memcpy(message->descriptors, CMSG_DATA(&control.header), count * sizeof(int));
	if (size == WIRE_SIZE && !(header.msg_flags & MSG_TRUNC) &&
	    (is_answer ? message->count == count : message->count <= DESK_BATCH))
		return true;
	message->count = count;
	message_close_descriptors(message);
	errno = EPROTO;
	return false;
}

int peer_ask(const struct peer *peer, struct message *message)
{
	if (!is_name(peer->name) || !has_folder())
		return ENOENT;

	struct sockaddr_un address = address_of(peer->name);
	int connection = new_socket();
	int error = 0;

	if (connection < 0)
		return errno;
	limit_waits(connection, ANSWER_SECONDS);
	if (TEMP_FAILURE_RETRY(connect(connection, (struct sockaddr *)&address, sizeof(address))) ||
	    !is_same_user(connection) || !transmit(connection, message, 0) ||
	    !receive(connection, message, true))
		error = errno;
	close(connection);
	if (error != ECONNREFUSED)
		return error;
	unlinkat(folder, peer->name, 0);
	return ENOENT;
}

int peers_accept(struct message *question)
{
	for (;;) {
		int connection = accept4(listener, nullptr, nullptr, SOCK_CLOEXEC);

		if (connection < 0) {
			usleep(100000);
			continue;
		}
		limit_waits(connection, QUESTION_SECONDS);
		if (is_same_user(connection) && receive(connection, question, false))
			return connection;
		close(connection);
	}
}

void peer_answer(int connection, const struct message *answer)
{
	transmit(connection, answer, answer->count);
	close(connection);
}

void message_close_descriptors(const struct message *answer)
{
	for (unsigned i = 0; i < answer->count; i++)
		close(answer->descriptors[i]);
}
