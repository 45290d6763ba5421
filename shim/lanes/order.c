#include "shim/lanes/order.h"

#include "shim/device.h"
#include "shim/driver.h"
#include "shim/lanes/backing.h"
#include "shim/lanes/capture.h"
#include "shim/lanes/hold.h"

#include <stdlib.h>
#include <utlist.h>

static bool is_capturing(const struct lane *lane)
{
	return lane->stream && capture_is_on(lane->stream);
}

static struct link *find_link(const struct lane *lane, const struct lane *parent)
{
	struct link *link;

	LL_SEARCH_SCALAR(lane->links, link, parent, parent);
	return link;
}

static bool is_joined(const struct lane *lane, const struct lane *parent)
{
	struct link *link = find_link(lane, parent);

	return link && link->joined;
}

static void unjoin(struct link *link)
{
	DL_DELETE2(link->parent->joined, link, prev_joined, next_joined);
	link->joined = false;
	link->child->settled = nullptr;
}

static CUresult join(struct lane *lane, struct lane *parent)
{
	struct link *link = find_link(lane, parent);

	if ((link && link->joined) || !lane->now || is_capturing(lane))
		return CUDA_SUCCESS;
	if (!link) {
		link = calloc(1, sizeof(*link));
		if (!link)
			return CUDA_ERROR_OUT_OF_MEMORY;
		*link = (struct link){.child = lane, .parent = parent};
		LL_PREPEND(lane->links, link);
	}

	CUresult result = parent->now ? backing_fence(lane, parent->stream, lane->stream) : 0;

	if (!result) {
		DL_APPEND2(parent->joined, link, prev_joined, next_joined);
		link->joined = true;
		parent->settled = nullptr;
	}
	return result;
}

/* A blocking stream keeps its order with the context that made it, wherever it runs. */
static struct lane *unjoined_parent(struct lane *lane, struct context *context)
{
	struct lane *parent =
		lane->kind == LANE_DEFAULT ? &context->device->root : &context->default_lane;

	if (lane->kind == LANE_ROOT || lane->kind == LANE_NON_BLOCKING)
		return nullptr;
	if (lane->kind == LANE_BLOCKING && is_joined(lane, parent))
		parent = &lane->owner->default_lane;
	return is_joined(lane, parent) ? nullptr : parent;
}

/* NOLINTNEXTLINE(misc-no-recursion): the tree has three levels. */
static CUresult lock_joined(struct lane *lane, struct context *context)
{
	CUresult result = CUDA_SUCCESS;

	hold_lock(lane);
	while (context && !result && !is_capturing(lane)) {
		struct lane *parent = unjoined_parent(lane, context);

		result = backing_move(lane, context);
		if (result || !parent)
			break;
		hold_unlock(lane);
		result = lock_joined(parent, parent->kind == LANE_ROOT ? nullptr : parent->owner);
		hold_lock(lane);
		result = result ?: join(lane, parent);
		hold_unlock(parent);
	}
	return result;
}

static CUresult drain_leftovers(struct lane *lane)
{
	CUresult result = backing_fence(lane, lane->leftovers, lane->stream);

	if (lane->leftovers && !result) {
		driver.cuStreamDestroy_v2(lane->leftovers);
		lane->leftovers = nullptr;
	}
	return result;
}

/* NOLINTNEXTLINE(misc-no-recursion): the tree has three levels. */
static CUresult drain(struct lane *lane)
{
	CUresult result = drain_leftovers(lane);

	while (lane->joined && !result) {
		struct link *link = lane->joined;
		struct lane *child = link->child;

		hold_lock(child);
		if (!is_capturing(child))
			result = drain(child) ?: backing_fence(child, child->stream, lane->stream);
		if (!result)
			unjoin(link);
		hold_unlock(child);
	}
	return result;
}

CUresult order_settle(struct lane *lane, struct context *context)
{
	CUresult result = lock_joined(lane, context);

	if (result || is_capturing(lane))
		return result;
	result = drain(lane);
	if (result)
		return result;
	/* In this order, a change of partition is either seen here or clears `settled` after us. */
	lane->settled = context;
	if (!backing_is_current(lane, context))
		lane->settled = nullptr;
	return CUDA_SUCCESS;
}

/* Querying a capturing stream invalidates its capture, just as the refused call would. */
CUresult order_refuse_implicit(struct context *context)
{
	struct lane *parent = &context->default_lane;
	CUresult result = CUDA_SUCCESS;

	pthread_mutex_lock(&parent->lock);
	for (struct link *link = parent->joined; link; link = link->next_joined) {
		struct lane *child = link->child;

		pthread_mutex_lock(&child->lock);
		if ((child->kind == LANE_PER_THREAD ? child->served : child->owner) == context &&
		    is_capturing(child)) {
			driver.cuStreamQuery(child->stream);
			result = CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
		}
		pthread_mutex_unlock(&child->lock);
	}
	pthread_mutex_unlock(&parent->lock);
	return result;
}

/* If the parent waited now, so would every lane that joins it later, for work not theirs. */
static void leave_to_parent(struct lane *lane, struct lane *parent)
{
	if (lane->stream && !is_capturing(lane) && driver.cuStreamQuery(lane->stream) &&
	    (parent->leftovers || !green_create_stream(nullptr, 0, &parent->leftovers)))
		backing_fence(lane, lane->stream, parent->leftovers);
}

void order_unlink(struct lane *lane, struct lane *parent)
{
	hold_lock(parent);
	hold_lock(lane);

	struct link *link = find_link(lane, parent);

	if (link && link->joined) {
		leave_to_parent(lane, parent);
		unjoin(link);
	}
	if (link)
		LL_DELETE(lane->links, link);
	free(link);
	hold_unlock(lane);
	hold_unlock(parent);
}

static CUresult query_stream(CUstream stream)
{
	return stream && !capture_is_on(stream) ? driver.cuStreamQuery(stream) : CUDA_SUCCESS;
}

/* NOLINTNEXTLINE(misc-no-recursion): the tree has three levels. */
static CUresult query_tree(struct lane *lane, bool *follows_root)
{
	pthread_mutex_lock(&lane->lock);

	CUresult result = query_stream(lane->stream) ?: query_stream(lane->leftovers);

	for (struct link *link = lane->joined; link && !result; link = link->next_joined)
		result = query_tree(link->child, follows_root);
	*follows_root = is_joined(lane, &lane->owner->device->root);
	pthread_mutex_unlock(&lane->lock);
	return result;
}

CUresult order_query(struct lane *lane)
{
	struct lane *root = &lane->owner->device->root;
	bool follows_root;
	CUresult result = query_tree(lane, &follows_root);

	if (result || follows_root || lane == root)
		return result;
	pthread_mutex_lock(&root->lock);
	result = query_stream(root->stream);
	pthread_mutex_unlock(&root->lock);
	return result;
}
