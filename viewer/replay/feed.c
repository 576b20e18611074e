#include "viewer/replay/feed.h"

#include "viewer/base/memory.h"
#include "viewer/base/threads.h"

#include <errno.h>

/* More workers would only wait for the replay. */
#define WORKERS_MAX 7
/* Each decoder holds a descriptor and a whole chunk. */
#define DECODERS_PER_WORKER 3
#define DECODERS_MAX (WORKERS_MAX * DECODERS_PER_WORKER + 1)

struct result {
    struct pt_decoder *decoder; /* holds the chunk's data; NULL once it is idle again */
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

    pthread_mutex_t lock; /* guards all below, except a result that a thread is working on */
    pthread_cond_t decoder_is_idle, result_is_ready;
    size_t claimed; /* items whose decoding has begun */
    size_t in_use;  /* the item that the caller has or waits for; those before it are done with */
    bool started, stopping;
    struct pt_decoder *idle[DECODERS_MAX];
    size_t idle_count;
    struct result results[DECODERS_MAX]; /* item N's is at N modulo DECODERS_MAX */
};

/* Decodes the next item, and returns false if none can be started now. The caller must hold the
 * lock, which is released during the decoding. */
static bool decode_one(struct pt_feed *feed)
{
    if (feed->claimed == feed->count || !feed->idle_count)
        return false;
    const struct pt_feed_item *item = &feed->items[feed->claimed];
    struct result *result = &feed->results[feed->claimed++ % DECODERS_MAX];
    result->decoder = feed->idle[--feed->idle_count];
    pthread_mutex_unlock(&feed->lock);
    result->status = pt_decoder_load(result->decoder, item->image, item->ref, &result->chunk);
    result->error = errno;
    pthread_mutex_lock(&feed->lock);
    result->is_ready = true;
    pthread_cond_signal(&feed->result_is_ready);
    return true;
}

static void *work(void *argument)
{
    struct pt_feed *feed = argument;
    pthread_mutex_lock(&feed->lock);
    while (!feed->stopping)
        if (!decode_one(feed))
            pthread_cond_wait(&feed->decoder_is_idle, &feed->lock);
    pthread_mutex_unlock(&feed->lock);
    return NULL;
}

struct pt_feed *pt_feed_start(const struct pt_feed_item *items, size_t count)
{
    struct pt_feed *feed = pt_alloc(1, sizeof *feed);
    *feed = (struct pt_feed){
        .items = items,
        .count = count,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .decoder_is_idle = PTHREAD_COND_INITIALIZER,
        .result_is_ready = PTHREAD_COND_INITIALIZER,
        .idle = {pt_allocated(pt_decoder_new())},
        .idle_count = 1,
    };
    return feed;
}

bool pt_feed_add_worker(struct pt_feed *feed)
{
    pthread_mutex_lock(&feed->lock);
    bool is_added = feed->worker_count < WORKERS_MAX &&
                    feed->worker_count < (feed->count - feed->in_use) / 2 &&
                    pt_worker_start(&feed->workers[feed->worker_count], work, feed);
    for (size_t i = 0; is_added && i < DECODERS_PER_WORKER; i++)
        feed->idle[feed->idle_count++] = pt_allocated(pt_decoder_new());
    feed->worker_count += is_added;
    pthread_mutex_unlock(&feed->lock);
    return is_added;
}

enum pt_read_status pt_feed_next(struct pt_feed *feed, struct pt_chunk *chunk)
{
    pthread_mutex_lock(&feed->lock);
    if (feed->started) {
        struct result *used = &feed->results[feed->in_use++ % DECODERS_MAX];
        feed->idle[feed->idle_count++] = used->decoder;
        *used = (struct result){0};
        pthread_cond_signal(&feed->decoder_is_idle);
    }
    feed->started = true;
    const struct result *result = &feed->results[feed->in_use % DECODERS_MAX];
    while (!result->is_ready)
        if (!decode_one(feed))
            pthread_cond_wait(&feed->result_is_ready, &feed->lock);
    pthread_mutex_unlock(&feed->lock);
    *chunk = result->chunk;
    errno = result->error;
    return result->status;
}

void pt_feed_stop(struct pt_feed *feed)
{
    pthread_mutex_lock(&feed->lock);
    feed->stopping = true;
    pthread_cond_broadcast(&feed->decoder_is_idle);
    pthread_mutex_unlock(&feed->lock);
    for (size_t i = 0; i < feed->worker_count; i++)
        pthread_join(feed->workers[i], NULL);
    for (size_t i = 0; i < feed->idle_count; i++)
        pt_decoder_free(feed->idle[i]);
    for (size_t i = feed->in_use; i < feed->claimed; i++)
        pt_decoder_free(feed->results[i % DECODERS_MAX].decoder);
    free(feed);
}
