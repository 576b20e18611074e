/* A pool of encoders: as many as threads compress at the same moment, however many there are. */
#pragma once

#include "format/trace/encoder.h"

#include <pthread.h>

#define PT_ENCODERS_MAX 16

struct pt_pooled_encoder {
    pthread_mutex_t lock;
    struct pt_encoder *encoder;
};

/* Zero-initialized, it is ready. */
struct pt_encoders {
    struct pt_pooled_encoder pool[PT_ENCODERS_MAX];
};

/* May wait for one. NULL if memory ran out. */
struct pt_pooled_encoder *pt_encoders_take(struct pt_encoders *encoders);
void pt_encoders_give_back(struct pt_pooled_encoder *taken);
