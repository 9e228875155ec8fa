/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Polling, sleeping and waking; and the end of a connection. */
#include "shm/hub.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "shm/memory.h"
#include "shm/reader.h"
#include "shm/writer.h"

/* Records taken from one peer in a poll. More would outrun the receives that are posted. */
#define RECORDS 16
/* So many polls in vain cost some tens of times what waking the connection will. */
#define IDLE_POLLS (1U << 15)
#define EVENTS 64

void mroce_shm_hub_init(struct mroce_shm_hub *hub)
{
	*hub = (struct mroce_shm_hub){.fd = -1, .armed = true};
	mroce_list_init(&hub->all);
	mroce_list_init(&hub->polled);
}

int mroce_shm_hub_open(struct mroce_shm_hub *hub, struct mroce_counters *counters, const char *name)
{
	hub->counters = counters;
	hub->name = name;
	hub->fd = epoll_create1(EPOLL_CLOEXEC);
	return hub->fd < 0 ? -errno : 0;
}

void mroce_shm_hub_close(struct mroce_shm_hub *hub)
{
	if (hub->fd >= 0)
		close(hub->fd);
	hub->fd = -1;
}

static void stop(struct mroce_shm *shm)
{
	shm->running = false;
	shm->hub->not_ready -= shm->reader.not_ready;
	shm->reader.not_ready = false;
	mroce_list_remove(&shm->polled_link);
	if (shm->bell_fd >= 0 && shm->bell_fd != shm->fd)
		close(shm->bell_fd);
	if (shm->fd >= 0)
		close(shm->fd);
	shm->fd = shm->bell_fd = -1;
}

void mroce_shm_hub_disown(struct mroce_shm_hub *hub)
{
	mroce_shm_hub_close(hub);
	mroce_list_for_each (&hub->all, shm, struct mroce_shm, link) {
		stop(shm);
		shm->memory = NULL;
	}
}

void mroce_shm_start(struct mroce_shm *shm)
{
	struct epoll_event event = {.events = EPOLLIN, .data.ptr = shm};

	shm->running = true;
	shm->hub->counters->local_connections++;
	epoll_ctl(shm->hub->fd, EPOLL_CTL_MOD, shm->fd, &event);
	shm->hub->armed = false;
	mroce_shm_note_activity(shm);
}

void mroce_shm_leave(struct mroce_shm *shm, bool failed)
{
	if (shm->fd < 0)
		return;
	if (shm->memory) {
		mroce_shm_publish_tail(shm);
		atomic_store(&shm->own->closed, failed ? MROCE_SHM_FAILED : MROCE_SHM_LEFT);
	}
	/* A pull must see that before it can see the application's next use of the buffers. */
	atomic_thread_fence(memory_order_release);
	/* Closing is not enough while a child that is being spawned holds the socket too. */
	epoll_ctl(shm->hub->fd, EPOLL_CTL_DEL, shm->fd, NULL);
	shutdown(shm->fd, SHUT_RDWR);
	stop(shm);
}

void mroce_shm_close(struct mroce_shm *shm)
{
	mroce_shm_leave(shm, false);
	mroce_shm_cancel_all(shm);
	mroce_shm_unmap(shm);
	mroce_list_remove(&shm->link);
	shm->hub->count--;
	free(shm);
}

static void end(struct mroce_shm *shm, enum mroce_status status)
{
	mroce_shm_leave(shm, status == MROCE_BAD_REQUEST);
	shm->ops->ended(shm->context, status);
}

/* A ring holds no more records than lines, so a peer that goes on writing cannot keep us here. */
void mroce_shm_drain(struct mroce_shm *shm)
{
	uint32_t start = shm->reader.ring.head;
	struct mroce_shm_label label;

	while (shm->running && shm->reader.ring.head - start < shm->reader.ring.size &&
	       mroce_ring_peek(&shm->reader.ring, &label)) {
		if (!mroce_shm_read(shm, RECORDS))
			end(shm, MROCE_BAD_REQUEST);
	}
	if (shm->running && !mroce_shm_take_answers(shm))
		end(shm, MROCE_BAD_REQUEST);
}

/* Asks for the bell. Returns false if it is too late for that. */
static bool doze(struct mroce_shm *shm, enum mroce_shm_urgency urgency)
{
	struct mroce_shm_label label;

	mroce_shm_publish_tail(shm);
	if (atomic_load(&shm->own->asleep) != urgency)
		atomic_store(&shm->own->asleep, urgency);
	atomic_thread_fence(memory_order_seq_cst);
	return !mroce_ring_peek(&shm->reader.ring, &label) && !mroce_shm_writer_has_news(shm);
}

static void poll_one(struct mroce_shm *shm)
{
	struct mroce_shm_label label;

	if (shm->reader.not_ready)
		mroce_shm_review_readiness(shm);
	if ((shm->writer.posted && !mroce_shm_take_answers(shm)) ||
	    (mroce_ring_peek(&shm->reader.ring, &label) && !mroce_shm_read(shm, RECORDS))) {
		end(shm, MROCE_BAD_REQUEST);
		return;
	}
	if (shm->writer.unwritten)
		mroce_shm_write(shm);
	if (++shm->idle_polls > IDLE_POLLS && !shm->reader.not_ready && doze(shm, MROCE_SHM_NEWS))
		mroce_list_remove(&shm->polled_link);
}

/* A poll ends once it has done a batch of work, and the next one goes on from there. */
bool mroce_shm_hub_poll(struct mroce_shm_hub *hub)
{
	uint64_t activity = hub->activity;

	mroce_list_for_each (&hub->polled, shm, struct mroce_shm, polled_link) {
		poll_one(shm);
		if (hub->activity - activity < RECORDS)
			continue;
		if (mroce_list_linked(&shm->polled_link)) {
			mroce_list_remove(&hub->polled);
			mroce_list_prepend(&shm->polled_link, &hub->polled);
		}
		break;
	}
	return hub->activity != activity;
}

/* For a failure, the status that the same news has on the network. */
static enum mroce_status cause_of(uint32_t closed)
{
	if (!closed)
		return MROCE_PEER_EXITED;
	return closed == MROCE_SHM_LEFT ? MROCE_PEER_CLOSED : MROCE_PEER_RESTARTED;
}

static void hear(struct mroce_shm *shm)
{
	char bells[64];
	ssize_t size = recv(shm->fd, bells, sizeof(bells), MSG_DONTWAIT);

	if (size > 0 || (size < 0 && errno == EAGAIN)) {
		mroce_shm_note_activity(shm);
		return;
	}
	mroce_shm_drain(shm);
	if (shm->running)
		end(shm, cause_of(atomic_load(&shm->peer->closed)));
}

bool mroce_shm_hub_listen(struct mroce_shm_hub *hub)
{
	struct epoll_event events[EVENTS];
	int count = epoll_wait(hub->fd, events, EVENTS, 0);

	for (int i = 0; i < count; i++) {
		struct mroce_shm *shm = events[i].data.ptr;

		hub->armed = false;
		if (shm->running)
			hear(shm);
	}
	return count > 0;
}

bool mroce_shm_hub_arm(struct mroce_shm_hub *hub, bool urgent_only)
{
	hub->armed = true;
	mroce_list_for_each (&hub->polled, shm, struct mroce_shm, polled_link)
		hub->armed &= doze(shm, urgent_only ? MROCE_SHM_URGENT : MROCE_SHM_NEWS);
	return hub->armed;
}

void mroce_shm_hub_disarm(struct mroce_shm_hub *hub)
{
	hub->armed = false;
	mroce_list_for_each (&hub->polled, shm, struct mroce_shm, polled_link)
		atomic_store(&shm->own->asleep, 0);
}

size_t mroce_shm_hub_list(const struct mroce_shm_hub *hub, size_t first,
			  struct mroce_shm_info *infos, size_t count)
{
	size_t listed = 0;

	mroce_list_for_each (&hub->all, shm, struct mroce_shm, link) {
		if (listed == count)
			break;
		if (shm->running && first)
			first--;
		else if (shm->running)
			infos[listed++] = shm->info;
	}
	return listed;
}
