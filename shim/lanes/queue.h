/*
 * Makes one queue of the default streams of the real contexts in which a framework works.
 *
 * PyTorch and CuPy know of one context on a GPU, so they never order one thread's default stream
 * after another's. Yet autograd's thread is in the primary context, whichever one the forward pass
 * ran in. A native context joins the queue when a framework is seen to work there. Others, such as
 * a video decoder's, stay independent. For merged contexts, see pooling.h.
 *
 * Threads: a queue's lock is held while it moves, and no lane is held meanwhile.
 */
#pragma once

#include "shim/base.h"

#include <pthread.h>

struct context;

struct queue {
	/* Where default-stream work needs no fence. Null while the queue moves. */
	_Atomic(struct context *) settled;
	pthread_mutex_t lock;
	struct context *last;
	/* Every record that has ever joined, so it only grows. */
	_Atomic(struct context *) members;
};

struct queue_member {
	atomic_bool has_joined;
	bool is_listed;
	struct context *next;
	/* How often a switch to it has had its stack read. */
	atomic_uint looks;
};

/* Set once there is a native context. */
extern atomic_bool queue_watches;

/* These have a native context join, if a framework is the caller. */
void queue_note_launch(CUfunction kernel);
void queue_note_switch(struct context *to);

/* Orders the default stream of a member after that of the last one to have had work. */
CUresult queue_move(struct context *to);
