#include "tenants/mailbox.h"

#include "policy/text.h"
#include "tenants/lock.h"

#include <linux/futex.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PATIENCE_MS 3000
/* How often an asker checks that the tenant still lives. */
#define GLANCE_MS 20

enum mailbox_state {
	MAILBOX_IDLE,
	MAILBOX_ASKED,
	MAILBOX_TAKEN,
};

static void sleep_while(struct tenant_mailbox *mailbox, uint32_t state, int milliseconds)
{
	struct timespec limit = {milliseconds / 1000, milliseconds % 1000 * 1000000L};

	syscall(SYS_futex, &mailbox->state, FUTEX_WAIT, state, &limit);
}

static void announce(struct tenant_mailbox *mailbox, enum mailbox_state state)
{
	mailbox->state = state;
	syscall(SYS_futex, &mailbox->state, FUTEX_WAKE, INT_MAX);
}

static bool leave_asked(struct tenant_mailbox *mailbox, enum mailbox_state next)
{
	uint32_t expected = MAILBOX_ASKED;

	return atomic_compare_exchange_strong(&mailbox->state, &expected, next);
}

bool mailbox_take(struct tenant_mailbox *mailbox, int milliseconds,
                  char request[TENANT_REQUEST_MAX])
{
	uint32_t state = mailbox->state;

	if (state != MAILBOX_ASKED)
		sleep_while(mailbox, state, milliseconds);
	/* Looking first keeps an idle tenant from dirtying the page. */
	if (mailbox->state != MAILBOX_ASKED || !leave_asked(mailbox, MAILBOX_TAKEN))
		return false;
	snprintf(request, TENANT_REQUEST_MAX, "%.*s", TENANT_REQUEST_MAX - 1, mailbox->text);
	return true;
}

void mailbox_answer(struct tenant_mailbox *mailbox, const char *refusal)
{
	mailbox->accepted = !refusal;
	snprintf(mailbox->text, sizeof(mailbox->text), "%s", refusal ?: "");
	announce(mailbox, MAILBOX_IDLE);
}

static bool await_idle(int file, struct tenant_mailbox *mailbox, struct policy_error *error)
{
	int glances = PATIENCE_MS / GLANCE_MS;

	for (uint32_t state; (state = mailbox->state) != MAILBOX_IDLE;) {
		if (lock_try(file, TENANT_LOCK_ALIVE, F_RDLCK) && mailbox->state != MAILBOX_IDLE)
			return policy_fail(error, "it ended before it answered");
		if (glances--)
			sleep_while(mailbox, state, GLANCE_MS);
		else if (leave_asked(mailbox, MAILBOX_IDLE))
			return policy_fail(
				error,
				"no answer in %d s, so nothing was changed; is the process stopped?",
				PATIENCE_MS / 1000);
		else
			return policy_fail(
				error,
				"still busy with a change after %d s; its log will say how that ended",
				PATIENCE_MS / 1000);
	}
	return true;
}

static bool converse(int file, struct tenant_mailbox *mailbox, const char *request,
                     struct policy_error *error)
{
	if (!lock_within(file, TENANT_LOCK_MAILBOX, PATIENCE_MS))
		return policy_fail(error, "another cushion set is still waiting for it");
	/* An asker that was killed may have left a request behind. */
	leave_asked(mailbox, MAILBOX_IDLE);
	if (!await_idle(file, mailbox, error))
		return false;
	snprintf(mailbox->text, sizeof(mailbox->text), "%s", request);
	announce(mailbox, MAILBOX_ASKED);
	if (!await_idle(file, mailbox, error))
		return false;
	return mailbox->accepted ||
	       policy_fail(error, "refused: %.*s", POLICY_MESSAGE_MAX, mailbox->text);
}

bool mailbox_ask(int folder, const struct tenant *tenant, const char *request,
                 struct policy_error *error)
{
	int file = openat(folder, tenant->file, O_RDWR | O_NOFOLLOW | O_CLOEXEC);

	if (file < 0)
		return policy_fail(error, "cannot write to its record (%m); it belongs to user %u",
		                   tenant->record.uid);

	struct tenant_record *record =
		mmap(nullptr, sizeof(*record), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
	bool accepted = record == MAP_FAILED ? policy_fail(error, "cannot map its record: %m")
	                                     : converse(file, &record->mailbox, request, error);

	if (record != MAP_FAILED)
		munmap(record, sizeof(*record));
	close(file);
	return accepted;
}
