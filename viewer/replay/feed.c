#include "viewer/replay/feed.h"

#include "viewer/base/memory.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/param.h>

/* More workers would only wait for the replay, and each buffer holds a descriptor and a whole
 * chunk. */
#define WORKERS_MAX 7
#define BUFFERS_PER_WORKER 3

/* Item N is decoded in buffer N modulo the number of buffers. */
struct buffer {
    struct pt_decoder *decoder;
    struct pt_chunk chunk;
    enum pt_read_status status;
    int error;
    bool is_ready;
};

struct pt_feed {
    const struct pt_feed_item *items;
    size_t count;
    pthread_t workers[WORKERS_MAX];
    size_t worker_count;
    size_t buffer_count;

    pthread_mutex_t lock; /* guards all below, but for a buffer that a thread has claimed */
    pthread_cond_t buffer_freed, buffer_filled;
    size_t claimed; /* items whose decoding has begun */
    size_t in_use;  /* the item that the caller has or waits for; those before it are done with */
    bool started, stopping;
    struct buffer buffers[WORKERS_MAX * BUFFERS_PER_WORKER + 1];
};

/* Decodes the next item, and returns false if none can be started now. The caller must hold the
 * lock, which is released during the decoding. */
static bool decode_one(struct pt_feed *feed)
{
    if (feed->claimed == feed->count || feed->claimed == feed->in_use + feed->buffer_count)
        return false;
    const struct pt_feed_item *item = &feed->items[feed->claimed];
    struct buffer *buffer = &feed->buffers[feed->claimed++ % feed->buffer_count];
    pthread_mutex_unlock(&feed->lock);
    buffer->status = pt_decoder_load(buffer->decoder, item->image, item->ref, &buffer->chunk);
    buffer->error = errno;
    pthread_mutex_lock(&feed->lock);
    buffer->is_ready = true;
    pthread_cond_signal(&feed->buffer_filled);
    return true;
}

static void *work(void *argument)
{
    struct pt_feed *feed = argument;
    pthread_mutex_lock(&feed->lock);
    while (!feed->stopping)
        if (!decode_one(feed))
            pthread_cond_wait(&feed->buffer_freed, &feed->lock);
    pthread_mutex_unlock(&feed->lock);
    return NULL;
}

static size_t core_count(void)
{
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) ? 1 : (size_t)CPU_COUNT(&cores);
}

struct pt_feed *pt_feed_start(const struct pt_feed_item *items, size_t count, uint64_t jobs)
{
    size_t wanted = (jobs ? jobs : core_count()) - 1;
    wanted = MIN(MIN(wanted, WORKERS_MAX), count / 2);
    struct pt_feed *feed = pt_alloc(1, sizeof *feed);
    *feed = (struct pt_feed){
        .items = items,
        .count = count,
        .buffer_count = wanted * BUFFERS_PER_WORKER + 1,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .buffer_freed = PTHREAD_COND_INITIALIZER,
        .buffer_filled = PTHREAD_COND_INITIALIZER,
    };
    for (size_t i = 0; i < feed->buffer_count; i++)
        feed->buffers[i].decoder = pt_allocated(pt_decoder_new());

    /* Workers inherit a mask that blocks every signal, so that handlers run on the thread that
     * owns the output files. */
    sigset_t all, earlier;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &earlier);
    while (feed->worker_count < wanted &&
           !pthread_create(&feed->workers[feed->worker_count], NULL, work, feed))
        feed->worker_count++;
    pthread_sigmask(SIG_SETMASK, &earlier, NULL);
    return feed;
}

enum pt_read_status pt_feed_next(struct pt_feed *feed, struct pt_chunk *chunk)
{
    pthread_mutex_lock(&feed->lock);
    if (feed->started) {
        feed->buffers[feed->in_use++ % feed->buffer_count].is_ready = false;
        pthread_cond_signal(&feed->buffer_freed);
    }
    feed->started = true;
    const struct buffer *buffer = &feed->buffers[feed->in_use % feed->buffer_count];
    while (!buffer->is_ready)
        if (!decode_one(feed))
            pthread_cond_wait(&feed->buffer_filled, &feed->lock);
    pthread_mutex_unlock(&feed->lock);
    *chunk = buffer->chunk;
    errno = buffer->error;
    return buffer->status;
}

void pt_feed_stop(struct pt_feed *feed)
{
    pthread_mutex_lock(&feed->lock);
    feed->stopping = true;
    pthread_cond_broadcast(&feed->buffer_freed);
    pthread_mutex_unlock(&feed->lock);
    for (size_t i = 0; i < feed->worker_count; i++)
        pthread_join(feed->workers[i], NULL);
    for (size_t i = 0; i < feed->buffer_count; i++)
        pt_decoder_free(feed->buffers[i].decoder);
    free(feed);
}
